package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/archive"
	"herma/internal/homefiles"
	"herma/internal/redact"
	"herma/internal/statedb"
)

// maxHeld is the size of the largest file that is read into memory, and so can be blanked.
const maxHeld = 16 << 20

// A packer puts items into an archive.
type packer struct {
	*Backups
	ctx     context.Context
	options *Options
	blanker *blanker // nil if secrets are kept
	archive *archive.Writer
	result  *Result
	// databases holds the paths on disk of those that were snapshotted.
	databases map[string]bool
	// done and total are bytes on disk.
	done, total int64
}

func (p *packer) pack(items []item) error {
	for _, it := range items {
		p.total += it.info.Size()
	}
	for _, it := range items {
		p.progress(it, 0)
		switch err := p.add(it); {
		case p.ctx.Err() != nil:
			return p.ctx.Err()
		case errors.Is(err, errWithheld):
			p.result.LeftOut = append(p.result.LeftOut, Omission{it.name, errWithheld.Error()})
		case err != nil && (exists(it.path) || homefiles.IsSessionDatabase(it.name)): // Hermes rotates other files
			return err
		}
		p.done += it.info.Size()
	}
	return nil
}

func (p *packer) progress(it item, share float64) {
	if p.options.Progress != nil {
		p.options.Progress(it.name, p.done+int64(share*float64(it.info.Size())), p.total)
	}
}

func (p *packer) add(it item) (err error) {
	e := archive.Entry{Path: it.name, Type: archive.File, Mode: it.info.Mode(), ModTime: it.info.ModTime()}
	switch {
	case it.info.IsDir():
		e.Type = archive.Dir
		return p.archive.Add(e, nil)
	case it.info.Mode().Type() == fs.ModeSymlink:
		return p.addLink(it, e)
	case slices.ContainsFunc([]string{"-wal", "-shm", "-journal"}, func(suffix string) bool {
		database, ok := strings.CutSuffix(it.path, suffix)
		return ok && p.databases[database]
	}):
		return nil
	case homefiles.IsSessionDatabase(it.name):
		// "herma up" may have it open, and closing the raw file could drop SQLite's locks.
		if err := p.addDatabase(it, e); !errors.Is(err, statedb.ErrNotSQLite) {
			return err
		}
		p.result.Warnings = append(p.result.Warnings, it.name+" is not a SQLite database: it is kept as it is")
	}
	f, err := os.Open(it.path)
	if err != nil {
		return unreadable(it.name, err)
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, len(statedb.Header))
	if _, _ = f.ReadAt(head, 0); string(head) == statedb.Header && !homefiles.IsSessionDatabase(it.name) {
		_ = f.Close() // before SQLite locks it
		return p.addDatabase(it, e)
	} else if it.info.Size() <= maxHeld {
		return p.addHeld(it, e, f)
	} else if p.blanks(it) {
		if err := p.blanker.scan(f); err != nil {
			return err
		}
	}
	return p.addStream(it, e, f)
}

// blanks reports whether secrets are taken out of an item. What a cron job printed is no conversation
// that Hermes reads again.
func (p *packer) blanks(it item) bool {
	_, name := homefiles.SplitProfile(it.name)
	return p.blanker != nil && (homefiles.Classify(name) != homefiles.Conversation || strings.HasPrefix(name, "cron/"))
}

func (p *packer) addLink(it item, e archive.Entry) (err error) {
	e.Type = archive.Symlink
	if e.Link, err = os.Readlink(it.path); err != nil {
		return unreadable(it.name, err)
	}
	target := e.Link
	if !filepath.IsAbs(target) {
		target = filepath.Join(p.Home.Dir, filepath.Dir(it.name), target)
	}
	p.noteOutside(target, "the link "+it.name)
	return p.archive.Add(e, nil)
}

func (p *packer) addHeld(it item, e archive.Entry, f *os.File) (err error) {
	var content strings.Builder
	content.Grow(int(it.info.Size()))
	if _, err := io.Copy(&content, f); err != nil {
		return unreadable(it.name, err)
	}
	text := content.String()
	if p.blanks(it) {
		if text, e.Blanked, err = p.blanker.file(it.name, text); err != nil {
			return err
		}
	}
	_, name := homefiles.SplitProfile(it.name)
	if name == "config.yaml" || name == ".env" {
		p.notePointers(name, text)
	}
	if name == "config.yaml" {
		text, e.Placeholders = portable(text)
	}
	e.Size = int64(len(text))
	return p.archive.Add(e, strings.NewReader(text))
}

func (p *packer) addStream(it item, e archive.Entry, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	e.Size = info.Size()
	return p.archive.Add(e, &watched{f, p, it, 0, e.Size})
}

// watched is a file whose reading shows as progress, and can be interrupted.
type watched struct {
	file       io.Reader
	packer     *packer
	item       item
	read, size int64
}

func (w *watched) Read(buffer []byte) (int, error) {
	if err := w.packer.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.file.Read(buffer)
	w.read += int64(n)
	w.packer.progress(w.item, float64(w.read)/float64(w.size))
	return n, err
}

func (p *packer) addDatabase(it item, e archive.Entry) error {
	if it.info.Size() == 0 {
		return p.archive.Add(e, strings.NewReader(""))
	}
	copied := filepath.Join(p.scratch(), "snapshot")
	defer func() { _ = os.Remove(copied) }()
	sessions := homefiles.IsSessionDatabase(it.name)
	s, err := statedb.TakeSnapshot(p.ctx, it.path, copied, sessions && !p.options.KeepIndex)
	if err != nil {
		return fmt.Errorf("cannot copy the database %s into %s: %w. If it is damaged, --exclude leaves it out", it.name, p.scratch(), err)
	}
	p.databases[it.path] = true
	if p.options.NoSessions && s.Messages > 0 {
		p.result.LeftOut = append(p.result.LeftOut, Omission{it.name, "holds conversations"})
		return nil
	}
	e.Database = &archive.Database{Index: s.Index, WAL: s.WAL}
	if sessions {
		e.Database.Sessions, e.Database.Messages = s.Sessions, s.Messages
	}
	if p.blanks(it) {
		found := redact.Counts{}
		err := statedb.ScrubSnapshot(p.ctx, copied, func(text string) string { return p.blanker.Text(text, found) })
		if err != nil && len(found) > 0 {
			return errWithheld
		} else if err != nil {
			return fmt.Errorf("cannot look for secrets in %s: %w. --exclude leaves it out", it.name, err)
		}
		e.Blanked = slices.Sorted(maps.Keys(found))
	}
	f, err := os.Open(copied)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	_ = os.Remove(copied) // so that kill -9 does not leave it; Windows refuses
	return p.addStream(it, e, f)
}
