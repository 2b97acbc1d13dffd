package restore

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

// A format is a way of merging.
type format int

const (
	opaque format = iota
	config
	dotenv
	memory
	jobs
	database
	sessions
)

// An item is an entry that is to be restored.
type item struct {
	archive.Entry // with the Path that it has in the target
	staged        string
	format        format
	section       string
	// text is the content, for the formats from config to jobs.
	text     string
	contents statedb.Contents
	// damage is why the item cannot be restored, although the archive holds it as it was made.
	damage error
}

// maxText is the size of the largest file that is merged, which happens in memory. A larger one is
// restored as any other file is.
const maxText = 16 << 20

func (it *item) isText() bool { return config <= it.format && it.format <= jobs }

var sections = []Section{{Name: "config", Unit: "setting"}, {Name: ".env", Unit: "variable"}, {Name: "memories", Unit: "entry"},
	{Name: "skills", Unit: "skill"}, {Name: "plugins", Unit: "plugin"}, {Name: "cron", Unit: "job"},
	{Name: "sessions", Unit: "session"}, {Name: "other", Unit: "file"}}

func classify(name string) (format, string) {
	_, name = homefiles.SplitProfile(name)
	switch top, _, _ := strings.Cut(name, "/"); {
	case name == "config.yaml":
		return config, "config"
	case name == ".env" || name == ".op.env":
		return dotenv, ".env"
	case name == "memories/MEMORY.md" || name == "memories/USER.md":
		return memory, "memories"
	case name == "cron/jobs.json":
		return jobs, "cron"
	case homefiles.IsSessionDatabase(name):
		return sessions, "sessions"
	case slices.Contains([]string{"memories", "skills", "plugins", "cron", "sessions"}, top):
		return opaque, top
	}
	return opaque, "other"
}

// IsArchive reports whether a file starts as a backup or a zip does.
func IsArchive(name string) bool {
	return startsWith(name, zipMagic, "\x28\xb5\x2f\xfd", "age-encryption.org/")
}

func isSQLite(name string) bool { return startsWith(name, "SQLite format 3\x00") }

func startsWith(name string, magic ...string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, 32))
	return slices.ContainsFunc(magic, func(m string) bool { return strings.HasPrefix(string(head), m) })
}

func (s *restorer) unpacked() string { return filepath.Join(s.stage, "files") }

// unpack stages the archive and checks all of it, whatever part is wanted.
func (s *restorer) unpack(ctx context.Context, r io.Reader) (err error) {
	if err := os.Mkdir(s.unpacked(), 0o700); err != nil {
		return err
	}
	in := bufio.NewReader(r)
	if head, _ := in.Peek(len(zipMagic)); string(head) == zipMagic {
		s.manifest, err = s.spoolZip(ctx, in)
	} else {
		s.manifest, err = archive.Unpack(ctx, in, s.Keys, s.unpacked())
	}
	if err != nil {
		return err
	}
	for _, e := range s.manifest.Entries {
		it := &item{Entry: e}
		if it.staged, err = archive.Staged(s.unpacked(), &e); err != nil {
			return err
		}
		if err := s.inspect(it); err != nil {
			return fmt.Errorf("its %s is damaged: %w", e.Path, err)
		}
		s.items = append(s.items, it)
	}
	return nil
}

// spoolZip copies a zip to the disk first, because its directory is at its end.
func (s *restorer) spoolZip(ctx context.Context, r io.Reader) (*archive.Manifest, error) {
	f, err := os.CreateTemp(s.stage, "zip")
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = f.Close(), os.Remove(f.Name()) }()
	size, err := io.Copy(f, r)
	if err != nil {
		return nil, err
	}
	s.Progress("unpacking", 0, 0)
	return unzip(ctx, f, size, s.unpacked())
}

