package track

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
	"herma/internal/record/witness"
	"herma/internal/settings"
)

const (
	// ownFiles are the files of Hermes's that its agent changes.
	ownFiles = `memories skills scripts SOUL.md config.yaml .env cron/jobs.json`
	// sharedFolders hold everybody's files, so none is walked. A path within one can be.
	sharedFolders = `/home /Users /usr /usr/local /var /var/lib /var/tmp /tmp /private/tmp /private/var /private/etc /etc /opt
		/dev/shm /mnt /media /run /bin /sbin /lib /lib64 /boot /nix /snap /Volumes /Library /System /Applications`
	// programFolders are named by many commands that only use what is in them.
	programFolders = `/usr /lib /lib64 /nix /snap /System`
	deviceFolders  = `/proc /sys /dev`
	repositories   = `.git .hg .svn`
	rebuilt        = `node_modules __pycache__ .mypy_cache .pytest_cache .ruff_cache .tox .nox .gradle .next .nuxt .turbo
		.parcel-cache`
)

// Why something is skipped.
const (
	whyRebuilt    = "it can be rebuilt"
	whyRepository = "it is a repository's own data"
	whyExcluded   = "track.exclude names it"
	whyShared     = "it is a whole home or a system folder, so only the paths that a call names in it are watched"
	whyHermes     = "it is Hermes's own data, which only a backup holds"
	whySpecial    = "it is a socket, a pipe or a device"
	// whyUnnoted is for what changes by itself and is nobody's work. It is left out without a word.
	whyUnnoted = "-"
)

// places knows what is watched and what is skipped. All its paths are free of links.
type places struct {
	settings.Track
	userHome, hermesHome, hermesRoot, store string
}

func placesOf(home hermes.Home, store string, config settings.Track, getenv func(string) string) *places {
	p := &places{
		Track: config, userHome: fsutil.RealPath(fromHome("~", getenv)), store: fsutil.RealPath(store),
		hermesHome: fsutil.RealPath(home.Dir), hermesRoot: fsutil.RealPath(home.Root()),
	}
	p.Include = lists.Map(config.Include, func(path string) string { return fromHome(path, getenv) })
	p.Exclude = lists.Map(config.Exclude, func(pattern string) string {
		if pattern = fromHome(pattern, getenv); filepath.IsAbs(pattern) {
			return filepath.ToSlash(fsutil.RealParent(pattern))
		}
		return pattern
	})
	return p
}

func fromHome(path string, getenv func(string) string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(hermes.UserHome(getenv), path[1:])
	}
	return path
}

// isWithin is a quick fsutil.Within for clean, absolute paths.
func isWithin(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

func isWithinAny(folders, path string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(dir string) bool { return isWithin(dir, path) })
}

// isShared reports whether a folder is too wide to walk: a home, what is above one, or a folder of the system's.
func (p *places) isShared(dir string) bool {
	parent := filepath.Dir(dir)
	return dir == parent || isWithin(dir, p.userHome) || oneOf(parent, "/home /Users") || oneOf(dir, sharedFolders) ||
		dir == filepath.Clean(os.TempDir()) || dir == p.hermesHome || dir == p.hermesRoot
}

// project is the repository around a folder, or else the folder.
func (p *places) project(dir string) string {
	for top := dir; !p.isShared(top); top = filepath.Dir(top) {
		if fsutil.Exists(filepath.Join(top, ".git")) {
			return top
		}
	}
	return dir
}

// whySkipped returns "" for what is watched. It looks at the end of the path: the folders above have been judged.
func (p *places) whySkipped(file string, isDir bool) string {
	name := filepath.Base(file)
	switch {
	case file == p.store || strings.HasPrefix(name, ".herma-"):
		return whyUnnoted
	case name[0] == '.' && oneOf(name, repositories):
		return whyRepository
	case p.excludes(file):
		return whyExcluded
	case isDir && oneOf(name, rebuilt):
		return whyRebuilt
	case isDir && p.isShared(file):
		return whyShared
	case isWithin(p.hermesRoot, file):
		return whySkippedInHermes(filepath.ToSlash(file[min(len(file), len(p.hermesRoot)+1):]))
	}
	return ""
}

func whySkippedInHermes(name string) string {
	_, inHome := homefiles.SplitProfile(name)
	if rest, isSkill := strings.CutPrefix(inHome, "skills/"); isSkill {
		if rest[0] == '.' && !strings.HasPrefix(rest, ".archive") { // Hermes's counts and caches
			return whyUnnoted
		}
		return ""
	}
	switch class := homefiles.Classify(name); {
	case class == homefiles.Runtime:
		return whyUnnoted
	case inHome == "plugins/herma": // no undo may lift the brakes
		return whyHermes
	case class == homefiles.UserData, class == homefiles.Credential:
		return ""
	}
	return whyHermes
}

