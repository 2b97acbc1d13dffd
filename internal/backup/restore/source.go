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
	"herma/internal/base/fsutil"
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

func (it *item) isDatabase() bool { return it.format == database || it.format == sessions }

// isText reports whether the item is one of the files that are merged as text.
func (it *item) isText() bool { return config <= it.format && it.format <= jobs }

var sections = []Section{{Name: "config", Unit: "setting"}, {Name: ".env", Unit: "variable"}, {Name: "memories", Unit: "entry"},
	{Name: "skills", Unit: "skill"}, {Name: "plugins", Unit: "plugin"}, {Name: "cron", Unit: "job"},
	{Name: "sessions", Unit: "session"}, {Name: "other", Unit: "file"}}

// textFiles are the files of a home that are merged as text.
var textFiles = map[string]struct {
	format  format
	section string
}{
	"config.yaml":        {config, "config"},
	".env":               {dotenv, ".env"},
	".op.env":            {dotenv, ".env"},
	"memories/MEMORY.md": {memory, "memories"},
	"memories/USER.md":   {memory, "memories"},
	"cron/jobs.json":     {jobs, "cron"},
}

// classify returns how a path is merged, and the section that it belongs to.
func classify(name string) (format, string) {
	_, name = homefiles.SplitProfile(name)
	file, isText := textFiles[name]
	switch top, _, _ := strings.Cut(name, "/"); {
	case isText:
		return file.format, file.section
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

func isSQLite(name string) bool { return startsWith(name, sqlite.Header) }

func startsWith(name string, magic ...string) bool {
	head := fsutil.Head(name, 32)
	return slices.ContainsFunc(magic, func(m string) bool { return strings.HasPrefix(head, m) })
}

func (s *restorer) unpacked() string { return filepath.Join(s.stage, "files") }

// unpack stages the archive and checks all of it, whatever part is wanted.
func (s *restorer) unpack(ctx context.Context, r io.Reader) (err error) {
	if err := os.Mkdir(s.unpacked(), 0o700); err != nil {
		return err
	}
	if s.manifest, err = s.extract(ctx, r); err != nil {
		return err
	}
	for _, e := range s.manifest.Entries {
		if archive.IsOwn(e.Path) {
			continue
		}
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

func (s *restorer) extract(ctx context.Context, r io.Reader) (*archive.Manifest, error) {
	if s.Unpack != nil {
		s.Progress("unpacking", 0, 0)
		return s.Unpack(ctx, s.unpacked(), s.mayWant)
	}
	in := bufio.NewReader(r)
	if head, _ := in.Peek(len(zipMagic)); string(head) == zipMagic {
		return s.spoolZip(ctx, in)
	}
	return archive.Unpack(ctx, in, s.Keys, s.unpacked())
}

// mayWant is false for the large parts of a backup that --only cannot mean, whichever profile is chosen.
func (s *restorer) mayWant(name string) bool {
	switch {
	case len(s.Only) == 0:
		return true
	case archive.IsOwn(name):
		return slices.Contains(s.Only, ownSection)
	}
	_, inProfile := homefiles.SplitProfile(name)
	return !homefiles.IsSessionDatabase(name) || slices.ContainsFunc([]string{name, inProfile}, func(name string) bool {
		it := &item{Entry: archive.Entry{Path: name}, format: sessions, section: "sessions"}
		return slices.ContainsFunc(s.Only, func(only string) bool { return filepath.IsAbs(only) || s.selects(only, it) })
	})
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
	sound := make(chan error, 1) // each of the two reads all of it
	go func() { sound <- statedb.Sound(it.staged) }()
	contents, err := statedb.Survey(it.staged)
	damage := <-sound
	if err = cmp.Or(damage, err); err == nil {
		it.contents = contents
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
