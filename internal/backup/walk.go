package backup

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

// An item is something in the home that goes into the archive.
type item struct {
	name string // in the archive
	path string // on disk
	info fs.FileInfo
}

// A plan is what a walk of the home found.
type plan struct {
	items []item
	// excluded is Options.Exclude, relative to the home, and unmatched those that matched nothing.
	excluded, unmatched []string
	leftOut             []Omission
	// missing is what could not be read, and vanished what was deleted before it could be.
	missing  []Omission
	vanished []string
	followed []Outside
	// entered are the links whose folders were walked.
	entered []File
	top     string
	// point is set if the items are those of a restore point, unpacked at top.
	point *archive.Manifest
}

// An Omission is something that a backup does not hold, and that the user might expect in it.
type Omission = archive.Omission

// walk is list for a backup, which must hold something.
func (b *Backups) walk(o *Options) (*plan, error) {
	p, err := b.list(o)
	if err == nil && len(p.items) == 0 {
		err = fmt.Errorf("there is nothing to back up in %s", b.Home.Dir)
	}
	return p, err
}

// list finds what goes in, folders before their content.
func (b *Backups) list(o *Options) (*plan, error) {
	top, err := filepath.EvalSymlinks(b.Home.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no Hermes home at %s: pass --home or set HERMES_HOME", b.Home.Dir)
	}
	if err != nil {
		return nil, err
	}
	p := &plan{top: top, excluded: b.cleanExclusions(o.Exclude)}
	p.unmatched = slices.Clone(p.excluded)
	return p, b.descend(p, o, top, "")
}

// cleanExclusions spells patterns as a manifest does, relative to the home.
func (b *Backups) cleanExclusions(patterns []string) (clean []string) {
	for _, pattern := range patterns {
		if rel, inside := fsutil.Within(b.Home.Dir, pattern); inside {
			pattern = rel
		}
		clean = append(clean, path.Clean(filepath.ToSlash(pattern)))
	}
	return clean
}

// descend adds what is in a folder, which has the name in the archive.
func (b *Backups) descend(p *plan, o *Options, dir, name string) error {
	var own []fs.FileInfo // herma's own folder may lie in the home
	for _, part := range neverBackedUp {
		if o.withoutStore {
			part = "."
		}
		if info, err := os.Stat(filepath.Join(b.Store, part)); err == nil {
			own = append(own, info)
		}
	}
	output, _ := os.Stat(o.Output)
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if file == dir && (err == nil || name == "") {
			return err
		}
		rel, _ := fsutil.Within(dir, file)
		it := item{name: path.Join(name, rel), path: file, info: info}
		if err != nil {
			p.noteUnread(it.name, err, o)
			return nil
		}
		isOwn := slices.ContainsFunc(own, func(part fs.FileInfo) bool { return os.SameFile(info, part) }) ||
			!info.IsDir() && os.SameFile(info, output) || strings.HasSuffix(file, partialSuffix) || archive.IsOwn(it.name)
		if !isOwn && !p.excludes(it.name) && p.wants(it, o) {
			if target, behind := p.behind(it); behind != nil && behind.IsDir() && p.enters(it.name, target, b.Store, o) {
				p.entered = append(p.entered, File{Name: it.name, Path: file, Info: info, Behind: target, Saved: true})
				p.followed = append(p.followed, Outside{Path: target, From: it.name})
				p.items = append(p.items, item{name: it.name, path: target, info: behind})
				return b.descend(p, o, target, it.name)
			}
			p.take(it, o)
		} else if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

// noteUnread records a path that could not be looked at, unless the backup would not have held it.
func (p *plan) noteUnread(name string, err error, o *Options) {
	switch wanted, _ := o.wantsClass(homefiles.Classify(name)); {
	case !wanted || p.excludes(name):
	case errors.Is(err, fs.ErrNotExist):
		p.vanished = append(p.vanished, name)
	default:
		p.missing = append(p.missing, Omission{Path: name, Reason: reasonOf(err)})
	}
}

// reasonOf words an error for a list that names the path already.
func reasonOf(err error) string { return "cannot be read: " + fsutil.WithoutPath(err).Error() }

// excludes matches patterns from the top of the home, and of each profile. One with a * and no
// slash matches at any depth.
func (p *plan) excludes(name string) bool {
	matches := func(pattern string) bool { return matchesExclusion(pattern, name) }
	p.unmatched = slices.DeleteFunc(p.unmatched, matches)
	return slices.ContainsFunc(p.excluded, matches)
}

func matchesExclusion(pattern, name string) bool {
	fits := func(candidate string) bool {
		ok, _ := path.Match(pattern, candidate)
		return ok || pattern == candidate
	}
	_, inProfile := homefiles.SplitProfile(name)
	atAnyDepth := strings.Contains(pattern, "*") && !strings.Contains(pattern, "/")
	namesSessions := pattern == "state.db" || pattern == "sessions.db"
	return fits(name) || fits(inProfile) || atAnyDepth && fits(path.Base(name)) ||
		namesSessions && homefiles.IsSessionDatabase(name)
}

// CodeOrCache is the reason given for code, downloads and caches. herma goes by their place, and cannot tell whether
// the user has put something else there.
const CodeOrCache = "counts as code or cache"

// wantsClass reports whether a class goes in. If it does not and the user might expect it, it says why.
func (o *Options) wantsClass(class homefiles.Class) (wanted bool, reason string) {
	rule, hasRule := map[homefiles.Class]struct {
		wanted bool
		reason string
	}{
		homefiles.Runtime:      {false, ""},
		homefiles.Regenerable:  {false, CodeOrCache},
		homefiles.Copy:         {false, "itself a copy"},
		homefiles.SignIn:       {o.signIns, "sign in again after a restore"},
		homefiles.Credential:   {o.Secrets, "goes in with --include-secrets"},
		homefiles.Log:          {o.Logs, "goes in with --include-logs"},
		homefiles.Conversation: {!o.NoSessions, ""},
	}[class]
	return rule.wanted || !hasRule, rule.reason
}

func (p *plan) wants(it item, o *Options) bool {
	omit := func(reason string) bool {
		if reason != "" {
			p.leftOut = append(p.leftOut, Omission{Path: it.name, Reason: reason})
		}
		return false
	}
	if wanted, reason := o.wantsClass(homefiles.Classify(it.name)); !wanted {
		return omit(cmp.Or(reason, mistakenForRuntime(it)))
	}
	if it.info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return omit("not a file, folder or link")
	}
	// A folder named venv may be a skill. Only Python's own marker makes it an environment.
	if it.info.IsDir() && fsutil.Exists(filepath.Join(it.path, "pyvenv.cfg")) &&
		!fsutil.Exists(filepath.Join(it.path, "SKILL.md")) {
		return omit("a Python environment")
	}
	return true
}

