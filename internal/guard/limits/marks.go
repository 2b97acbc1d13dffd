package limits

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/fsutil"
)

// A Kind is what a mark does.
type Kind string

// The kinds of marks.
const (
	// Pause refuses all calls. Its name is empty, "jobs.ID" or "profiles.NAME".
	Pause Kind = "pause"
	// Lift makes an exception from the limits whose names start with its own.
	Lift Kind = "lift"
	// Stop ends the runs that had begun in the session that it names.
	Stop Kind = "stop"
	// unwritable says that some process counts in memory.
	unwritable Kind = "unwritable"
	// firstZone names the zone of the days and months, for limits that have no timezone.
	firstZone Kind = "zone"
)

// markVersion starts the name of each mark. The plugin knows it too.
const markVersion = "v1"

// A Mark is an empty file whose name says everything. So it can be set and removed on a full disk, and without a lock.
type Mark struct {
	Kind  Kind      `json:"-"`
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	// Until is zero for a mark that stays until it is removed.
	Until time.Time `json:"until,omitzero"`
}

func (m Mark) fileName() string {
	until := int64(0)
	if !m.Until.IsZero() {
		until = m.Until.UnixMilli()
	}
	return fmt.Sprintf("%s,%s,%d,%d,%s.mark", markVersion, m.Kind, m.Since.UnixMilli(), until, url.QueryEscape(m.Name))
}

func parseMark(fileName string) (m Mark, ok bool) {
	fields := strings.Split(strings.TrimSuffix(fileName, ".mark"), ",")
	if len(fields) != 5 {
		return m, false
	}
	since, _ := strconv.ParseInt(fields[2], 10, 64)
	until, _ := strconv.ParseInt(fields[3], 10, 64)
	name, _ := url.QueryUnescape(fields[4])
	m = Mark{Kind: Kind(fields[1]), Name: name, Since: time.UnixMilli(since).UTC()}
	if until != 0 {
		m.Until = time.UnixMilli(until).UTC()
	}
	return m, m.fileName() == fileName // which also checks the version and each field
}

// readMarks brings b.marks up to date, and clears away those that have lapsed. With an error, the marks that were
// last read stay. The caller holds b.mu.
func (b *Brakes) readMarks() (err error) {
	entries, readErr := os.ReadDir(b.path(""))
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		err = readErr
	} else {
		b.marks = nil
	}
	for _, entry := range entries {
		if mark, ok := parseMark(entry.Name()); ok {
			b.marks = append(b.marks, mark)
		} else if strings.HasSuffix(entry.Name(), ".mark") {
			err = fmt.Errorf("%s is not understood: upgrade herma, or delete it", b.path(entry.Name()))
		}
	}
	now := b.now()
	b.marks = slices.DeleteFunc(b.marks, func(m Mark) bool {
		hasLapsed := !m.Until.IsZero() && !now.Before(m.Until)
		if hasLapsed {
			_ = os.Remove(b.path(m.fileName())) // the next reader tries again
		}
		return hasLapsed
	})
	return err
}

// marksOf reads the marks of one kind. Status tells of an error. The caller holds b.mu.
func (b *Brakes) marksOf(kind Kind) []Mark {
	_ = b.readMarks()
	return ofKind(b.marks, kind)
}

func ofKind(marks []Mark, kind Kind) []Mark {
	return slices.DeleteFunc(slices.Clone(marks), func(m Mark) bool { return m.Kind != kind })
}

// set replaces the marks of the same kind and name. The new one comes first, so that a pause has no gap.
func (b *Brakes) set(m Mark) error {
	if err := fsutil.Touch(b.path(m.fileName())); err != nil {
		return err
	}
	_, err := b.remove(m.Kind, func(old Mark) bool { return old.Name == m.Name && old.fileName() != m.fileName() })
	return err
}

func (b *Brakes) remove(kind Kind, chosen func(Mark) bool) (removed []Mark, err error) {
	readErr := b.readMarks()
	for _, mark := range ofKind(b.marks, kind) {
		if chosen(mark) {
			removed = append(removed, mark)
			err = cmp.Or(err, removeIfThere(b.path(mark.fileName())))
		}
	}
	if err == nil {
		_ = fsutil.SyncDir(b.path("")) // the change holds without it, short of a power cut
	}
	return removed, cmp.Or(err, readErr)
}

// Set sets a mark from now on. With a length of 0 it stays until it is removed.
func (b *Brakes) Set(kind Kind, name string, length time.Duration) (Mark, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := Mark{Kind: kind, Name: name, Since: b.now().UTC().Truncate(time.Millisecond)}
	if length > 0 {
		m.Until = m.Since.Add(length)
	}
	return m, b.set(m)
}

// Remove removes the marks of a kind that have the name, or all of that kind if the name is empty. It also returns
// those that are left.
func (b *Brakes) Remove(kind Kind, name string) (removed, left []Mark, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	removed, err = b.remove(kind, func(m Mark) bool { return name == "" || m.Name == name })
	return removed, b.marksOf(kind), err
}

// Marks lists those of a kind that are in force.
func (b *Brakes) Marks(kind Kind) []Mark {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.marksOf(kind)
}

// names reports whether a name stands for a limit, or for a part of config.yaml that holds the limit.
func names(name, limit string) bool {
	return name == "" || strings.HasPrefix(strings.ToLower(limit)+".", strings.ToLower(name)+".")
}

// liftedUntil is when the last exception from a limit ends, or zero if there is none.
func liftedUntil(marks []Mark, limit string) (until time.Time) {
	for _, mark := range marks {
		if mark.Kind == Lift && names(mark.Name, limit) && mark.Until.After(until) {
			until = mark.Until
		}
	}
	return until
}
