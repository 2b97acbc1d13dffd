//go:build unix

package undo

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/jsonobj"
	"herma/internal/hermes"
	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

// agent makes tracked calls in a scratch project.
type agent struct {
	*rig
	user    string
	home    hermes.Home
	tracker *track.Tracker
	// ahead is how far its clock is ahead.
	ahead time.Duration
}

func newAgent(t *testing.T) *agent {
	a := &agent{rig: newRig(t)}
	a.user = a.dir
	a.dir, a.home = a.path("project"), hermes.At(a.path(".hermes"))
	a.check(os.MkdirAll(a.dir, 0o755))
	a.check(os.MkdirAll(filepath.Join(a.home.Dir, "cron"), 0o700))
	a.restart()
	a.check(a.tracker.Switch(a.home, true))
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", a.user).Run() })
	return a
}

func (a *agent) restart() {
	getenv := func(name string) string { return map[string]string{"HOME": a.user}[name] }
	a.tracker = track.Open(a.st.Dir(), getenv, func() time.Time { return time.Now().Add(a.ahead) })
}

func (a *agent) configure(text string) {
	a.check(os.WriteFile(filepath.Join(a.st.Dir(), "config.yaml"), []byte(text), 0o600))
}

// begin starts a call, and returns what ends it.
func (a *agent) begin(session, tool string, args map[string]string) (end func()) {
	a.Helper()
	id, err := a.tracker.Begin(a.Context(), a.home, track.Request{
		Tool: tool, Args: jsonobj.Encode(args), ID: "call", Sessions: []string{session}, Dir: a.dir,
	})
	a.check(err)
	return func() { a.check(a.tracker.End(a.Context(), id)) }
}

// sh runs a command as a person does.
func (a *agent) sh(command string) {
	a.Helper()
	cmd := exec.Command("bash", "-ec", command)
	cmd.Dir, cmd.Env = a.dir, []string{"HOME=" + a.user, "PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		a.Fatalf("%s: %v: %s", command, err, out)
	}
}

// run runs a command as a call of the session "s".
func (a *agent) run(command string) {
	a.Helper()
	end := a.begin("s", "terminal", map[string]string{"command": command})
	a.sh(command)
	end()
}

func (a *agent) calls(session string) []*witness.Call {
	calls, err := witness.Files(a.st.Dir()).Read(session)
	a.check(err)
	return calls
}

func (a *agent) planFor(scope Scope, sessions ...string) *Plan {
	a.Helper()
	var all []Session
	for _, id := range sessions {
		all = append(all, Session{ID: id, NativeID: id, Calls: a.calls(id)})
	}
	scope.Local = true
	plan, err := NewPlan(all, blob.Open(a.st.Dir()), scope)
	a.check(err)
	return plan
}

// undoAll undoes the session "s", and returns what became of each path.
func (a *agent) undoAll() string { return a.apply(a.planFor(Scope{}, "s")) }

func (a *agent) redoAll() string {
	plan, err := PlanRedo("s", a.st.UndoDir("s"))
	a.check(err)
	return a.apply(plan)
}

// picture is all that lies below the user's folder.
func (a *agent) picture() map[string]string {
	picture := map[string]string{}
	a.check(filepath.WalkDir(a.user, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		target, _ := os.Readlink(path)
		var data []byte
		if entry.Type().IsRegular() {
			data, _ = os.ReadFile(path)
		}
		picture[strings.TrimPrefix(path, a.user)] = fmt.Sprintf("%v %s %.40q %.4x", info.Mode(), target, data, blob.Of(data))
		return err
	}))
	return picture
}

func (a *agent) looksLike(want map[string]string, when string) {
	a.Helper()
	got := a.picture()
	both := maps.Clone(got)
	maps.Copy(both, want)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if got[path] != want[path] {
			a.Errorf("%q is %q, and should be %q", path, got[path], want[path])
		}
	}
	if a.Failed() {
		a.Fatal(when)
	}
}
