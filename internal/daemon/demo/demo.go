// Package demo holds the sample behind "herma up --demo": a week's sessions and one bad night, which a real
// Hermes 0.19 wrote while it worked on real files with a scripted model. The models, their words, token counts and
// prices are invented, and the key in it is fake. TestRecordDemo and TestRecordNight in e2e record the two parts.
package demo

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
)

//go:embed state.db.gz night
var files embed.FS

// newestAge is how long before the morning the last session seems to have stopped.
const newestAge = 12 * time.Minute

// A Sample is a user's folder, with a Hermes home and herma's own folder in it.
type Sample struct{ Dir string }

// Home is the sample's Hermes home. It has the name by which the recorded calls know it.
func (s Sample) Home() hermes.Home { return hermes.At(filepath.Join(s.Dir, ".hermes")) }

// Store is the sample's herma folder.
func (s Sample) Store() string { return filepath.Join(s.Dir, "herma") }

// Env is all the environment that work on the sample may have. It leads to nothing of the user's.
func (s Sample) Env() map[string]string {
	return map[string]string{"HOME": s.Dir, "USERPROFILE": s.Dir, "HERMES_HOME": s.Home().Dir, "HERMA_HOME": s.Store()}
}

// lastMorning is when the night ended: at nine today, or now if that is yet to come. Its first mishap, nine hours
// before, is thus less than a day old, and no daily job is overdue.
func lastMorning(now time.Time) time.Time {
	if nine := time.Date(now.Year(), now.Month(), now.Day(), 9, 0, 0, 0, now.Location()); nine.Before(now) {
		return nine
	}
	return now
}

// Write fills the folder, which must be empty, as if the night were the last one. program is the path of herma.
func (s Sample) Write(ctx context.Context, program string, now time.Time) error {
	morning := lastMorning(now)
	err := unpack("state.db.gz", s.Home().Database())
	if err == nil {
		err = dbcopy.ShiftTimes(s.Home().Database(), morning.Add(-newestAge))
	}
	if err == nil {
		err = night{s, morning.Sub(Morning).Truncate(time.Second)}.write(ctx, program)
	}
	if err != nil {
		return fmt.Errorf("write the sample: %w", err)
	}
	return nil
}

func unpack(name, path string) error {
	packed, err := files.ReadFile(name)
	if err != nil {
		return err
	}
	content, err := gzip.NewReader(bytes.NewReader(packed))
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
