// Package ledger keeps a line for each model call, and the totals that limits are checked against.
//
// Any number of processes append to the month's file without a lock, and each reads only what is new. So a call costs
// the same whatever the ledger's size. A line is not flushed to the disk: after a power cut, state.db makes up for it.
// What cannot be written is counted in memory, and written later.
package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
)

// mostUnwritten bounds the lines that wait for room on the disk. Later ones are only counted.
const mostUnwritten = 100_000

// A Ledger is one process's view of the ledger, for one goroutine at a time.
type Ledger struct {
	dir  string
	zone *time.Location

	writer string
	totals *Totals
	// files are those of the last month and of this one, in UTC. They hold the local month in any zone.
	files     [2]file
	unwritten []Entry
}

// A file is one month's lines, and how far they have been read.
type file struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	// torn says that the file ends inside a line.
	torn bool
}

// Open returns the ledger in a store. It touches no file yet.
func Open(store string, zone *time.Location) *Ledger {
	return &Ledger{dir: filepath.Join(store, "ledger"), zone: zone}
}

// SetZone makes the days and months those of another zone. The files are then counted anew.
func (l *Ledger) SetZone(zone *time.Location) { l.zone, l.files = zone, [2]file{} }

// Totals reads what is new, and returns the totals. They stand even with an error, which says that they may be short.
func (l *Ledger) Totals(now time.Time) (*Totals, error) {
	if fileName(now, 0) != l.files[1].Name {
		return l.load(now)
	}
	_, err := l.readNew()
	return l.totals, err
}

func fileName(now time.Time, monthsAgo time.Month) string {
	year, month, _ := now.UTC().Date()
	return time.Date(year, month-monthsAgo, 1, 0, 0, 0, 0, time.UTC).Format("2006-01") + ".jsonl"
}

// load counts the two months' files anew, from the cache where there is one.
func (l *Ledger) load(now time.Time) (*Totals, error) {
	l.writer = rand.Text()[:8]
	l.totals = NewTotals(l.zone)
	l.files = [2]file{{Name: fileName(now, 1)}, {Name: fileName(now, 0)}}
	l.loadCache(now)
	lines, err := l.readNew()
	l.totals.forgetOld(now)
	if lines > cacheEvery && err == nil {
		l.saveCache(now)
	}
	for _, entry := range l.unwritten {
		l.totals.Add(entry)
	}
	return l.totals, err
}

func (l *Ledger) readNew() (lines int, err error) {
	for i := range l.files {
		read, readErr := l.readFile(&l.files[i])
		lines += read
		err = cmp.Or(err, readErr)
	}
	return lines, err
}

// readFile counts a file's new lines. If the file has vanished or shrunk, the totals keep what it held.
func (l *Ledger) readFile(f *file) (lines int, err error) {
	path := filepath.Join(l.dir, f.Name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		*f = file{Name: f.Name}
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	f.Offset, f.torn = min(f.Offset, info.Size()), false
	if f.Offset == info.Size() {
		return 0, nil
	}
	in, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	for reader := bufio.NewReader(io.NewSectionReader(in, f.Offset, info.Size()-f.Offset)); ; lines++ {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			f.torn = len(line) > 0
			return lines, nil
		}
		if err != nil {
			return lines, err
		}
		f.Offset += int64(len(line))
		l.count(line)
	}
}

func (l *Ledger) count(line []byte) {
	var entry Entry
	switch {
	case len(bytes.TrimSpace(line)) == 0:
	case json.Unmarshal(line, &entry, jsonobj.Loose) != nil, entry.Version != version:
		l.totals.Unreadable++
	case entry.Writer != l.writer:
		entry.Spend = entry.Spend.Beyond(Spend{}) // a negative amount would lower the totals
		l.totals.Add(entry)
	}
}

// Append counts the entries, and writes them after those that could not be written before. An error says that they
// are counted in this process alone so far.
func (l *Ledger) Append(now time.Time, entries ...Entry) error {
	totals, _ := l.Totals(now) // a file that cannot be read may still take a line
	for _, entry := range entries {
		entry.Version, entry.At, entry.Began = version, entry.At.UTC(), entry.Began.UTC()
		totals.Add(entry)
		if len(l.unwritten) < mostUnwritten {
			l.unwritten = append(l.unwritten, entry)
		}
	}
	if len(l.unwritten) == 0 {
		return nil
	}
	out, err := l.openForAppend(now)
	if err != nil {
		return err
	}
	return cmp.Or(l.writeTo(out), out.Close())
}

// writeTo writes each line in one piece, so that the lines of several processes do not mix.
func (l *Ledger) writeTo(out io.Writer) error {
	for len(l.unwritten) > 0 {
		entry := l.unwritten[0]
		entry.Writer = l.writer
		line, err := json.Marshal(entry, jsonobj.Loose)
		if err != nil { // it would fail again, and hold up all later lines
			l.unwritten = l.unwritten[1:]
			return err
		}
		if l.files[1].torn {
			line = append([]byte{'\n'}, line...)
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
		l.unwritten, l.files[1].torn = l.unwritten[1:], false
	}
	return nil
}

func (l *Ledger) openForAppend(now time.Time) (*os.File, error) {
	path := filepath.Join(l.dir, fileName(now, 0))
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return out, err
	}
	if err := fsutil.Touch(path); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
}

// Probe reports why this month's file cannot be opened for writing.
func (l *Ledger) Probe(now time.Time) error {
	out, err := l.openForAppend(now)
	if err != nil {
		return err
	}
	return out.Close()
}
