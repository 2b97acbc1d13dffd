//go:build e2e && linux

package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes/conf"
)

// patience is how long any one step may take before its test fails.
const patience = 2 * time.Minute

// A Script maps a phrase to the turns that answer a prompt holding it. The last
// turn repeats. tools/model.py describes the keys that start with *.
type Script map[string][]Turn

// A Turn is one reply of the model.
type Turn struct {
	Think  string  `json:"think,omitzero"`
	Text   string  `json:"text,omitzero"`
	Calls  []Call  `json:"calls,omitzero"`
	Sleep  float64 `json:"sleep,omitzero"`  // seconds before the reply
	Status int     `json:"status,omitzero"` // an HTTP error in place of a reply
	// PromptTokens replaces the count that the model reports, which can set a compression off.
	PromptTokens int `json:"prompt_tokens,omitzero"`
}

// A Call is a tool's name and its arguments.
type Call [2]any

func writeCall(path, content string) Call {
	return Call{"write_file", map[string]string{"path": path, "content": content}}
}

func patchCall(path, before, after string) Call {
	return Call{"patch", map[string]string{"mode": "replace", "path": path, "old_string": before, "new_string": after}}
}

func readCall(path string) Call { return Call{"read_file", map[string]string{"path": path}} }

func shellCall(command string) Call { return Call{"terminal", map[string]string{"command": command}} }

// A Rig is a scratch user with a Hermes home and a scripted model. Whatever it
// starts ends with the test.
type Rig struct {
	Home       string // the user's HOME
	HermesHome string
	HermaHome  string
	Work       string   // where Hermes and herma are started
	Careful    bool     // start Hermes without --yolo
	Env        []string // further variables

	t          *testing.T
	program    string // herma, if not the one built from the checkout
	scriptPath string
	models     []map[string]any // replaces the model list, if set
}

func newRig(t *testing.T, script Script) *Rig {
	t.Helper()
	return newRigAt(t, t.TempDir(), script)
}

func newRigAt(t *testing.T, home string, script Script) *Rig {
	t.Helper()
	r := &Rig{
		Home: home, HermesHome: filepath.Join(home, ".hermes"), HermaHome: filepath.Join(home, "herma"),
		Work: filepath.Join(home, "work"), t: t, scriptPath: filepath.Join(t.TempDir(), "script.json"),
	}
	r.must(os.MkdirAll(r.Work, 0o755))
	r.must(os.MkdirAll(r.HermesHome, 0o700))
	r.SetScript(script)
	r.WriteFile(filepath.Join(r.HermesHome, "config.yaml"), fmt.Sprintf(hermesConfig, r.startModel()))
	return r
}

// hermesConfig switches off whatever calls out, asks a question or asks the
// model something that no script expects.
const hermesConfig = `model:
  default: scripted-large
  provider: custom
  base_url: %s
  api_key: no-key-required
agent:
  environment_probe: false
  verify_on_stop: false
approvals:
  destructive_slash_confirm: false
compression:
  protect_first_n: 1
  protect_last_n: 2
computer_use:
  cua_telemetry: false
curator:
  enabled: false
display:
  busy_input_mode: queue
memory:
  nudge_interval: 0
model_catalog:
  enabled: false
security:
  allow_lazy_installs: false
  tirith_enabled: false
skills:
  creation_nudge_interval: 0
telemetry:
  shared_metrics: {enabled: false, send: false, offer_version: 2}
`

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Configure adds settings to the config.yaml of the Hermes home. Hermes 0.22 refuses a file that repeats a key.
func (r *Rig) Configure(settings string) {
	r.t.Helper()
	path := filepath.Join(r.HermesHome, "config.yaml")
	merged, err := conf.MergeConfig(r.ReadFile(path), settings)
	r.must(err)
	r.WriteFile(path, merged.Text)
}

// SetScript replaces the script from the next request on.
func (r *Rig) SetScript(script Script) {
	r.t.Helper()
	entries := map[string]any{}
	for phrase, turns := range script {
		entries[phrase] = turns
	}
	if r.models != nil {
		entries["/models"] = r.models
	}
	data, err := json.Marshal(entries, json.Deterministic(true))
	r.must(err)
	r.must(os.WriteFile(r.scriptPath+".new", data, 0o600))
	r.must(os.Rename(r.scriptPath+".new", r.scriptPath))
}

// Path returns a path as it is if it is absolute, and else below Work.
func (r *Rig) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Work, path)
}

// WriteFile writes the file at Path(path), making its folders.
func (r *Rig) WriteFile(path, content string) {
	r.t.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.Path(path)), 0o755))
	r.must(os.WriteFile(r.Path(path), []byte(content), 0o600))
}

