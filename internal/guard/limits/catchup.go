package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
	"herma/internal/record/ledger"
	"herma/internal/settings"
)

const (
	// catchUpEvery is how often a running Hermes looks for side calls in state.db.
	catchUpEvery = 2 * time.Second
	// firstCatchUpWait is how long a model call waits for the first catch-up. The plugin waits 15 seconds for its answer.
	firstCatchUpWait = 10 * time.Second
	// writeDelay is how much later than its time a row may reach state.db.
	writeDelay = 2 * time.Minute
	// rereadEvery is how often the whole month is read again, since a restore may have merged older rows in.
	rereadEvery = 10 * time.Minute
)

// catchUps is how far the ledger has been compared with each state.db.
type catchUps struct {
	// first holds, by the root of the homes, a channel that is closed once they have been read.
	first sync.Map

	// mu is held during a catch-up, and before Brakes.mu.
	mu   sync.Mutex
	read map[string]databaseRead
}

type databaseRead struct {
	// state is that of the database, and settings that of config.yaml, which holds the prices.
	state, settings string
	// at is when it was last read, and whole when all of the month was.
	at, whole time.Time
}

// awaitFirstCatchUp makes sure that the spending from before the limits were set is counted.
func (b *Brakes) awaitFirstCatchUp(home hermes.Home, c config) {
	if !c.isOn() {
		b.catchUps.first.Clear()
		return
	}
	done, started := b.catchUps.first.LoadOrStore(home.Root(), make(chan struct{}))
	if !started {
		go func() {
			defer close(done.(chan struct{}))
			_ = b.CatchUp(Family(home)) // Watch tries again, and Status tells
		}()
	}
	timeout := time.NewTimer(firstCatchUpWait)
	defer timeout.Stop()
	select {
	case <-done.(chan struct{}):
	case <-timeout.C:
	}
}

// Family is a home's root and all its profiles, which share the limits.
func Family(home hermes.Home) []hermes.Home {
	profiles, _ := hermes.ListProfiles(home.Root()) // the others still count
	return append([]hermes.Home{hermes.At(home.Root())}, profiles...)
}

// Watch keeps the ledger up with the databases of the home's family while limits are on, until ctx ends.
func (b *Brakes) Watch(ctx context.Context, home hermes.Home) {
	for ticks := time.Tick(catchUpEvery); ; {
		b.awaitFirstCatchUp(home, b.current())
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			_ = b.CatchUp(Family(home)) // Status tells
		}
	}
}

