// Package points is the format of restore points: how one is stored, read, unpacked, uploaded and downloaded.
//
// A point is a small file that names pages of entries in the blob store. An entry names the blocks of a file, or the
// image of a session database, which names pages of chunks. Two points share every blob that did not change.
//
// Invariants:
//   - A point's file appears only after all of its blobs are on the disk.
//   - Nothing that is read from a blob is used unless it has its hash.
package points

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/backup/archive"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const (
	// Version is the newest format that this program reads, and the one that it writes.
	Version = 1
	// Suffix ends the name of a point.
	Suffix     = ".point"
	pinSuffix  = ".pinned"
	timeLayout = "2006-01-02-150405Z"
)

var anyText = jsontext.AllowInvalidUTF8(true)

// A Point is the state of a home at one time.
type Point struct {
	Version int `json:"version"`
	// Number counts the home's points. Unlike their times, it never goes back.
	Number int64 `json:"number"`
	// Manifest has no entries. They are in the Pages.
	Manifest archive.Manifest `json:"manifest"`
	Pages    []blob.Sum       `json:"pages"`
	// Added is the bytes of the blobs that were new.
	Added    int64 `json:"added"`
	Files    int64 `json:"files"`
	Sessions int64 `json:"sessions"`
	Messages int64 `json:"messages"`
	// Stale is what could not be read, and is in the point as it was in the one before.
	Stale []archive.Omission `json:"stale,omitempty"`
	// Wipes are the recent ones that the home has not recovered from.
	Wipes []Loss `json:"wipes,omitempty"`
	// Shrinks are the smaller losses of the last day, which further ones may add up to a wipe.
	Shrinks []Loss `json:"shrinks,omitempty"`
}

// A Loss is what one place in a home, such as its session database or its skills, has lost over one or more points.
// It is a wipe once half of the place is gone.
type Loss struct {
	// At is when it began, or became a wipe, and Latest when the place last lost something.
	At     time.Time `json:"at"`
	Latest time.Time `json:"latest,omitzero"`
	Place  string    `json:"place"`
	// Before names the last point that has all of the place, with Had things in it. Sample is that of its Entry.
	Before string   `json:"before"`
	Had    int64    `json:"had"`
	Sample []string `json:"sample,omitempty"`
	// Eve names the last point before the loss became a wipe, if that is not Before.
	Eve string `json:"eve,omitempty"`
	// Others name the points that hold something of the place that neither Before nor the newest point has.
	Others []string `json:"others,omitempty"`
	// HasGrown says that the place has gained something since the newest of Before and Others.
	HasGrown bool `json:"hasGrown,omitzero"`
}

// Sources names the points from which a wipe is mended.
func (l *Loss) Sources() []string { return slices.Compact([]string{l.Before, cmp.Or(l.Eve, l.Before)}) }

// Holders names all points that hold something of what was lost.
func (l *Loss) Holders() []string { return slices.Concat(l.Sources(), l.Others) }

// Name is that of the point's file.
func (p *Point) Name() string {
	return fmt.Sprintf("%s-%d%s", p.Manifest.Created.UTC().Format(timeLayout), p.Number, Suffix)
}

// IsGood reports whether everything could be read when the point was saved.
func (p *Point) IsGood() bool { return len(p.Stale)+len(p.Manifest.Missing) == 0 }

// A Listed is what the name of a point tells.
type Listed struct {
	Name string
	// Created is to the second.
	Created  time.Time
	Number   int64
	IsPinned bool
}

func parseName(name string) (l Listed, ok bool) {
	stem, isPoint := strings.CutSuffix(name, Suffix)
	cut := max(0, strings.LastIndexByte(stem, '-'))
	created, timeErr := time.Parse(timeLayout, stem[:cut])
	number, numberErr := strconv.ParseInt(strings.TrimPrefix(stem[cut:], "-"), 10, 64)
	return Listed{Name: name, Created: created, Number: number}, isPoint && timeErr == nil && numberErr == nil
}

// A Folder holds the points of one home.
type Folder struct {
	Dir   string
	Blobs *blob.Store
}

// Path is where the file of a point lies.
func (f Folder) Path(name string) string { return filepath.Join(f.Dir, filepath.Base(name)) }

// List returns the points, oldest first.
func (f Folder) List() (found []Listed, err error) {
	files, err := os.ReadDir(f.Dir)
	pinned := map[string]bool{}
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), pinSuffix); ok {
			pinned[name] = true
		}
	}
	for _, file := range files {
		if l, ok := parseName(file.Name()); ok {
			l.IsPinned = pinned[l.Name]
			found = append(found, l)
		}
	}
	slices.SortStableFunc(found, func(a, b Listed) int { return cmp.Compare(a.Number, b.Number) })
	return found, fsutil.IgnoreMissing(err)
}

// Newest returns the name of the newest point, damaged or not, or "" if there is none.
func (f Folder) Newest() (string, error) {
	listed, err := f.List()
	if len(listed) == 0 {
		return "", err
	}
	return listed[len(listed)-1].Name, err
}

// Load reads the file of a point.
func (f Folder) Load(name string) (*Point, error) {
	data, err := os.ReadFile(f.Path(name))
	if err != nil {
		return nil, err
	}
	p, err := decode(data)
	if err == nil && p.Name() != filepath.Base(name) {
		err = fmt.Errorf("%w: it does not agree with its name", blob.ErrDamaged)
	}
	return p, err
}

func decode(data []byte) (*Point, error) {
	var p Point
	err := statefile.Decode(data, &p, &p.Version, Version)
	switch {
	case errors.Is(err, statefile.ErrNewer):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", blob.ErrDamaged, err)
	case p.Version < 1 || len(p.Pages) == 0:
		return nil, fmt.Errorf("%w: it lists nothing", blob.ErrDamaged)
	}
	return &p, nil
}

// IsDamage reports whether an error says that a point, or a blob of it, is damaged or gone.
func IsDamage(err error) bool {
	return errors.Is(err, blob.ErrDamaged) || errors.Is(err, os.ErrNotExist)
}

// Save writes the file of a point whose blobs are committed.
func (f Folder) Save(p *Point) error {
	p.Version, p.Manifest.Version = Version, archive.Version
	return statefile.Save(f.Path(p.Name()), p, anyText)
}

// Pin keeps a point from being thinned, for a reason that Pinned gives back.
func (f Folder) Pin(name, reason string) error {
	return fsutil.Write(f.Path(name)+pinSuffix, []byte(reason+"\n"))
}

// Pinned returns why a point is pinned, or "".
func (f Folder) Pinned(name string) string {
	return strings.TrimSpace(fsutil.ReadOrEmpty(f.Path(name) + pinSuffix))
}