// ReadFile reads the file at Path(path).
func (r *Rig) ReadFile(path string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.Path(path))
	r.must(err)
	return string(data)
}

var sessionLine = regexp.MustCompile(`(?m)^session_id: (\S+)`)

// Ask runs Hermes once on a prompt and returns the session's id. The flags are
// those of "hermes chat", such as "--resume", id.
func (r *Rig) Ask(prompt string, flags ...string) string {
	r.t.Helper()
	stdout, stderr := r.run(r.hermes(append([]string{"-Q", "-q", prompt}, flags...)))
	m := sessionLine.FindStringSubmatch(stdout + "\n" + stderr)
	if m == nil {
		r.t.Fatalf("Hermes named no session:\n%s%s", stdout, stderr)
	}
	return m[1]
}

// Herma runs herma, which must succeed, and returns its standard output.
func (r *Rig) Herma(args ...string) string {
	r.t.Helper()
	stdout, _ := r.run(r.HermaCommand(args...))
	return stdout
}

// HermaCommand returns a herma command that is not yet started.
func (r *Rig) HermaCommand(args ...string) *exec.Cmd {
	r.t.Helper()
	path, err := buildHerma()
	r.must(err)
	return r.command(cmp.Or(r.program, path), args...)
}

// Start starts a server in the background and returns the first line that it
// prints: r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0")).
func (r *Rig) Start(cmd *exec.Cmd) string {
	r.t.Helper()
	stdout, err := cmd.StdoutPipe()
	r.must(err)
	if cmd.Stderr == nil {
		cmd.Stderr = r.t.Output()
	}
	r.must(cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // it is killed just before
	timer := time.AfterFunc(patience, func() { _ = cmd.Cancel() })
	defer timer.Stop()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		r.t.Fatalf("%s printed no line: %v", cmd, err)
	}
	return strings.TrimSpace(line)
}

func (r *Rig) startModel() string {
	r.t.Helper()
	model, err := filepath.Abs("../tools/model.py")
	r.must(err)
	return r.Start(r.command("python3", model, r.scriptPath, "0", r.scriptPath+".requests"))
}

func (r *Rig) hermes(flags []string) *exec.Cmd {
	if !r.Careful {
		flags = append(flags, "--yolo")
	}
	return r.command(os.Getenv("HERMES_BIN"), append([]string{"chat"}, flags...)...)
}

// command gives a program nothing of the real user's environment but PATH.
func (r *Rig) command(name string, args ...string) *exec.Cmd {
	env := []string{
		"HOME=" + r.Home, "HERMES_HOME=" + r.HermesHome, "HERMA_HOME=" + r.HermaHome, "PATH=" + os.Getenv("PATH"),
		"LANG=C.UTF-8", "TERM=xterm", "TZ=UTC", "DO_NOT_TRACK=1", "PROMPT_TOOLKIT_NO_CPR=1",
	}
	if hermesMinor >= 22 {
		locales, err := filepath.Abs("testdata/locales")
		r.must(err)
		env = append(env, "HERMES_BUNDLED_LOCALES="+locales)
	}
	return commandIn(r.t.Context(), r.Work, append(env, r.Env...), name, args...)
}

// commandIn makes a command that ends with ctx, together with its children.
func commandIn(ctx context.Context, dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = dir, env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (r *Rig) run(cmd *exec.Cmd) (stdout, stderr string) {
	r.t.Helper()
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	r.must(cmd.Start())
	timer := time.AfterFunc(patience, func() { _ = cmd.Cancel() })
	defer timer.Stop()
	err := cmd.Wait()
	// Hermes 0.22 now and then crashes as it exits, with or without herma's plugin, when its work is done.
	crashedAtExit := hermesMinor >= 22 && strings.Contains(fmt.Sprint(err), "segmentation") &&
		sessionLine.MatchString(errOut.String())
	if err != nil && !crashedAtExit {
		r.t.Fatalf("%s: %v\n%s%s", cmd, err, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// Await waits until something is so.
func (r *Rig) Await(what string, isSo func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * patience); !isSo(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(r.HermesHome, "logs/errors.log"))
			r.t.Fatalf("waited in vain for %s\n%s", what, log)
		}
	}
}

// rareCall calls a tool that Hermes 0.22 offers only through tool_call.
func rareCall(name string, arguments any) Call {
	if hermesMinor < 22 {
		return Call{name, arguments}
	}
	return Call{"tool_call", map[string]any{"calls": []any{map[string]any{"name": name, "arguments": arguments}}}}
}
