package paperclip

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/record/store"
)

// The numbers in this package's tests are those of the faults that its doc.go lists.

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

// user is a scratch user whose hermes is a shell script.
type user struct {
	*Adapter
	t    *testing.T
	home string
}

func newUser(t *testing.T, script string, environ ...string) *user {
	home := t.TempDir()
	write(t, filepath.Join(home, "bin", "hermes"), "#!/bin/sh\n"+script+"\n")
	environ = append([]string{"HOME=" + home, "PATH=" + filepath.Join(home, "bin") + ":" + os.Getenv("PATH")}, environ...)
	return &user{&Adapter{Store: store.New(filepath.Join(home, "herma")), Environ: environ, Now: time.Now}, t, home}
}

func (u *user) write(path, text string) { write(u.t, filepath.Join(u.home, path), text) }

// job prepares a run from the JSON of its request.
func (u *user) job(request string) *job {
	u.t.Helper()
	j := &job{Adapter: u.Adapter, Request: parse[*Request](u.t, request), send: func(Message) {}}
	if _, err := j.prepare(); err != nil {
		u.t.Fatal(err)
	}
	return j
}

func TestKeysBecomeArguments(t *testing.T) {
	const usual = "chat -Q --source tool"
	for config, want := range map[string]string{
		`{}`: " --yolo", // 9
		`{"model": "auto", "provider": "auto", "timeoutSec": 0, "toolsets": "", "maxIterations": null, "env": null}`: " --yolo",
		`{"effort": "high"}`:                                                     " --yolo --reasoning high",
		`{"model": "glm-5"}`:                                                     " -m glm-5 --provider zai --yolo",
		`{"model": "glm-5", "provider": "custom"}`:                               " -m glm-5 --provider custom --yolo", // 10
		`{"maxIterations": 2, "maxTurnsPerRun": 1000}`:                           " --max-turns 2 --yolo",              // 12
		`{"maxTurnsPerRun": " 7 ", "enabledToolsets": ["web", " file"]}`:         " -t web,file --max-turns 7 --yolo",
		`{"toolsets": "terminal, file,", "enabledToolsets": ["web"]}`:            " -t terminal,file --yolo",
		`{"worktreeMode": true, "checkpoints": "True", "verbose": true}`:         " -w --checkpoints -v --yolo",
		`{"approvals": "Deny", "extraArgs": "-s notes"}`:                         " -s notes",                     // 26
		`{"extraArgs": ["--reasoning-effort", "high", "-s", "x"]}`:               " --yolo --reasoning high -s x", // 25
		`{"extraArgs": ["--reasoning-effort=low"], "instructionsRootPath": "/"}`: " --yolo --reasoning low",
	} {
		j := newUser(t, "echo '--model M  --reasoning LEVEL'").job(`{"config": ` + config + `}`)
		if got := strings.Join(j.arguments(t.Context(), "", ""), " "); got != usual+want {
			t.Errorf("%s: got %q, want %q", config, got, usual+want)
		}
	}
}

func TestFlagsAreAskedForOnceAndOnlyIfNeeded(t *testing.T) {
	u := newUser(t, `echo x >> "$HOME/asked"; echo --no-restore-cwd --query-file`)
	j := u.job(`{"context": {"paperclipWorkspace": {"cwd": "` + u.home + `"}}}`)
	j.arguments(t.Context(), "s", u.home)
	if j.flags != nil {
		t.Error("Hermes was asked without need")
	}
	for range 2 {
		j := u.job(`{"config": {"extraArgs": ["--reasoning-effort", "high"]}}`)
		query, file, err := j.query(t.Context(), strings.Repeat("x", 150_000))
		_ = os.Remove(file)
		if args := strings.Join(j.arguments(t.Context(), "s", "/elsewhere"),
			" "); !strings.HasSuffix(args, "--resume s --no-restore-cwd") || query != "--query-file="+file || err != nil ||
			len(j.warnings) != 1 {
			t.Errorf("%s %.80s: %v %v", args, query, err, j.warnings)
		}
	}
	if asked, _ := os.ReadFile(filepath.Join(u.home, "asked")); string(asked) != "x\n" {
		t.Errorf("asked %q", asked)
	}
}

