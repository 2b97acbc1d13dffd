package update

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/hermes/install"
)

const recordVersion = 1

// A record is what a rollback needs to know of the last update.
type record struct {
	Version int               `json:"version"`
	Started time.Time         `json:"started"`
	Backup  string            `json:"backup"`
	Hermes  install.Installed `json:"hermes"`
	Commit  string            `json:"commit"`
	Before  *inventory        `json:"before"`
	// Finished says that the updater ended under herma's eyes. Touched then has the files that it changed.
	Finished bool     `json:"finished"`
	Touched  []string `json:"touched"`
	// LostTables names, for each session database, the further tables in which it lost rows.
	LostTables map[string][]string `json:"lostTables,omitempty"`
	// RolledBack is set by a rollback.
	RolledBack *rolledBack `json:"rolledBack,omitempty"`
	// Harmed says that it lost data, and has not been rolled back.
	Harmed bool `json:"harmed"`
	// Earlier is the unsettled update that this one was forced over. It is the next to be rolled back.
	Earlier *record `json:"earlier,omitempty"`
}

// rolledBack keeps a second rollback from reverting what the user has done since the first.
type rolledBack struct {
	// UndoFolder is that of the rollback's restore, if it changed anything.
	UndoFolder string `json:"undoFolder"`
	// Pending are the files that it could not bring back.
	Pending []string `json:"pending"`
}

// finish notes what the update did, given the home after it.
func (r *record) finish(after *inventory) {
	r.Finished, r.Touched, r.LostTables = true, r.Before.touched(after), r.Before.lostTables(after)
}

// isUnsettled reports whether there was an update, and it may have left something to bring back.
func (r *record) isUnsettled() bool { return r != nil && (r.Harmed || !r.Finished) }

func (u *Updater) recordPath() string { return filepath.Join(u.UpdateDir(), "update.json") }

func (u *Updater) save(r *record) error { return statefile.Save(u.recordPath(), r) }

// load returns nil if there has been no update.
func (u *Updater) load() (*record, error) {
	var r record
	switch err := statefile.Load(u.recordPath(), &r, &r.Version, recordVersion); {
	case errors.As(err, new(*fs.PathError)):
		return nil, fsutil.IgnoreMissing(err)
	case errors.Is(err, statefile.ErrNewer):
		return nil, fmt.Errorf("%s needs a newer herma", u.recordPath())
	case err != nil || r.Before == nil || r.Earlier != nil && r.Earlier.Before == nil:
		return nil, fmt.Errorf("%s is damaged: 'herma restore' takes the backups beside it", u.recordPath())
	}
	return &r, nil
}

// quote spells a path for a shell.
func quote(path string) string {
	if quoted, err := syntax.Quote(filepath.ToSlash(path), syntax.LangBash); err == nil {
		return quoted
	}
	return path
}

// wayBack gives the steps to the earlier Hermes. There are none if that is the one installed.
func (r *record) wayBack(ctx context.Context, installed string) []string {
	in := r.Hermes
	pinned, python := "hermes-agent=="+in.Version, filepath.ToSlash(in.Python)
	const restart = "hermes gateway restart   # if you run one"
	switch {
	case r.Commit != "":
		steps := []string{fmt.Sprintf("git -C %s checkout %s", quote(in.Code), r.Commit),
			fmt.Sprintf("uv pip install --python %s -e %s", quote(in.Python), quote(in.Code+"[all]")), restart}
		if commit, err := git(ctx, in.Code, "rev-parse", "HEAD"); commit == r.Commit {
			return nil
		} else if err != nil {
			return append([]string{"# The checkout is gone: install Hermes again first"}, steps...)
		}
		return steps
	case in.Version == "":
		return []string{"# herma could not tell which Hermes this was: install that release again"}
	case in.Version == installed:
		return nil
	case in.Method != "pip":
		return []string{"# Check out release " + in.Version + " in " + in.Code + ", and install it again"}
	case strings.Contains(python, "/pipx/"):
		return []string{"pipx install --force " + pinned, restart}
	case strings.Contains(python, "/uv/tools/"):
		return []string{"uv tool install --force " + pinned, restart}
	}
	return []string{
		fmt.Sprintf("%s -m pip install %s   # or: uv pip install --python %[1]s %[2]s", quote(in.Python), pinned),
		restart,
	}
}
