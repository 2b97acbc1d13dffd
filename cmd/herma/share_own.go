package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"herma/internal/share"
)

// shareFromHere runs a relay for one conversation, and shares on it. The ticket is nil unless it is resumed.
func (a *app) shareFromHere(
	stop context.Context, o *shareOptions, s *share.Sharer, source share.Source, ticket *share.Ticket,
) error {
	// Ctrl-C finishes the share and leaves the link up. A service manager's signal ends both.
	terminated, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	if own := s.Own; own != nil {
		o.exposure = exposure{listen: own.Listen, cert: own.Cert, key: own.Key, insecure: true}
	}
	public, err := o.open(stop)
	if err != nil {
		return err
	}
	defer public.Close()
	hosting := share.Hosting{
		Public: public, Ticket: ticket, Source: source, TTL: o.ttl,
		Linger: func(finished *share.Ticket) error { return a.keepServing(terminated, s, finished) },
	}
	if o.cert != "" { // a resumed share may start in another folder
		hosting.Cert, _ = filepath.Abs(o.cert)
		hosting.Key, _ = filepath.Abs(o.key)
	}
	ticket, err = s.Host(stop, hosting)
	return a.shareEnded(s, ticket, err)
}

// keepServing waits, and passes on messages, until the user has had enough or the share is gone.
func (a *app) keepServing(terminated context.Context, s *share.Sharer, ticket *share.Ticket) error {
	if terminated.Err() != nil {
		return nil
	}
	ctx, release := signal.NotifyContext(terminated, os.Interrupt) // an earlier Ctrl-C may have finished the share
	defer release()
	a.err.say("The link works for as long as this runs. Ctrl-C stops it.")
	if err := s.Listen(ctx, ticket); ctx.Err() == nil {
		return err
	}
	return nil
}
