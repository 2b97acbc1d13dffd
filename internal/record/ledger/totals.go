package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// runRetention is how long the totals remember a run, or a stop, after its last entry.
const runRetention = 7 * 24 * time.Hour

// Totals are the sums of a ledger's entries. Only a reprice lowers them, and only their dollars.
type Totals struct {
	// Periods are by the local day or month, and then by the key of a scope.
	Periods map[string]map[string]Spend `json:"periods"`
	Runs    map[string]Run              `json:"runs"`
	// Accounts are by accountKey.
	Accounts map[string]Account `json:"accounts"`
	// Jobs are by the key of their scope.
	Jobs map[string]Job `json:"jobs"`
	// Models holds the latest entry for each model in each scope, and Stops that for each brake.
	Models map[string]Entry `json:"models"`
	Stops  map[string]Entry `json:"stops"`
	// Unreadable counts the lines that are damaged, or that a newer herma wrote.
	Unreadable int `json:"unreadable"`

	zone *time.Location
}

// A Run is one turn or cron run, with its subagents.
type Run struct {
	Scope
	// Session is the one that made the first call.
	Session string    `json:"session"`
	Began   time.Time `json:"began"`
	Last    time.Time `json:"last"`
	Spend
}

// An Account is what the ledger has of one session's side calls, or of its other calls. It is compared with state.db.
type Account struct {
	Spend
	// First is the time of the first call, and Last that of the latest call or catch-up.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last"`
	// CaughtUp says that the account has had a catch-up, and so holds what came before First.
	CaughtUp bool `json:"caughtUp,omitzero"`
	// Run is that of the latest call.
	Run string `json:"run,omitempty"`
	// Prices is that of all its entries, or empty if they differ.
	Prices string `json:"prices,omitempty"`
	// Days is what the account has added to the periods.
	Days []share `json:"days,omitempty"`
}

// A share is what an account has spent in one day and scope.
type share struct {
	Day string `json:"day"`
	Scope
	Spend
}

// A Job is what the ledger knows of a cron job.
type Job struct {
	Name string `json:"name"`
	// Run is the latest. Stopped says that it was stopped.
	Run     string `json:"run"`
	Stopped bool   `json:"stopped"`
	// Cause has stopped each run from FirstStopped on.
	Cause        string `json:"cause"`
	FirstStopped string `json:"firstStopped"`
}

// NewTotals returns empty totals whose days are those of the zone.
func NewTotals(zone *time.Location) *Totals {
	return &Totals{
		Periods: map[string]map[string]Spend{}, Runs: map[string]Run{}, Accounts: map[string]Account{},
		Jobs: map[string]Job{}, Models: map[string]Entry{}, Stops: map[string]Entry{}, zone: zone,
	}
}

func (s Scope) key() string { return s.Profile + "/" + s.Job }

func accountKey(profile, session string, side bool) string {
	if side {
		return profile + "/" + session + "/side"
	}
	return profile + "/" + session
}

// Day names the local day of a time, as Sum takes it.
func (t *Totals) Day(at time.Time) string { return at.In(t.zone).Format(time.DateOnly) }

// Month names the local month of a time, as Sum takes it.
func (t *Totals) Month(at time.Time) string { return at.In(t.zone).Format("2006-01") }

// Sum adds up what the chosen scopes spent in a day or a month.
func (t *Totals) Sum(period string, chosen func(Scope) bool) (sum Spend) {
	for key, spend := range t.Periods[period] {
		if profile, job, _ := strings.Cut(key, "/"); chosen(Scope{profile, job}) {
			sum = sum.Plus(spend)
		}
	}
	return sum
}

// Account returns that of a session.
func (t *Totals) Account(profile, session string, side bool) Account {
	return t.Accounts[accountKey(profile, session, side)]
}

// Job returns the scope's job.
func (t *Totals) Job(scope Scope) Job { return t.Jobs[scope.key()] }

// Add counts an entry.
func (t *Totals) Add(e Entry) {
	switch e.Kind {
	case Call:
		t.addCall(e)
	case CatchUp:
		t.addCatchUp(e)
	case Reprice:
		t.reprice(e)
	case Stop:
		t.Stops[e.key()+"/"+e.Brake] = e
	}
	if e.Job != "" {
		t.Jobs[e.key()] = t.Job(e.Scope).after(e)
	}
	if model := e.key() + "/" + e.Model; e.Model != "" && !e.At.Before(t.Models[model].At) {
		t.Models[model] = e
	}
}

