package backup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/homefiles"
)

// hermesFolders are those in which a link to a folder stands for a part of the home. Elsewhere it
// may lead to a project or a whole disk, which is not for a rollback to write into.
var hermesFolders = []string{"skills", "plugins", "memories", "cron", "scripts", "hooks", "pairing", "platforms", "sessions"}

// behind returns where a link leads, if that is out of the home and of the folders that were entered.
func (p *plan) behind(it item) (string, fs.FileInfo) {
	if it.info.Mode().Type() != fs.ModeSymlink {
		return "", nil
	}
	target, _ := filepath.EvalSymlinks(it.path)
	info, err := os.Stat(target)
	if err != nil || holds(p.top, target) || slices.ContainsFunc(p.entered, func(f File) bool { return holds(f.Behind, target) }) {
		return "", nil
	}
	return target, info
}

func holds(dir, file string) bool {
	_, inside := within(dir, file)
	return inside
}

// enters reports whether what lies behind a link goes in, in the link's place.
func (p *plan) enters(name, target, store string) bool {
	_, rest := homefiles.SplitProfile(name)
	folder, _, _ := strings.Cut(rest, "/")
	if resolved, err := filepath.EvalSymlinks(store); err == nil {
		store = resolved
	}
	return (slices.Contains(hermesFolders, folder) || rest == name && folder == "profiles") &&
		!holds(target, p.top) && !holds(target, store) && !slices.ContainsFunc(p.entered, func(f File) bool { return holds(target, f.Behind) })
}
