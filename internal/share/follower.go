package share

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/record/eventlog"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/record/thread"
	"herma/internal/share/relay"
)

const (
	// lookEvery is how often the record is looked at when no import has said that it changed.
	lookEvery = 500 * time.Millisecond
	// settle is how long a closed session must stay as it is. Hermes writes titles and totals from other threads.
	settle = 2 * time.Second
)

// follower is one share being written.
type follower struct {
	*Sharer
	ticket  *Ticket
	thread  thread.Thread
	started bool
	// head is that of the log whose body the relay has, and since is when it was sent.
	head  eventlog.Hash
	since time.Time
	final eventlog.Position
}

// follow returns when the record is as complete as it will get.
func (f *follower) follow(ctx, stop context.Context) error {
	imported, refused := make(chan struct{}, 1), make(chan error, 1)
	watcher := &follow.Watcher{Importer: f.Importer, Homes: f.Homes, Only: &f.thread, Done: func(report *ingest.Report, err error) {
		f.imported(report, err)
		select {
		case imported <- struct{}{}:
		default:
		}
	}}
	// After a crash, the homes may hold secrets that the record has not met.
	f.imported(watcher.Round(ctx, ingest.Options{}))
	var background sync.WaitGroup
	defer background.Wait()
	following, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { jobs.Run(following, watcher.Job()) })
	for listening := false; ; {
		closed, err := f.send(ctx)
		switch {
		case err != nil && (!f.started || relay.IsFinal(err) || errors.Is(err, relay.ErrDiverged) || errors.Is(err, relay.ErrUnfit) || errors.Is(err, fs.ErrNotExist)):
			return err
		case err != nil:
			f.warn(err.Error() + "; herma keeps trying")
		case closed && time.Since(f.since) >= settle:
			return nil
		case !listening:
			listening = true
			background.Go(func() { refused <- f.Listen(following, f.ticket) })
		}
		select {
		case <-imported:
		case <-time.After(lookEvery):
		case err := <-refused:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-stop.Done():
			cancel()
			background.Wait()
			f.imported(watcher.Round(ctx, ingest.Options{}))
			return ctx.Err()
		}
	}
}

// send brings the relay up to the end of the log's body, and reports whether Hermes has closed the session.
func (f *follower) send(ctx context.Context) (closed bool, err error) {
	log, err := f.openToPublish(ctx, f.ticket.Session)
	if err != nil {
		return false, err
	}
	defer log.Close()
	session, err := log.Session()
	if err != nil {
		return false, err
	}
	if session.Log.Head != f.head || f.head == "" {
		var body eventlog.Position
		if session.Origin != nil {
			body = session.Origin.Body
		} else {
			body = log.Body()
		}
		if _, err := f.ticket.Writer().Send(ctx, log, body.Events); err != nil {
			return false, err
		}
		f.head = session.Log.Head
		f.since = time.Now()
		f.start()
	}
	return session.Summary.EndReason != "", nil
}

func (f *follower) start() {
	if !f.started {
		f.started = true
		f.Started(f.ticket.Share)
	}
}

// sequel makes the share in which the conversation goes on, which expires when this one does.
func (f *follower) sequel(ctx context.Context, source Source) (*Ticket, error) {
	// A sharer may have been killed between making it and finishing this one.
	if made, err := f.Tickets().read(f.ticket.Next); err == nil {
		return made, nil
	}
	next, err := f.Create(ctx, source, max(time.Second, f.ticket.ExpiresAt.Sub(f.Importer.Now())))
	if err != nil {
		return nil, err
	}
	f.ticket.Next = next.ID
	return next, f.Tickets().Save(f.ticket)
}

// finish sends the rest of a log, totals included, and ends the share.
func (f *follower) finish(ctx context.Context, id string, next *Ticket) error {
	log, err := f.openToPublish(ctx, id)
	if err != nil {
		return err
	}
	defer log.Close()
	var ending relay.Ending
	if next != nil {
		ending.Next = next.ID
	}
	_, labelled, err := f.ticket.Writer().Finish(ctx, log, ending)
	if err != nil {
		return err
	}
	if !labelled && len(log.Meta.Signatures) > 0 {
		f.warn(relay.Unlabelled)
	}
	f.ticket.Live = false
	f.final = eventlog.Position{Events: log.Meta.EventCount, Bytes: log.Info.Size(), Head: log.Meta.HeadHash}
	if err := f.Tickets().Save(f.ticket); err != nil {
		return err
	}
	f.start()
	f.Finished(f.ticket.Share, f.final)
	return nil
}

// diverged deals with a log that no longer begins with what viewers have. If Hermes rewrote the
// session, the store has kept that log as a revision, and the share ends with it. Otherwise the log
// was redacted anew, and what the relay holds must go.
func (f *follower) diverged(ctx, stop context.Context) (next *Ticket, err error) {
	head, err := f.ticket.Writer().Head(ctx)
	if err != nil {
		return nil, err
	}
	for _, revision := range slices.Backward(f.Importer.Store.Revisions(f.ticket.Session)) {
		log, err := f.Importer.Store.Open(revision)
		if err != nil {
			return nil, err
		}
		holds := head.Holds(log)
		log.Close()
		if !holds || f.vet(ctx, revision) != nil {
			continue
		}
		f.warn(fmt.Sprintf("the session has changed in what was sent already, so this share ends with the log as it was, %s", revision))
		if stop.Err() == nil {
			if next, err = f.sequel(ctx, Source{f.ticket.Session, &f.thread}); err != nil {
				return nil, err
			}
		}
		return next, f.finish(ctx, revision, next)
	}
	why := "the record no longer holds what was sent, as happens when a secret is learnt and taken out"
	if _, err := f.Tickets().Revoke(ctx, f.ticket); err != nil {
		return nil, fmt.Errorf("%s, and the share could not be revoked: %w", why, err)
	}
	return nil, errors.New(why + ". The share is revoked, but viewers may have seen the secret: change it, and share the session again")
}

// compareWithImport says so if Hermes has changed its rows under the record.
func (f *follower) compareWithImport(ctx context.Context) {
	homes, _ := f.Homes() // the import has reported any trouble
	if fresh, err := f.Importer.FreshHead(ctx, f.thread.Database, f.thread.ID, homes); err == nil && fresh != f.final.Head {
		f.warn("the share is identical to the record of " + f.ticket.Session + ", but an import into an empty store would now differ: " +
			"Hermes has gone on, filled in the directory or saved rows anew")
	}
}
