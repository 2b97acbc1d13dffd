package limits

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
)

// withSessions gives the home an empty database of a release.
func (r *rig) withSessions(release string) *hermestest.DB {
	db := hermestest.New(r.t, release)
	r.home = hermes.At(filepath.Dir(db.Path))
	r.write(filepath.Join(r.home.Dir, "cron/jobs.json"), `{"jobs": [{"id": "abc123", "name": "brief"}]}`)
	return db
}

// spend adds a reply and its tokens, as Hermes does.
func spend(db *hermestest.DB, session, task string, at time.Time, tokens int) {
	db.Session, db.Now = session, float64(at.Unix())
	db.Exec("INSERT OR IGNORE INTO sessions(id, source, model, started_at) VALUES(?, 'cli', 'm', ?)", session, db.Now)
	if task == "" {
		db.Row("assistant", "a reply", "", "")
		db.Set("input_tokens = input_tokens + ?", tokens)
	}
	if len(db.Exec("SELECT name FROM sqlite_schema WHERE name = 'session_model_usage'")) > 0 {
		db.Exec(`INSERT INTO session_model_usage(session_id, model, task, api_call_count, input_tokens, first_seen, last_seen)
			VALUES(?1, 'm', ifnull(?2, ''), 1, ?3, ?4, ?4) ON CONFLICT DO UPDATE
			SET api_call_count = api_call_count + 1, input_tokens = input_tokens + ?3, last_seen = ?4`, session, task, tokens, db.Now)
	}
}

func (r *rig) expectTokens(today, month int64) {
	r.t.Helper()
	for range 2 {
		if s := r.Status(Family(r.home)); s.Today.Tokens != today || s.Month.Tokens != month {
			r.t.Fatalf("today %v, month %v, want %d and %d: %v", s.Today, s.Month, today, month, s.Findings)
		}
		r.restart()
	}
}

func TestEarlierSpendingCountsOnItsOwnDay(t *testing.T) {
	for _, release := range []string{"0.13.0", "0.19.0", "0.20.0"} {
		r := newRig(t, "{day: {tokens: 300}}")
		db := r.withSessions(release)
		for _, daysAgo := range []int{20, 3, 1, 0} {
			spend(db, "long", "", r.at.AddDate(0, 0, -daysAgo), 100)
		}
		spend(db, "yesterday", "", r.at.AddDate(0, 0, -1), 5000)
		r.expect(r.begin("new"), 2, "day.tokens")
		r.expectTokens(300, 5500)
	}
}

func TestSideCallsAreAddedAndNothingCountsTwice(t *testing.T) {
	r := newRig(t, "{jobs: {brief: {run: {tokens: 500}}}}")
	db := r.withSessions("0.19.0")
	run := r.beginJob()
	session := run.Sessions[0]
	r.expect(run, 3, "") // Hermes 0.19 saves nothing of a review, which must not hide a side call
	spend(db, session, "", r.at, 100)
	spend(db, session, "background_review", r.at, 100)
	r.expectTokens(300, 300)
	spend(db, session, "compression", r.at, 200)
	r.expectTokens(500, 500)
	r.expect(run, 0, "jobs.brief.run.tokens")

	// A restore, or Hermes's pruning, takes rows away.
	db.Exec("DELETE FROM session_model_usage")
	r.expectTokens(500, 500)
}

func TestASubagentsEarlierSpendingBelongsToItsJob(t *testing.T) {
	r := newRig(t, "{jobs: {brief: {day: {tokens: 200}}}}")
	db := r.withSessions("0.19.0")
	spend(db, "cron_abc123_20260310_080000", "", r.at, 100)
	spend(db, "child", "", r.at, 100)
	db.Set("parent_session_id = 'cron_abc123_20260310_080000'")
	r.expect(r.beginJob(), 0, "jobs.brief.day.tokens")
}

func TestAnOldSessionThatIsResumedIsNotChargedToToday(t *testing.T) {
	r := newRig(t, "{day: {tokens: 1000}}")
	db := r.withSessions("0.19.0")
	spend(db, "old", "", r.at.AddDate(0, -3, 0), 9000)
	r.expect(r.begin("old"), 1, "")
	spend(db, "old", "", r.at, 100)
	r.expectTokens(100, 100)
	r.must(os.RemoveAll(filepath.Join(r.store, "ledger")))
	if s := r.Status(Family(r.home)); s.Today.Tokens < 100 {
		t.Errorf("state.db does not make up for a lost ledger: %v", s.Today)
	}
}

func TestAPriceThatIsAddedLaterCoversEarlierCalls(t *testing.T) {
	r := newRig(t, "{}")
	r.configure("limits: {day: {usd: 1}}")
	db := r.withSessions("0.19.0")
	spend(db, "a", "", r.at.AddDate(0, 0, -1), 100)
	spend(db, "a", "", r.at, 100)
	r.expectFindings("warning model:m")
	r.configure(prices + "limits: {day: {usd: 1}}")
	if s := r.Status(Family(r.home)); s.Today.USD != 0.1 || s.Month.USD != 0.2 || len(s.Findings) > 0 {
		t.Error(s.Today, s.Month, s.Findings)
	}
}

func TestACorrectedPriceCorrectsTheDollars(t *testing.T) {
	const limits = "limits: {day: {usd: 3}}"
	r := newRig(t, "{day: {usd: 3}}")
	db := r.withSessions("0.19.0")
	expect := func(today, month float64) {
		t.Helper()
		for range 2 {
			if s := r.Status(Family(r.home)); s.Today.USD != today || s.Month.USD != month {
				t.Fatalf("today %v, month %v, want $%v and $%v", s.Today, s.Month, today, month)
			}
			r.restart()
		}
	}
	spend(db, "a", "", r.at.AddDate(0, 0, -1), 300)
	expect(0, 0.3)
	r.configure("prices: {m: {input: 100000, cacheRead: 100000}}\n" + limits)
	r.expect(r.begin("a"), 1, "day.usd")
	spend(db, "a", "", r.at, 100)
	expect(10, 40)
	r.configure("prices: {m: {input: 100, cacheRead: 100}}\n" + limits)
	expect(0.01, 0.04)
	r.expect(r.begin("a"), 1, "") // Hermes does not save this one
	r.configure(prices + limits)
	expect(0.2, 0.5)
	r.configure(limits)
	expect(0.2, 0.5)
}

func TestADamagedDatabaseIsToldAndTheLimitHolds(t *testing.T) {
	r := newRig(t, "{run: {calls: 9}}")
	r.write(r.home.Database(), "this is no database, though it is long enough to have the header of one")
	r.expectFindings("warning database")
	r.expect(r.begin("a"), 9, "run.calls")
}

func TestARefusedReviewIsNoCall(t *testing.T) {
	r := newRig(t, "{day: {calls: 10}}")
	db := r.withSessions("0.20.0")
	r.expect(r.begin("a"), 2, "")
	spend(db, "a", "", r.at, 100)
	spend(db, "a", reviewTask, r.at, 100)
	spend(db, "a", reviewTask, r.at, 0)
	spend(db, "b", reviewTask, r.at, 0)
	if got := r.Status(Family(r.home)).Today.Calls; got != 2 {
		t.Errorf("%d calls, want 2", got)
	}
}
