package restore

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/hermes/homefiles"
)

const zipMagic = "PK\x03\x04"

// unzip does for one of Hermes's own zips what archive.Unpack does for a backup.
func unzip(ctx context.Context, r io.ReaderAt, size int64, dir string) (*archive.Manifest, error) {
	z, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", archive.ErrDamaged, err)
	}
	var unpacked float64
	for _, f := range z.File {
		unpacked += float64(f.UncompressedSize64) // the zip reader lets no member grow past that
	}
	if err := archive.CheckRoom(dir, len(z.File), unpacked); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	m := &archive.Manifest{Version: archive.Version, Profile: "default", Secrets: true, Sessions: true}
	prefix, room := wrapper(z.File), uint64(size)
	for _, f := range z.File {
		name := strings.TrimPrefix(memberName(f), prefix)
		e := archive.Entry{Path: strings.TrimSuffix(name, "/"), Type: archive.File, Mode: f.Mode().Perm(), ModTime: f.Modified}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case name == "":
			continue
		case e.Path == "." || !filepath.IsLocal(e.Path) || path.Clean(e.Path) != e.Path:
			return nil, fmt.Errorf("the entry %q would land outside the home", f.Name)
		case f.CompressedSize64 > room: // members that share their bytes
			return nil, errors.New("it expands past its own size")
		}
		room -= f.CompressedSize64
		fitToThisMachine(&e, f)
		if f.Mode().IsDir() {
			e.Type, e.Mode = archive.Dir, e.Mode|0o700
			err = root.MkdirAll(e.Path, 0o700)
		} else {
			err = extract(root, f, &e)
		}
		if err != nil {
			return nil, fmt.Errorf("its entry %q cannot be unpacked: %w", f.Name, err)
		}
		m.Entries = append(m.Entries, e)
		if e.ModTime.After(m.Created) {
			m.Created = e.ModTime
		}
	}
	if !slices.ContainsFunc(m.Entries, func(e archive.Entry) bool {
		_, name := homefiles.SplitProfile(e.Path)
		return name == "config.yaml" || name == ".env" || homefiles.IsSessionDatabase(name)
	}) {
		return nil, errors.New("it has no config.yaml, .env or state.db, so it is not a backup of Hermes")
	}
	return m, nil
}

func memberName(f *zip.File) string {
	return strings.TrimPrefix(strings.ReplaceAll(f.Name, `\`, "/"), "./")
}

// wrapper returns the folder that holds everything, in a zip that was made of the home's parent.
func wrapper(files []*zip.File) string {
	for _, prefix := range []string{".hermes/", "hermes/"} {
		if !slices.ContainsFunc(files, func(f *zip.File) bool { return !strings.HasPrefix(memberName(f), prefix) }) {
			return prefix
		}
	}
	return ""
}

// extract stages a link as a file with its target, so that nothing can be unpacked through it.
// The zip reader checks each member's size and checksum.
func extract(root *os.Root, f *zip.File, e *archive.Entry) error {
	if err := root.MkdirAll(path.Dir(e.Path), 0o700); err != nil {
		return err
	}
	in, err := f.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := root.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	e.Size, err = io.Copy(out, in)
	err = cmp.Or(err, out.Close())
	if err != nil || f.Mode()&fs.ModeSymlink == 0 {
		return err
	}
	if e.Size == 0 || e.Size > 4096 {
		return errors.New("it is a link without a usable target")
	}
	link, err := root.ReadFile(e.Path)
	e.Type = archive.Symlink
	e.Link = string(link)
	e.Size = 0
	return err
}

// fitToThisMachine gives an entry a private mode if the zip has none from Unix, and reads its time as a local one.
func fitToThisMachine(e *archive.Entry, f *zip.File) {
	const unix, darwin = 3, 19
	if system := f.CreatorVersion >> 8; e.Mode == 0 || system != unix && system != darwin {
		e.Mode = 0o600 | e.Mode&0o100
	}
	if t := e.ModTime; t.Location() == time.UTC { // a zip's plain times are local
		e.ModTime = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
	}
}
