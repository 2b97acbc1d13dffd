package hermes

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"herma/internal/hermes/conf"
)

// found lists a home's secrets as name=value, with a * after those from a sign-in.
func found(t *testing.T, files map[string]string) (secrets []string, errs string) {
	t.Helper()
	all, failures := At(tree(t, files)).Secrets()
	for _, s := range all {
		secrets = append(secrets, s.Name+"="+s.Value+map[bool]string{true: "*"}[s.SignIn])
	}
	for _, err := range failures {
		errs += err.Error() + "\n"
	}
	return secrets, errs
}

func expect(t *testing.T, files map[string]string, want ...string) {
	t.Helper()
	if got, errs := found(t, files); !slices.Equal(got, want) || errs != "" {
		t.Errorf("got\n%s\nwant\n%s\nerrors: %s", strings.Join(got, "\n"), strings.Join(want, "\n"), errs)
	}
}

const sampleEnv = `# Keys

A_API_KEY=first-key-1
export SUDO_PASSWORD = 'correct horse'
B_TOKEN=second-2 # note
# OLD_KEY=rotated-3
DATABASE_URL="postgres://app:p%40ss-4@db.example.org/app?sslmode=require"
INNOCENT=Zk3vQ9xT7bLm2WpR8sYd
C_SECRET="line one
line two"
KEYS=Xq7Lm2Vb9Rt4Kp8Wz3Nc,Hj5Fd1Gs6Yt0Bn7Mv4Cx
HOOK=https://chat.example.org/api/webhooks/1234567890/Tg6Hy2Uj8Ik4Ol0Pq5Wd
ACCOUNT='{"type": "service_account", "private_key": "fifth-key-5"}'
CONNECTION=Server=db;Uid=app;Pwd=sixth-6
BROKER=amqp://app:un/escaped-8@host/
D_KEY=${UNSET:-seventh-7}
A_API_KEY=first-key-again
`

