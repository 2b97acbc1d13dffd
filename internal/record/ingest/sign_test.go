package ingest

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
)

func newKey() ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewSignerFromKey(private)
	return key
}

// signing returns the rounds of one process that signs as it records.
func (r rig) signing(path string, key ssh.Signer) func() *Report {
	importer := &Importer{Store: r.Store, Now: time.Now, Key: key}
	return func() *Report {
		report, err := importer.Import(r.Context(), []Database{{path, hermes.At(filepath.Dir(path))}}, nil, Options{})
		r.check(err)
		return report
	}
}

func (r rig) sign(key ssh.Signer) {
	w, err := r.Lock(r.Context())
	r.check(err)
	defer w.Unlock()
	_, _, err = w.Sign("s", key, time.Now())
	r.check(err)
}

// signatures checks how many the session has, and then each of its revisions.
func (r rig) signatures(want string) {
	r.Helper()
	var got []int
	for _, id := range append([]string{"s"}, r.Revisions("s")...) {
		verdict := r.open(id).Verify()
		r.check(verdict.Err())
		got = append(got, len(verdict.Signatures))
	}
	if fmt.Sprint(got) != want {
		r.Errorf("signatures: %v, want %s", got, want)
	}
}

func started(t *testing.T) (rig, *hermestest.DB) {
	db := hermestest.New(t, "0.19.0")
	db.Turn("save pasted8Into2The6Chat", "true words")
	return newRig(t), db
}

func TestSignedRevisionIsKeptWhenTheSessionGrows(t *testing.T) {
	t.Parallel()
	r, db := started(t)
	r.expect(db.Path, "imported:1")
	key, before := newKey(), r.text("s")
	r.sign(key)
	r.sign(key)
	r.sign(newKey())
	r.expect(db.Path, "unchanged:1")
	r.signatures("[2]")
	db.Turn("b", "B")
	r.expect(db.Path, "revised:1")
	db.Turn("c", "C")
	r.expect(db.Path, "extended:1")
	r.signatures("[0 2]")
	if r.text("s@1") != before {
		t.Error("the signed log changed")
	}
}

func TestRollingSignaturesDoNotPileUp(t *testing.T) {
	t.Parallel()
	r, db := started(t)
	key := newKey()
	round := r.signing(db.Path, key)
	grow := func(round func() *Report) {
		db.Turn(fmt.Sprint(db.Now), "answer")
		round()
	}
	for range 5 {
		grow(round)
		grow(r.signing(db.Path, key))
	}
	r.signatures("[1]")
	for range 5 {
		grow(func() *Report { return r.run(db.Path, Options{}) })
		grow(round)
	}
	r.signatures("[1 1]")
	r.sign(key) // one made on purpose stays
	grow(round)
	grow(round)
	r.signatures("[1 1 1]")
	grow(r.signing(db.Path, newKey()))
	r.signatures("[1 1 1 1]")
	fresh := newRig(t)
	fresh.expect(db.Path, "imported:1")
	if fresh.text("s") != r.text("s") {
		t.Error("signing changed the log")
	}
}

// forge rewrites a word, and mends the chain, meta.json and herma.json to fit.
func (r rig) forge(strip bool) {
	log := r.open("s")
	session, err := log.Session()
	r.check(err)
	w, err := r.Lock(r.Context())
	r.check(err)
	defer w.Unlock()
	draft, err := w.Draft()
	r.check(err)
	defer draft.Discard()
	chain := eventlog.NewWriter(draft, "s", eventlog.Position{})
	for e := range eventlog.Events(log.Reader()) {
		e.Payload = bytes.ReplaceAll(e.Payload, []byte("true words"), []byte("fake words"))
		r.check(chain.Append(e.Time(), e.Decode()))
		if chain.Events == session.Origin.Body.Events {
			session.Origin.Body = chain.Position
		}
	}
	session.Log, log.Meta.HeadHash = chain.Position, chain.Head
	if strip {
		log.Meta.Signatures = nil
	}
	r.check(draft.Commit(session, log.Meta))
}

func TestGrowthNeverLaundersAForgery(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ strip, signing bool }{{false, false}, {false, true}, {true, true}} {
		r, db := started(t)
		round := r.signing(db.Path, newKey())
		round()
		r.forge(c.strip)
		db.Turn("b", "B")
		if c.signing {
			round()
		} else {
			r.run(db.Path, Options{})
		}
		r.holds(r.text("s"), "true words")
		r.holds(r.text("s@1"), "fake words")
	}
}

type failingKey struct{ ssh.Signer }

func (failingKey) Sign(io.Reader, []byte) (*ssh.Signature, error) { return nil, errors.New("locked") }

func TestKeyThatFailsCostsNoEvent(t *testing.T) {
	t.Parallel()
	r, db := started(t)
	key := newKey()
	r.signing(db.Path, key)()
	db.Turn("b", "later words")
	r.holds(fmt.Sprint(r.signing(db.Path, failingKey{key})().Problems), "not signed: locked")
	r.holds(r.text("s"), "later words")
	r.signatures("[0 1]")
}

func TestSecretLearntAfterSigning(t *testing.T) {
	t.Parallel()
	for _, onPurpose := range []bool{false, true} {
		r, db := started(t)
		key := newKey()
		round := r.signing(db.Path, key)
		round()
		if onPurpose {
			r.sign(key)
		}
		signed := r.text("s")
		r.write(filepath.Join(filepath.Dir(db.Path), ".env"), "MY_TOKEN=pasted8Into2The6Chat\n")
		note := round().Sessions[0].Note
		r.holds(r.text("s"), "save [REDACTED:MY_TOKEN]")
		if !onPurpose {
			r.signatures("[1]")
			r.neverHolds("pasted8Into2The6Chat")
			continue
		}
		r.write(filepath.Join(filepath.Dir(db.Path), ".env"), "MY_TOKEN=another5Value3Altogether\n")
		round()
		r.signatures("[1 1]")
		if r.text("s@1") != signed || !strings.Contains(note, "still holds the secret, is kept as s@1") {
			t.Error(note)
		}
	}
}
