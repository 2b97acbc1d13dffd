package share

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/thread"
	"herma/internal/share/relay"
)

// ErrGone says that a share was revoked or has expired.
var ErrGone = errors.New("the share was revoked or has expired")

// Sharer publishes sessions on one relay. Its callbacks may be called from several goroutines.
type Sharer struct {
	Importer *ingest.Importer
	Homes    func() ([]hermes.Home, error)
	Client   relay.Client
	// Base is the address at which viewers reach the relay.
	Base string
	// Own is set if the relay is this process.
	Own *Own

	// Started is told of each share once its first events are there, and Finished of its last.
	Started  func(Share)
	Finished func(Share, eventlog.Position)
	Heard    func(relay.Message)
	Warn     func(string)

	warned sync.Map
	// needsSweep says that rows may have been recorded while a file of secrets could not be read.
	needsSweep atomic.Bool
}

// Tickets are those of the sharer's store.
func (s *Sharer) Tickets() Tickets { return Tickets{s.Importer.Store, s.Importer.Now} }

// warn says a thing once.
func (s *Sharer) warn(text string) {
	if _, before := s.warned.LoadOrStore(text, true); !before {
		s.Warn(text)
	}
}

// Create makes the share of a session, with nothing in it yet.
func (s *Sharer) Create(ctx context.Context, source Source, ttl time.Duration) (*Ticket, error) {
	t := &Ticket{Share: Share{Session: source.Session}, Own: s.Own}
	if source.Thread != nil {
		t.Database, t.Thread = source.Thread.Database.Path, source.Thread.ID
	}
	return t, s.Tickets().Create(ctx, s.Client, s.Base, ttl, t)
}

// Run sends the session until Hermes closes it or stop ends, and then finishes the share. Where the
// conversation goes on in another log it goes on in another share, and the last one is returned.
// If ctx ends first, the share is left to be resumed.
func (s *Sharer) Run(ctx, stop context.Context, t *Ticket) (*Ticket, error) {
	for {
		next, err := s.run(ctx, stop, t)
		switch {
		case relay.IsGone(err) || errors.Is(err, ErrGone):
			return t, errors.Join(ErrGone, s.Tickets().Drop(t))
		case err != nil || next == nil:
			return t, err
		}
		t = next
	}
}

// Listen passes on messages until the context ends, or the share does with ErrGone.
func (s *Sharer) Listen(ctx context.Context, t *Ticket) error {
	return s.listen(ctx, t, func() bool { return true })
}

func (s *Sharer) listen(ctx context.Context, t *Ticket, isCurrent func() bool) error {
	err := t.Writer().Listen(ctx, s.Heard, isCurrent)
	if relay.IsGone(err) {
		return ErrGone
	}
	return err
}

func (s *Sharer) run(ctx, stop context.Context, t *Ticket) (next *Ticket, err error) {
	release, err := s.Tickets().Hold(t)
	if err != nil {
		return nil, err
	}
	defer release()
	f := &follower{sharer: s, ticket: t}
	if t.Thread == "" {
		return nil, f.finish(ctx, t.Session, nil)
	}
	f.thread = thread.Thread{Database: ingest.DatabaseAt(t.Database), ID: t.Thread}
	if err := f.follow(ctx, stop); errors.Is(err, relay.ErrDiverged) {
		return f.diverged(ctx, stop)
	} else if err != nil {
		return nil, err
	}
	if continuation, err := f.thread.Continuation(); err == nil && stop.Err() == nil {
		source, err := s.record(ctx, continuation)
		if err == nil {
			next, err = f.continueInNewShare(ctx, source)
		}
		if err != nil {
			s.warn("Hermes went on in another session, which cannot be shared: " + err.Error())
		}
	}
	if err := f.finish(ctx, t.Session, next); errors.Is(err, relay.ErrDiverged) {
		return f.diverged(ctx, stop)
	} else if err != nil {
		return nil, err
	}
	f.compareWithImport(ctx)
	return next, nil
}