func TestEnvSecretsHoweverTheFileIsSaved(t *testing.T) {
	t.Parallel()
	crlf := strings.ReplaceAll(sampleEnv, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{sampleEnv, "\ufeff" + crlf, utf16} {
		expect(t, map[string]string{".env": text},
			"A_API_KEY=first-key-1", "SUDO_PASSWORD=correct horse", "B_TOKEN=second-2", "B_TOKEN=second-2 # note",
			"OLD_KEY=rotated-3", "DATABASE_URL=p%40ss-4", "DATABASE_URL=p@ss-4", "INNOCENT=Zk3vQ9xT7bLm2WpR8sYd",
			"C_SECRET=line one\nline two", "KEYS=Xq7Lm2Vb9Rt4Kp8Wz3Nc,Hj5Fd1Gs6Yt0Bn7Mv4Cx", "KEYS=Xq7Lm2Vb9Rt4Kp8Wz3Nc",
			"KEYS=Hj5Fd1Gs6Yt0Bn7Mv4Cx", "HOOK=Tg6Hy2Uj8Ik4Ol0Pq5Wd", "private_key=fifth-key-5", "password=sixth-6",
			"CONNECTION=Server=db;Uid=app;Pwd=sixth-6", "BROKER=un/escaped-8",
			"D_KEY=seventh-7", "A_API_KEY=first-key-again")
	}
}

func TestPlainSettingsAreNoSecrets(t *testing.T) {
	t.Parallel()
	expect(t, map[string]string{".env": `
TEAM_NAME='platform team'  # not a secret
TELEGRAM_ALLOWED_USERS=551234987,551234988
SLACK_ALLOWED_USERS=U01AB2CD3EF,U04GH5JK6LM
DISCORD_GUILD=123456789012345678
MAX_TOKENS=4096
LLM_MODEL=anthropic/claude-sonnet-4.6
FALLBACK=meta-llama/Meta-Llama-3.1-405B-Instruct-Turbo
OTHER=Qwen3-Coder-480B-A35B-Instruct-FP8
CLASS=AbstractSingletonProxyFactoryBean
VAULT=/home/alice/Documents/ObsidianVault2024
TERMINAL_SSH_KEY=~/.ssh/id_ed25519
GOOGLE_APPLICATION_CREDENTIALS=C:\Users\alice\service.json
OPENAI_BASE_URL=https://openrouter.ai/api/v1
REGISTRY=http://localhost:4873/packages/@scope
DATABASE_URL=postgres://postgres:postgres@localhost:5432/app
A_KEY=your-key-here
B_KEY=ollama # any text will do
C_KEY=sk-no-key-required
D_KEY=${ELSEWHERE}
E_KEY=op://vault/item/credential
F_KEY=  # paste it here
G_KEY=<your key>
H_KEY=lm-studio
# GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxx
# SLACK_BOT_TOKEN=xoxb-...
# SUDO_PASSWORD=your_password_here
HERMES_REDACT_SECRETS=disabled
AUTH_PROFILE=production
`, "config.yaml": `
# token: the one that the bot was given
model: {default: "qwen3:32b", api_key: not-needed, key_env: OPENROUTER_API_KEY, max_tokens: 10000000}
voice: {record_key: ctrl+b, voice_id: pNq7z6obpgDQGcFmaJgB}
mcp_servers:
  a:
    auth: client_credentials
    args: ["-y", "@modelcontextprotocol/server-filesystem", "--token", "--verbose-logging"]
    headers: {Authorization: "Bearer ${TOKEN}", Content-Type: application/json}
`, "auth.json": `{"token_type": "Bearer", "token_uri": "https://example.org/token", "expires_at": "2026-01-02T03:04:05Z"}`})
}

const sampleConfig = `model:
  api_key: first-key-1
model:
  api_key: "second\u002d2"
  # api_key: commented-3
fallback_providers:
  - {name: lan, api_key: flow-key-4}
mcp_servers:
  db:
    args: ["--dsn", "postgres://app:url-pass-5@db/app", "--token", "flag-key-6", "--api-key=flag-key-7"]
    url: https://mcp.example.org/sse?v=2&key=query-key-8
    headers:
      Authorization: "Bearer header-key-9"
    env:
      INNOCENT: Zk3vQ9xT7bLm2WpR8sYd
      PASSWORD: >-
        block-pass-10
  other:
    args:
      - --password
      - list-pass-11
`

var sampleConfigSecrets = []string{
	"api_key=first-key-1", "api_key=second-2", "api_key=flow-key-4", "dsn=url-pass-5", "token=flag-key-6", "api-key=flag-key-7",
	"url=query-key-8", "Authorization=header-key-9", "INNOCENT=Zk3vQ9xT7bLm2WpR8sYd", "PASSWORD=block-pass-10",
	"password=list-pass-11", "api_key=commented-3",
}

func TestConfigSecrets(t *testing.T) {
	t.Parallel()
	expect(t, map[string]string{"config.yaml": sampleConfig}, sampleConfigSecrets...)
	expect(t, map[string]string{"config.yaml": "a: &k shared-key-1\nb: &m {c: *m, api_key: *k}\n"}, "api_key=shared-key-1")
}

func TestBrokenConfigKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"\ttab: 1", "a: b: c", "password: *star-pass"} {
		got, errs := found(t, map[string]string{"config.yaml": sampleConfig + fault + "\n"})
		if !strings.Contains(errs, "config.yaml:2") || strings.Contains(errs, "star") {
			t.Errorf("%q: error %q", fault, errs)
		}
		for _, want := range sampleConfigSecrets {
			_, value, _ := strings.Cut(want, "=")
			if !slices.ContainsFunc(got, func(s string) bool { return strings.HasSuffix(s, "="+value) }) {
				t.Errorf("%q: lost %s; got %q", fault, value, got)
			}
		}
	}
}

