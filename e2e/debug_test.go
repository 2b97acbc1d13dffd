//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
)

// withHermes runs herma with a folder first on the PATH, and returns all that it prints and its exit code.
func (r *Rig) withHermes(bin string, args ...string) (string, int) {
	r.t.Helper()
	cmd := r.HermaCommand(args...)
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func realBin() string {
	path, _ := exec.LookPath(os.Getenv("HERMES_BIN"))
	return filepath.Dir(path)
}

// bundle makes a debug bundle, and returns every byte of it as gzip unpacks it.
func (r *Rig) bundle(flags ...string) string {
	r.t.Helper()
	if out, code := r.withHermes(realBin(), append([]string{"debug", "--output", "bundle.tar.gz"}, flags...)...); code != 0 {
		r.t.Fatal(out)
	}
	text, _ := r.run(r.command("gzip", "-dc", "bundle.tar.gz"))
	return text
}

func (r *Rig) expectText(text string, wanted, unwanted []string) {
	r.t.Helper()
	for _, pattern := range wanted {
		if !regexp.MustCompile(pattern).MatchString(text) {
			r.t.Errorf("%s is missing from:\n%s", pattern, text[:min(len(text), 20_000)])
		}
	}
	for _, pattern := range unwanted {
		if found := regexp.MustCompile(".{0,80}(?:" + pattern + ").{0,40}").FindString(text); found != "" {
			r.t.Errorf("%s is there: %s", pattern, found)
		}
	}
}

// Hermes's own "debug share" prints the prompt, the key in it and the fallback provider's key.
func TestBundleOfARealRun(t *testing.T) {
	t.Parallel()
	const key, inline = "Zq8vT3kLw9Xb2NcR7yHd", "Vb5nM2xQe8Rt4KpW6zJf"
	r := newRig(t, Script{
		"divorce": {{Calls: []Call{shellCall("echo quokka " + key + "; exit 3"), readCall("quokka-diary.txt")}}, {Status: 400}},
	})
	config := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(filepath.Join(r.HermesHome, ".env"), "HOUSE_KEY="+key+"\n")
	_ = r.hermes([]string{"-Q", "-q", "Marguerite's divorce, chat 551234987, with " + key}).Run() // the model refuses
	r.WriteFile(config, r.ReadFile(config)+"fallback_providers:\n  - {provider: custom, model: other, api_key: "+inline+"}\n")
	r.expectText(r.ReadFile(filepath.Join(r.HermesHome, "logs", "agent.log")), []string{"Marguerite", "quokka", key}, nil)

	secrets := []string{key[:6], key[14:], inline[:6], `(?i)authorization"?:`}
	turn := `session=\d\w+ model=scripted-large provider=custom platform=cli history=0 msg=…`
	if hermesMinor >= 22 { // of whose line the bundle keeps only the fields
		turn = `…\(session=\d\w+; model=scripted-large; provider=custom; platform=cli; history=0\)`
	}
	version := fmt.Sprintf(`0\.%d\.`, hermesMinor)
	r.expectText(r.bundle("--lines", "5000"),
		[]string{
			`INFO \[\d{8}_\d{6}_\w+\] agent\.\w+: conversation turn: ` + turn, `WARNING .* Tool read_file returned error`,
			`error_type=BadRequestError`, `HTTP 400`, `"hermes": "` + version, `"python": "3\.`,
			`hermes.agent(.iot)?==` + version, `"toolCalls": 2`, `api_key: '\[REDACTED`, `"HOUSE_KEY"`,
		},
		append(secrets, "Marguerite", "divorce", "551234987", "quokka", regexp.QuoteMeta(r.Home)))
	r.expectText(
		r.bundle("--full"),
		[]string{
			"Marguerite's divorce",
			`"command": "echo quokka \[REDACTED:HOUSE_KEY\]`,
			`full/requests/1\.json`,
			`"status_code": 400`,
		},
		secrets,
	)
}

func TestNoPlantedSecretIsInABundle(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	template, _ := hermestest.Corpus(t, "0.19.0")
	tool, err := filepath.Abs("../tools/bighome.py")
	r.must(err)
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	r.must(err)
	r.HermesHome = r.Path("big")
	r.run(
		r.command("python3", tool, "--template", template, "--corpus", strings.TrimSpace(string(goroot))+"/src/net",
			r.HermesHome, "6000"),
	)
	for _, profile := range []string{"default", "work"} {
		r.expectText(r.bundle("--profile", profile, "--lines", "30000"), []string{"anthropic/claude-sonnet-4.6"},
			[]string{"CANARY", "(?i)alice", "551234987"})
		r.expectText(r.bundle("--profile", profile, "--full", "--lines", "30000"), []string{`"role": "user"`}, []string{"CANARY"})
	}
	r.expectText(r.bundle(), []string{`ERROR agent.conversation_loop: API call failed.*HTTP 401`}, nil)
	planted := strings.Fields(r.Query("SELECT group_concat(DISTINCT session_id) FROM messages WHERE content LIKE '%CANARY%'"))
	if len(planted) == 0 {
		t.Fatal("no conversation holds a secret")
	}
	for id := range strings.SplitSeq(planted[0], ",") {
		r.expectText(r.bundle("--full", "--session", id), []string{`\[REDACTED:(GITHUB_TOKEN|WEBHOOK_SECRET)\]`},
			[]string{"CANARY"})
	}
}
