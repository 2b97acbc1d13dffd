//go:build e2e && linux

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// HERMA_SOAK, such as 10m, makes it a real soak.
func TestUpBesideABusyHermes(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("HERMA_SOAK"), "5s"))
	r := newRig(t, nil)
	r.must(err)
	r.program = filepath.Join(t.TempDir(), "herma")
	build := exec.Command("go", "build", "-race", "-o", r.program, "herma/cmd/herma")
	build.Env = append(os.Environ(), "CGO_ENABLED=1") // the race detector needs it
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	up := r.HermaCommand("up", "--listen", "127.0.0.1:0")
	var complaints strings.Builder
	up.Stderr = &complaints
	origin, token, _ := strings.Cut(r.Start(up), "/?token=")

	script, _ := filepath.Abs("testdata/busy_hermes.py")
	writer := r.command(filepath.Join(filepath.Dir(os.Getenv("HERMES_BIN")), "python"), script, fmt.Sprint(length.Seconds()))
	var printed strings.Builder
	writer.Stdout = &printed
	writer.Stderr = t.Output()
	r.must(writer.Start())
	var megabytes, files []int
	for end := time.Now().Add(length); time.Now().Before(end) || len(files) < 8; time.Sleep(length / 200) {
		for _, route := range []string{"overview", "sessions", "search?q=row+1"} {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, origin+"/api/"+route, nil)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultClient.Do(request)
			r.must(err)
			_, _ = io.Copy(io.Discard, response.Body)
			r.must(response.Body.Close())
			expect(t, route, response.StatusCode, http.StatusOK)
		}
		resident, open := usageOf(r, up.Process.Pid)
		megabytes, files = append(megabytes, resident), append(files, open)
	}
	r.must(writer.Wait())
	var wrote struct{ Rows, Waits int }
	r.must(json.Unmarshal([]byte(printed.String()), &wrote, json.MatchCaseInsensitiveNames(true)))
	expect(t, "the times that Hermes found its database locked", wrote.Waits, 0)
	r.Await("every row to be recorded", func() bool {
		return strings.Contains(r.Herma("status", "--json"), fmt.Sprintf(`"messages": %d,`, wrote.Rows))
	})
	r.must(up.Process.Signal(syscall.SIGTERM))
	if err := up.Wait(); err != nil || strings.Contains(complaints.String(), "DATA RACE") {
		t.Errorf("%v\n%s", err, &complaints)
	}
	r.Herma("verify", "--all")
	t.Log(wrote.Rows, "rows")
	expectLevel(t, megabytes, files)
}

// usageOf is a process's memory in megabytes, and the number of its open files.
func usageOf(r *Rig, pid int) (megabytes, files int) {
	var size, resident int
	_, _ = fmt.Sscan(r.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)), &size, &resident)
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return resident * os.Getpagesize() >> 20, len(open)
}

func expectLevel(t *testing.T, megabytes, files []int) {
	t.Helper()
	quarter := func(samples []int, n int) int { // its median
		part := slices.Sorted(slices.Values(samples[len(samples)*(n-1)/4 : len(samples)*n/4]))
		return part[len(part)/2]
	}
	t.Logf("in the second and the last quarter, %d and %d MB, and %d and %d open files",
		quarter(megabytes, 2), quarter(megabytes, 4), quarter(files, 2), quarter(files, 4))
	if quarter(megabytes, 4) > quarter(megabytes, 2)*3/2+50 || quarter(files, 4) > quarter(files, 2)+10 {
		t.Error("that is not level")
	}
}