func (p *places) excludes(file string) bool {
	file = filepath.ToSlash(file)
	return slices.ContainsFunc(p.Exclude, func(pattern string) bool {
		start := len(file)
		for range strings.Count(pattern, "/") + 1 {
			start = strings.LastIndexByte(file[:max(0, start)], '/')
		}
		matched, _ := path.Match(pattern, file[start+1:]) // settings has checked the pattern
		return matched
	})
}

// whyNoRoot is whySkipped for a path whose folders have not been judged. A named path within a folder that can be
// rebuilt is watched.
func (p *places) whyNoRoot(root string) string {
	if isWithinAny(deviceFolders, root) && !isWithin("/dev/shm", root) {
		return whyUnnoted
	}
	for dir := filepath.Dir(root); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		switch name := filepath.Base(dir); {
		case dir == p.store:
			return whyUnnoted
		case oneOf(name, repositories):
			return whyRepository
		case p.excludes(dir):
			return whyExcluded
		case name == "herma" && filepath.Base(filepath.Dir(dir)) == "plugins" && isWithin(p.hermesRoot, dir):
			return whyHermes
		}
	}
	return ""
}

func (p *places) ownPaths() (paths []string) {
	for name := range strings.FieldsSeq(ownFiles) {
		paths = append(paths, fsutil.RealPath(filepath.Join(p.hermesHome, name)))
	}
	return paths
}

// watch is where to look for one call.
type watch struct {
	roots, projects []string
	// named is reach.named, by real paths.
	named map[string]bool
	gaps  []witness.Gap
	// unwatched says why, for each place that the call names and that is not looked into.
	unwatched map[string]string
	// reached are the roots that the call's text leads to.
	reached []string
}

func (p *places) watchOf(r *reach) watch {
	w := watch{named: map[string]bool{}, unwatched: map[string]string{}}
	for _, dir := range lists.Distinct(r.folders) {
		project := p.project(fsutil.RealPath(dir))
		w.projects = append(w.projects, project)
		p.addFolder(&w, firstMissing(project))
	}
	if r.anywhere {
		for _, path := range p.Include {
			p.addFolder(&w, firstMissing(fsutil.RealPath(path)))
		}
		for _, path := range p.ownPaths() {
			p.addFolder(&w, path)
		}
	}
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(r.named)), slices.Sorted(maps.Keys(r.around)), r.mentioned) {
		withAllBelow, isNamed := r.named[path]
		mayRemove, isAround := r.around[path]
		for _, place := range meanings(path) {
			if isNamed {
				w.named[place] = w.named[place] || withAllBelow
			}
			switch {
			case p.isShared(place) && (withAllBelow || isAround):
				w.gaps = append(
					w.gaps,
					witness.Gap{Path: fsutil.Name(place), Reason: whyShared, Harm: harmOf(withAllBelow || mayRemove)},
				)
			case withAllBelow || !isWithinAny(programFolders, place) || isNamed && !fsutil.IsDir(place):
				p.addNamed(&w, firstMissing(place))
			}
		}
	}
	// A folder comes before what is in it, which then needs no scan of its own.
	slices.SortStableFunc(w.roots, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	w.gaps = lists.WithoutRepeats(w.gaps)
	return w
}

// addFolder watches a place whatever the call's text says.
func (p *places) addFolder(w *watch, root string) {
	why := p.whyNoRoot(root)
	if why == "" && p.isShared(root) {
		why = whyShared
	}
	if why == "" {
		w.roots = append(w.roots, root)
	} else if why != whyUnnoted {
		w.gaps = append(w.gaps, witness.Gap{Path: fsutil.Name(root), Reason: why})
	}
}

// addNamed watches a place that the call's text leads to, or else notes that it is not watched.
func (p *places) addNamed(w *watch, root string) {
	if p.isShared(root) {
		return
	}
	why := p.whyNoRoot(root)
	if why == "" {
		w.roots, w.reached = append(w.roots, root), append(w.reached, root) // even what is skipped is seen to go or move
		why = p.whySkipped(root, fsutil.IsDir(root))
	}
	if why == whyExcluded || why == whyHermes || why == whyRepository {
		w.unwatched[root] = why
	}
}

// meanings are the places that a path can mean: a link itself, and the file that it leads to.
func meanings(path string) []string {
	if path == "" {
		return nil
	}
	path = fsutil.RealParent(path)
	target, err := os.Readlink(path)
	if err != nil || fsutil.IsDir(path) {
		return []string{path}
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return []string{path, fsutil.RealPath(target)}
}

// firstMissing is the highest folder of a path that does not exist, since a call may make that too, or else the path.
func firstMissing(path string) string {
	for parent := filepath.Dir(path); parent != path && !fsutil.Exists(parent); parent = filepath.Dir(path) {
		path = parent
	}
	return path
}
