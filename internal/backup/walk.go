package backup

import (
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

	"herma/internal/homefiles"
	"herma/internal/statedb"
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
	followed            []Outside
	// entered are the links whose folders were walked.
	entered []File
	top     string
}

// An Omission is something that a backup does not hold, and that the user might expect in it.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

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
	} else if err != nil {
		return nil, err
	}
	p := &plan{top: top}
	for _, pattern := range o.Exclude {
		if rel, inside := within(b.Home.Dir, pattern); inside {
			pattern = rel
		}
		p.excluded = append(p.excluded, path.Clean(filepath.ToSlash(pattern)))
	}
	p.unmatched = slices.Clone(p.excluded)
	return p, b.descend(p, o, top, "")
}

// descend adds what is in a folder, which has the name in the archive.
func (b *Backups) descend(p *plan, o *Options, dir, name string) error {
	own, _ := os.Stat(b.root()) // herma's own folder may lie in the home
	output, _ := os.Stat(o.Output)
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) || file == dir && err == nil { // Hermes rotates files
			return nil
		}
		rel, _ := within(dir, file)
		it := item{path.Join(name, filepath.ToSlash(rel)), file, info}
		if err != nil {
			return unreadable(it.name, err)
		}
		isOwn := os.SameFile(info, own) || !info.IsDir() && os.SameFile(info, output) || strings.HasSuffix(file, partialSuffix)
		if !isOwn && !p.excludes(it.name) && p.wants(it, o) {
			if target, behind := p.behind(it); o.links && behind != nil && behind.IsDir() && p.enters(it.name, target, b.Store) {
				p.entered = append(p.entered, File{Name: it.name, Path: file, Info: info, Behind: target, Saved: true})
				p.items = append(p.items, item{it.name, target, behind})
				return b.descend(p, o, target, it.name)
			}
			return p.take(it, p.top, o)
		} else if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

func unreadable(name string, err error) error {
	return fmt.Errorf("cannot read %s: %w. Mend that, or leave it out with --exclude", name, err)
}

// within returns a path relative to dir, and whether it lies there.
func within(dir, file string) (string, bool) {
	rel, err := filepath.Rel(dir, file)
	return rel, err == nil && filepath.IsLocal(rel)
}

// excludes matches patterns from the top of the home, and of each profile. One with a * and no
// slash matches at any depth.
func (p *plan) excludes(name string) bool {
	_, inProfile := homefiles.SplitProfile(name)
	matches := func(pattern string) bool {
		return slices.ContainsFunc([]string{name, inProfile, path.Base(name)}, func(candidate string) bool {
			anywhere := strings.Contains(pattern, "*") && !strings.Contains(pattern, "/")
			ok, _ := path.Match(pattern, candidate)
			return (ok || pattern == candidate) && (anywhere || candidate == name || candidate == inProfile)
		}) || homefiles.IsSessionDatabase(name) && (pattern == "state.db" || pattern == "sessions.db")
	}
	p.unmatched = slices.DeleteFunc(p.unmatched, matches)
	return slices.ContainsFunc(p.excluded, matches)
}

func (p *plan) wants(it item, o *Options) bool {
	omit := func(reason string) bool {
		p.leftOut = append(p.leftOut, Omission{it.name, reason})
		return false
	}
	switch homefiles.Classify(it.name) {
	case homefiles.Runtime, homefiles.Regenerable, homefiles.Copy:
		return false
	case homefiles.SignIn:
		if !o.signIns {
			return omit("sign in again after a restore")
		}
	case homefiles.Credential:
		if !o.Secrets {
			return omit("goes in with --include-secrets")
		}
	case homefiles.Log:
		if !o.Logs {
			return false
		}
	case homefiles.Conversation:
		if o.NoSessions {
			return false
		}
	}
	if it.info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return omit("not a file, folder or link")
	}
	// A folder named venv may be a skill. Only Python's own marker makes it an environment.
	if it.info.IsDir() && exists(filepath.Join(it.path, "pyvenv.cfg")) && !exists(filepath.Join(it.path, "SKILL.md")) {
		return omit("a Python environment")
	}
	return true
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// followedFiles are those that a restore writes through a link, apart from the session database.
var followedFiles = []string{"config.yaml", ".env", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "cron/jobs.json"}

// take adds an item. For a link out of the home it takes what lies behind, if a backup would be of
// little use without that.
func (p *plan) take(it item, top string, o *Options) error {
	_, name := homefiles.SplitProfile(it.name)
	wanted := slices.Contains(followedFiles, name) || homefiles.IsSessionDatabase(name)
	behind := false
	if it.info.Mode().Type() == fs.ModeSymlink && (wanted || name == "memories") {
		target, _ := filepath.EvalSymlinks(it.path)
		_, inside := within(top, target)
		if info, err := os.Stat(target); err == nil && !inside && (wanted && info.Mode().IsRegular() || !wanted && info.IsDir()) {
			it.path, it.info, behind = target, info, true
			p.followed = append(p.followed, Outside{target, it.name})
		}
	}
	if p.items = append(p.items, it); !behind || !it.info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(it.path)
	if err != nil {
		return unreadable(it.name, err)
	}
	for _, entry := range entries {
		inner := item{name: it.name + "/" + entry.Name(), path: filepath.Join(it.path, entry.Name())}
		if inner.info, err = entry.Info(); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return unreadable(inner.name, err)
		}
		switch {
		case p.excludes(inner.name) || !p.wants(inner, o):
		case !slices.Contains(followedFiles, name+"/"+entry.Name()):
			p.leftOut = append(p.leftOut, Omission{inner.name, "lies behind a link out of the home"})
		default:
			if err := p.take(inner, top, o); err != nil {
				return err
			}
		}
	}
	return nil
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
