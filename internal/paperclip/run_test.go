//go:build unix

package paperclip

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/store"
)

// stage lets a test play Hermes's part in a real database, while a script stands in for its process.
type stage struct {
	*user
	db   *hermestest.DB
	runs int
	// args are those of the latest start.
	args string
}

func newStage(t *testing.T, release string) *stage {
	db := hermestest.New(t, release)
	return &stage{user: newUser(t, `[ "$2" = --help ] || . "$HOME/ending"`, "HERMES_HOME="+filepath.Dir(db.Path)), db: db}
}

// run calls play at each start of Hermes, with the prompt. What play returns ends the script.
func (s *stage) run(request string, play func(prompt string) string) *Result {
	s.runs++
	r := parse[*Request](s.t, "{"+request+"}")
	r.RunID = fmt.Sprint("run", s.runs)
	return s.Execute(s.t.Context(), r, func(m Message) {
		if m.Meta != nil {
			s.args = strings.Join(m.Meta["commandArgs"].([]string), " ")
			s.write("ending", play(m.Meta.text("prompt")))
		}
	})
}

func (s *stage) turn(answer, counters, ending string) func(string) string {
	return func(prompt string) string {
		s.db.Turn(prompt, answer)
		s.db.Set(counters)
		return ending
	}
}

const resuming = `"runtime": {"sessionParams": {"sessionId": "s"}}`

func TestEachRunBooksItsOwnPart(t *testing.T) {
	for _, release := range hermestest.Releases {
		s := newStage(t, release)
		for _, c := range []struct{ request, counters, want string }{
			{"", "input_tokens = 11741, cache_read_tokens = 11740, output_tokens = 253, cost_status = 'unknown'", "&{11741 253 11740} null unknown"}, // 1, 2
			{resuming, "input_tokens = 11800, cache_write_tokens = 1, output_tokens = 300, estimated_cost_usd = 0.25, cost_status = 'estimated'", "&{60 47 0} 0.25 metered_api"},
			{resuming, "output_tokens = 301, model = 'renamed', cost_status = 'unknown'", "&{0 1 0} null unknown"},
			{resuming, "output_tokens = 303, cost_status = 'included'", "&{0 2 0} 0 subscription_included"},
		} {
			r := s.run(c.request, s.turn("It cost $499.\n", c.counters, "echo cost: 499"))
			if got := fmt.Sprint(r.Usage, " ", encode(r.CostUSD), " ",
				r.BillingType); got != c.want || r.Summary != "It cost $499.\n" ||
				r.SessionDisplayID != "s" {
				t.Errorf("%s: got %s, want %s: %s", release, got, c.want, encode(r))
			}
		}
	}
}

func TestARunThatABrakeEndedHasNotSucceeded(t *testing.T) {
	s := newStage(t, "0.19.0")
	r := s.run("", s.turn("Stopped by herma: the limit day.usd is reached.", "output_tokens = 0", ""))
	if r.ErrorCode != "herma_stopped" || !strings.Contains(r.ErrorMessage, "day.usd") || r.SessionDisplayID != "s" {
		t.Error(encode(r))
	}
}

func TestOwnPricesApply(t *testing.T) {
	s := newStage(t, "0.19.0")
	s.write("herma/config.yaml", "prices:\n  m: {input: 2, output: 10}\n")
	if r := s.run("", s.turn("a", "model = 'm', input_tokens = 1000000, output_tokens = 100000", "")); encode(r.CostUSD) != "3" {
		t.Error(encode(r))
	}
	if r := s.run(resuming, s.turn("a", "input_tokens = 2000000, cache_read_tokens = 5", "")); r.CostUSD != nil {
		t.Errorf("a part of the cost passed for all: %s", encode(r))
	}
}

func TestAnotherAgentsSessionIsNotTaken(t *testing.T) {
	s := newStage(t, "0.19.0")
	r := s.run("", func(prompt string) string {
		s.turn("theirs", "output_tokens = 9", "")("They quote it: " + prompt)
		s.db.Start("mine")
		s.turn("mine", "output_tokens = 4", "")(prompt)
		s.db.Start("later")
		return s.turn("later", "output_tokens = 7", "")("Paperclip run run10, agent .")
	})
	if r.Summary != "mine" || r.Usage.Output != 4 {
		t.Error(encode(r))
	}
}

func TestASessionInUseIsNotResumed(t *testing.T) {
	s := newStage(t, "0.19.0")
	other := s.job("{}")
	other.claims = map[string]func(){}
	other.claim("s")
	defer other.release()
	s.run(resuming, func(string) string { return "" })
	if strings.Contains(s.args, "--resume") {
		t.Error(s.args)
	}
}

func TestASessionLostAtTheLastMomentGetsOneFreshStart(t *testing.T) { // 7
	s, starts := newStage(t, "0.13.0"), 0
	r := s.run(resuming, func(string) string {
		starts++
		return "echo 'Session not found: s'; exit 1"
	})
	if starts != 2 || strings.Contains(s.args, "--resume") || !r.ClearSession || r.SessionParams != nil {
		t.Errorf("%d starts, the last with %s: %s", starts, s.args, encode(r))
	}
}

