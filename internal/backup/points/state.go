package points

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"herma/internal/backup/archive"
)

// A State is a point with its entries.
type State struct {
	*Point
	Entries []Entry
	Folder  Folder
}

// Open reads a point and its entries.
func (f Folder) Open(name string) (*State, error) {
	p, err := f.Load(name)
	if err != nil {
		return nil, err
	}
	s := &State{Point: p, Folder: f}
	for _, sum := range p.Pages {
		page, err := f.Page(sum)
		if err != nil {
			return nil, err
		}
		s.Entries = append(s.Entries, page...)
	}
	return s, nil
}

// Listing returns the point's manifest with its entries.
func (s *State) Listing() *archive.Manifest {
	m := s.Manifest
	m.Entries = make([]archive.Entry, len(s.Entries))
	for i := range s.Entries {
		m.Entries[i] = s.Entries[i].Entry
	}
	return &m
}

// Unpack is archive.Unpack for a point. It takes the entries that wanted lets in, or all if that is nil.
func (s *State) Unpack(ctx context.Context, dir string, wanted func(path string) bool) (*archive.Manifest, error) {
	part := *s
	part.Entries = slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool { return wanted != nil && !wanted(e.Path) })
	m := part.Listing()
	if err := cmp.Or(m.Check(), m.CheckRoom(dir)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for i := range part.Entries {
		if err := cmp.Or(ctx.Err(), s.unpackEntry(ctx, root, &part.Entries[i], &m.Entries[i])); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Entries[i].Path, err)
		}
	}
	return m, m.MakeLinks(root)
}

// unpackEntry writes a file or a folder, and gives the manifest's entry its hash. A rebuilt database gets its
// size instead: its rows have been checked, and are what a restore compares.
func (s *State) unpackEntry(ctx context.Context, root *os.Root, e *Entry, listed *archive.Entry) error {
	if e.Type == archive.Dir {
		return root.MkdirAll(e.Path, 0o700)
	}
	if err := root.MkdirAll(path.Dir(e.Path), 0o700); err != nil || e.Type == archive.Symlink {
		return err
	}
	f, err := root.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = cmp.Or(s.Folder.CopyBlocks(io.MultiWriter(f, hash), e), f.Close())
	if err == nil && e.HasImage() {
		listed.Size, err = s.rebuild(ctx, e, filepath.Join(root.Name(), e.Path))
		return err
	}
	listed.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return err
}

// rebuild fills an empty file with a database, and returns its size.
func (s *State) rebuild(ctx context.Context, e *Entry, file string) (int64, error) {
	image, err := s.Folder.Image(e)
	if err != nil {
		return 0, err
	}
	if err := image.Rebuild(ctx, file, s.Folder.Blobs.Get); err != nil {
		return 0, err
	}
	info, err := os.Stat(file)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
