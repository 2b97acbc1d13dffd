package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
)

// A Strategy says what happens where both sides have something.
type Strategy string

// The strategies. Under all but Leave, what only the backup has goes in.
const (
	Merge   Strategy = "merge"
	Replace Strategy = "replace"
	Skip    Strategy = "skip"
	// Leave keeps a whole section out.
	Leave Strategy = "leave"
)

// Target says where to restore.
type Target struct {
	Selection hermes.Selection
	Getenv    func(string) string
	// Store is herma's own folder, which holds what Undo needs.
	Store string
	Now   func() time.Time
	// DryRun only reports.
	DryRun bool
}

// Options steer Run. The functions may be nil.
type Options struct {
	Target
	// Name is what messages call the archive.
	Name     string
	Keys     archive.Keys
	Strategy Strategy
	// Unpack, if set, is used in place of an archive. It does what archive.Unpack does, and may leave out the paths
	// that are not wanted.
	Unpack func(ctx context.Context, dir string, wanted func(path string) bool) (*archive.Manifest, error)
	// IndexLater leaves the search index of a large database to FinishIndexes.
	IndexLater bool
	// Only holds paths in the home, or names of sections.
	Only []string
	Maps []Mapping
	// AskPath returns where a path that does not exist here has moved to, or "".
	AskPath func(Stale) (string, error)
	// Ask chooses for a section with conflicts. Diff describes them without secrets.
	Ask      func(s Section, diff func() string) (Strategy, error)
	Progress func(label string, done, total int64)
	// Touched makes the restore a rollback, which chooses a strategy for each file. It reports
	// whether what is rolled back changed a path.
	Touched func(path string) bool
	// LostTables names, by the path of a session database, the further tables that a rollback mends.
	LostTables map[string][]string
	// Links are those whose content the archive holds in their place, by path. Each is made again,
	// and its content goes back to where it was.
	Links map[string]Link
}

// Section is a part of a home, and what a restore does to it.
type Section struct {
	Name     string   `json:"name"`
	Strategy Strategy `json:"strategy"`
	// Here and Backup count the section's units on each side.
	Unit   string `json:"unit"`
	Here   int    `json:"here"`
	Backup int    `json:"backup"`
	// Conflicts counts the files that differ between the sides.
	Conflicts int `json:"conflicts"`
	Unchanged int `json:"unchanged"`
}

// The values of Change.Action.
const (
	ActionAdded    = "added"
	ActionMerged   = "merged"
	ActionReplaced = "replaced"
	ActionKept     = "kept"
)

// Change is what happens to one file that the home does not already have as it is.
type Change struct {
	Path    string `json:"path"`
	Section string `json:"section"`
	// Action is added, merged, replaced or kept.
	Action string `json:"action"`
	// Added and Kept name the settings or jobs that came in, and those whose local values won.
	Added []string `json:"added,omitempty"`
	Kept  []string `json:"kept,omitempty"`
	// Entries counts the memories that came in.
	Entries  int            `json:"entries,omitzero"`
	Sessions *dbcopy.Merged `json:"sessions,omitempty"`
}

// Missing is a secret that the backup left out and the home does not have.
type Missing struct {
	File string `json:"file"`
	Name string `json:"name"`
}

// Report says what a restore did, or would do. It holds no secret.
type Report struct {
	Home     string    `json:"home"`
	Created  time.Time `json:"backupCreated"`
	DryRun   bool      `json:"dryRun"`
	Changed  bool      `json:"changed"`
	Sections []Section `json:"sections"`
	Changes  []Change  `json:"changes"`
	Missing  []Missing `json:"missingSecrets"`
	Moved    []Mapping `json:"movedPaths"`
	Stale    []Stale   `json:"stalePaths"`
	Notes    []string  `json:"notes"`
	// Problems name what could not be restored.
	Problems []string `json:"problems"`
	// Kept is the folder with what was replaced.
	Kept string `json:"undoFolder,omitempty"`
	// Own is nil unless the backup has herma's own data.
	Own *Own `json:"herma,omitempty"`
}

type restorer struct {
	Options
	manifest *archive.Manifest
	stage    string
	// home is the folder that the items go into, and oldHome the one that they came from.
	home, oldHome string
	items         []*item
	// report holds what does not depend on the strategies.
	report Report
}

// Run restores the archive in r, which is nil with o.Unpack.
func Run(ctx context.Context, r io.Reader, o Options) (*Report, error) {
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	s := &restorer{Options: o}
	var err error
	if o.DryRun {
		s.stage, err = os.MkdirTemp("", "herma-restore-")
	} else {
		release, lockErr := o.lock(ctx)
		if lockErr != nil {
			return nil, lockErr
		}
		defer release()
		s.stage = filepath.Join(o.journals(), stageFolder)
		err = os.Mkdir(s.stage, 0o700)
	}
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.stage)
	p, err := s.prepare(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("cannot restore %s: %w\nNothing was changed", o.Name, err)
	}
	if p.Changed && !o.DryRun {
		if err := s.apply(ctx, p); err != nil {
			return nil, err
		}
	}
	if s.wantsOwn() {
		if p.Own, err = s.addOwn(ctx); err != nil {
			p.problemf("herma's own record, settings and ledger were not all restored: %v", err)
		}
	}
	return &p.Report, nil
}

// prepare does all that comes before the first write.
func (s *restorer) prepare(ctx context.Context, r io.Reader) (*plan, error) {
	if err := s.unpack(ctx, r); err != nil {
		return nil, err
	}
	s.relink()
	if err := s.choose(); err != nil {
		return nil, err
	}
	if err := s.movePaths(); err != nil {
		return nil, err
	}
	choices := map[string]Strategy{}
	p, err := s.plan(ctx, choices)
	if err != nil {
		return nil, err
	}
	for _, section := range p.Sections {
		if s.Ask != nil && section.Conflicts > 0 {
			if choices[section.Name], err = s.Ask(section, func() string { return s.diff(p, section.Name) }); err != nil {
				return nil, err
			}
		}
	}
	if len(choices) > 0 { // even for the same strategy: the home may have changed meanwhile
		if p, err = s.plan(ctx, choices); err != nil {
			return nil, err
		}
	}
	s.noteOtherProfiles(&p.Report)
	return p, errors.Join(p.refusals...)
}

// noteOtherProfiles says so if a section in --only changes profiles that the user did not name.
func (s *restorer) noteOtherProfiles(r *Report) {
	var profiles []string
	for _, c := range r.Changes {
		profile, _ := homefiles.SplitProfile(c.Path)
		if profile != "" && c.Action != ActionKept && slices.Contains(s.Only, c.Section) {
			profiles = lists.AppendNew(profiles, path.Base(profile))
		}
	}
	if len(profiles) > 0 {
		r.Notes = append(r.Notes, "a section in --only covers every profile, so this also changes: "+
			strings.Join(profiles, ", ")+". With --profile default it leaves those alone")
	}
}