func (t *Totals) addCall(e Entry) {
	run, known := t.Runs[e.Run]
	if !known {
		run = Run{Scope: e.Scope, Session: e.Session, Began: e.Began}
	}
	run.Spend, run.Last = run.Plus(e.Spend), e.At
	t.Runs[e.Run] = run

	account := t.Account(e.Profile, e.Session, false)
	t.charge(&account, e, e.Spend)
	account.Spend, account.Run = account.Plus(e.Spend), e.Run
	account.First, account.Last = cmp.Or(account.First, e.At), e.At
	t.Accounts[accountKey(e.Profile, e.Session, false)] = account
}

// addCatchUp counts only what the account still lacks, so two processes may write the same catch-up.
func (t *Totals) addCatchUp(e Entry) {
	account := t.Account(e.Profile, e.Session, e.Side)
	lacking := e.Total.Beyond(account.Spend)
	// The account may also lack calls of earlier months, whose files were not read.
	added := lacking.Beyond(lacking.Beyond(e.Spend))
	t.charge(&account, e, added)
	account.Spend, account.CaughtUp = account.Plus(lacking), true
	if e.At.After(account.Last) {
		account.Last = e.At
	}
	t.Accounts[accountKey(e.Profile, e.Session, e.Side)] = account

	id := t.Account(e.Profile, e.Session, false).Run
	if run, known := t.Runs[id]; known && !e.At.Before(run.Began) {
		run.Spend = run.Plus(added)
		t.Runs[id] = run
	}
}

// reprice leaves an account's days as they are if their sum is right, since the average price is only an estimate.
func (t *Totals) reprice(e Entry) {
	key := accountKey(e.Profile, e.Session, e.Side)
	account, known := t.Accounts[key]
	if !known || e.Total.Tokens <= 0 || e.Total.USD < 0 {
		return
	}
	priced := account.AtRateOf(e.Total)
	if priced.Beyond(account.Spend) != account.Beyond(priced) {
		for i, day := range account.Days {
			account.Days[i].Spend = day.AtRateOf(e.Total)
			t.addToPeriods(day.Day, day.Scope, Spend{USD: account.Days[i].USD - day.USD})
		}
	}
	account.Spend, account.Prices = priced, e.Prices
	t.Accounts[key] = account
}

// charge adds spending to the periods of an entry, and notes that in the account.
func (t *Totals) charge(account *Account, e Entry, spend Spend) {
	if account.Last.IsZero() {
		account.Prices = e.Prices
	} else if account.Prices != e.Prices {
		account.Prices = ""
	}
	day := t.Day(e.At)
	t.addToPeriods(day, e.Scope, spend)
	i := slices.IndexFunc(account.Days, func(s share) bool { return s.Day == day && s.Scope == e.Scope })
	if i < 0 {
		i, account.Days = len(account.Days), append(account.Days, share{Day: day, Scope: e.Scope})
	}
	account.Days[i].Spend = account.Days[i].Plus(spend)
}

func (t *Totals) addToPeriods(day string, scope Scope, spend Spend) {
	month := day[:max(0, strings.LastIndex(day, "-"))]
	for _, period := range []string{day, month} {
		if t.Periods[period] == nil {
			t.Periods[period] = map[string]Spend{}
		}
		t.Periods[period][scope.key()] = t.Periods[period][scope.key()].Plus(spend)
	}
}

// after is the job once an entry of its own is counted.
func (j Job) after(e Entry) Job {
	j.Name = cmp.Or(e.JobName, j.Name)
	if e.Kind == CatchUp || e.Kind == Reprice || e.Subagent {
		return j
	}
	if e.Run != j.Run {
		if !j.Stopped {
			j.Cause = ""
		}
		j.Run, j.Stopped = e.Run, false
	}
	if e.Kind == Stop {
		if e.Cause != j.Cause {
			j.Cause, j.FirstStopped = e.Cause, e.Run
		}
		j.Stopped = true
	}
	return j
}

// forgetOld drops the runs and stops that no longer matter.
func (t *Totals) forgetOld(now time.Time) {
	maps.DeleteFunc(t.Runs, func(_ string, run Run) bool { return now.Sub(run.Last) > runRetention })
	maps.DeleteFunc(t.Stops, func(_ string, stop Entry) bool { return now.Sub(stop.At) > runRetention })
}