func TestFaultsNameTheLineAndCostNothingElse(t *testing.T) {
	t.Parallel()
	got, errs := found(t, map[string]string{
		".env":      "A_KEY=\"unclosed-1\nB_KEY=second-2\nC_KEY: colon-3\nD_PASSWORD=p\xe4ssword4\n",
		"auth.json": "{\n\"access_token\": \"token-5\",\n\"refresh_token\": \"cut-off-6",
	})
	want := []string{"A_KEY=unclosed-1", "B_KEY=second-2", "C_KEY=colon-3", "access_token=token-5*", "refresh_token=cut-off-6*"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, place := range []string{".env:1: ", ".env:3: ", ".env:4: not saved as UTF-8", "auth.json:3: "} {
		if !strings.Contains(errs, place) {
			t.Errorf("%q is not in %q", place, errs)
		}
	}
}

func TestTokenFiles(t *testing.T) {
	t.Parallel()
	expect(t, map[string]string{
		".env":    "A_KEY=typed-in-1",
		".op.env": "OP_TOKEN=op-token-2",
		"auth.json": `{"credential_pool": {"x": [{"auth_type": "api_key", "access_token": "typed-in-1"},
			{"auth_type": "api_key", "access_token": "typed-in-3"}]}, "providers": {"y": {"refresh_token": "refresh-4"}}}`,
		"mcp-tokens/docs.json":   `{"access_token": "access-5"}`,
		"hindsight/config.json":  `{"apiKey": "memory-6"}`,
		"google_oauth_main.json": "",
		"unrelated.json":         `{"token": "not-read-7"}`,
	}, "A_KEY=typed-in-1", "OP_TOKEN=op-token-2", "apiKey=memory-6", "access_token=typed-in-3", "refresh_token=refresh-4*", "access_token=access-5*")
}

func TestSecretFilesOfAProfile(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{
		".env": "", "auth.json": "", "profiles/a/config.yaml": "", "profiles/a/.env/is-a-folder": "", "profiles/a/auth": "",
	})
	want := []string{filepath.Join(root, "profiles/a/config.yaml"), filepath.Join(root, "auth.json")}
	if got := At(filepath.Join(root, "profiles/a")).SecretFiles(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if secrets, errs := At(filepath.Join(root, "missing")).Secrets(); secrets != nil || errs != nil {
		t.Errorf("a missing home has %v and %v", secrets, errs)
	}
}

func TestGeneratedValuesLookRandom(t *testing.T) {
	t.Parallel()
	const digits, small, capital = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{
		digits + small[:6], digits + small, digits + capital, small + capital, digits + small + capital,
		digits + small + capital + "+/", digits + small + capital + "-_", digits + small + capital + "!@#$%^&*",
	} {
		missed := 0
		for range 1000 {
			value := make([]byte, 32)
			for i := range value {
				value[i] = alphabet[random.IntN(len(alphabet))]
			}
			if !conf.IsSecret("INNOCENT", string(value)) {
				missed++
			}
			if !conf.IsSecret("API_KEY", string(value)) {
				t.Errorf("API_KEY=%s is missed", value)
			}
		}
		if missed > 5 {
			t.Errorf("%d of 1000 values of %s are missed", missed, alphabet)
		}
	}
}

// FuzzSecretFiles checks that no damage further down hides a key on the first line.
func FuzzSecretFiles(f *testing.F) {
	f.Add(sampleEnv)
	f.Add(sampleConfig)
	f.Fuzz(func(t *testing.T, rest string) {
		const key = "first-key-1"
		for head, format := range map[string]conf.Format{"A_KEY=%s\n": conf.DotEnv, "api_key: '%s'\n": conf.YAML, `{"token": "%s"` + "\n": conf.JSON} {
			secrets, errs := conf.CollectSecrets([]conf.SecretFile{{Text: fmt.Sprintf(head, key) + rest, Format: format}})
			isFound := slices.ContainsFunc(secrets, func(s conf.Secret) bool { return s.Value == key })
			if !isFound && !strings.Contains(rest, "token") || strings.Contains(fmt.Sprint(errs), key) {
				t.Fatalf("%q after %q: %v, %v", rest, head, secrets, errs)
			}
		}
	})
}

func TestTheStoresOfNewerReleases(t *testing.T) {
	t.Parallel()
	expect(t, map[string]string{
		"npmrc":                              "registry=https://registry.npmjs.org/\n//registry.npmjs.org/:_authToken=first-key-1\n",
		"teams_pipeline_store.json":          `{"client_secret": "second-key-2"}`,
		"workspace/meetings/node_token.json": `{"token": "third-key-3"}`,
		".copilot_jwt.json":                  `{"token": "fourth-key-4"}`,
		"google_chat_user_tokens/ada.json":   `{"refresh_token": "fifth-key-5"}`,
	}, "_authToken=first-key-1", "client_secret=second-key-2", "token=third-key-3", "token=fourth-key-4*", "refresh_token=fifth-key-5*")
}
