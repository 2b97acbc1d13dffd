package ingest

import (
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// A session may grow twice a second, and a copy of it for each signature would fill the disk. So
// the signatures made here are rolling: the next one by the same key, which covers the same events
// and more, takes the place of the last. Any other signature keeps its log as a revision.

// signs reports whether the signature is by the importer's key.
func (r *run) signs(signed eventlog.Signed) bool {
	return r.Key != nil && signed.Fingerprint == ssh.FingerprintSHA256(r.Key.PublicKey())
}

// sign gives a log its rolling signature, if there is a key. A key that fails costs no event.
func (r *run) sign(meta *eventlog.Meta) (problems []error) {
	if r.Key == nil || len(meta.Signatures) > 0 {
		return nil
	}
	if err := meta.Sign(r.Key, r.Now(), true); err != nil {
		return []error{fmt.Errorf("it is recorded, but not signed: %w", err)}
	}
	return nil
}

// renews reports whether the old log has only rolling signatures, by keys that signed the new one.
func renews(fresh, old *eventlog.Meta) bool {
	now, _ := fresh.Signers()
	before, err := old.Signers()
	return err == nil && !slices.ContainsFunc(before, func(b eventlog.Signed) bool {
		return !b.Rolling || !slices.ContainsFunc(now, func(n eventlog.Signed) bool { return n.Fingerprint == b.Fingerprint })
	})
}

// mayBuildOn reports whether a log may be extended, rather than made again from Hermes's rows.
// Extending must not carry a forgery out from under a signature, nor put one under a new signature.
func (j *job) mayBuildOn(e *earlier) bool {
	body := e.session.Origin.Body
	if known, _ := j.signedBodies.Load(e.session.ID); known == body || j.Key == nil && len(e.log.Meta.Signatures) == 0 {
		return true
	}
	verdict := e.log.Verify()
	canRemake := from(e.session, j.database.Path) && !j.source.Missing
	return verdict.OK && bodyOf(e.log).Head == body.Head && (j.Key == nil || !canRemake || slices.ContainsFunc(verdict.Signatures, j.signs))
}

// outdatedRevision returns the latest revision if the log says, under the same keys, all that it does.
// That is so when a signing importer and one without a key take turns.
func (r *run) outdatedRevision(id string, log *store.Log) (string, bool) {
	revisions := r.w.Revisions(id)
	if len(revisions) == 0 || !renews(log.Meta, log.Meta) { // a signature made on purpose gets a revision of its own
		return "", false
	}
	last, err := r.w.Open(revisions[len(revisions)-1])
	if err != nil {
		return "", false
	}
	defer last.Close()
	if last.Meta == nil || len(last.Meta.Signatures) == 0 || !renews(log.Meta, last.Meta) || !last.Verify().OK || !log.Verify().OK {
		return "", false
	}
	earlier, err := last.Session()
	later, laterErr := log.Session()
	body := bodyOf(last)
	return revisions[len(revisions)-1], err == nil && laterErr == nil && tokensOf(earlier) <= tokensOf(later) && hashAt(log, body.Events-1) == body.Head
}
