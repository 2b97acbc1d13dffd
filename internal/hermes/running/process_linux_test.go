package running

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"herma/internal/hermes"
)

// hold starts a process that keeps a new file of the home open and takes no lock, as an idle Hermes does.
func hold(t *testing.T, home hermes.Home, name string) {
	f, err := os.Create(filepath.Join(home.Dir, name))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.ExtraFiles, cmd.Env = []*os.File{f}, []string{"HERMES_HOME=" + home.Dir}
	if err := cmp.Or(cmd.Start(), f.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
}

func TestAnIdleHermesIsFoundByItsOpenDatabase(t *testing.T) {
	t.Parallel()
	home := hermes.At(t.TempDir())
	hold(t, home, "state.db")
	if !Any(home) || Stranded(home) != nil {
		t.Errorf("running %v, stranded %v", Any(home), Stranded(home))
	}
	if err := os.RemoveAll(home.Dir); err != nil {
		t.Fatal(err)
	}
	if got := Stranded(home); len(got) != 1 || !got[0].Deleted {
		t.Errorf("with the home deleted: %v", got)
	}
}

func TestAGatewayIsFoundAfterItsHomeWasMoved(t *testing.T) {
	t.Parallel()
	home := hermes.At(t.TempDir())
	hold(t, home, "gateway.lock")
	if err := os.Rename(home.Dir, home.Dir+".old"); err != nil {
		t.Fatal(err)
	}
	if got := Stranded(home); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAProcessIDCountsOnlyWithItsStartTime(t *testing.T) {
	t.Parallel()
	pid := os.Getpid()
	start, _ := startOf(pid)
	const gateway, chat = `{"pid": %d, "start_time": %d}`, `{"entries": [{"pid": %d, "process_start_time": %d.5}]}`
	for _, c := range []struct {
		file, text string
		want       bool
	}{
		{"gateway.pid", fmt.Sprintf(gateway, pid, start.ticks), true},
		{"gateway.pid", fmt.Sprintf(gateway, pid, start.ticks+1), false},
		{"runtime/active_sessions.json", fmt.Sprintf(chat, pid, start.at.Unix()), true},
		{"runtime/active_sessions.json", fmt.Sprintf(chat, pid, start.at.Unix()-60), false},
	} {
		home := hermes.At(t.TempDir())
		path := filepath.Join(home.Dir, c.file)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.text), 0o600)); err != nil {
			t.Fatal(err)
		}
		if got := Any(home); got != c.want {
			t.Errorf("%s: running is %v", c.text, got)
		}
	}
}

func TestTheRootsGatewayCountsForTheProfilesThatItServes(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	start, _ := startOf(os.Getpid())
	record := fmt.Appendf(nil, `{"pid": %d, "start_time": %d, "served_profiles": ["work"]}`, os.Getpid(), start.ticks)
	if err := cmp.Or(
		os.WriteFile(root+"/gateway.pid", record, 0o600),
		os.WriteFile(root+"/gateway_state.json", record, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if work, play := Any(hermes.At(root+"/profiles/work")), Any(hermes.At(root+"/profiles/play")); !work || play {
		t.Errorf("work runs: %v, play runs: %v", work, play)
	}
}
