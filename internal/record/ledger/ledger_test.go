package ledger

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call(at time.Time) Entry {
	return Entry{Kind: Call, At: at, Scope: Scope{Profile: "default"}, Session: "s", Run: "r", Spend: Spend{Calls: 1, Tokens: 10}}
}

func month(l *Ledger, now time.Time) Spend {
	totals, _ := l.Totals(now)
	return totals.Sum(totals.Month(now), func(Scope) bool { return true })
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	l := Open("testdata", time.UTC)
	totals, err := l.Totals(noon)
	job := totals.Job(Scope{"default", "abc123"})
	if month(l, noon) != (Spend{9, 1750, 0.625}) || totals.Runs["r1"].Tokens != 1050 || job.Name != "brief" || !job.Stopped ||
		err != nil {
		t.Errorf("%+v, %v", totals, err)
	}
}

func TestManyWritersLoseNothingAndTheCacheAgrees(t *testing.T) {
	dir := t.TempDir()
	const writers, each = 8, cacheEvery/8 + 1
	var group sync.WaitGroup
	var all [writers]*Ledger
	for i := range all {
		all[i] = Open(dir, time.UTC)
		group.Go(func() {
			for range each {
				if err := all[i].Append(noon, call(noon)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	want := Spend{Calls: writers * each, Tokens: 10 * writers * each}
	for _, l := range append(all[:], Open(dir, time.UTC), Open(dir, time.UTC)) {
		if got := month(l, noon); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	must(t, os.Remove(filepath.Join(dir, "ledger/2026-03.jsonl")))
	if got := month(Open(dir, time.UTC), noon); got != want {
		t.Errorf("the cache has %v", got)
	}
	if got := month(Open(dir, time.FixedZone("east", 3600)), noon); got.Calls != 0 {
		t.Errorf("another zone took the cache: %v", got)
	}
}

func TestTheLocalMonthStartsInLastMonthsFile(t *testing.T) {
	dir, east := t.TempDir(), time.FixedZone("east", 10*3600)
	l, april := Open(dir, east), time.Date(2026, 4, 1, 0, 0, 0, 0, east)
	for _, at := range []time.Time{april.Add(-time.Second), april, april.Add(11 * time.Hour)} {
		must(t, l.Append(at, call(at)))
	}
	for _, l := range []*Ledger{l, Open(dir, east)} {
		if got := month(l, april.Add(12*time.Hour)); got.Calls != 2 {
			t.Error(got)
		}
	}
}

func TestDamageNeverLowersTheTotals(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "ledger/2026-03.jsonl")
	l := Open(dir, time.UTC)
	must(t, l.Append(noon, call(noon)))
	line, _ := os.ReadFile(path)
	negative, newer := strings.Replace(
		string(line),
		`"calls":1`,
		`"calls":-5`,
		1,
	), strings.Replace(
		string(line),
		`"version":1`,
		`"version":2`,
		1,
	)
	must(t, os.WriteFile(path, []byte(string(line)+negative+newer+`{"version":1,"ki`), 0o600))
	must(t, l.Append(noon, call(noon)))
	other := Open(dir, time.UTC)
	if totals, _ := other.Totals(noon); month(other, noon).Calls != 2 || totals.Unreadable != 2 {
		t.Errorf("%+v", totals)
	}
	must(t, os.RemoveAll(filepath.Dir(path)))
	must(t, l.Append(noon, call(noon)))
	if month(l, noon).Calls != 3 || month(other, noon).Calls < 2 {
		t.Error(month(l, noon), month(other, noon))
	}
}

func TestWhatCannotBeWrittenIsCountedAndWrittenLater(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ledger"), nil, 0o600))
	l := Open(dir, time.UTC)
	if err := l.Append(noon, call(noon), call(noon)); err == nil || l.Probe(noon) == nil || month(l, noon).Calls != 2 {
		t.Error(err, month(l, noon))
	}
	must(t, os.Remove(filepath.Join(dir, "ledger")))
	must(t, l.Append(noon))
	if month(l, noon).Calls != 2 || month(Open(dir, time.UTC), noon).Calls != 2 {
		t.Error(month(l, noon), month(Open(dir, time.UTC), noon))
	}
}

func TestACatchUpCountsOnceAndNoMoreThanItAdds(t *testing.T) {
	totals := NewTotals(time.UTC)
	// The session spent 900 in a month whose file is not read.
	e := Entry{Kind: CatchUp, At: noon, Session: "s", Spend: Spend{Tokens: 100}, Total: Spend{Tokens: 1000}}
	totals.Add(e)
	totals.Add(e)
	if got := totals.Sum(
		"2026-03",
		func(Scope) bool { return true },
	); got.Tokens != 100 ||
		totals.Account("", "s", false).Tokens != 1000 {
		t.Errorf("%+v", totals)
	}
}

func FuzzLines(f *testing.F) {
	sample, _ := os.ReadFile("testdata/ledger/2026-03.jsonl")
	for line := range strings.Lines(string(sample)) {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		l := Ledger{totals: NewTotals(time.UTC)}
		l.count(line)
		for _, scopes := range l.totals.Periods {
			for _, s := range scopes {
				if s.Calls < 0 || s.Tokens < 0 || s.USD < 0 {
					t.Error(s)
				}
			}
		}
	})
}
