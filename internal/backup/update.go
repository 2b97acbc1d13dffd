package backup

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"herma/internal/backup/archive"
)

const updateFolder = "updates"

// UpdateDir holds the backups that were made before updates. Nothing thins them.
func (b *Backups) UpdateDir() string { return filepath.Join(b.dir(), updateFolder) }

// whole is all that can be brought back. A live browser keeps its profile's databases locked.
func (b *Backups) whole() Options {
	return Options{Secrets: true, Logs: true, signIns: true, links: true, Output: b.UpdateDir() + string(filepath.Separator),
		Exclude: []string{"chrome-debug", "browser-profile", "browser-profiles", "browser_profiles", "bot-desktop"}}
}

// BeforeUpdate makes a backup with secrets, sign-in tokens and logs in UpdateDir, and reads it back.
func (b *Backups) BeforeUpdate(ctx context.Context, progress func(name string, done, total int64)) (string, error) {
	o := b.whole()
	o.Progress = progress
	r, err := b.Create(ctx, o)
	if err != nil {
		return "", err
	}
	f, err := os.Open(r.Path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	progress("verifying the backup", 0, 0)
	if _, err := Verify(ctx, f, archive.Keys{}, b.Store); err != nil {
		return "", fmt.Errorf("verify %s: %w", r.Path, err)
	}
	return r.Path, nil
}

// A File is a file or a link in a home.
type File struct {
	// Name is its path in an archive, and Path the one on the disk.
	Name, Path string
	Info       fs.FileInfo
	// Behind is where a link out of the home leads, and Saved says that the backup holds that.
	Behind string
	Saved  bool
}

// Files lists what BeforeUpdate would take. A home that is empty or gone has none.
func (b *Backups) Files() (files []File, err error) {
	if _, err := os.Stat(b.Home.Dir); os.IsNotExist(err) {
		return nil, nil
	}
	o := b.whole()
	p, err := b.list(&o)
	if err != nil {
		return nil, err
	}
	for _, lack := range p.missing {
		// A link that leads nowhere is listed as the link that it is.
		if info, err := os.Lstat(filepath.Join(b.Home.Dir, lack.Path)); err != nil || info.Mode().Type() != fs.ModeSymlink {
			return nil, fmt.Errorf("%s %s", lack.Path, lack.Reason)
		}
	}
	for _, it := range p.items {
		if !it.info.IsDir() {
			behind, _ := p.behind(it)
			files = append(files, File{Name: it.name, Path: it.path, Info: it.info, Behind: behind})
		}
	}
	return append(files, p.entered...), nil
}
