package store

import (
	"crypto/rand"
	"fmt"

	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/redact"
)

const secretsFile = "secrets.json"

// Secrets recognises every secret that the store has met, without holding any.
type Secrets struct {
	Version int                  `json:"version"`
	Salt    string               `json:"salt"`
	Known   []redact.Fingerprint `json:"known"`
	// Pending says that Known has a secret which older logs may still hold.
	Pending bool `json:"pending"`
	// Patterns are hashes of the user's patterns that have been applied to every log.
	Patterns []eventlog.Hash `json:"patterns"`
	// Swept counts the first of Known, which have been taken out of every log.
	Swept int `json:"swept,omitzero"`
	// Shapes is the redact.ShapesVersion that has been applied to every log.
	Shapes int `json:"shapes,omitzero"`
}

// Stamp changes whenever a redactor made from these may find something new. It has 16 hex digits.
func (s *Secrets) Stamp() string {
	return string(eventlog.Sum(fmt.Append(nil, s.Known, s.Patterns, s.Shapes))[:16])
}

// Secrets reads the fingerprints, or begins an empty set.
func (s *Store) Secrets() (*Secrets, error) {
	secrets := &Secrets{Version: formatVersion, Salt: rand.Text()}
	if err := statefile.LoadIfThere(s.path(secretsFile), secrets, &secrets.Version, formatVersion); err != nil {
		return nil, fmt.Errorf("%w (without this file, keys that were rotated out would no longer be redacted: "+
			"restore it, or delete it to go on)", err)
	}
	return secrets, nil
}

// SaveSecrets replaces the fingerprints.
func (w *Writer) SaveSecrets(secrets *Secrets) error {
	return statefile.Save(w.path(secretsFile), secrets)
}
