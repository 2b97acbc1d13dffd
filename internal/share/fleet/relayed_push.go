package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/share"
	"herma/internal/share/relay"
)

func (r relayed) sender(_ context.Context, host string) (sender, error) {
	tickets, err := r.tickets.List()
	current, earlier := map[string]*share.Ticket{}, map[string][]*share.Ticket{}
	for _, t := range tickets {
		if t.Relay != r.client.URL || t.Host == "" {
			continue
		}
		// An earlier release pushed a session anew under each name of the machine. Those copies are swept for secrets.
		if t.EarlierRules != "" || t.Host != host {
			earlier[t.Session] = append(earlier[t.Session], t)
		} else {
			current[t.Session] = t
		}
	}
	var full atomic.Pointer[error]
	return func(ctx context.Context, p outgoing) (Outcome, error) {
		if p.isAsked {
			if err := r.tickets.Release(p.session.ID); err != nil {
				return Outcome{}, err
			}
		}
		if r.tickets.IsWithheld(p.session.ID) {
			return Outcome{Status: Withheld}, nil
		}
		if refusal := full.Load(); refusal != nil && current[p.session.ID] == nil {
			return Outcome{}, *refusal
		}
		if err := relay.Fit(p.log); err != nil {
			return Outcome{}, err
		}
		outcome, err := r.send(ctx, p, host, current[p.session.ID])
		if relay.IsFull(err) {
			full.Store(new(err))
		}
		for _, t := range earlier[p.session.ID] {
			err = cmp.Or(err, r.sweepEarlier(ctx, p.push, t))
		}
		return outcome, err
	}, err
}

// send pushes under the link of the ticket, which may be nil, or else under a new one.
func (r relayed) send(ctx context.Context, p outgoing, host string, t *share.Ticket) (Outcome, error) {
	var note string
	if t != nil {
		outcome, err := r.update(ctx, p, t)
		if !errors.Is(err, errNeedsNewShare) && !relay.IsGone(err) {
			return outcome, err
		}
		if t.EarlierRules == "" {
			if note, err = r.retire(ctx, t); err != nil {
				return Outcome{}, err
			}
		}
		note = cmp.Or(note, outcome.Note)
	}
	if r.tickets.IsWithheld(p.session.ID) { // it was revoked during this push
		return Outcome{Status: Withheld}, nil
	}
	t = &share.Ticket{Share: share.Share{Session: p.session.ID, Host: host}}
	if err := r.tickets.Create(ctx, r.client, r.client.URL, r.ttl, t); err != nil {
		return Outcome{}, err
	}
	outcome, err := r.finish(ctx, p.log, t)
	outcome.Note = cmp.Or(note, outcome.Note)
	return outcome, err
}

// retire revokes a share whose events are kept elsewhere, since it may hold a secret that was taken out of them.
func (r relayed) retire(ctx context.Context, t *share.Ticket) (note string, err error) {
	if _, err := r.tickets.Revoke(ctx, t); err != nil {
		return "its earlier version stays at " + t.Link + ": " + err.Error(), r.tickets.Drop(t)
	}
	return "", nil
}

// errNeedsNewShare says that a log cannot go on under its link. What the link holds is then either in the log, or
// has been kept as an earlier version.
var errNeedsNewShare = errors.New("the log needs a new share")

// update brings an earlier push up to date under the same link.
func (r relayed) update(ctx context.Context, p outgoing, t *share.Ticket) (Outcome, error) {
	head, err := t.Writer().Head(ctx)
	if err != nil {
		return Outcome{}, err
	}
	label, err := r.client.Label(ctx, t.ID)
	if err != nil {
		return Outcome{}, err
	}
	dropsSignature := p.dropsSignature(label)
	if head.Events == p.log.Meta.EventCount && head.Holds(p.log) && !dropsSignature {
		if head.Ended && (label == nil || label.Stamp() == p.label.Stamp()) {
			return Outcome{Status: ingest.Unchanged, Link: t.Link}, nil
		}
		return r.finish(ctx, p.log, t)
	}
	if dropsSignature || !head.Holds(p.log) && !grewSincePush(p.log, t, head) {
		if outcome, err := r.keepIfNeeded(ctx, p, t); err != nil || outcome.Status != "" {
			return outcome, err
		}
	}
	if err := t.Writer().Reopen(ctx); err != nil {
		return Outcome{}, err
	}
	outcome, err := r.finish(ctx, p.log, t)
	if errors.Is(err, relay.ErrDiverged) { // a secret was taken out
		err = errNeedsNewShare
	}
	return outcome, err
}