func TestAWrongValueIsNamed(t *testing.T) {
	u := newUser(t, `touch "$HOME/ran"`)
	u.write("off/config.yaml", "approvals:\n  mode: off\n")
	for config, want := range map[string]string{
		`{"timeoutSec": "soon"}`:        `timeoutSec must be a number of seconds, 0 or more, not "soon"`,
		`{"graceSec": -1}`:              "graceSec must be",
		`{"timeoutSec": "NaN"}`:         "timeoutSec must be",
		`{"maxIterations": 2.5}`:        "maxIterations must be a whole number",
		`{"persistSession": "sure"}`:    "persistSession must be true or false",
		`{"model": ["a"]}`:              `model must be text, not ["a"]`,
		`{"model": "--yolo"}`:           "model must be a name",
		`{"enabledToolsets": [1]}`:      "enabledToolsets must be a list of text",
		`{"approvals": "ask"}`:          `approvals must be "yolo" or "deny", not "ask"`,
		`{"extraArgs": ["-c"]}`:         "extraArgs may not hold -c",
		`{"cwd": "~/bin/hermes"}`:       "cwd must be a folder",
		`{"extraArgs": ["--res", "x"]}`: "may not hold --res",
		`{"extraArgs": ["-qhi"]}`:       "may not hold -qhi",
		`{"cwd": "here"}`:               "cwd must be an absolute path",
		`{"env": ["A=b"]}`:              "env must be an object",
		`{"env": {"A": {"type": "secret_ref", "secretId": "1"}}}`:       "env.A must be text",
		`{"hermesCommand": "nowhere"}`:                                  `cannot find the program "nowhere"`,
		`{"extraArgs": ["-p", "nobody"]}`:                               `no profile "nobody"`,
		`{"approvals": "deny", "extraArgs": ["--yo"]}`:                  "would undo",
		`{"approvals": "deny", "env": {"HERMES_HOME": "~/off"}}`:        "switches them off",
		`{}, "executionTarget": {"kind": "remote", "transport": "ssh"}`: "environment is ssh",
	} {
		request := parse[*Request](t, `{"config": `+config+`}`)
		if r := u.Execute(t.Context(), request, func(Message) {}); !strings.Contains(r.ErrorMessage, want) || *r.ExitCode == 0 {
			t.Errorf("%s: got %q, want %q", config, r.ErrorMessage, want)
		}
		if _, err := os.Stat(filepath.Join(u.home, "ran")); err == nil {
			t.Fatalf("%s: Hermes ran", config)
		}
		if test := u.test(t.Context(), request); test.Status != "fail" ||
			!strings.Contains(encode(test), strings.ReplaceAll(want, `"`, `\"`)) {
			t.Errorf("%s: the environment test says %s", config, encode(test))
		}
		_ = os.Remove(filepath.Join(u.home, "ran"))
	}
}