func (s *restorer) inspect(it *item) error {
	it.format, it.section = classify(it.Path)
	switch {
	case it.Type != archive.File:
		it.format = opaque
	case it.isText() && it.Size > maxText:
		it.format = opaque
		if len(it.Placeholders) > 0 {
			return fmt.Errorf("it is over %d MiB, and has placeholders", maxText>>20)
		}
	case it.isText():
		data, err := os.ReadFile(it.staged)
		it.text = string(it.Expand(data))
		return err
	case homefiles.Classify(it.Path) == homefiles.Runtime:
		return os.Remove(it.staged) // SQLite would apply a stray WAL to the snapshot beside it
	case isSQLite(it.staged):
		it.format = max(it.format, database)
	case it.format == sessions && it.Size > 0 && path.Base(it.Path) == "state.db":
		it.format, it.damage = opaque, sqlite.ErrNotSQLite
	default:
		it.format = opaque
	}
	return nil
}

// check reads a staged database. One of a plugin that herma's SQLite cannot read is restored as a file.
func (s *restorer) check(it *item) {
	s.Progress("checking "+it.Path, 0, 0)
	damage := statedb.Sound(it.staged)
	err := damage
	if err == nil {
		it.contents, err = statedb.Survey(it.staged)
	}
	switch {
	case err != nil && it.format == sessions, damage != nil && it.Database != nil:
		it.damage = err
	case err != nil:
		it.format = opaque
	case !it.contents.Hermes:
		it.format = database
	}
}

// homes returns the home that the user chose, and whether it was chosen as a single profile.
// Unlike for reading, a profile need not exist.
func (t Target) homes() (root, chosen string, single bool, err error) {
	all, err := hermes.FindAll(hermes.Selection{Dir: t.Selection.Dir}, t.Getenv)
	if err != nil {
		return "", "", false, err
	}
	name := strings.ToLower(strings.TrimSpace(t.Selection.Profile))
	if name == "" {
		return all[0].Dir, all[0].Dir, all[0].Profile != "default", nil
	}
	top, err := hermes.Find(hermes.Selection{Dir: t.Selection.Dir, Profile: "default"}, t.Getenv)
	if err != nil || name == "default" {
		return top.Dir, top.Dir, true, err
	}
	chosen, err = profileDir(top.Dir, name)
	return top.Dir, chosen, true, err
}

func profileDir(root, name string) (string, error) {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return "", fmt.Errorf("%q is not a name for a profile", name)
	}
	return filepath.Join(root, "profiles", name), nil
}

// choose settles the home, and narrows the items to those that go into it.
func (s *restorer) choose() error {
	root, home, single, err := s.homes()
	if err != nil {
		return err
	}
	s.home, s.oldHome = home, s.manifest.Home
	from, prefix := cmp.Or(s.manifest.Profile, "default"), ""
	if from != "default" && !single {
		if s.home, err = profileDir(root, from); err != nil {
			return err
		}
	} else if wanted := hermes.At(home).Profile; from == "default" && single && wanted != "default" {
		has := func(folder string) bool {
			return slices.ContainsFunc(s.items, func(it *item) bool { return strings.HasPrefix(it.Path, folder) })
		}
		if has("profiles/" + wanted + "/") {
			prefix = "profiles/" + wanted + "/"
			if s.oldHome != "" {
				s.oldHome += "/profiles/" + wanted
			}
		} else if has("profiles/") {
			return fmt.Errorf("it has profiles, but none named %s", wanted)
		}
	}
	s.report = Report{Home: s.home, Created: s.manifest.Created, DryRun: s.DryRun}
	matched, external := make([]bool, len(s.Only)), 0
	var chosen []*item
	for _, it := range s.items {
		name, inside := strings.CutPrefix(it.Path, prefix)
		top, _, _ := strings.Cut(name, "/")
		if it.format >= database {
			s.check(it)
		}
		it.Path = name
		switch {
		case !inside, homefiles.Classify(name) == homefiles.Runtime, single && (top == "profiles" || name == "active_profile"):
		case top == "_external" && s.manifest.Home == "":
			external++
		case !s.wanted(it, matched):
		case it.damage != nil:
			s.report.Problems = append(s.report.Problems,
				fmt.Sprintf("%s was not restored: the backup's copy is damaged: %v. Try an earlier backup with --only", name, it.damage))
		default:
			chosen = append(chosen, it)
		}
	}
	s.noteMissing(prefix, single, matched)
	if i := slices.Index(matched, false); i >= 0 {
		var names []string
		for _, section := range sections {
			names = append(names, section.Name)
		}
		return fmt.Errorf("it holds nothing at %s (--only takes a path such as skills/name, or a section: %s)", s.Only[i], strings.Join(names, ", "))
	}
	if external > 0 {
		s.report.Notes = append(s.report.Notes, "the zip's _external folder belongs outside the home, and was left out: unzip it by hand if you need it")
	}
	slices.SortStableFunc(chosen, func(a, b *item) int { return strings.Compare(a.Path, b.Path) })
	s.items = chosen
	s.matchDatabaseNames()
	s.matchPlatformFolders()
	return nil
}

