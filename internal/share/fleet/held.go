package fleet

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/redact"
	"herma/internal/settings"
)

// The notes of a push that found other events on the remote than the store has.
const (
	noteHoldsMore  = "the remote holds more of it than this store does"
	noteKeptSigned = "the remote held a signed version, which it keeps too"
	noteKeptBoth   = "the remote held a version with other events, which it keeps too; 'herma pull' fetches that as a revision"
)

// pushContext is what the sessions of one push have in common.
type pushContext struct {
	redactor *redact.Redactor
	// rules changes whenever the redactor may find something new.
	rules string
	// dir takes what is downloaded for comparison.
	dir    string
	prices settings.Prices
	// renamedTo is the machine's present name, unless that is its first.
	renamedTo string
}

// held is the version of a session that a remote holds, downloaded and with today's secrets taken out.
type held struct {
	log   *store.Log
	label store.Label
	// hadSecret says that the remote's copy differs from log, and must not stay as it is.
	hadSecret bool
	dir       string
}

// download fetches the remote's version through fetch. Close it.
func (p *pushContext) download(fetch func(io.Writer) (*store.Label, error)) (_ *held, err error) {
	h := new(held)
	if h.dir, err = os.MkdirTemp(p.dir, ""); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	err = h.write("held.jsonl", func(to io.Writer) error {
		label, err := fetch(to)
		h.label = *cmp.Or(label, &store.Label{})
		return err
	})
	if err != nil {
		return nil, err
	}
	// Chaining a forgery anew would make it verify.
	var verifier eventlog.Verifier
	for line, err := range eventlog.Lines(h.log.Reader()) {
		if !verifier.Add(line, err) {
			return nil, cmp.Or(err, verifier.Finish(nil).Err())
		}
	}
	h.hadSecret = scrub.HoldsSecret(h.log.Reader(), p.redactor)
	if h.hadSecret {
		err = h.redact(p.redactor)
	}
	h.label.Earlier = true
	h.log.Relabel(h.label)
	return h, err
}

// write makes a file, which becomes the held log.
func (h *held) write(name string, fill func(io.Writer) error) error {
	path := filepath.Join(h.dir, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	to := bufio.NewWriter(file)
	if err := cmp.Or(fill(to), to.Flush(), file.Close()); err != nil {
		return err
	}
	if h.log != nil {
		h.log.Close()
	}
	h.log, err = store.OpenPath(path)
	return err
}

// redact chains the events anew without their secrets, which voids any signature.
func (h *held) redact(redactor *redact.Redactor) error {
	meta, err := h.label.Check()
	if err != nil { // a push that was cut short has none
		meta = &eventlog.Meta{Schema: eventlog.MetaSchema}
	}
	err = h.write("redacted.jsonl", func(to io.Writer) error {
		var w *eventlog.Writer
		for e, err := range eventlog.Events(h.log.Reader()) {
			payload := e.Decode()
			if payload == nil {
				return cmp.Or(err, errors.New("it holds a secret, and an event of a kind that herma cannot write"))
			}
			if w == nil {
				w = eventlog.NewWriter(to, e.Session, eventlog.Position{})
				meta.SessionID = e.Session
			}
			scrub.Payload(payload, redactor, nil)
			if err := w.Append(e.Time(), payload); err != nil {
				return err
			}
			meta.EventCount, meta.HeadHash, meta.Signatures = w.Events, w.Head, nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	text, err := json.Marshal(meta, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	h.label.Meta = string(text)
	return err
}

func (h *held) close() {
	if h.log != nil {
		h.log.Close()
	}
	_ = os.RemoveAll(h.dir)
}

// comparison is how a log of the store relates to the remote's version, secrets aside.
type comparison int

const (
	// covers says that the log has all that the remote's version has, and may replace it.
	covers comparison = iota
	// shorter says that the remote's version has all that the log has, and more.
	shorter
	// differs says that each has something that the other lacks.
	differs
)

// dropsSignature reports whether the remote's version, which has the label, has a signature that the outgoing log lacks.
func (p outgoing) dropsSignature(label *store.Label) bool {
	if label == nil {
		return false
	}
	theirs, _ := label.Check()
	return p.log.Meta.LacksSignatureOf(theirs)
}

// decide says what a push does about the version that the remote holds, and gives the note for the user.
func (p outgoing) decide(theirs *held) (send, keepTheirs bool, note string) {
	switch comparison := p.compareWith(theirs); {
	case comparison == covers && p.dropsSignature(&theirs.label):
		return true, true, noteKeptSigned
	case comparison == covers:
		return true, false, ""
	case comparison == shorter && !theirs.hadSecret:
		return false, false, noteHoldsMore
	}
	return true, true, noteKeptBoth
}

// compareWith compares the conversations, and if those are equal the tokens.
func (p outgoing) compareWith(h *held) comparison {
	next, stop := iter.Pull(p.push.conversation(p.log))
	defer stop()
	for theirs := range p.push.conversation(h.log) {
		own, more := next()
		if !more {
			return shorter
		}
		if !reflect.DeepEqual(own, theirs) {
			return differs
		}
	}
	if _, more := next(); more {
		return covers
	}
	theirs := summary.Of(h.log.Reader())
	if p.session.Summary.Tokens() < theirs.Tokens() {
		return shorter
	}
	return covers
}

// bareEvent is an event without its place in a chain.
type bareEvent struct {
	kind    eventlog.Type
	at      string
	payload any
}

// conversation yields the redacted events of a log that verifies, less the costs and the end.
func (p *pushContext) conversation(log *store.Log) iter.Seq[bareEvent] {
	return func(yield func(bareEvent) bool) {
		for e := range eventlog.Events(log.Reader()) {
			if e.Type.IsClosing() {
				continue
			}
			event := bareEvent{e.Type, e.TS, string(e.Payload)}
			if payload := e.Decode(); payload != nil {
				scrub.Payload(payload, p.redactor, nil)
				event.payload = payload
			}
			if !yield(event) {
				return
			}
		}
	}
}