// mistakenForRuntime gives the reason for leaving out a file that may be the user's, and that a restore could not
// safely bring back under its name. For any other file it is "".
func mistakenForRuntime(it item) string {
	if path.Base(it.name) == archive.ManifestName {
		return "has the name of a backup's own manifest: rename it"
	}
	for _, suffix := range sqlite.SideSuffixes {
		if database, ok := strings.CutSuffix(it.path, suffix); ok && !fsutil.Exists(database) {
			return "is named like a side file of a database that is not there"
		}
	}
	return ""
}

// followedFiles are those that a restore writes through a link, apart from the session database.
var followedFiles = []string{"config.yaml", ".env", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "cron/jobs.json"}

// take adds an item. For a link out of the home it takes what lies behind, if a backup would be of
// little use without that.
func (p *plan) take(it item, o *Options) {
	_, name := homefiles.SplitProfile(it.name)
	isFile, isFolder := isCoreFile(name), name == "memories"
	followed := false
	if it.info.Mode().Type() == fs.ModeSymlink {
		target, info := p.behind(it)
		if info != nil && (isFile && info.Mode().IsRegular() || isFolder && info.IsDir()) {
			it.path, it.info, followed = target, info, true
			p.followed = append(p.followed, Outside{Path: target, From: it.name})
		} else if _, err := os.Stat(it.path); err != nil && holdsHistory(it.name) {
			p.missing = append(p.missing, Omission{Path: it.name, Reason: "is a link whose target " + reasonOf(err)})
		}
	}
	p.items = append(p.items, it)
	if !followed || !isFolder {
		return
	}
	entries, err := os.ReadDir(it.path)
	if err != nil {
		p.noteUnread(it.name, err, o)
	}
	for _, entry := range entries {
		inner := item{name: it.name + "/" + entry.Name(), path: filepath.Join(it.path, entry.Name())}
		inner.info, err = entry.Info()
		switch {
		case err != nil:
			p.noteUnread(inner.name, err, o)
		case p.excludes(inner.name) || !p.wants(inner, o):
		case !isCoreFile(inner.name):
			p.leftOut = append(p.leftOut, Omission{Path: inner.name, Reason: "lies behind a link out of the home"})
		default:
			p.take(inner, o)
		}
	}
}

// isCoreFile reports whether a backup would be of little use without a file.
func isCoreFile(name string) bool {
	_, name = homefiles.SplitProfile(name)
	return slices.Contains(followedFiles, name) || homefiles.IsSessionDatabase(name)
}

// holdsHistory reports whether a path is, or is the folder of, a home's sessions or memories.
func holdsHistory(name string) bool {
	_, rest := homefiles.SplitProfile(name)
	return homefiles.IsProfileFolder(name) || homefiles.IsSessionDatabase(name) || rest == "memories"
}

// stamp changes whenever the backup would. It opens no file.
func (p *plan) stamp() string {
	hash := sha256.New()
	for _, it := range p.items {
		_, _ = fmt.Fprintln(hash, it.name, it.info.Mode())
		if !it.info.IsDir() { // whose time moves with every lock file
			state, _ := statedb.State(it.path, time.Time{})
			_, _ = fmt.Fprintln(hash, it.info.Size(), it.info.ModTime().UnixNano(), state)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
