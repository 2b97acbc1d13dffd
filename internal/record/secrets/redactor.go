package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/record/store"
	"herma/internal/redact"
	"herma/internal/settings"
)

// Options say what a redactor knows besides the store's fingerprints and the user's patterns.
type Options struct {
	// Values are secrets that the store may not have met.
	Values Known
	// Stored, if set, is used in place of the store's secrets.json.
	Stored *store.Secrets
	// SkipBadPatterns goes on with the usable patterns if config.yaml has a mistake.
	SkipBadPatterns bool
}

// NewRedactor builds the store's redactor.
func NewRedactor(st *store.Store, o Options) (_ *redact.Redactor, err error) {
	all := settings.Load(st.Dir())
	config := all.Redact
	o.Values = slices.Concat(o.Values, alertAddresses(all.Notify, AlertEnv(st.Dir(), os.Getenv)))
	if config.Err != nil && !o.SkipBadPatterns {
		return nil, config.Err
	}
	if o.Stored == nil {
		if o.Stored, err = st.Secrets(); err != nil {
			return nil, err
		}
	}
	rules := redact.Rules{
		Salt: []byte(o.Stored.Salt), Known: o.Stored.Known, Patterns: config.Patterns, Allow: config.Allow,
	}
	return redact.New(rules.Knowing(o.Values...))
}

// Redactor is NewRedactor for work that must go on, such as the guard's log. It leaves out what cannot be read.
func (k Known) Redactor(st *store.Store) *redact.Redactor {
	redactor, err := NewRedactor(st, Options{Values: k, SkipBadPatterns: true})
	if err != nil { // secrets.json is damaged
		redactor, _ = NewRedactor(st, Options{Values: k, SkipBadPatterns: true, Stored: &store.Secrets{}})
	}
	return redactor
}

// ForPublishing builds a redactor that also knows what the homes, and those that any log came from, hold right now.
// It fails if a rule or a file of secrets cannot be read. The warnings name files that do not parse.
func ForPublishing(st *store.Store, homes []hermes.Home) (_ *redact.Redactor, warnings []error, err error) {
	sessions, _ := st.List() // a log that cannot be listed cannot be published
	values, problems := Of(Homes(homes, sessions)...)
	if err := Unreadable(problems); err != nil {
		return nil, nil, err
	}
	redactor, err := NewRedactor(st, Options{Values: values})
	return redactor, problems, err
}

// Unreadable returns an error if one of the problems that Of reported is a file that exists and cannot be read.
func Unreadable(problems []error) error {
	for _, problem := range problems {
		if failure, ok := errors.AsType[*fs.PathError](problem); ok && !errors.Is(failure, fs.ErrNotExist) {
			return fmt.Errorf("nothing is published while %s cannot be read (%w), because its secrets could not be redacted: "+
				"make it readable, or run herma as its owner", failure.Path, failure.Err)
		}
	}
	return nil
}

// Homes returns the homes, those that the sessions were recorded from, and the roots and profiles of them all.
// An agent can read the keys of its root and of the other profiles as easily as its own.
func Homes(homes []hermes.Home, sessions []*store.Session) (all []hermes.Home) {
	homes = slices.Clone(homes)
	for _, session := range sessions {
		if session.Origin != nil {
			homes = lists.AppendNew(homes, hermes.At(filepath.Dir(session.Origin.Database)))
		}
	}
	for _, home := range homes {
		if slices.Contains(all, home) {
			continue
		}
		family, _ := hermes.Under(home.Root())
		for _, member := range append(family, home) {
			all = lists.AppendNew(all, member)
		}
	}
	return all
}