// grewSincePush reports whether the share is as the ticket left it, and the log goes on from there.
func grewSincePush(log *store.Log, t *share.Ticket, head relay.Head) bool {
	asLeft := t.Head != "" && head.LastHash != nil && *head.LastHash == t.Head
	return asLeft && log.BeginsWith(t.Body) && log.Body().Events > t.Body.Events
}

// keepIfNeeded compares the log with the share. It returns neither a status nor an error if the log may replace it.
func (r relayed) keepIfNeeded(ctx context.Context, p outgoing, t *share.Ticket) (Outcome, error) {
	theirs, err := r.held(ctx, p.push, t)
	if err != nil {
		return Outcome{}, err
	}
	defer theirs.close()
	send, keepTheirs, note := p.decide(theirs)
	if !send {
		return Outcome{Status: ingest.Kept, Link: t.Link, Note: note}, nil
	}
	if !keepTheirs {
		return Outcome{}, nil
	}
	if err := r.storeEarlier(ctx, p.push, theirs, t); err != nil {
		return Outcome{}, fmt.Errorf("cannot keep the version that the relay holds: %w", err)
	}
	return Outcome{Note: note}, errNeedsNewShare
}

func (r relayed) held(ctx context.Context, p *pushContext, t *share.Ticket) (*held, error) {
	return p.download(func(to io.Writer) (*store.Label, error) {
		events, _, err := r.client.Download(ctx, t.ID, 0)
		if err != nil {
			return nil, err
		}
		defer events.Close()
		if _, err := io.Copy(to, io.LimitReader(events, maxLog)); err != nil {
			return nil, err
		}
		return r.client.Label(ctx, t.ID)
	})
}

// storeEarlier marks a share as an earlier version. If it holds a secret, a redacted copy gets a new share instead,
// and the caller retires the old one.
func (r relayed) storeEarlier(ctx context.Context, p *pushContext, version *held, t *share.Ticket) error {
	if version.hadSecret {
		t = &share.Ticket{Share: share.Share{Session: t.Session, Host: t.Host}, EarlierRules: p.rules}
		if err := r.tickets.Create(ctx, r.client, r.client.URL, r.ttl, t); err != nil {
			return err
		}
	}
	t.EarlierRules = p.rules
	if version.label.Meta == "" { // its push was cut short, or this relay keeps no labels
		return r.tickets.Save(t)
	}
	_, err := r.finish(ctx, version.log, t)
	return err
}

// sweepEarlier takes the secrets that were learnt since out of an earlier version.
func (r relayed) sweepEarlier(ctx context.Context, p *pushContext, t *share.Ticket) error {
	if t.EarlierRules == p.rules {
		return nil
	}
	version, err := r.held(ctx, p, t)
	if relay.IsGone(err) {
		return r.tickets.Drop(t)
	}
	if err != nil {
		return fmt.Errorf("cannot look for secrets in its earlier version: %w", err)
	}
	defer version.close()
	if err := r.storeEarlier(ctx, p, version, t); err != nil || !version.hadSecret {
		return err
	}
	_, err = r.tickets.Revoke(ctx, t)
	return err
}

// finish sends the rest of a log, ends the share and saves its ticket.
func (r relayed) finish(ctx context.Context, log *store.Log, t *share.Ticket) (Outcome, error) {
	sent, labelled, err := t.Writer().Finish(ctx, log, relay.Ending{})
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Status: Pushed, Bytes: sent.Bytes, Link: t.Link}
	if !labelled && len(log.Meta.Signatures) > 0 {
		outcome.Note = relay.Unlabelled
	}
	t.Live = false
	t.Head = log.Meta.HeadHash
	t.Body = log.Body()
	return outcome, r.tickets.Save(t)
}
