package ingest

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// A signer signs logs as they are recorded, if it has a key.
//
// A session may grow twice a second, and a copy of it for each signature would fill the disk. So
// the signatures made here are rolling: the next one by the same key, which covers the same events
// and more, takes the place of the last. Any other signature keeps its log as a revision.
type signer struct {
	key ssh.Signer
	now func() time.Time
}

// signs reports whether the signature is by the importer's key.
func (s signer) signs(signed eventlog.Signed) bool {
	return s.key != nil && signed.Fingerprint == ssh.FingerprintSHA256(s.key.PublicKey())
}

// sign gives a log its rolling signature, if there is a key. A key that fails costs no event.
func (s signer) sign(meta *eventlog.Meta) (problems []error) {
	if s.key == nil || len(meta.Signatures) > 0 {
		return nil
	}
	if err := meta.Sign(s.key, s.now(), true); err != nil {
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
func (j *sessionImport) mayBuildOn(e *earlier) bool {
	body := e.session.Origin.Body
	signer := j.run.signer
	lastSigned, _ := j.run.importer.signedBodies.Load(e.session.ID)
	noSignatures := signer.key == nil && len(e.log.Meta.Signatures) == 0
	if lastSigned == body || noSignatures {
		return true
	}
	verdict := e.log.Verify()
	intact := verdict.OK && e.log.Body().Head == body.Head
	canRemake := e.session.IsFrom(j.database.Path) && !j.source.Missing
	newToThisKey := signer.key != nil && !slices.ContainsFunc(verdict.Signatures, signer.signs)
	mustRemake := newToThisKey && canRemake
	return intact && !mustRemake
}

// outdatedRevision returns the latest revision if the log says, under the same keys, all that it does.
// That is so when a signing importer and one without a key take turns.
func (s *lockedStore) outdatedRevision(id string, log *store.Log) (string, bool) {
	revisions := s.Revisions(id)
	if len(revisions) == 0 || !renews(log.Meta, log.Meta) { // a signature made on purpose gets a revision of its own
		return "", false
	}
	last, err := s.Open(revisions[len(revisions)-1])
	if err != nil {
		return "", false
	}
	defer last.Close()
	wasSigned := last.Meta != nil && len(last.Meta.Signatures) > 0
	if !wasSigned || !renews(log.Meta, last.Meta) || !last.Verify().OK || !log.Verify().OK {
		return "", false
	}
	earlier, earlierErr := last.Session()
	later, laterErr := log.Session()
	keepsTokens := earlierErr == nil && laterErr == nil && earlier.Summary.Tokens() <= later.Summary.Tokens()
	return revisions[len(revisions)-1], keepsTokens && log.BeginsWith(last.Body())
}
