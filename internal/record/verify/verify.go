// Package verify checks stored logs and log files: their hash chains, and whether a trusted key has signed them.
// It changes nothing.
package verify

import (
	"cmp"
	"os"
	"strings"

	"herma/internal/record/eventlog"
	"herma/internal/record/keys"
	"herma/internal/record/store"
)

// A Result is the verdict on one log.
type Result struct {
	ID string `json:"id"` // or the path
	eventlog.Verdict
	// SetAside marks a revision that is kept because it was found damaged. It fails no check of the store.
	SetAside bool `json:"setAside,omitzero"`
	// TrustedBy names the trusted keys that signed it.
	TrustedBy []string `json:"trustedBy,omitempty"`
	// Untrusted says that the log is whole, and fails only for want of a trusted signature.
	Untrusted bool `json:"-"`
}

// Failed reports whether the result fails the check.
func (r Result) Failed() bool { return !r.OK && !r.SetAside }

// A Checker verifies logs.
type Checker struct {
	Store *store.Store
	// Trusted, unless it is nil, holds the keys of which one must have signed a log.
	Trusted keys.Trusted
	// Unfinished accepts a log file whose end is missing.
	Unfinished bool
}

// Named checks a stored session, a log file or a session folder. A session's whole id wins over a file of that name.
func (c Checker) Named(name string) (Result, error) {
	id, err := c.Store.Resolve(name)
	_, statErr := os.Stat(name)
	looksLikePath := statErr == nil || strings.ContainsAny(name, `/\`)
	if looksLikePath && id != name {
		result := check(name, store.OpenPath)
		if result.Unfinished && c.Unfinished {
			result.OK, result.BadSeq, result.Problem = true, nil, ""
		}
		return c.requireSignature(result), nil
	}
	if err != nil {
		return Result{}, err
	}
	return c.Stored(id), nil
}

// Stored checks the session with this whole id.
func (c Checker) Stored(id string) Result { return c.requireSignature(check(id, c.Store.Open)) }

// All checks every session and its earlier revisions. A revision needs no signature, as it may be older than the key.
func (c Checker) All() (results []Result, err error) {
	setAside := map[string]bool{}
	sessions, _ := c.Store.List() // what cannot be listed fails below
	for _, session := range sessions {
		for _, note := range session.Notes {
			setAside[note.Damaged] = true
		}
	}
	ids, err := c.Store.IDs()
	for _, id := range ids {
		results = append(results, c.Stored(id))
		for _, revision := range c.Store.Revisions(id) {
			result := check(revision, c.Store.Open)
			result.SetAside = setAside[revision] && !result.OK
			results = append(results, result)
		}
	}
	return results, err
}

func check(name string, open func(string) (*store.Log, error)) Result {
	log, err := open(name)
	if err != nil {
		return Result{ID: name, Verdict: eventlog.Verdict{Problem: err.Error()}}
	}
	defer log.Close()
	return Result{ID: name, Verdict: log.Verify()}
}

// requireSignature fails a log that none of the trusted keys has signed.
func (c Checker) requireSignature(r Result) Result {
	if c.Trusted == nil {
		return r
	}
	var others []string
	for _, signed := range r.Signatures {
		if name, ok := c.Trusted[signed.Fingerprint]; ok {
			r.TrustedBy = append(r.TrustedBy, cmp.Or(name, signed.Fingerprint))
		} else {
			others = append(others, signed.Fingerprint)
		}
	}
	if !r.OK || len(r.TrustedBy) > 0 {
		return r
	}
	r.OK, r.Untrusted = false, true
	switch {
	case len(others) > 0:
		r.Problem = "no trusted key signed it, only " + strings.Join(others, " and ")
	case strings.HasSuffix(r.ID, ".jsonl"):
		r.Problem = "it is not signed, or came without its meta.json, which 'herma pull LINK' fetches too"
	default:
		r.Problem = "it is not signed"
	}
	return r
}
