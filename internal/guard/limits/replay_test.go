package limits

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/report"
)

func TestSuggestAndReplay(t *testing.T) {
	r := newRig(t, "{run: {calls: 6}, repeats: 4}")
	db := r.withSessions("0.19.0")
	db.Now, db.Step = float64(r.at.Add(-time.Hour).Unix()), 1
	session := func(id string, steps int, result func(int) any) {
		db.Start(id)
		db.Row("user", "go", "", "")
		for i := range steps {
			db.Tool(fmt.Sprint(id, i), "terminal", hermestest.Fields{"command": "make"}, hermestest.Fields{"output": result(i)})
		}
		db.Row("assistant", "done", "", "")
		db.Set("input_tokens = ?", 100*(steps+1))
	}
	session("loop", 19, func(int) any { return "the same" })
	session("parent", 4, func(i int) any { return i })
	session("child", 2, func(i int) any { return i })
	db.Set(`parent_session_id = 'parent', source = 'subagent', model_config = '{"_delegate_from": "parent"}'`)
	st := store.New(r.store)
	importer := ingest.Importer{Store: st, Now: r.now}
	_, err := importer.Import(t.Context(), []ingest.Database{{Path: db.Path, Home: r.home}}, nil, ingest.Options{})
	r.must(err)
	stored, _ := st.List()
	calls, err := r.History(st, report.Sessions(stored, r.current().prices, r.at), Family(r.home), time.Time{})
	r.must(err)

	replayed, got := Replay(calls, r.Limits(), zone), ""
	for _, stop := range replayed.Stops {
		got += fmt.Sprintln(stop.Session, stop.Brake, stop.Saved.Calls, stop.Saved.Tokens)
	}
	if got != "loop repeats 16 1600\nparent run.calls 2 200\n" || replayed.Runs != 2 || replayed.Spent.Tokens != 2800 {
		t.Errorf("%s%+v", got, replayed)
	}

	suggestion := Suggest(calls, r.at, zone)
	r.configure(strings.Join(suggestion.YAML(), "\n"))
	if got := fmt.Sprint(r.Limits()); got != fmt.Sprint(suggestion.Limits) || suggestion.Looping != 1 ||
		!strings.Contains(got, "day usd 1.6} {  day tokens 1600}") {
		t.Errorf("%+v\n%s", suggestion, got)
	}
	if stops := Replay(calls, r.Limits(), zone).Stops; len(stops) != 1 || stops[0].Session != "loop" {
		t.Errorf("the suggestion stops %+v", stops)
	}
}

func TestAThinRecordGetsRoomyLimits(t *testing.T) {
	seen := []settings.Limit{
		{Period: settings.Day, Unit: settings.Tokens, Max: 1000},
		{Period: settings.Run, Unit: settings.Tokens, Max: 9e9},
		{Period: settings.Month, Unit: settings.Tokens, Max: 30000},
	}
	for days, want := range map[int]string{
		6: "day.tokens 5e+07, run.tokens 9e+09, run.minutes 120, repeats 8, ",
		7: "day.tokens 1000, run.tokens 9e+09, month.tokens 30000, ",
	} {
		got := ""
		for _, limit := range (Suggestion{Days: days, Limits: seen}).ToLeaveAlone() {
			got += fmt.Sprint(limit.Name(), " ", limit.Max, ", ")
		}
		if got != want {
			t.Errorf("after %d days: %s", days, got)
		}
	}
}
