package fleet

import (
	"testing"
	"time"

	"herma/internal/base/finding"
	"herma/internal/record/store"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

func TestAHostsHealthCrossesARelay(t *testing.T) {
	t.Parallel()
	pulse := store.Pulse{CheckedAt: time.Now().UTC(), Problems: []finding.Finding{{ID: "gateway-dead"}}}
	exchange := func(address string) map[string]store.Host {
		pusher, watcher := newMachine(t, "web-1", address), newMachine(t, "watcher", address)
		must(t, pusher.SendPulse(t.Context(), "web-1", pulse, time.Minute))
		must(t, watcher.FetchPulses(t.Context()))
		hosts, err := watcher.importer.Store.Hosts()
		must(t, err)
		return hosts
	}
	if host := exchange(startRelay(t))["web-1"]; host.EverySeconds != 60 || len(host.Problems) != 1 || host.IsSilent() {
		t.Errorf("%+v", host)
	}
	if hosts := exchange(relaytest.Start(t, relay.Options{}).URL); len(hosts) > 0 {
		t.Errorf("a relay that is open to all keeps %+v", hosts)
	}
}

func FuzzPulse(f *testing.F) {
	f.Add([]byte(`{"version":1,"host":"web-1","checkedAt":"2026-03-01T12:00:00Z","everySeconds":60,"problems":[]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		pulse, err := store.ParsePulse(data)
		if err == nil && (!store.ValidHost(pulse.Host) || (store.Host{Pulse: pulse}).IsSilent()) {
			t.Errorf("%+v has a bad name, or is silent as soon as it is heard", pulse)
		}
	})
}
