package agentlog

import (
	"maps"
	"testing"
	"time"
)

const sample = `2026-03-01 14:00:01,891 ERROR [died] agent.conversation_loop: Non-retryable client error: 401
Traceback (most recent call last):
2026-03-01 14:00:02,000 ERROR [tool] tools.terminal: a tool failed, and the turn went on
2026-03-01 14:00:03,000 INFO [fine] agent.conversation_loop: Turn ended: reason=text_response(finish_reason=stop) model=m
2026-03-01 14:00:04,000 INFO [stopped] agent.conversation_loop: Turn ended: reason=interrupted_during_api_call model=m
2026-03-01 14:00:05,000 INFO [watched] agent.conversation_loop: Turn ended: reason=interrupted_by_system(watchdog) model=m
2026-03-01 14:00:05,000 INFO [looped] agent.conversation_loop: Turn ended: reason=guardrail_halt model=m
  a last line without a time
`

func TestEndingsInAnotherZone(t *testing.T) {
	at := func(second int) time.Time { return time.Date(2026, 3, 1, 8, 30, second, 0, time.UTC) }
	got := map[string]Ending{}
	parse(sample, at(6), got) // so Hermes's zone is +05:30
	want := map[string]Ending{
		"died":    {At: at(1), Reason: "Non-retryable client error: 401"},
		"stopped": {At: at(4), Interrupted: true, Reason: "interrupted_during_api_call"},
		"looped":  {At: at(5), Reason: HaltedLoop},
		"watched": {At: at(5), Reason: "interrupted_by_system(watchdog)"},
	}
	if !maps.Equal(got, want) {
		t.Errorf("%+v", got)
	}
	if zone := zoneOf(sample, at(6).AddDate(0, 0, 3)); zone != time.Local {
		t.Errorf("a copied log is in the zone %v", zone)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		endings := map[string]Ending{}
		parse(text, time.Unix(1e9, 0), endings)
		if _, has := endings[""]; has {
			t.Error("an ending has no session")
		}
	})
}
