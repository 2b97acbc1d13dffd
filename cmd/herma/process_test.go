package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/store"
	"herma/internal/record/verify"
)

// herma returns a command on a store and the home of a database. TestMain has put it on the PATH.
func herma(t *testing.T, dir, database string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "herma", args...)
	cmd.Env = append(os.Environ(), "HERMA_HOME="+dir, "HERMES_HOME="+filepath.Dir(database))
	return cmd
}

func succeed(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// logs returns every log of a store, which must all verify.
func logs(t *testing.T, dir string) string {
	t.Helper()
	st, all := store.New(dir), ""
	results, err := verify.Checker{Store: st}.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if !r.OK {
			t.Fatalf("%s: %s", r.ID, r.Problem)
		} else if !strings.Contains(r.ID, "@") {
			all += fmt.Sprintln(r.ID, r.Head)
		}
	}
	return all
}

func TestKilledImportsLeaveAStoreThatVerifies(t *testing.T) {
	t.Parallel()
	path, truths := hermestest.Corpus(t, "0.20.0")
	db, dir, fresh, rng := hermestest.Open(t, path), t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(1, 1))
	began := time.Now()
	succeed(t, herma(t, t.TempDir(), path, "import"))
	whole := time.Since(began)
	for round := range 25 {
		for db.Session = range truths {
			db.Turn(fmt.Sprint("round ", round), "ok")
		}
		if round%8 == 7 {
			db.Exec("UPDATE messages SET content = content || '!' WHERE content = 'ok'")
		}
		pair := []*exec.Cmd{herma(t, dir, path, "import"), herma(t, dir, path, "import")}
		for _, cmd := range pair {
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
		}
		for _, cmd := range pair {
			time.Sleep(time.Duration(rng.Float64() * float64(whole) / 2))
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
		logs(t, dir)
	}
	succeed(t, herma(t, dir, path, "import"))
	succeed(t, herma(t, fresh, path, "import"))
	if left, _ := filepath.Glob(filepath.Join(dir, "tmp", "draft-*")); logs(t, dir) != logs(t, fresh) || len(left) > 0 {
		t.Errorf("got\n%swant\n%sleft %v", logs(t, dir), logs(t, fresh), left)
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

func TestUpServesAndFollows(t *testing.T) {
	t.Parallel()
	dir, home := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "made later")
	up := herma(t, dir, filepath.Join(home, "state.db"), "up", "--listen", "127.0.0.1:0")
	stdout, _ := up.StdoutPipe()
	if err := up.Start(); err != nil {
		t.Fatal(err)
	}
	url, _ := bufio.NewReader(stdout).ReadString('\n')
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.TrimSpace(url), nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode != http.StatusOK || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatal(url, response, err)
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()

	made := hermestest.New(t, "0.19.0")
	made.Close()
	if err := os.CopyFS(filepath.Join(home, "profiles", "new"), os.DirFS(filepath.Dir(made.Path))); err != nil {
		t.Fatal(err)
	}
	db := hermestest.Open(t, filepath.Join(home, "profiles", "new", "state.db"))
	db.Session = "s"
	for _, text := range []string{"first", "second"} {
		db.Turn(text, "ok")
		eventually(t, text+" is recorded", func() bool {
			log, _ := os.ReadFile(filepath.Join(dir, "sessions", "s", store.LogFile))
			return strings.Contains(string(log), text)
		})
	}
	if runtime.GOOS == "windows" {
		return
	}
	_ = up.Process.Signal(os.Interrupt)
	if info, _ := os.Stat(dir); up.Wait() != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("ended with %v; the store is %v", up.ProcessState, info.Mode())
	}
}
