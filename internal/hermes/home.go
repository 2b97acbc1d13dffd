// Package hermes knows a Hermes home: where it is, which profiles it has, what its settings say, and which secrets
// its settings and token files hold.
//
// It only reads, and no error that it returns quotes a value from a file.
package hermes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
)

const (
	defaultProfile = "default"
	profilesFolder = "profiles"
)

// A Home is a folder with Hermes's settings and state.
type Home struct {
	Dir     string
	Profile string // "default" for a root
}

// A Selection holds the --home and --profile flags. Either may be empty.
type Selection struct{ Dir, Profile string }

// At returns the home that a folder is.
func At(dir string) Home {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	if filepath.Base(filepath.Dir(dir)) == profilesFolder {
		return Home{Dir: dir, Profile: filepath.Base(dir)}
	}
	return Home{Dir: dir, Profile: defaultProfile}
}

// Find returns the one home that Hermes would use, with sel.Dir in place of
// HERMES_HOME. The home need not exist, unless it is a profile chosen by name.
func Find(sel Selection, getenv func(string) string) (Home, error) {
	chosen, root, err := Locate(sel, getenv)
	if err != nil {
		return Home{}, err
	}
	if sel.Profile != "" {
		return findProfile(root, sel.Profile)
	}
	if chosen.IsProfile() {
		return chosen, nil
	}
	// Hermes, too, goes on without this file if it cannot read it.
	path := filepath.Join(root, "active_profile")
	active, _ := fsutil.ReadText(path)
	active = strings.TrimSpace(active)
	if active == "" || active == defaultProfile {
		return chosen, nil
	}
	home, err := findProfile(root, active)
	if err != nil {
		return Home{}, fmt.Errorf("%s: %w", path, err)
	}
	return home, nil
}

// FindAll returns the root and its profiles in order of name. It returns only
// one home if sel names a profile or the chosen folder is one. If the profiles
// cannot be listed, it returns the root together with the error.
func FindAll(sel Selection, getenv func(string) string) ([]Home, error) {
	chosen, root, err := Locate(sel, getenv)
	if err != nil {
		return nil, err
	}
	if sel.Profile != "" {
		home, err := findProfile(root, sel.Profile)
		if err != nil {
			return nil, err
		}
		return []Home{home}, nil
	}
	if chosen.IsProfile() {
		return []Home{chosen}, nil
	}
	profiles, err := ListProfiles(chosen.Dir)
	return append([]Home{chosen}, profiles...), err
}

// Under is FindAll for one folder, whatever the flags and the environment say.
func Under(dir string) ([]Home, error) {
	return FindAll(Selection{Dir: dir}, func(string) string { return "" })
}

// Database returns the path of state.db, or of sessions.db, the name that some
// guides use, if that alone exists.
func (h Home) Database() string {
	path := filepath.Join(h.Dir, "state.db")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if other := filepath.Join(h.Dir, "sessions.db"); fsutil.IsFile(other) {
			return other
		}
	}
	return path
}

// IsProfile reports whether the home lies in the profiles folder of a root.
func (h Home) IsProfile() bool { return filepath.Base(filepath.Dir(h.Dir)) == profilesFolder }

// UserHome is the folder that "~" stands for.
func UserHome(getenv func(string) string) string {
	return cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
}

// Root returns the folder that holds the home's profiles, or the home among them.
func (h Home) Root() string {
	if h.IsProfile() {
		return filepath.Dir(filepath.Dir(h.Dir))
	}
	return h.Dir
}

// Locate returns the folder that the flag or the environment chooses, and the
// root in which Hermes looks up profiles.
func Locate(sel Selection, getenv func(string) string) (chosen Home, root string, err error) {
	standard := standardHome(runtime.GOOS, getenv)
	dir := cmp.Or(sel.Dir, strings.TrimSpace(getenv("HERMES_HOME")), standard)
	if dir == "" {
		return Home{}, "", errors.New("cannot tell where the Hermes home is: pass --home or set HERMES_HOME")
	}
	chosen = At(dir)
	if standard != "" && fsutil.Holds(standard, chosen.Dir) {
		return chosen, standard, nil
	}
	return chosen, chosen.Root(), nil
}

// standardHome returns the home when nothing overrides it, or "".
func standardHome(goos string, getenv func(string) string) string {
	switch local := strings.TrimSpace(getenv("LOCALAPPDATA")); {
	case goos != "windows" && getenv("HOME") != "":
		return filepath.Join(getenv("HOME"), ".hermes")
	case goos == "windows" && local != "":
		return filepath.Join(local, "hermes")
	case goos == "windows" && getenv("USERPROFILE") != "":
		return filepath.Join(getenv("USERPROFILE"), "AppData", "Local", "hermes")
	}
	return ""
}

func findProfile(root, name string) (Home, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if name == defaultProfile {
		return Home{Dir: root, Profile: defaultProfile}, nil
	}
	profiles, err := ListProfiles(root)
	if err != nil {
		return Home{}, err
	}
	names := []string{defaultProfile}
	for _, p := range profiles {
		if p.Profile == name {
			return p, nil
		}
		names = append(names, p.Profile)
	}
	return Home{}, fmt.Errorf("no profile %q in %s; the profiles are: %s", name, root, strings.Join(names, ", "))
}

// ListProfiles returns the profiles of a root, in order of name.
func ListProfiles(root string) ([]Home, error) {
	folder := filepath.Join(root, profilesFolder)
	if !fsutil.IsDir(folder) {
		return nil, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("list profiles: %w", err)
	}
	var homes []Home
	for _, e := range entries {
		dir := filepath.Join(folder, e.Name())
		if validProfileName(e.Name()) && (e.IsDir() || fsutil.IsDir(dir)) {
			homes = append(homes, Home{Dir: dir, Profile: e.Name()})
		}
	}
	return homes, nil
}

func validProfileName(name string) bool {
	return name != defaultProfile && profileName().MatchString(name)
}

var profileName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{0,63}$`)
