package backup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/homefiles"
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
	wasEntered := slices.ContainsFunc(p.entered, func(f File) bool { return fsutil.Holds(f.Behind, target) })
	if err != nil || wasEntered || fsutil.Holds(p.top, target) {
		return "", nil
	}
	return target, info
}

// enters reports whether the folder behind a link goes in, in the link's place. A profile's always does.
func (p *plan) enters(name, target, store string, o *Options) bool {
	_, rest := homefiles.SplitProfile(name)
	folder, _, _ := strings.Cut(rest, "/")
	wanted := homefiles.IsProfileFolder(name) || o.links && slices.Contains(hermesFolders, folder)
	leadsBack := fsutil.Holds(target, p.top) || fsutil.Holds(target, fsutil.RealPath(store)) ||
		slices.ContainsFunc(p.entered, func(f File) bool { return fsutil.Holds(target, f.Behind) })
	return wanted && !leadsBack
}

// checkLinksForOwner refuses a backup that root would hand to the home's owner with what that owner cannot read.
// The agent can make a link to any file.
func (p *plan) checkLinksForOwner() error {
	home, err := os.Stat(p.top)
	system, systemErr := os.Stat("/")
	if err != nil || systemErr != nil || os.Geteuid() != 0 || fsutil.SameOwner(home, system) {
		return err
	}
	for _, it := range p.items {
		isPublic := it.info.Mode()&0o004 != 0
		if !fsutil.Holds(p.top, it.path) && !isPublic && !fsutil.SameOwner(home, it.info) {
			return fmt.Errorf("%s leads to %s, which is closed to the home's owner: choose an --output outside the home",
				it.name, it.path)
		}
	}
	return nil
}
