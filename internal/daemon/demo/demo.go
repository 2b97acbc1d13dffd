// Package demo holds the sample behind "herma up --demo": a database that a real
// Hermes 0.19 wrote while it worked on real files with a scripted model. The
// models, their words, token counts and prices are invented, and the key in it
// is fake. TestRecordDemo in e2e records it.
package demo

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"herma/internal/hermes/dbcopy"
)

//go:embed state.db.gz
var sample []byte

// newestAge is how long ago the last session seems to have stopped.
const newestAge = 12 * time.Minute

// WriteHome writes the sample to dir/state.db, which must not exist, with its
// sessions spread over the week before now.
func WriteHome(dir string, now time.Time) error {
	path := filepath.Join(dir, "state.db")
	if err := unpack(path); err != nil {
		return fmt.Errorf("write the sample: %w", err)
	}
	return dbcopy.ShiftTimes(path, now.Add(-newestAge))
}

func unpack(path string) error {
	content, err := gzip.NewReader(bytes.NewReader(sample))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