// CatchUp adds to the ledger what the homes' databases show beyond it. The error tells of those that cannot be read.
func (b *Brakes) CatchUp(homes []hermes.Home) (err error) {
	c := b.current()
	if !c.isOn() {
		return nil
	}
	b.catchUps.mu.Lock()
	defer b.catchUps.mu.Unlock()
	if b.catchUps.read == nil {
		b.catchUps.read = map[string]databaseRead{}
	}
	for _, home := range homes {
		err = errors.Join(err, b.catchUpHome(home, c))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ledgerErr != nil {
		_ = b.append() // there may be room again
	}
	return err
}

func (b *Brakes) catchUpHome(home hermes.Home, c config) (err error) {
	defer func() { // a damaged database must not end the child, which would stop every model call
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: %v", home.Database(), cause)
		}
	}()
	before, now := b.catchUps.read[home.Dir], b.now()
	state, still := statedb.State(home.Database(), time.Now())
	read := databaseRead{state: state, settings: c.stamp, at: now, whole: before.whole}
	if state == before.state && c.stamp == before.settings {
		return nil
	}
	since := before.at.Add(-writeDelay)
	if now.Sub(before.whole).Abs() > rereadEvery || c.stamp != before.settings {
		_, since = periodStarts(now, c.zone)
		read.whole = now
	}
	if !still {
		read.state = ""
	}
	err = withDatabase(home, func(db *statedb.DB) error {
		// The database is read before the ledger. The plugin counts a call before Hermes saves it, so none counts twice.
		usage, err := db.UsageSince(since.Unix())
		var entries []ledger.Entry
		for _, g := range b.gaps(home, usage, c) {
			made, gapErr := b.entriesFor(g, home, db, c)
			entries, err = append(entries, made...), cmp.Or(err, gapErr)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		_ = b.append(entries...) // they are counted in memory, and Status tells
		return err
	})
	if err == nil {
		b.catchUps.read[home.Dir] = read
	}
	return err
}

// A gap is an account of which state.db shows more than the ledger, or that was counted at other prices.
type gap struct {
	session string
	side    bool
	account ledger.Account
	// total is what state.db shows, from the time first to the time last.
	total       ledger.Spend
	first, last time.Time
	// reviews is how many of the calls are those of reviews.
	reviews int64
	// metering is that of a model without a price if there is one, and else that of any.
	metering ledger.Metering
}

// reviewTask is that of the review which follows a turn.
const reviewTask = "background_review"

// isSide reports whether the calls of a task go past the plugin.
func isSide(task string) bool {
	return !slices.Contains([]string{"", reviewTask, "voice_chat"}, task)
}

func (b *Brakes) gaps(home hermes.Home, usage map[string][]statedb.Usage, c config) (gaps []gap) {
	for _, session := range slices.Sorted(maps.Keys(usage)) {
		for _, side := range []bool{false, true} {
			g := gap{session: session, side: side}
			for _, u := range usage[session] {
				if isSide(u.Task) == side {
					g.add(u, c.prices)
				}
			}
			gaps = append(gaps, g)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	totals, _ := b.ledger.Totals(b.now()) // what cannot be read is a gap too
	for i, g := range gaps {
		gaps[i].account = totals.Account(home.Profile, g.session, g.side)
		if !gaps[i].account.First.IsZero() { // the plugin has counted them, and Hermes also counts those that were refused
			gaps[i].total.Calls -= g.reviews
		}
	}
	return slices.DeleteFunc(gaps, func(g gap) bool {
		return g.total.Beyond(g.account.Spend) == ledger.Spend{} && !g.needsReprice(c)
	})
}

// needsReprice is false while some of the tokens have no price, so that taking a price out lowers nothing.
func (g gap) needsReprice(c config) bool {
	return g.account.Prices != c.pricesID && g.account.Tokens > 0 && g.total.Tokens > 0 && !g.metering.Unpriced
}

func (g *gap) add(u statedb.Usage, prices settings.Prices) {
	var hermesUSD *float64
	if usd, known := u.USD(); known {
		hermesUSD = &usd
	}
	usage := eventlog.Usage{
		Input: max(0, u.Input), Output: max(0, u.Output), CacheRead: max(0, u.CacheRead), CacheWrite: max(0, u.CacheWrite),
	}
	spend, metering := price(u.Model, usage, hermesUSD, prices)
	spend.Calls = max(0, u.Calls)
	if u.Task == reviewTask {
		if spend.Tokens == 0 { // each was refused
			return
		}
		g.reviews += spend.Calls
	}
	g.total = g.total.Plus(spend)
	if spend.Tokens > 0 && !g.metering.Unpriced {
		g.metering = metering
	}
	if first := fromEpoch(u.FirstSeen); g.first.IsZero() || first.Before(g.first) {
		g.first = first
	}
	if last := fromEpoch(u.LastSeen); last.After(g.last) {
		g.last = last
	}
}

// entriesFor closes a gap. Hermes keeps only totals, so a gap that reaches back beyond today or this month is split in
// proportion to the model's replies.
func (b *Brakes) entriesFor(g gap, home hermes.Home, db *statedb.DB, c config) (entries []ledger.Entry, err error) {
	root, err := db.RootOf(g.session)
	who, now := b.spenderOf(home, root), b.now()
	last := slices.MinFunc([]time.Time{g.last, now}, time.Time.Compare)
	entry := func(kind ledger.Kind, at time.Time, more, total ledger.Spend) ledger.Entry {
		return ledger.Entry{
			Kind: kind, At: at, Scope: who.Scope, JobName: who.jobName, Session: g.session, Side: g.side,
			Spend: more, Total: total, Metering: g.metering, Prices: c.pricesID,
		}
	}
	if g.needsReprice(c) {
		entries = append(entries, entry(ledger.Reprice, last, ledger.Spend{}, g.total))
		g.account.Spend = g.account.AtRateOf(g.total)
	}
	lacking, counted := g.total.Beyond(g.account.Spend), g.account.Spend
	add := func(at time.Time, total ledger.Spend) {
		if more := total.Beyond(counted); more != (ledger.Spend{}) {
			entries = append(entries, entry(ledger.CatchUp, at, more, total))
			counted = counted.Plus(more)
		}
	}
	day, month := periodStarts(now, c.zone)
	for _, start := range []time.Time{month, day} {
		if g.first.Before(start) && !g.last.Before(start) {
			replies, repliesErr := db.ReplyTimes(g.session)
			err = cmp.Or(err, repliesErr)
			add(start.Add(-time.Millisecond), g.account.Plus(lacking.Times(g.shareBefore(start, replies))))
		}
	}
	add(last, g.total)
	return entries, err
}

// shareBefore is the part of the gap that was spent before a time, going by the replies that the ledger has not seen.
func (g gap) shareBefore(start time.Time, replies []float64) float64 {
	from, to := math.Inf(-1), math.Inf(1)
	switch {
	case g.total.Tokens <= g.account.Tokens: // only the price has changed, which concerns every reply
	case g.account.CaughtUp:
		from = float64(g.account.Last.Unix()) + 1
	case !g.account.First.IsZero():
		to = float64(g.account.First.Unix())
	}
	var before, all float64
	for _, at := range replies {
		if from <= at && at < to {
			all++
			if at < float64(start.Unix()) {
				before++
			}
		}
	}
	return before / max(1, all)
}
