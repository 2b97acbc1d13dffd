// Package history tells how the files of a home changed from one restore point to the next. It only reads.
package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/homefiles"
	"herma/internal/redact"
)

// The values of Version.Change. First is for a file that the oldest point has already.
const (
	First   = "first"
	Added   = "added"
	Changed = "changed"
	Deleted = "deleted"
)

// A Version is one state of one file.
type Version struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	// At is the time of the file, or for a deletion that of the point.
	At time.Time `json:"at"`
	// Point is the first that has this version, or that lacks the file. Before is the last that has the one before.
	Point  string `json:"point"`
	Before string `json:"before,omitempty"`
	Size   int64  `json:"size"`
	// Writers is empty if no tool call accounts for the change.
	Writers []Writer `json:"writers"`
	Diff    string   `json:"diff,omitempty"`

	was, is *points.Entry
	// since is when the point before was saved.
	since time.Time
}

// A History is the versions of a file, or of the files in a folder.
type History struct {
	// Versions are oldest first.
	Versions []Version
	// Points counts those that were read, and Damaged names the others.
	Points  int
	Damaged []string

	folder points.Folder
	// settings has each version of the files that hold the home's keys.
	settings map[string]*points.Entry
}

// Of finds the versions of a path in the home, where "." is all of it.
func Of(ctx context.Context, folder points.Folder, path string) (*History, error) {
	listed, err := folder.List()
	if err != nil {
		return nil, err
	}
	h := &History{folder: folder, settings: map[string]*points.Entry{}}
	pages := map[blob.Sum][]*points.Entry{}
	var before *points.Point
	var had map[string]*points.Entry
	for _, l := range listed {
		p, err := folder.Load(l.Name)
		var has map[string]*points.Entry
		if err == nil {
			has, err = h.filesOf(p, path, pages)
		}
		if err = cmp.Or(ctx.Err(), err); points.IsDamage(err) {
			h.Damaged = append(h.Damaged, l.Name)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", l.Name, err)
		}
		h.compare(before, p, had, has)
		before, had = p, has
		h.Points++
	}
	return h, nil
}

// filesOf returns the files and links of a point at or below a path. pages has those of the pages that were read before.
func (h *History) filesOf(p *points.Point, path string, pages map[blob.Sum][]*points.Entry) (map[string]*points.Entry, error) {
	files := map[string]*points.Entry{}
	for _, sum := range p.Pages {
		if _, isRead := pages[sum]; !isRead {
			entries, err := h.folder.Page(sum)
			if err != nil {
				return nil, err
			}
			pages[sum] = nil
			for _, e := range entries {
				if settingsFormat(e.Path) != nil {
					h.settings[fmt.Sprint(e.Path, e.Blocks)] = &e
				}
				isBelow := path == "." || e.Path == path || strings.HasPrefix(e.Path, path+"/")
				if isBelow && e.Type != archive.Dir && !archive.IsOwn(e.Path) {
					pages[sum] = append(pages[sum], &e)
				}
			}
		}
		for _, e := range pages[sum] {
			files[e.Path] = e
		}
	}
	return files, nil
}

func (h *History) compare(before, p *points.Point, had, has map[string]*points.Entry) {
	var found []Version
	for path, is := range has {
		v := Version{Path: path, Change: Changed, At: is.ModTime, Size: is.Size, was: had[path], is: is}
		switch {
		case before == nil:
			v.Change = First
		case v.was == nil:
			v.Change = Added
		case v.was.SameContent(is):
			continue
		}
		// The time of a file that was moved here or got a new mode, or of a database with a log, is not that of its change.
		isOld := before != nil && v.At.Before(before.Manifest.Created.Add(-time.Minute))
		if isOld || v.was != nil && v.was.ModTime.Equal(v.At) || is.Database != nil {
			v.At = p.Manifest.Created
		}
		found = append(found, v)
	}
	for path, was := range had {
		if has[path] == nil {
			found = append(found, Version{Path: path, Change: Deleted, At: p.Manifest.Created, was: was})
		}
	}
	slices.SortFunc(found, func(a, b Version) int { return strings.Compare(a.Path, b.Path) })
	for _, v := range found {
		if v.Point = p.Name(); before != nil {
			v.since = before.Manifest.Created
		}
		if v.was != nil {
			v.Before = before.Name()
		}
		h.Versions = append(h.Versions, v)
	}
}

func settingsFormat(path string) *conf.Format {
	switch _, name := homefiles.SplitProfile(path); name {
	case ".env", ".op.env":
		return new(conf.DotEnv)
	case "config.yaml":
		return new(conf.YAML)
	}
	return nil
}

// Secrets returns those that the home's settings held at any point, since an old version of a file may quote a key
// that has been replaced.
func (h *History) Secrets() (secrets []redact.Secret) {
	for _, key := range slices.Sorted(maps.Keys(h.settings)) {
		e := h.settings[key]
		if text, isRead := h.text(e); isRead {
			// What parses of a damaged file still counts.
			more, _ := conf.CollectSecrets(
				[]conf.SecretFile{{Path: e.Path, Text: conf.FromUTF16(text), Format: *settingsFormat(e.Path)}},
			)
			for _, secret := range more {
				secrets = append(secrets, secret.Secret)
			}
		}
	}
	return secrets
}

// IsMemoryOrSkill reports whether a clean path in a root lies in the memories or the skills of any profile.
func IsMemoryOrSkill(path string) bool {
	parts := strings.Split(path, "/")
	if len(parts) > 2 && parts[0] == "profiles" {
		parts = parts[2:]
	}
	return parts[0] == "memories" || parts[0] == "skills"
}
