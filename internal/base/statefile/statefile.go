// Package statefile reads and writes herma's own JSON files. Each has a version field, and a file from a newer herma
// is refused rather than misread.
package statefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
)

// ErrNewer is the error for a file whose version is higher than this herma reads.
var ErrNewer = errors.New("a newer herma wrote it: upgrade herma")

// Decode parses data into v. version points to v's version field, and newest is the highest one that is understood.
func Decode(data []byte, v any, version *int, newest int) error {
	err := json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true))
	if *version > newest { // a newer file may well fail to parse, and then its version is the news
		return ErrNewer
	}
	return err
}

// Load is Decode for a file. A missing file gives an error that is fs.ErrNotExist. Every error names the file.
func Load(path string, v any, version *int, newest int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := Decode(data, v, version, newest); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// LoadIfThere is Load, except that a missing file is no error and leaves v as it is.
func LoadIfThere(path string, v any, version *int, newest int) error {
	return fsutil.IgnoreMissing(Load(path, v, version, newest))
}

// Encode returns v as a line of JSON. The same value always gives the same bytes.
func Encode(v any, options ...json.Options) ([]byte, error) {
	data, err := json.Marshal(v, append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))...)
	return append(data, '\n'), err
}

// Save replaces a file with v, atomically, and makes its folder if need be. The caller must be its only writer.
func Save(path string, v any, options ...json.Options) error {
	data, err := Encode(v, options...)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return fsutil.Write(path, data)
}
