package install

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
)

// stockSoul is the SHA-256 of the SOUL.md that Hermes 0.19 writes into a new home.
const stockSoul = "2765a846e1bb371d78d3b93b403dfb0f8d1ba1a9895edb5f608367abfe81194d"

// IsStock reports whether a file is just as Hermes shipped it: its SOUL.md, or part of a bundled
// skill that nobody has edited. Such a file is new on a fresh install, and holds nothing of the user's.
func IsStock(file string) bool {
	if filepath.Base(file) == "SOUL.md" {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(fsutil.ReadOrEmpty(file)))) == stockSoul
	}
	skill := ""
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if manifest, err := os.ReadFile(filepath.Join(dir, ".bundled_manifest")); err == nil {
			return skill != "" && strings.Contains(string(manifest), ":"+skillSum(skill))
		}
		if fsutil.IsFile(filepath.Join(dir, "SKILL.md")) {
			skill = dir
		}
	}
	return false
}

// skillSum is the hash that .bundled_manifest lists: of each file's relative path and content, in order.
func skillSum(dir string) string {
	sum := md5.New()
	_ = filepath.WalkDir(dir, func(file string, _ fs.DirEntry, _ error) error {
		if fsutil.IsFile(file) {
			name, _ := filepath.Rel(dir, file)
			sum.Write([]byte(name + fsutil.ReadOrEmpty(file))) // what cannot be read gives another hash
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil))
}
