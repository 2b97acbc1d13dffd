package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
	"herma/internal/guard/rules"
	"herma/internal/record/eventlog"
)

const exceptionsVersion = 1

// An Exception is one that the user has made. Its JSON is a contract.
type Exception struct {
	ID string `json:"id"`
	rules.Exception
	// RealFolder is where the links in Folder led when it was made, so that a new link widens nothing.
	RealFolder string `json:"realFolder,omitempty"`
	// Profile is empty for all profiles.
	Profile string    `json:"profile,omitempty"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
}

type exceptionsFile struct {
	Version    int         `json:"version"`
	Exceptions []Exception `json:"exceptions"`
}

// Exceptions are those in one store.
type Exceptions struct {
	Store string
	Now   func() time.Time
}

// Path is their file.
func (x Exceptions) Path() string { return filepath.Join(x.Store, "exceptions.json") }

func (x Exceptions) hasExpired(e Exception) bool {
	return !e.Until.IsZero() && !x.Now().Before(e.Until)
}

// List returns those that have not expired. If the file cannot be read, there are none.
func (x Exceptions) List() ([]Exception, error) {
	var file exceptionsFile
	if x.Store == "" {
		return nil, nil
	}
	if err := statefile.LoadIfThere(x.Path(), &file, &file.Version, exceptionsVersion); err != nil {
		return nil, fmt.Errorf("no exception applies until this file is mended or removed: %w", err)
	}
	return slices.DeleteFunc(file.Exceptions, x.hasExpired), nil
}

// For returns those that apply in a profile.
func (x Exceptions) For(profile string) (applying []rules.Exception, err error) {
	all, err := x.List()
	for _, e := range all {
		if e.Profile != "" && e.Profile != profile {
			continue
		}
		applying = append(applying, e.Exception)
		// The guard judges a path both as it is spelt and where its links lead.
		if e.RealFolder != "" {
			e.Folder = e.RealFolder
			applying = append(applying, e.Exception)
		}
	}
	return applying, err
}

// Add saves an exception, in the place of any with the same scope. With a length of zero it does not expire.
func (x Exceptions) Add(scope rules.Exception, profile string, length time.Duration) (Exception, error) {
	e := Exception{
		ID: eventlog.Sum([]byte(profile + "\n" + scope.Line())).Short()[:8], Exception: scope, Profile: profile,
		Since: x.Now().UTC().Truncate(time.Second),
	}
	if target := fsutil.RealPath(scope.Folder); scope.Folder != "" && target != scope.Folder {
		e.RealFolder = target
	}
	if length > 0 {
		e.Until = e.Since.Add(length)
	}
	if err := scope.Check(); err != nil {
		return e, err
	}
	_, err := x.replace(e.ID, e)
	return e, err
}

// Remove ends an exception.
func (x Exceptions) Remove(id string) (Exception, error) {
	removed, err := x.replace(id)
	if err == nil && removed.ID == "" {
		err = fmt.Errorf("there is no exception %q: 'herma guard exceptions' lists them", id)
	}
	return removed, err
}

func (x Exceptions) replace(id string, with ...Exception) (old Exception, err error) {
	if _, err := x.List(); err != nil { // an update would start a damaged file anew
		return old, err
	}
	file := statefile.Shared[exceptionsFile]{
		Path: x.Path(), Version: func(f *exceptionsFile) *int { return &f.Version }, Newest: exceptionsVersion,
	}
	err = file.Update(func(f *exceptionsFile) {
		f.Exceptions = slices.DeleteFunc(f.Exceptions, x.hasExpired)
		if i := slices.IndexFunc(f.Exceptions, func(e Exception) bool { return e.ID == id }); i >= 0 {
			old = f.Exceptions[i]
			f.Exceptions = slices.Delete(f.Exceptions, i, i+1)
		}
		f.Exceptions = append(f.Exceptions, with...)
	})
	return old, err
}

// allowLine is the command that would let a call pass, or "" if there is none that can be shown.
func allowLine(j rules.Judgement, job string) string {
	line := strings.Join(lists.Map(j.Needs(job), rules.Exception.Line), " && ")
	if len(line) > longestSubject || isRedacted(line) {
		return ""
	}
	return line
}

func isRedacted(text string) bool { return strings.Contains(strings.ToLower(text), "redacted:") }