// noteMissing names what a partial backup lacks of the part that is being restored.
func (s *restorer) noteMissing(prefix string, single bool, matched []bool) {
	var lacks []string
	for _, lack := range s.manifest.Missing {
		name, inside := strings.CutPrefix(lack.Path, prefix)
		it := &item{Entry: archive.Entry{Path: name}}
		it.format, it.section = classify(name)
		isOtherProfile := !inside || single && strings.HasPrefix(name, "profiles/")
		if !isOtherProfile && s.wanted(it, matched) {
			lacks = append(lacks, fmt.Sprintf("the backup is partial, and lacks %s: it %s", name, lack.Reason))
		}
	}
	const most = 20
	if len(lacks) > most {
		lacks = append(lacks[:most], fmt.Sprintf("it lacks %d more: 'herma backup verify --json' names them", len(lacks)-most))
	}
	s.report.Problems = append(s.report.Problems, lacks...)
}

func (s *restorer) wanted(it *item, matched []bool) bool {
	wanted := len(s.Only) == 0
	for i, only := range s.Only {
		if rel, err := filepath.Rel(s.home, only); err == nil && filepath.IsAbs(only) {
			only = rel
		}
		only = path.Clean(filepath.ToSlash(only))
		glob, _ := path.Match(only, it.Path)
		if glob || only == "." || only == it.section || strings.HasPrefix(it.Path+"/", only+"/") ||
			it.format == sessions && homefiles.IsSessionDatabase(only) && path.Dir(only) == path.Dir(it.Path) {
			wanted, matched[i] = true, true
		}
	}
	return wanted
}

// matchDatabaseNames sends sessions to the file that the target uses: state.db or sessions.db.
func (s *restorer) matchDatabaseNames() {
	for _, it := range s.items {
		if it.format != sessions {
			continue
		}
		local := hermes.At(filepath.Join(s.home, path.Dir(it.Path))).Database()
		name := path.Join(path.Dir(it.Path), filepath.Base(local))
		if isSQLite(local) && !slices.ContainsFunc(s.items, func(other *item) bool { return other.Path == name }) {
			it.Path = name
		}
	}
}

// matchPlatformFolders sends pairings and device logins to the folder that the target uses. Hermes
// has an old and a new place for each, and the old one hides the new as soon as it has content.
func (s *restorer) matchPlatformFolders() {
	known := map[string]bool{}
	filled := func(folder string) bool {
		if _, ok := known[folder]; !ok {
			entries, _ := os.ReadDir(filepath.Join(s.home, folder))
			known[folder] = len(entries) > 0
		}
		return known[folder]
	}
	for _, it := range s.items {
		prefix, rest := homefiles.SplitProfile(it.Path)
		for _, old := range []string{"pairing/", "whatsapp/session/", "matrix/store/"} {
			inner, ok := strings.CutPrefix(strings.TrimPrefix(rest, "platforms/"), old)
			if !ok {
				continue
			}
			places := []string{prefix + old, prefix + "platforms/" + old}
			if i := slices.IndexFunc(places, filled); i >= 0 && !strings.HasPrefix(it.Path, places[i]) &&
				!slices.ContainsFunc(s.manifest.Entries, func(e archive.Entry) bool { return strings.HasPrefix(e.Path, places[i]) }) {
				it.Path = places[i] + inner
			}
		}
	}
}
