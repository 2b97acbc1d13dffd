package share

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/record/eventlog"
	"herma/internal/record/follow"
	"herma/internal/record/ingest"
	"herma/internal/record/thread"
	"herma/internal/settings"
	"herma/internal/share/relay"
)

const (
	// pollEvery is how often the record is looked at when no import has said that it changed.
	pollEvery = 500 * time.Millisecond
	// quietPeriod is how long a closed session must stay as it is. Hermes writes titles and totals from other threads.
	quietPeriod = 2 * time.Second
)

// follower is one share being written.
type follower struct {
	sharer  *Sharer
	ticket  *Ticket
	thread  thread.Thread
	started bool
	// head is that of the log whose body the relay has, and since is when it was sent.
	head  eventlog.Hash
	since time.Time
	// body is where the relay's events end, or zero if that is not known.
	body  eventlog.Position
	final eventlog.Position
	// cannotRecord and cannotSend say that the last attempt failed. Viewers are then told that the sharer is away.
	cannotRecord, cannotSend atomic.Bool
}

func (f *follower) isCurrent() bool { return !f.cannotRecord.Load() && !f.cannotSend.Load() }

// noteImport takes the outcome of an import of the session.
func (f *follower) noteImport(report *ingest.Report, err error) {
	f.sharer.warnOf(report, err)
	hasGrown := err == nil && report.Events > 0
	isGone := !hasGrown && f.thread.IsGone() // looking costs as much as the session is long
	if isGone {
		f.sharer.warn("the session is gone from " + f.thread.Database.Path + ": viewers see you as away until it is back")
	}
	f.cannotRecord.Store(isGone || err != nil || report.Statuses[ingest.Failed] > 0)
}

// follow returns when the record is as complete as it will get.
func (f *follower) follow(ctx, stop context.Context) error {
	imported, refused := make(chan struct{}, 1), make(chan error, 1)
	watcher := &follow.Watcher{
		Importer: f.sharer.Importer,
		Homes:    f.sharer.Homes,
		Only:     &f.thread,
		Done: func(report *ingest.Report, err error) {
			f.noteImport(report, err)
			select {
			case imported <- struct{}{}:
			default:
			}
		},
	}
	// After a crash, the homes may hold secrets that the record has not met.
	f.sharer.warnOf(watcher.Round(ctx, ingest.Options{}))
	var background sync.WaitGroup
	defer background.Wait()
	following, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { jobs.Run(following, watcher.Job()) })
	for listening := false; ; {
		closed, err := f.send(ctx)
		f.cannotSend.Store(err != nil)
		switch {
		case err != nil && (!f.started || isPermanent(err)):
			return err
		case err != nil:
			f.sharer.warn(err.Error() + "; herma keeps trying")
		case closed && time.Since(f.since) >= quietPeriod:
			return nil
		case !listening:
			listening = true
			background.Go(func() { refused <- f.sharer.listen(following, f.ticket, f.isCurrent) })
		}
		select {
		case <-imported:
		case <-time.After(pollEvery):
		case err := <-refused:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-stop.Done():
			cancel()
			background.Wait()
			f.sharer.warnOf(watcher.Round(ctx, ingest.Options{}))
			return ctx.Err()
		}
	}
}

// isPermanent reports whether sending would fail the same way again.
func isPermanent(err error) bool {
	badLog := errors.Is(err, relay.ErrDiverged) || errors.Is(err, relay.ErrUnfit) || errors.Is(err, fs.ErrNotExist)
	return badLog || relay.IsFinal(err)
}

// send brings the relay up to the end of the log's body, and reports whether Hermes has closed the session.
func (f *follower) send(ctx context.Context) (closed bool, err error) {
	log, err := f.sharer.openToPublish(ctx, f.ticket.Session)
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
		sent := f.body
		f.body = eventlog.Position{} // until the relay has answered
		if sent.Events == 0 || f.ticket.Writer().SendNext(ctx, log, sent, body) != nil {
			if _, err := f.ticket.Writer().Send(ctx, log, body.Events); err != nil {
				return false, err
			}
		}
		f.head, f.body = session.Log.Head, body
		f.since = time.Now()
		f.start()
	}
	return session.Summary.EndReason != "", nil
}

func (f *follower) start() {
	if !f.started {
		f.started = true
		f.sharer.Started(f.ticket.Share)
	}
}

// continueInNewShare makes the share in which the conversation goes on, which expires when this one does.
func (f *follower) continueInNewShare(ctx context.Context, source Source) (*Ticket, error) {
	// A sharer may have been killed between making it and finishing this one.
	if made, err := f.sharer.Tickets().read(f.ticket.Next); err == nil {
		return made, nil
	}
	next, err := f.sharer.Create(ctx, source, max(time.Second, f.ticket.ExpiresAt.Sub(f.sharer.Importer.Now())))
	if err != nil {
		return nil, err
	}
	f.ticket.Next = next.ID
	return next, f.sharer.Tickets().Save(f.ticket)
}

// finish sends the rest of a log, totals included, and ends the share.
func (f *follower) finish(ctx context.Context, id string, next *Ticket) error {
	log, err := f.sharer.openToPublish(ctx, id)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := Price(log, settings.Load(f.sharer.Importer.Store.Dir()).Prices); err != nil {
		return err
	}
	var ending relay.Ending
	if next != nil {
		ending.Next = next.ID
	}
	_, labelled, err := f.ticket.Writer().Finish(ctx, log, ending)
	if err != nil {
		return err
	}
	if !labelled && len(log.Meta.Signatures) > 0 {
		f.sharer.warn(relay.Unlabelled)
	}
	f.ticket.Live = false
	f.final = eventlog.Position{Events: log.Meta.EventCount, Bytes: log.Info.Size(), Head: log.Meta.HeadHash}
	if err := f.sharer.Tickets().Save(f.ticket); err != nil {
		return err
	}
	f.start()
	f.sharer.Finished(f.ticket.Share, f.final)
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
	for _, revision := range slices.Backward(f.sharer.Importer.Store.Revisions(f.ticket.Session)) {
		log, err := f.sharer.Importer.Store.Open(revision)
		if err != nil {
			return nil, err
		}
		holds := head.Holds(log)
		log.Close()
		if !holds || f.sharer.checkPublishable(ctx, revision) != nil {
			continue
		}
		f.sharer.warn("the session has changed in what was sent already, so this share ends with the log as it was, " +
			revision)
		if stop.Err() == nil {
			if next, err = f.continueInNewShare(ctx, Source{f.ticket.Session, &f.thread}); err != nil {
				return nil, err
			}
		}
		return next, f.finish(ctx, revision, next)
	}
	why := "the record no longer holds what was sent, as happens when a secret is learnt and taken out"
	if _, err := f.sharer.Tickets().Revoke(ctx, f.ticket); err != nil {
		return nil, fmt.Errorf("%s, and the share could not be revoked: %w", why, err)
	}
	return nil, errors.New(why + ". The share is revoked, but viewers may have seen the secret: " +
		"change it, and share the session again")
}

// compareWithImport says so if Hermes has changed its rows under the record.
func (f *follower) compareWithImport(ctx context.Context) {
	homes, _ := f.sharer.Homes() // the import has reported any trouble
	fresh, err := f.sharer.Importer.FreshHead(ctx, f.thread.Database, f.thread.ID, homes)
	if err == nil && fresh != f.final.Head {
		f.sharer.warn("the share is identical to the record of " + f.ticket.Session + ", but an import into an empty " +
			"store would now differ: Hermes has gone on, filled in the directory or saved rows anew")
	}
}