func TestEnvironment(t *testing.T) {
	u := newUser(t, "", "PAPERCLIP_AGENT_JWT_SECRET=s", "PAPERCLIP_HOME=/p", "PAPERCLIP_API_KEY=server",
		"DATABASE_URL=postgres://db/p", "BETTER_AUTH_SECRET=s", "AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMIK7MDENG",
		"SMTP_PASSWORD=hunter2", "REDIS_URL=redis://u:hunter2hunter2@cache", "OPENROUTER_API_KEY=for-hermes-123",
		"MY_LLM_KEY=referred-to-1234", "LANG=C", "MANPATH=/nix/store/9xk2v7qj4m1zb8c3hw5dn6rf0ys2lp7a/man",
		"PAPERCLIP_LISTEN_HOST=::1", "PAPERCLIP_LISTEN_PORT=3200")
	u.write(".hermes/config.yaml", "model:\n  api_key: ${MY_LLM_KEY}\n")
	j := u.job(
		`{"runId": "r", "agent": {"id": "a"}, "context": {"issueId": "i", "issueIds": ["x", "y"], "paperclipWake": {"reason": "xxxxxxxxxx", "big": "` + strings.Repeat(
			"x",
			200_000,
		) + `"}},
		"config": {"env": {"A": {"type": "plain", "value": "b"}, "N": 5, "PAPERCLIP_API_KEY": "from-config", "PAPERCLIP_TMPDIR": "/t"}}}`,
	)
	delete(j.env, "PATH")
	delete(j.env, "HOME")
	delete(j.env, "PWD")
	want := `A=b LANG=C MANPATH=/nix/store/9xk2v7qj4m1zb8c3hw5dn6rf0ys2lp7a/man MY_LLM_KEY=referred-to-1234 N=5 OPENROUTER_API_KEY=for-hermes-123 PAPERCLIP_AGENT_ID=a PAPERCLIP_API_URL=http://[::1]:3200 ` + // 16, 17
		`PAPERCLIP_LINKED_ISSUE_IDS=x,y PAPERCLIP_LISTEN_HOST=::1 PAPERCLIP_LISTEN_PORT=3200 PAPERCLIP_RUN_ID=r PAPERCLIP_TASK_ID=i PAPERCLIP_TMPDIR=/t ` +
		`PAPERCLIP_WAKE_PAYLOAD_JSON={"fallbackFetchNeeded":true,"issue":{"id":"i"},"reason":"xxxxxxxxxx","truncated":true} PAPERCLIP_WAKE_REASON=xxxxxxxxxx`
	if got := strings.Join(j.env.environ(), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := strings.Join(j.withheld, " "); got != "AWS_SECRET_ACCESS_KEY REDIS_URL SMTP_PASSWORD" {
		t.Errorf("withheld %s", got)
	}
}

func TestWorkingDirectory(t *testing.T) { // 18
	u := newUser(t, "")
	workspace := func(source string) string {
		return `"context": {"paperclipWorkspace": {"cwd": "` + u.home + `/space", "source": "` + source + `"}}`
	}
	for request, want := range map[string]string{
		workspace("agent_home"):                                       "space",
		workspace("agent_home") + `, "config": {"cwd": "~/own"}`:      "own",
		workspace("project_primary") + `, "config": {"cwd": "~/own"}`: "space",
		`"config": {"workspaceDir": "~/other"}`:                       "other",
		``:                                                            ".hermes/workspace",
	} {
		if got := u.job("{" + request + "}").cwd; got != filepath.Join(u.home, want) {
			t.Errorf("%s: got %s", request, got)
		}
	}
}

func TestEnvironmentTestWarns(t *testing.T) {
	u := newUser(t, "echo Hermes Agent v9")
	u.write(".hermes/config.yaml", "model: {default: a, provider: openrouter}\n")
	for config, want := range map[string]string{
		`{"env": {"OPENROUTER_API_KEY": "0123456789abcdef"}}`:                                     "hermes_yolo_unguarded", // 26
		`{"env": {"OPENROUTER_API_KEY": "0123456789abcdef"}, "approvals": "deny"}`:                "",
		`{"approvals": "deny", "model": "glm-5", "max_iteration": 3, "promptTemplate": "{{#a}}"}`: "hermes_config_ignored hermes_template hermes_provider_mismatch hermes_no_api_keys",
	} {
		var warned []string
		test := u.test(t.Context(), &Request{Config: parse[Object](t, config)})
		for _, check := range test.Checks {
			if check.Level != "info" {
				warned = append(warned, check.Code)
			}
		}
		if got := strings.Join(warned, " "); got != want || (test.Status == "pass") != (want == "") ||
			test.Checks[0].Message != "Hermes Agent v9" {
			t.Errorf("%s: %s", config, encode(test))
		}
	}
}

func TestABrokenConfigIsNamedInTheRun(t *testing.T) {
	u := newUser(t, "")
	u.write(".hermes/config.yaml", "model:\n\tdefault: a\n")
	if warnings := u.job("{}").warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "config.yaml: line 2") {
		t.Error(warnings)
	}
}
