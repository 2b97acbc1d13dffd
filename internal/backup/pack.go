package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/sqlite"
)

// maxInMemory is the size of the largest file that is read into memory, and so can be blanked.
const maxInMemory = 16 << 20

// linkPrefix starts Outside.From for a link.
const linkPrefix = "the link "

// A packer puts items into an archive.
type packer struct {
	*Backups
	ctx     context.Context
	options *Options
	blanker *blanker // nil if secrets are kept
	plan    *plan
	archive *archive.Writer
	result  *Result
	// databases holds the names of those that were snapshotted.
	databases map[string]bool
	// done and total are bytes on disk.
	done, total int64
}

// unreadableError is a fault of one item, which costs the backup that item alone.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() error { return e.error }

func (p *packer) pack() error {
	err := p.packFrom(0)
	if err == nil && p.options.Own && p.plan.point == nil {
		err = p.packOwn()
	}
	p.judgeVanished()
	p.archive.Manifest.Missing = p.plan.missing
	return err
}

// packFrom adds the plan's items from one on.
func (p *packer) packFrom(first int) error {
	for _, it := range p.plan.items[first:] {
		p.total += it.info.Size()
	}
	for i := first; i < len(p.plan.items); i++ { // keepWAL adds items
		it := p.plan.items[i]
		p.progress(it, 0)
		err := p.add(it)
		switch {
		case p.ctx.Err() != nil:
			return p.ctx.Err()
		case errors.Is(err, errWithheld):
			p.leaveOut(it.name, errWithheld.Error())
		case errors.As(err, new(unreadableError)) || errors.Is(err, archive.ErrShrank):
			p.plan.noteUnread(it.name, err, p.options)
		case err != nil:
			return err
		}
		p.done += it.info.Size()
	}
	return nil
}

func (p *packer) leaveOut(name, reason string) {
	p.result.LeftOut = append(p.result.LeftOut, Omission{Path: name, Reason: reason})
}

func (p *packer) noteMissing(name, reason string) {
	p.plan.missing = append(p.plan.missing, Omission{Path: name, Reason: reason})
}

// judgeVanished names the files that were deleted while the backup ran. A working Hermes deletes a few all the time.
// If they are many, or one is a core file, the home is being wiped and the backup is partial.
func (p *packer) judgeVanished() {
	const many, reason = 10, "was deleted while the backup ran"
	vanished := p.plan.vanished
	isWipe := len(vanished) >= many || len(vanished)*2 > len(p.plan.items) ||
		slices.ContainsFunc(vanished, isCoreFile) || !fsutil.Exists(p.plan.top)
	for _, name := range vanished {
		if isWipe {
			p.noteMissing(name, reason)
		} else {
			p.leaveOut(name, reason)
		}
	}
}

func (p *packer) progress(it item, share float64) {
	if p.options.Progress != nil {
		p.options.Progress(it.name, p.done+int64(share*float64(it.info.Size())), p.total)
	}
}

// isSideFile reports whether a file belongs to a database whose snapshot holds all that the file does.
func (p *packer) isSideFile(name string) bool {
	return slices.ContainsFunc(sqlite.SideSuffixes, func(suffix string) bool {
		database, ok := strings.CutSuffix(name, suffix)
		return ok && p.databases[database]
	})
}

func (p *packer) add(it item) (err error) {
	e := archive.Entry{Path: it.name, Type: archive.File, Mode: it.info.Mode(), ModTime: it.info.ModTime()}
	switch {
	case it.info.IsDir():
		e.Type = archive.Dir
		return p.archive.Add(e, nil)
	case it.info.Mode().Type() == fs.ModeSymlink:
		return p.addLink(it, e)
	case p.isSideFile(it.name):
		return nil
	case it.info.Size() > 0 && !homefiles.IsQuarantined(it.name):
		if err := p.addDatabase(it, e); !errors.Is(err, sqlite.ErrNotSQLite) {
			return err
		}
		if _, name := homefiles.SplitProfile(it.name); name == "state.db" {
			e.Path = p.setAside(it.name, sqlite.ErrNotSQLite)
			p.keepWAL(it)
		} else if homefiles.IsSessionDatabase(name) {
			p.result.Warnings = append(p.result.Warnings, it.name+" is not a SQLite database: it is kept as it is")
		}
	}
	f, err := os.Open(it.path)
	if err != nil {
		return unreadableError{err}
	}
	defer f.Close()
	if it.info.Size() <= maxInMemory {
		return p.addInMemory(it, e, f)
	}
	if p.blanks(it) {
		if err := p.blanker.scan(f); err != nil {
			return err
		}
	}
	return p.addStream(it, e, f)
}

// blanks reports whether secrets are taken out of an item. Conversations keep theirs, because Hermes
// reads them again. It does not read the output of cron jobs again.
func (p *packer) blanks(it item) bool {
	_, name := homefiles.SplitProfile(it.name)
	return p.blanker != nil && (homefiles.Classify(name) != homefiles.Conversation || strings.HasPrefix(name, "cron/"))
}

func (p *packer) addLink(it item, e archive.Entry) (err error) {
	e.Type = archive.Symlink
	if e.Link, err = os.Readlink(it.path); err != nil {
		return unreadableError{err}
	}
	target := e.Link
	if !filepath.IsAbs(target) {
		target = filepath.Join(p.Home.Dir, filepath.Dir(it.name), target)
	}
	p.noteOutside(target, linkPrefix+it.name)
	return p.archive.Add(e, nil)
}

func (p *packer) addInMemory(it item, e archive.Entry, f *os.File) (err error) {
	var content strings.Builder
	content.Grow(int(it.info.Size()))
	if _, err := io.Copy(&content, f); err != nil {
		return unreadableError{err}
	}
	text := content.String()
	if p.blanks(it) {
		if text, e.Blanked, err = p.blanker.file(it.name, text); err != nil {
			return err
		}
	}
	_, name := homefiles.SplitProfile(it.name)
	if name == "cron/jobs.json" {
		e.Jobs = int64(conf.CountEndlessJobs(content.String()))
	}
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
		return unreadableError{err}
	}
	e.Size = info.Size()
	return p.archive.Try(e, &progressReader{file: f, packer: p, item: it, size: e.Size})
}

// progressReader is a file whose reading shows as progress, and can be interrupted.
type progressReader struct {
	file       io.Reader
	packer     *packer
	item       item
	read, size int64
}

func (w *progressReader) Read(buffer []byte) (int, error) {
	if err := w.packer.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.file.Read(buffer)
	w.read += int64(n)
	w.packer.progress(w.item, float64(w.read)/float64(w.size))
	if err != nil && !errors.Is(err, io.EOF) {
		return n, unreadableError{err}
	}
	return n, err
}
