package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os/signal"
	"path/filepath"
	"syscall"

	"herma/internal/share"
	"herma/internal/share/relay"
	"herma/internal/view/viewer"
)

// shareFromHere runs a relay for one conversation, and shares on it. The ticket is nil unless it is resumed.
func (a *app) shareFromHere(stop context.Context, o *shareOptions, s *share.Sharer, source share.Source, ticket *share.Ticket) error {
	// Ctrl-C finishes the share and leaves the link up. A service manager's signal ends both.
	terminated, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	if own := s.Own; own != nil {
		o.exposure = exposure{own.Listen, own.Cert, own.Key, true}
	}
	public, err := o.open(stop)
	if err != nil {
		return err
	}
	defer public.close()
	// The sharer comes in by a door of its own, for it may not trust the certificate or know the name.
	private, err := (&exposure{listen: "127.0.0.1:0"}).open(stop)
	if err != nil {
		return err
	}
	defer private.close()
	if s.Own == nil {
		s.Own = &share.Own{Folder: "relay-" + viewer.NewToken(), Listen: public.address}
		if o.cert != "" {
			s.Own.Cert, _ = filepath.Abs(o.cert)
			s.Own.Key, _ = filepath.Abs(o.key)
		}
	}
	s.Client = relay.Client{URL: private.url, Token: viewer.NewToken()}
	s.Base = public.url
	tickets := s.Tickets()
	limits := relay.DefaultLimits()
	limits.Events, limits.Bytes = math.MaxInt, math.MaxInt64 // the disk is the sharer's own
	served, err := a.serveRelay(relay.Options{Dir: tickets.Path(s.Own.Folder), Token: s.Client.Token, Limits: limits, Now: a.now}, public, private)
	if err != nil {
		return err
	}
	for _, t := range tickets.OfRelay(s.Own) {
		t.Relay = private.url
		err = cmp.Or(err, tickets.Save(t))
	}
	if ticket != nil {
		ticket.Relay = private.url
	} else if err == nil {
		ticket, err = s.Create(stop, source, o.ttl)
	}
	if err == nil && ticket.Live {
		ticket, err = s.Run(served.failed, stop, ticket)
	} else if err == nil {
		s.Started(ticket.Share)
	}
	if err == nil {
		err = a.keepServing(terminated, s, ticket)
	}
	err = cmp.Or(served.stop(), err)
	if err == nil || errors.Is(err, share.ErrGone) || !tickets.Has(ticket) {
		err = cmp.Or(tickets.DropRelay(s.Own), err)
	}
	return a.shareEnded(s, ticket, err)
}

// keepServing waits, and passes on messages, until the user has had enough or the share is gone.
func (a *app) keepServing(terminated context.Context, s *share.Sharer, ticket *share.Ticket) error {
	if terminated.Err() != nil {
		return nil
	}
	ctx, release := interruptible()
	defer release()
	defer context.AfterFunc(terminated, release)()
	a.err.say("The link works for as long as this runs. Ctrl-C stops it.")
	if err := s.Listen(ctx, ticket); ctx.Err() == nil {
		return err
	}
	return nil
}
