package eventlog

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// Verdict is the outcome of verifying a log. Events and Head describe the part that is sound.
type Verdict struct {
	OK     bool `json:"ok"`
	Events int  `json:"events"`
	Head   Hash `json:"headHash"`
	// BadSeq is the first event that is wrong or missing, where one can be named.
	BadSeq  *int   `json:"badSeq"`
	Problem string `json:"problem,omitempty"`
	// Unfinished says that every event is sound, and that only the end is missing, as in the log of a live share.
	Unfinished bool `json:"unfinished,omitzero"`
	// Signatures are those in meta.json. One that does not fit fails the log.
	Signatures []Signed `json:"signatures,omitempty"`
}

// Err is the problem as an error, or nil.
func (v Verdict) Err() error {
	if v.OK {
		return nil
	}
	return errors.New(v.Problem)
}

// Verifier checks a log line by line. Its zero value stands at the start of a log.
type Verifier struct {
	events  int
	head    Hash
	session string
	ended   bool
	blank   bool
	problem error
	hasher  hasher
}

// Verify checks a whole log. Without its meta.json, only a missing end shows that it was cut short.
func Verify(r io.Reader, meta *Meta) Verdict {
	var v Verifier
	for line, err := range Lines(r) {
		if !v.Add(line, err) {
			break
		}
	}
	return v.Finish(meta)
}

// Leads reports whether some lines of a session's log are sound, and lead from one position after its start to another.
func Leads(r io.Reader, session string, from, to Position) bool {
	v := Verifier{events: from.Events, head: from.Head, session: session}
	for line, err := range Lines(r) {
		if !v.Add(line, err) {
			return false
		}
	}
	return v.events == to.Events && v.head == to.Head
}

// Add takes what Lines yields, and reports whether the log is sound so far.
func (v *Verifier) Add(line Line, readErr error) bool {
	switch {
	case v.problem != nil:
	case readErr != nil:
		v.problem = readErr
	case line.Blank():
		v.blank = true
	case v.blank:
		v.problem = errors.New("a blank line stands in its place")
	default:
		v.problem = v.check(line.Bytes)
	}
	return v.problem == nil
}

func (v *Verifier) check(line []byte) error {
	e, err := Parse(line)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its line is cut off: the log is truncated")
	}
	if err != nil {
		return fmt.Errorf("its line is not an event in JSON (%w)", err)
	}
	first := v.events == 0
	switch {
	case e.V != 1 && e.V != Version:
		return fmt.Errorf("format version %d is not one that this herma reads", e.V)
	case !slices.Contains(Types, e.Type) || e.V == 1 && e.Type == TypeDelete:
		return fmt.Errorf("type %q is unknown in version %d", e.Type, e.V)
	case e.Seq != v.events:
		return fmt.Errorf("event %d stands in its place: events were removed, added or reordered", e.Seq)
	case first != (e.Prev == nil) || !first && *e.Prev != v.head:
		return errors.New("it does not follow from the event before it")
	}
	hash, err := v.hasher.hash(line)
	switch {
	case err != nil:
		return err
	case hash != e.Hash:
		return errors.New("its content does not match its hash")
	case v.ended:
		return errors.New("it comes after the end of the session")
	case first != (e.Type == TypeStart):
		return errors.New("session.start must come first, and only there")
	case !first && e.Session != v.session:
		return fmt.Errorf("it belongs to another session, %q", e.Session)
	}
	v.events++
	v.head, v.session = hash, e.Session
	v.ended = e.Type == TypeEnd
	return nil
}

// Finish judges the log as if it ended here. It leaves the Verifier as it was.
func (v *Verifier) Finish(meta *Meta) Verdict {
	verdict := Verdict{Events: v.events, Head: v.head, BadSeq: new(v.events)}
	switch {
	case v.problem != nil:
		verdict.Problem = fmt.Sprintf("event %d (line %d): %v", v.events, v.events+1, v.problem)
	case v.events == 0:
		verdict.Problem = "event 0 is missing: the log is empty or truncated"
	case meta == nil && !v.ended:
		verdict.Problem = fmt.Sprintf("event %d is missing: the log is truncated, for it has no session.end", v.events)
		verdict.Unfinished = true
	case meta != nil && v.events < meta.EventCount:
		verdict.Problem = fmt.Sprintf("event %d is missing: the log is truncated, for meta.json counts %d events",
			v.events, meta.EventCount)
	case meta != nil && v.events > meta.EventCount:
		verdict.BadSeq = new(max(0, meta.EventCount))
		verdict.Problem = fmt.Sprintf("event %d was added: meta.json counts only %d events", *verdict.BadSeq, meta.EventCount)
	case meta != nil && v.head != meta.HeadHash:
		verdict.BadSeq = nil
		verdict.Problem = "the head hash is not the one in meta.json: one of the two was rewritten"
	case meta != nil:
		var err error
		if verdict.Signatures, err = meta.Signers(); err != nil {
			verdict.Problem = err.Error()
		}
		verdict.OK, verdict.BadSeq = err == nil, nil
	default:
		verdict.OK, verdict.BadSeq = true, nil
	}
	return verdict
}
