package eventlog

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MetaSchema is the version of Meta.
const MetaSchema = 1

// Meta is meta.json. It lies outside the chain, and says how long the log should be.
type Meta struct {
	Schema     int              `json:"agitSchema"`
	SessionID  string           `json:"sessionId"`
	Adapter    Adapter          `json:"adapter"`
	ImportedAt string           `json:"importedAt"`
	Source     MetaSource       `json:"source"`
	Skipped    map[string]int   `json:"skipped"`
	Redactions map[string]int   `json:"redactions"`
	EventCount int              `json:"eventCount"`
	HeadHash   Hash             `json:"headHash"`
	Signatures []jsontext.Value `json:"signatures,omitempty"`
}

// MetaSource describes what a log was made from.
type MetaSource struct {
	Path    string `json:"path"`
	SHA256  Hash   `json:"sha256"`
	Bytes   int64  `json:"bytes"`
	Records int    `json:"records"`
}

// ParseMeta reads a meta.json.
func ParseMeta(data []byte) (*Meta, error) {
	m := new(Meta)
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), m, looseText); err != nil {
		return nil, err
	}
	return m, nil
}
