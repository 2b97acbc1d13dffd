package ingest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
)

func TestCorpusMatchesTheTruth(t *testing.T) {
	t.Parallel()
	for _, release := range hermestest.Releases {
		t.Run(release, func(t *testing.T) {
			path, truths := hermestest.Corpus(t, release)
			checkTruths(newRig(t), path, truths)
		})
	}
	t.Run("killed", func(t *testing.T) {
		r, home := newRig(t), t.TempDir()
		r.check(os.CopyFS(home, os.DirFS(hermestest.Outside(t, "hermes-0.19.0-killed"))))
		truth, err := os.ReadFile(filepath.Join(home, "truth.json"))
		r.check(err)
		checkTruths(r, filepath.Join(home, "state.db"), hermestest.ParseTruth(t, truth))
	})
}

func checkTruths(r rig, path string, truths map[string]hermestest.Truth) {
	r.expect(path, fmt.Sprint("imported:", len(truths)))
	for id, truth := range truths {
		payloads := r.payloads(id)
		start := payloads[0].(*eventlog.Start).Native
		if relation := strings.Replace(truth.Relation, "compression", "continuation", 1); string(start.Relation) != relation ||
			truth.Parent != "" && *start.ParentSessionID != truth.Parent {
			r.Errorf("%s: %+v", truth.Scenario, start)
		}
		checkCounts(r, truth, payloads)
		checkEdits(r, truth, payloads)
	}
}

func checkCounts(r rig, truth hermestest.Truth, payloads []eventlog.Payload) {
	calls, tokens := 0, map[string]hermestest.Tokens{}
	for _, payload := range payloads {
		if cost, ok := payload.(*eventlog.Cost); ok {
			u := cost.Usage
			for task, aux := range cost.Native.Auxiliary {
				u.Input, u.CacheRead, u.Output = u.Input-aux.Input, u.CacheRead-aux.CacheRead, u.Output-aux.Output
				if want := truth.Auxiliary[strings.TrimSuffix(task, "_generation")][cost.Model]; want != (hermestest.Tokens{Input: aux.Input, CacheRead: aux.CacheRead, Output: aux.Output}) {
					r.Errorf("%s: %s used %+v, want %+v", truth.Scenario, task, aux, want)
				}
			}
			tokens[cost.Model] = hermestest.Tokens{Input: u.Input, CacheRead: u.CacheRead, Output: u.Output}
		} else if payload.Type() == eventlog.TypeCall {
			calls++
		}
	}
	if !truth.Counted {
		truth.Calls, truth.Tokens = truth.Calls-1, tokens
	}
	if calls != truth.Calls || !maps.Equal(tokens, truth.Tokens) {
		r.Errorf("%s: %d calls and %v, want %d and %v", truth.Scenario, calls, tokens, truth.Calls, truth.Tokens)
	}
}

func checkEdits(r rig, truth hermestest.Truth, payloads []eventlog.Payload) {
	type edit struct{ path, before, after string }
	proven, unproven := map[int64][]edit{}, map[int64][]eventlog.Unproven{}
	for _, payload := range payloads {
		row := eventlog.RowOf(payload)
		switch p := payload.(type) {
		case *eventlog.Diff:
			e := edit{path: p.Path, after: string(p.AfterHash)}
			if p.BeforeHash != nil {
				e.before = string(*p.BeforeHash)
			}
			if _, _, err := gitdiff.Parse(strings.NewReader(p.Diff)); err != nil {
				r.Errorf("%s: %v", p.Diff, err)
			}
			proven[row.RowID] = append(proven[row.RowID], e)
		case *eventlog.Delete:
			proven[row.RowID] = append(proven[row.RowID], edit{path: p.Path, before: string(p.BeforeHash)})
		case *eventlog.Result:
			unproven[row.RowID] = row.Unproven
		}
	}
	for _, want := range truth.Edits {
		i := slices.IndexFunc(proven[want.Row], func(e edit) bool { return strings.HasSuffix(want.Path, e.path) })
		j := slices.IndexFunc(unproven[want.Row], func(e eventlog.Unproven) bool { return strings.HasSuffix(want.Path, e.Path) })
		switch {
		case i >= 0:
			if got := proven[want.Row][i]; got.after != want.After || got.before != "" && got.before != want.Before {
				r.Errorf("wrong hash: got %+v, want %+v", got, want)
			}
			proven[want.Row] = slices.Delete(proven[want.Row], i, i+1)
		case want.Tool == "terminal":
		case j < 0:
			r.Errorf("not shown: %+v", want)
		// The format has no event for deleting a file whose content was never seen.
		case want.FromLog == "yes" && (want.After != "" || unproven[want.Row][j].Kind != "delete"):
			r.Errorf("not proven: %+v: %s", want, unproven[want.Row][j].Reason)
		}
	}
	if extra := slices.Concat(slices.Collect(maps.Values(proven))...); len(extra) > 0 {
		r.Errorf("edits that never happened: %v", extra)
	}
}

// The bytes of a log are part of the format: other machines, and signatures, depend on them.
func TestCorpusGivesTheSameBytesEverywhere(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	for _, release := range hermestest.Releases {
		r := newRig(t)
		path, _ := hermestest.Corpus(t, release)
		for _, session := range r.run(path, Options{}).Sessions {
			fmt.Fprintln(&got, release, session.ID, eventlog.Sum([]byte(r.text(session.ID))))
		}
	}
	if want, _ := os.ReadFile("testdata/corpus.sums"); got.String() != string(want) {
		t.Errorf("testdata/corpus.sums differs from:\n%s", got.String())
	}
}

// Following a session row by row gives the log that one import of the whole does.
func TestCorpusRowByRow(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"0.13.0", "0.20.0"} {
		path, truths := hermestest.Corpus(t, release)
		whole, followed, db := newRig(t), newRig(t), hermestest.Open(t, path)
		whole.run(path, Options{})
		db.Exec("CREATE TABLE later AS SELECT * FROM messages")
		db.Exec("DELETE FROM messages")
		importer := followed.importer()
		followed.run(path, Options{})
		// Rows a few microseconds apart were written in one transaction.
		for _, id := range db.Exec("SELECT id FROM later a WHERE NOT EXISTS (SELECT 1 FROM later b WHERE b.id = a.id + 1 AND b.timestamp - a.timestamp BETWEEN 0 AND 1e-5)") {
			db.Exec("INSERT OR IGNORE INTO messages SELECT * FROM later WHERE id <= ?", id)
			if report := followed.follow(importer, path); report.Statuses[Revised]+report.Statuses[Failed] > 0 {
				t.Fatalf("at row %s: %+v", id, report)
			}
		}
		for id, truth := range truths {
			a, _ := followed.open(id).Session()
			b, _ := whole.open(id).Session()
			if followed.text(id) != whole.text(id) || fmt.Sprint(a.Summary) != fmt.Sprint(b.Summary) {
				t.Errorf("%s %s differs", release, truth.Scenario)
			}
		}
	}
}