func TestWhatIsResumedAfterAFailure(t *testing.T) {
	s := newStage(t, "0.19.0")
	const mine = `"agent": {"id": "a"}, "context": {"taskId": "i"}`
	r := s.run(mine, s.turn("half", "output_tokens = 5", "echo 'HTTP 429: slow down'; echo 'session_id: s' >&2; exit 1"))
	if r.ErrorMessage != "Hermes ended with exit status 1: HTTP 429: slow down" || r.ErrorFamily != "transient_upstream" ||
		r.Usage.Output != 5 ||
		r.Summary != "" { // 21
		t.Error(encode(r))
	}
	for _, c := range []struct {
		request string
		resumed bool
	}{
		{`"agent": {"id": "b"}, "context": {"taskId": "i"}`, false},
		{`"agent": {"id": "a"}, "context": {"taskId": "j"}`, false},
		{mine, true},
		{mine, false}, // it failed there at once
	} {
		s.run(c.request, func(string) string { return "exit 1" })
		if strings.Contains(s.args, "--resume s") != c.resumed {
			t.Errorf("%s: %s", c.request, s.args)
		}
	}
	for _, request := range []string{`"config": {"persistSession": false}`, `"context": {"forceFreshSession": true}`} {
		s.run(resuming+","+request, func(string) string { return "" })
		if strings.Contains(s.args, "--resume") {
			t.Errorf("%s: %s", request, s.args)
		}
	}
}

func TestAHermesThatWillNotStopIsKilled(t *testing.T) {
	s := newStage(t, "0.19.0")
	r := s.run(`"config": {"timeoutSec": 1, "graceSec": 0.1}`, s.turn("half", "output_tokens = 5", "trap '' TERM; sleep 300"))
	if !r.TimedOut || r.Signal == nil || r.Usage.Output != 5 {
		t.Error(encode(r))
	}
}

func TestAKnownSecretStaysOutOfTheAnswer(t *testing.T) {
	s := newStage(t, "0.19.0")
	r := s.run(
		`"config": {"env": {"MY_TOKEN": "9c1f77e2b04d", "THING": "plain-value"}}, "context": {"paperclipSecrets": {"manifest": [{"envKey": "THING"}]}}`,
		s.turn("It is 9c1f77e2b04d, plain-value.", "output_tokens = 1", ""),
	)
	if r.Summary != "It is <redacted:MY_TOKEN>, <redacted:THING>." {
		t.Error(r.Summary)
	}
}

func TestAStoreThatCannotBeWrittenCostsOnlyTheRecord(t *testing.T) {
	s := newStage(t, "0.19.0")
	s.write("herma", "a file")
	if r := s.run("", s.turn("done", "output_tokens = 1", "")); r.ErrorMessage != "" || r.Summary != "done" ||
		!strings.Contains(encode(r), "not in the record") {
		t.Error(encode(r))
	}
}

func TestARunVerifiesUntilItsPartOfTheLogChanges(t *testing.T) {
	s := newStage(t, "0.19.0")
	s.run("", s.turn("first", "output_tokens = 1", ""))
	s.run(resuming, s.turn("second", "output_tokens = 2", ""))
	verdicts := func() string {
		runs, _ := s.Runs()
		return fmt.Sprint(s.Verify(runs[1].Logs[0]) == nil, s.Verify(runs[0].Logs[0]) == nil)
	}
	path := filepath.Join(s.Store.Dir(), "sessions", "s", store.LogFile)
	log, _ := os.ReadFile(path)
	for change, want := range map[string]string{"": "true true", "first": "false false", "second": "true false"} {
		write(t, path, strings.Replace(string(log), `"`+change+`"}`, `"other"}`, min(len(change), 1)))
		if got := verdicts(); got != want {
			t.Errorf("with %q changed: %s", change, got)
		}
	}
	write(t, path, string(log))
	s.db.Exec("UPDATE messages SET content = 'rewritten' WHERE content = 'first'")
	s.run(resuming, s.turn("third", "output_tokens = 3", ""))
	if len(s.Store.Revisions("s")) != 1 {
		t.Fatal("no revision was made")
	}
	runs, _ := s.Runs()
	for _, run := range runs {
		if err := s.Verify(run.Logs[0]); err != nil {
			t.Errorf("%s, after Hermes rewrote a row: %v", run.ID, err)
		}
	}
}

func TestAHermesThatNeverBeganHasFailed(t *testing.T) {
	s := newStage(t, "0.19.0")
	for ending, want := range map[string]string{
		"echo '--worktree requires a git repository'":                       "Hermes ended before it began to work: --worktree requires a git repository",
		`printf 'usage: hermes\n   [-h]\nhermes: error: bad\n' >&2; exit 2`: "Hermes ended with exit status 2: hermes: error: bad",
	} {
		if r := s.run("", func(string) string { return ending }); r.ErrorMessage != want || r.Summary != "" {
			t.Error(encode(r))
		}
	}
}

func TestAnotherModelDoesNotResumeAnUnfinishedRun(t *testing.T) {
	s := newStage(t, "0.19.0")
	s.run("", s.turn("half", "output_tokens = 5", "exit 1"))
	s.run(`"config": {"model": "other"}`, func(string) string { return "" })
	if strings.Contains(s.args, "--resume") {
		t.Error(s.args)
	}
}

func TestVersion1OfAnUnfinishedRunIsResumed(t *testing.T) {
	s := newStage(t, "0.19.0")
	write(t, s.job("{}").resumePath(), `{"version":1,"session":"s","given":"","setup":"df3f619804a92fdb4057192dc43dd748"}`)
	s.run("", func(string) string { return "" })
	if !strings.Contains(s.args, "--resume s") {
		t.Error(s.args)
	}
}
