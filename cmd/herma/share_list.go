package main

import (
	"cmp"

	"herma/internal/share"
)

func (a *app) listShares() error {
	found, err := a.tickets().List()
	var shares []share.Share
	var rows [][]any
	for _, t := range found {
		state := "finished"
		switch {
		case t.Host != "":
			state = "pushed"
		case t.Bundle != "":
			state = "bundle"
		case t.Live:
			state = "live"
		}
		shares = append(shares, t.Share)
		rows = append(rows, []any{t.Link, cmp.Or(t.Session, t.Bundle), state, minute(t.ExpiresAt)})
	}
	switch {
	case a.json:
		return cmp.Or(a.out.json(shares), err)
	case len(rows) == 0:
		a.err.say("Nothing is shared.")
	default:
		a.out.table([]string{"LINK", "SESSION", "STATE", "EXPIRES"}, rows)
	}
	return err
}

func (a *app) revokeShares(name string) error {
	ctx := interruptible()
	found, unreadable := a.tickets().List()
	found, err := share.Named(found, name)
	if err != nil {
		return cmp.Or(unreadable, err)
	}
	var revoked []share.Share
	for _, t := range found {
		if t.Host != "" { // first, so that a running "up --push" does not publish it again
			if err := a.tickets().Withhold(t.Session); err != nil {
				return err
			}
		}
		if a.tickets().Has(t) { // it may have gone with the one before
			gone, failure := a.tickets().Revoke(ctx, t)
			revoked = append(revoked, gone...)
			err = cmp.Or(err, failure)
		}
	}
	if a.json {
		return cmp.Or(a.out.json(revoked), err)
	}
	for _, s := range revoked {
		a.out.line("Revoked %s, of %s", s.Link, cmp.Or(s.Bundle, "session "+s.Session))
	}
	return err
}

func (a *app) tickets() share.Tickets { return share.Tickets{Store: a.store, Now: a.now} }
