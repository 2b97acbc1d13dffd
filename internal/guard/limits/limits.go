package limits

import (
	"slices"
	"strings"
	"sync"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes"
	"herma/internal/hermes/cron"
	"herma/internal/record/eventlog"
	"herma/internal/record/ledger"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
	"herma/internal/view/report"
)

// Brakes are those of one store. Any goroutine may use them.
type Brakes struct {
	store string
	now   func() time.Time
	// local is the zone of this process, in which times are shown.
	local *time.Location
	jobs  lazy.Cache[[]cron.Job]

	// mu guards the fields down to catchUps.
	mu     sync.Mutex
	config config
	marks  []Mark
	// zone is that of the days and months. It has no zoneName while it is merely local.
	zone     *time.Location
	zoneName string
	ledger   *ledger.Ledger
	// ledgerErr is the error of the last write.
	ledgerErr error
	turns     map[string]*turn

	catchUps catchUps
}

// Open returns the brakes of a store, for a process in the local zone.
func Open(store string, now func() time.Time, local *time.Location) *Brakes {
	return &Brakes{
		store: store, now: now, local: local, zone: local, ledger: ledger.Open(store, local), turns: map[string]*turn{},
	}
}

// jobsOf lists a home's cron jobs. Without them, a job keeps the name that the ledger last had for it.
func (b *Brakes) jobsOf(home hermes.Home) []cron.Job {
	jobs, _ := b.jobs.Get(home.Dir, fsutil.Stamp(cron.JobsPath(home)), func() ([]cron.Job, error) { return cron.Jobs(home) })
	return jobs
}

// A spender is a scope with the name of its job.
type spender struct {
	ledger.Scope
	jobName string
}

// spenderOf says who spends in a session of the home that has no parent.
func (b *Brakes) spenderOf(home hermes.Home, session string) spender {
	who := spender{Scope: ledger.Scope{Profile: home.Profile, Job: summary.JobOf(session)}}
	if who.Job == "" {
		return who
	}
	jobs := b.jobsOf(home)
	if i := slices.IndexFunc(jobs, func(job cron.Job) bool { return job.ID == who.Job }); i >= 0 {
		who.jobName = jobs[i].Name
	}
	return who
}

// covers reports whether a limit applies to a scope.
func covers(limit settings.Limit, scope ledger.Scope, totals *ledger.Totals) bool {
	return spender{Scope: scope}.isUnder(limit, totals)
}

func (s spender) isUnder(limit settings.Limit, totals *ledger.Totals) bool {
	switch {
	case limit.Profile != "":
		return limit.Profile == s.Profile
	case limit.Job == "":
		return true
	case s.Job == "":
		return false
	case s.jobName == "":
		s.jobName = totals.Job(s.Scope).Name
	}
	return limit.Job == s.Job || strings.EqualFold(limit.Job, s.jobName)
}

// price prices a model's tokens as the record does: by the user's table, or else by Hermes's figure, which may be nil.
func price(model string, usage eventlog.Usage, hermesUSD *float64, prices settings.Prices) (ledger.Spend, ledger.Metering) {
	money := map[string]store.Money{}
	if hermesUSD != nil {
		money[model] = store.Money{USD: *hermesUSD, Tokens: usage.Total()}
	}
	priced, _ := report.Priced(map[string]eventlog.Usage{model: usage}, money, prices)
	spend := ledger.Spend{Tokens: usage.Total()}
	if priced.CostUSD != nil {
		spend.USD = *priced.CostUSD
	}
	return spend, ledger.Metering{Model: model, Usage: usage, Unpriced: priced.UnpricedTokens > 0}
}

// append writes to the ledger, and leaves a mark for health while that fails. The caller holds b.mu.
func (b *Brakes) append(entries ...ledger.Entry) error {
	now, failedBefore := b.now(), b.ledgerErr != nil
	b.ledgerErr = b.ledger.Append(now, entries...)
	switch {
	case b.ledgerErr != nil && len(b.marksOf(unwritable)) == 0:
		_ = b.set(Mark{Kind: unwritable, Since: now, Until: now.Add(time.Hour)}) // Status also probes the file
	case b.ledgerErr == nil && failedBefore:
		_, _ = b.remove(unwritable, func(Mark) bool { return true }) // it lapses anyway
	}
	return b.ledgerErr
}
