package main

import (
	"cmp"

	"herma/internal/base/words"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/index"
	"herma/internal/view/report"
)

// listing holds the sessions that a command works on.
type listing struct {
	sessions []report.Session
	// stored counts them before the filter, and unread those of them that lie outside the window.
	stored, unread int
	// incomplete is errReported if some session could not be read.
	incomplete error
	// prices are those that were used, and lag is what the catch-up could not record.
	prices settings.Prices
	lag    []string
}

// list catches up with Hermes, and lists the sessions and their lost turns.
func (a *app) list(v *view) (*listing, error) {
	lag := a.glance()
	prices, err := v.prices(a.settings())
	if err != nil {
		return nil, err
	}
	v.filter.Profile = a.selection.Profile
	if v.filter != (report.Filter{}) { // the latest that pass it may be any
		v.window.Latest = 0
	}
	v.window.Since = cmp.Or(v.window.Since, v.filter.Since)
	stored, unread, problems := index.Of(a.store).List(v.window)
	l, err := a.describe(store.WithLostTurns(stored), problems, v.filter, prices)
	if err != nil && v.filter.Tag != "" {
		return nil, err
	} else if err != nil {
		a.warn(err.Error())
	}
	l.stored, l.unread, l.lag = l.stored+unread, unread, lag
	return l, nil
}

// listStored lists the sessions as they are stored, without catching up with Hermes. It fails if their tags cannot be read.
func (a *app) listStored() (*listing, error) {
	stored, problems := a.store.Relist()
	return a.describe(stored, problems, report.Filter{Profile: a.selection.Profile}, a.settings().Prices)
}

// describe tells of the sessions that are damaged, and filters the others. With an error the listing lacks the tags.
func (a *app) describe(
	stored []*store.Session,
	problems []error,
	filter report.Filter,
	prices settings.Prices,
) (*listing, error) {
	for _, session := range stored {
		if err := a.store.MissingMeta(session); err != nil {
			problems = append(problems, err)
		}
	}
	sayEach(a.err, "herma: %s", problems)
	sessions := report.Sessions(stored, prices, a.now())
	tags, err := a.store.Tags()
	report.Tag(sessions, tags)
	if filter != (report.Filter{}) {
		sessions = filter.Apply(sessions)
	}
	return &listing{sessions: sessions, stored: len(stored), incomplete: failIf(len(problems) > 0), prices: prices}, err
}

// sayEmpty explains why there is nothing to show.
func (a *app) sayEmpty(l *listing) {
	if l.stored == 0 {
		a.err.say("Nothing is recorded in %s yet. Run 'herma up' or 'herma import'.", a.store.Dir())
	} else {
		a.err.say("None of the %s matches.", words.Plural(l.stored, "recorded session"))
	}
}
