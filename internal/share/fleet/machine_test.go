package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/report"
)

func eachRemote(t *testing.T, test func(t *testing.T, newOne func() *machine)) {
	t.Run("bucket", func(t *testing.T) { test(t, bucketMachines(t)) })
	t.Run("relay", func(t *testing.T) {
		url := startRelay(t)
		test(t, func() *machine { return newMachine(t, "a", url) })
	})
}

func TestARenamedMachineKeepsOneCopyOfEachSession(t *testing.T) {
	eachRemote(t, func(t *testing.T, newOne func() *machine) {
		const secret = "plain-looking-4711-value"
		a, watcher, newcomer := newOne(), newOne(), newOne()
		pulse := func(at time.Time) {
			must(t, a.SendPulse(t.Context(), a.host, store.Pulse{CheckedAt: at}, time.Minute))
			must(t, watcher.FetchPulses(t.Context()))
		}
		a.host = "old"
		a.db.Turn("use "+secret, "done")
		a.record()
		a.pushes(Pushed)
		pulse(time.Now().Add(-time.Minute))
		watcher.pulls("", Pulled)

		a.host = "new"
		a.pushes(Pushed)
		pulse(time.Now())
		watcher.pulls("", ingest.Extended)
		must(t, os.WriteFile(filepath.Join(filepath.Dir(a.db.Path), ".env"), []byte("SERVICE_API_KEY="+secret+"\n"), 0o600))
		a.record()
		a.pushes(Pushed)
		watcher.pulls("", ingest.Revised)
		newcomer.pulls("", Pulled)
		if strings.Contains(newcomer.stored(), secret) {
			t.Error("the remote still holds the secret")
		}
		sessions, _ := watcher.importer.Store.List()
		hosts, _ := watcher.importer.Store.Hosts()
		if len(sessions) != 1 || sessions[0].Remote.Host != "new" || len(hosts) != 1 || hosts["new"].Host != "new" {
			t.Errorf("%d sessions, of %+v, and the hosts %+v", len(sessions), sessions[0].Remote, hosts)
		}
	})
}

func TestTheOwnersCostTravelsWithAPush(t *testing.T) {
	eachRemote(t, func(t *testing.T, newOne func() *machine) {
		a, watcher := newOne(), newOne()
		cost := func() float64 {
			sessions, _ := watcher.importer.Store.List()
			return report.Sessions(sessions, settings.Prices{"m": {Input: new(9.0)}}, time.Now())[0].KnownUSD()
		}
		a.db.Turn("hello", "hi")
		a.db.Set("input_tokens = 1000000, estimated_cost_usd = 0.43")
		a.record()
		a.pushes(Pushed)
		watcher.pulls("", Pulled)
		if cost() != 9 {
			t.Errorf("without a table of the owner's it costs %v", cost())
		}
		must(t, os.WriteFile(filepath.Join(a.importer.Store.Dir(), "config.yaml"), []byte("prices: {m: {input: 1.44}}"), 0o600))
		a.pushes(Pushed)
		a.pushes(ingest.Unchanged)
		watcher.pulls("", ingest.Extended)
		if cost() != 1.44 {
			t.Errorf("with the owner's table it costs %v", cost())
		}
	})
}

func TestTheFirstFormatOfNamesIsRead(t *testing.T) {
	m := newMachine(t, "new", "http://127.0.0.1:1")
	must(t, os.MkdirAll(filepath.Dir(m.Remote.path("")), 0o700))
	must(t, os.WriteFile(m.Remote.path(".names.json"), []byte(`{"version":1,"names":["old","new"]}`), 0o600))
	if first, err := m.identify("new"); first != "old" || err != nil {
		t.Error(first, err)
	}
}
