package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"herma/internal/record/store"
)

// Delivery is a log that came from another machine, and is not yet trusted.
type Delivery struct {
	// Path is a folder with the log and, if one came with it, its meta.json.
	Path   string
	Source string // where it came from, with no secret in it
	Remote store.Remote
	Money  map[string]store.Money
	// Asked says that the user named this session, which is then taken even if it was removed.
	Asked bool
	// Earlier says that its sender has a later version, which this one must not replace.
	Earlier bool
}

// Receive verifies deliveries and takes them in byte for byte, with an outcome for each.
// No delivery replaces a log that was recorded here, or costs the store an event of a conversation.
func (im *Importer) Receive(ctx context.Context, deliveries []Delivery) ([]Outcome, error) {
	locked, err := im.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer locked.Unlock()
	r := receiver{locked}
	outcomes := make([]Outcome, len(deliveries))
	for i, delivery := range deliveries {
		if outcomes[i], err = r.receive(delivery); err != nil {
			outcomes[i] = Outcome{Status: Failed, Note: err.Error()}
		}
	}
	return outcomes, nil
}

// receive takes in one delivery.
func (r receiver) receive(d Delivery) (Outcome, error) {
	log, err := store.OpenPath(d.Path)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	session, err := verified(log)
	if err != nil {
		return Outcome{}, fmt.Errorf("not stored, for %w", err)
	}
	session.Remote, session.Money = &d.Remote, d.Money
	identity := session.Identity()
	// The sender's own earlier copy is looked at first, should two machines have carried one session on.
	var known []*store.Session
	for _, old := range r.store.recorded[identity.NativeID] {
		if old.Identity() == identity && sameHost(old, session) {
			known = slices.Insert(known, 0, old)
		} else if old.Identity() == identity {
			known = append(known, old)
		}
	}
	outcome := Outcome{Status: Adopted, Events: session.Log.Events}
	for _, old := range known {
		related, err := r.compareDelivery(log, session, old, d.Earlier)
		if err != nil || related.Status == Unchanged || related.Status == Kept {
			return related, err
		}
		if related.Status != "" {
			outcome = related
			break
		}
	}
	if removed, usedAgain := r.store.removal(identity, session.Summary.LastAt); removed && session.ID == "" {
		if !d.Asked && !usedAgain {
			return Outcome{Status: Removed}, nil
		}
		if err := r.store.Readmit(identity); err != nil {
			return Outcome{}, err
		}
	}
	outcome, err = r.takeIn(log, session, outcome, d.Source)
	if err == nil {
		others := slices.DeleteFunc(r.store.recorded[identity.NativeID], func(s *store.Session) bool {
			return s.ID == session.ID
		})
		r.store.recorded[identity.NativeID] = append(others, session)
	}
	return outcome, err
}

func sameHost(a, b *store.Session) bool {
	return a.Remote != nil && b.Remote != nil && a.Remote.Machine() == b.Remote.Machine()
}

// compareDelivery decides whether a delivered log takes the place of a stored one of the same session, and
// if so gives it that one's id. No status means that the two stand side by side.
func (r receiver) compareDelivery(log *store.Log, session, old *store.Session, earlier bool) (Outcome, error) {
	stored, err := r.store.Open(old.ID)
	if err != nil {
		return Outcome{}, err
	}
	defer stored.Close()
	same := old.Log.Head == session.Log.Head
	if old.Origin != nil && same {
		return Outcome{ID: old.ID, Status: Unchanged}, nil
	}
	body, oldBody, sound := log.Body(), stored.Body(), stored.Verify().OK
	extends := log.BeginsWith(oldBody)
	fromSameHost := sameHost(old, session)
	addsSignature := stored.Meta.LacksSignatureOf(log.Meta)
	behind := stored.BeginsWith(body) && (body.Events < oldBody.Events || session.Summary.Tokens() < old.Summary.Tokens())
	outcome, why := Outcome{ID: old.ID, Status: Extended, Events: session.Log.Events - oldBody.Events}, ""
	switch {
	case sound && behind:
		return Outcome{ID: old.ID, Status: Kept}, nil
	case earlier && (!extends || old.Origin != nil):
		return r.addRevision(log, session, old)
	case old.Origin != nil:
		return Outcome{
			ID:     old.ID,
			Status: Kept,
			Note:   "it is recorded on this machine, so the other version of it was not taken",
		}, nil
	case !sound:
		why = "the log did not verify, so it was pulled anew"
	case same && !addsSignature && (!fromSameHost || sameLabel(log, stored, session, old)):
		return Outcome{ID: old.ID, Status: Unchanged}, nil
	case !extends && !fromSameHost:
		return Outcome{}, nil
	case !extends:
		why = "its sender rewrote it, as herma does to take out a secret, which the earlier log would then still hold"
	case log.Meta.LacksSignatureOf(stored.Meta):
		why = "it was signed, and a later version came"
	case !same && !fromSameHost:
		why = "a later version came from " + session.Remote.Host
	case same:
		outcome.Events = 0
	}
	session.ID, session.Notes = old.ID, old.Notes
	if same && old.Remote != nil && !fromSameHost { // it only brings a signature
		session.Remote, session.Money = old.Remote, old.Money
	}
	if why == "" {
		return outcome, nil
	}
	_, note, err := r.store.setAside(stored, session, why+"; the earlier log is kept as ")
	return Outcome{ID: old.ID, Status: Revised, Events: session.Log.Events, Note: note}, err
}

// addRevision keeps an earlier version of a session beside the stored one.
func (r receiver) addRevision(log *store.Log, session, old *store.Session) (Outcome, error) {
	revision, added, err := r.store.AddRevision(old.ID, log, *session)
	if err != nil || !added {
		return Outcome{ID: old.ID, Status: Unchanged}, err
	}
	noted := *old
	note := r.store.note(&noted, "the remote has an earlier version with other events, which is kept as "+revision)
	return Outcome{ID: old.ID, Status: Kept, Events: session.Log.Events, Note: note}, r.store.Update(&noted)
}

// sameLabel reports whether a delivery brings nothing new beside its events.
func sameLabel(log, stored *store.Log, session, old *store.Session) bool {
	label, _ := log.Label()
	before, _ := stored.Label()
	return label.Meta == "" || label.Meta == before.Meta && maps.Equal(session.Money, old.Money) &&
		session.Remote.Host == old.Remote.Host
}
