//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/health/notify"
	"herma/internal/hermes/hermestest"
)

// With everything on, the gateway is killed five times, and 'up' three times in the first half. The second half shows
// whether one 'up' stays level.
func TestEverythingOnBesideAGateway(t *testing.T) {
	t.Parallel()
	length, _ := time.ParseDuration(os.Getenv("HERMA_SOAK"))
	if length == 0 {
		t.Skip("set HERMA_SOAK, such as 30m")
	}
	const turnsInAll = 120
	script := Script{"doomed": {{Status: 400}}}
	for i := range turnsInAll {
		script[fmt.Sprintf("note %d.", i)] = []Turn{
			{Calls: []Call{shellCall(fmt.Sprintf("echo %d >> notes", i))}}, {Text: fmt.Sprintf("noted %d.", i)},
		}
	}
	r := newRig(t, script)
	r.Configure("terminal:\n  cwd: " + r.Work + "\n")
	var mu sync.Mutex
	var alerts []notify.Alert
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var alert notify.Alert
		_ = json.UnmarshalRead(request.Body, &alert)
		mu.Lock()
		defer mu.Unlock()
		alerts = append(alerts, alert)
	}))
	defer hook.Close()
	chat := r.NewIRC(r.HermesHome)
	r.Herma("setup", "--yes", "--no-service", "--chat", "none", "--notify", hook.URL, "--every", "5s")
	r.addDueJobs(hermestest.Fields{"name": "doomed", "prompt": "doomed", "schedule": "every 3m"})
	up := r.HermaCommand("up")
	r.Start(up)
	_, killGateway := r.Gateway()
	var megabytes, files []int
	for turn, began := 0, time.Now(); turn < turnsInAll; turn++ {
		time.Sleep(time.Until(began.Add(length * time.Duration(turn) / turnsInAll)))
		chat.Say("ada", fmt.Sprintf("note %d.", turn))
		if slices.Contains([]int{10, 30, 50}, turn) { // in the middle of a turn
			_, _ = up.Cancel(), up.Wait()
			up = r.HermaCommand("up")
			r.Start(up)
		}
		chat.Hear("ada", fmt.Sprintf("noted %d.", turn))
		if turn%20 == 19 && turn < turnsInAll-1 {
			killGateway()
			chat.Forget()
			_, killGateway = r.Gateway()
		}
		if turn >= turnsInAll/2 {
			resident, open := usageOf(r, up.Process.Pid)
			megabytes, files = append(megabytes, resident), append(files, open)
		}
	}
	r.awaitPoint()
	r.Herma("verify", "--all")
	r.Herma("backup", "verify", "--points")
	expect(t, "replies in the record", strings.Count(r.Herma("grep", `noted \d+\.`), "noted "), turnsInAll)
	r.says(fmt.Sprintf("in %d calls", turnsInAll), "track", "status")
	killGateway()
	stopGently(up)
	r.must(os.Rename(r.HermesHome, filepath.Join(r.Home, "wiped")))
	r.Herma("restore", "latest")
	expect(
		t,
		"replies after a wipe",
		r.Query("SELECT count(*) FROM messages WHERE content LIKE 'noted %'"),
		fmt.Sprint(turnsInAll),
	)

	mu.Lock()
	defer mu.Unlock()
	open, failures := map[string]bool{}, 0
	for _, alert := range alerts {
		for _, f := range alert.Resolved {
			delete(open, f.ID)
		}
		for _, f := range alert.Problems {
			t.Logf("%s %s: %s", alert.At.Format(time.TimeOnly), f.ID, f.Problem)
			if open[f.ID] {
				t.Errorf("%s was told twice", f.ID)
			}
			if open[f.ID] = true; f.Check == "cron-failed" {
				failures++
			}
		}
	}
	expect(t, "alerts about the failing job", failures, 1)
	expectLevel(t, megabytes, files)
}
