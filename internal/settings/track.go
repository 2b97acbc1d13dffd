package settings

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// Track says what tracking watches, and how much it keeps.
type Track struct {
	// Include are further files and folders, absolute or from "~/". Exclude are patterns: one without a slash fits a name
	// anywhere, and one with a slash fits the end of a path, or a whole path if it is absolute or from "~/".
	Include, Exclude []string
	KeepDays         int
	MaxMB, MaxFileMB int
	// Err is a mistake that may affect these. No copy is dropped for its age or for room then.
	Err error
}

var (
	defaultTrack = Track{KeepDays: 30, MaxMB: 5000, MaxFileMB: 100}
	trackKeys    = lazy.Regexp(`(?i)\b(track(ing)?|keep[_-]?days|max[_-]?(file[_-]?)?mb)["']?\s*:`)
)

func (f file) track(n *yaml.Node, t *Track) []error {
	place := func(item *yaml.Node) (string, error) {
		text, err := f.text(item)
		if err == nil && !filepath.IsAbs(text) && !strings.HasPrefix(text, "~/") {
			err = f.errorf(item, "expected a whole path, or one that starts with ~/")
		}
		return text, err
	}
	pattern := func(item *yaml.Node) (string, error) {
		text, err := f.text(item)
		if _, bad := path.Match(text, ""); err == nil && bad != nil {
			err = f.errorf(item, "expected a pattern such as *.log or build/cache")
		}
		return strings.TrimPrefix(strings.TrimSuffix(filepath.ToSlash(text), "/"), "./"), err
	}
	positive := func(to *int) func(*yaml.Node) error {
		return func(n *yaml.Node) error {
			const most = 100_000_000
			var value int
			if f.count(&value)(n) != nil || value == 0 {
				return f.errorf(n, "expected a whole number from 1 up")
			}
			*to = min(value, most)
			return nil
		}
	}
	faults := split(f.fields(n, []field{
		{"include", listOf(f, &t.Include, place)},
		{"exclude", listOf(f, &t.Exclude, pattern)},
		{"keep_days", positive(&t.KeepDays)},
		{"max_mb", positive(&t.MaxMB)},
		{"max_file_mb", positive(&t.MaxFileMB)},
	}))
	t.Err = cmp.Or(faults...)
	return faults
}
