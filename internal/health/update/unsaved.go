package update

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"herma/internal/backup"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
)

// maxBehind is how many names are noted behind a link whose content is not in the backup.
const maxBehind = 10_000

// noteBehind lists the files behind a link, or given an earlier list those of it that are still there.
func (f *file) noteBehind(found backup.File, earlier *file) {
	link := found.Behind
	f.Unsaved, f.Items = true, map[string]item{}
	if info, err := os.Stat(link); err == nil && !info.IsDir() {
		if info.Size() > 0 {
			f.Items[filepath.Base(link)] = item{}
		}
		return
	}
	if earlier != nil {
		for name := range earlier.Items {
			if fsutil.Exists(filepath.Join(link, name)) {
				f.Items[name] = item{}
			}
		}
		return
	}
	_ = fs.WalkDir(os.DirFS(link), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case len(f.Items) == maxBehind:
			return fs.SkipAll
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "__pycache__"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			f.Items[name] = item{}
		}
		return nil
	})
}

// noteCopies notes the folders of copies that hold something. Hermes thins them as it updates, so
// only the loss of all counts.
func (inv *inventory) noteCopies(root string, home hermes.Home) {
	for _, folder := range []string{"backups", "checkpoints", "state-snapshots"} {
		dir := filepath.Join(home.Dir, folder)
		entries, _ := os.ReadDir(dir)
		if name, err := filepath.Rel(root, dir); err == nil && len(entries) > 0 {
			inv.Files[filepath.ToSlash(name)] = &file{Area: "files", Unsaved: true}
		}
	}
}

// gainedRights returns the rights of other users that a file has gained. Elsewhere the Sum covers the mode.
func (f *file) gainedRights(is *file) fs.FileMode {
	if is == nil || f.Mode == 0 || !slices.Contains([]string{"keys", "config", "sessions", "memories", "cron"}, f.Area) {
		return 0
	}
	return is.Mode &^ f.Mode & 0o077
}

// revokeRights takes those rights away again, and returns a note on each file.
func (inv *inventory) revokeRights(root string, now *inventory) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(inv.Files)) {
		path, gained := filepath.Join(root, name), inv.Files[name].gainedRights(now.Files[name])
		info, err := os.Stat(path)
		if err == nil && info.Mode()&gained != 0 && os.Chmod(path, info.Mode().Perm()&^gained) == nil {
			notes = append(notes, name+" is closed to other users again")
		}
	}
	return notes
}
