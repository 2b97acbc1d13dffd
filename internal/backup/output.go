package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/s3"
)

// IsFolder reports whether an output is a folder, in which a backup gets a name of its own.
func IsFolder(output string) bool {
	if s3.IsURL(output) {
		return strings.HasSuffix(output, "/") || strings.Count(output, "/") == 2
	}
	return output == "" || os.IsPathSeparator(output[len(output)-1]) || fsutil.IsDir(output)
}

// target chooses the backup's path, and refuses early one that cannot work.
func (b *Backups) target(o *Options) (string, error) {
	name := func(at time.Time) string {
		if len(o.Recipients) > 0 {
			return at.Format(nameLayout) + ".age"
		}
		return at.Format(nameLayout)
	}
	if s3.IsURL(o.Output) && IsFolder(o.Output) {
		return strings.TrimSuffix(o.Output, "/") + "/" + name(b.Now()), s3.Check(o.Output, b.Getenv)
	}
	if s3.IsURL(o.Output) {
		return o.Output, s3.Check(o.Output, b.Getenv)
	}
	target, err := filepath.Abs(o.Output)
	if err != nil {
		return "", err
	}
	if o.Output == "" {
		target = b.inHome()
	}
	if IsFolder(o.Output) {
		at := b.Now()
		isTakenIn := func(dir string) bool { return fsutil.Exists(filepath.Join(dir, name(at))) }
		for isTakenIn(target) || o.Output == "" && isTakenIn(b.dir()) {
			at = at.Add(time.Second)
		}
		target = filepath.Join(target, name(at))
	} else if info, err := os.Stat(target); err == nil {
		isUsersOwn := fsutil.Holds(b.Home.Dir, target) && !strings.Contains(info.Name(), ".zst")
		if isUsersOwn || !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is there already and is not a backup: choose another --output", target)
		}
	}
	if b.isInHome(target) {
		return target, fsutil.MkdirAll(filepath.Dir(target))
	}
	return target, os.MkdirAll(filepath.Dir(target), 0o700)
}

// partialName turns NAME.tar.zst into NAME.partial.tar.zst. Any other name gets ".partial" at its end.
func partialName(target string) string {
	for _, extension := range []string{".tar.zst", ".tar.zst.age"} {
		if stem, ok := strings.CutSuffix(target, extension); ok {
			return stem + ".partial" + extension
		}
	}
	return target + ".partial"
}

func (b *Backups) isInHome(path string) bool {
	return !s3.IsURL(path) && fsutil.Holds(fsutil.RealPath(b.Home.Root()), fsutil.RealPath(path))
}

// deliver writes a file or an object, whole or not at all, and returns its size.
func (b *Backups) deliver(ctx context.Context, target string, write func(io.Writer) error) (int64, error) {
	dir := filepath.Dir(target)
	if s3.IsURL(target) {
		dir = b.scratch()
	}
	// Its name is the same each time, so that the next backup clears what a killed one left.
	partial := filepath.Join(dir, "."+filepath.Base(b.dir())+partialSuffix)
	_ = os.Remove(partial)
	f, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = f.Close(), os.Remove(partial) }()
	if b.isInHome(target) {
		if err := fsutil.Adopt(partial); err != nil {
			return 0, err
		}
	}
	err = write(f)
	size, seekErr := f.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr); err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", target, err)
	}
	if s3.IsURL(target) {
		return size, s3.Upload(ctx, target, b.Getenv, f, size)
	}
	if err := errors.Join(f.Sync(), f.Close(), ctx.Err()); err != nil {
		return 0, err
	} else if err := os.Rename(partial, target); err != nil {
		return 0, err
	}
	return size, fsutil.SyncDir(dir)
}

// keepSecond puts a backup into the store too, where wiping the home does not reach it.
func (b *Backups) keepSecond(ctx context.Context, r *Result) {
	second := filepath.Join(b.dir(), filepath.Base(r.Path))
	err := os.Link(r.Path, second)
	if err != nil {
		_, err = b.deliver(ctx, second, func(out io.Writer) error { return fsutil.CopyTo(out, r.Path) })
	}
	if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("no second copy is kept outside the home: %v", err))
	} else {
		r.Copy = second
	}
}
