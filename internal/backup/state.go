package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/settings"
)

const stateVersion = 1

// Status is how the backups of a home stand.
type Status struct {
	// Last is the last good backup, or nil.
	Last *Info `json:"last"`
	// Failure is set if the last attempt failed.
	Failure *Failure `json:"failure"`
	// Warning says that the home was emptied, or which linked folders the last backup lacks.
	Warning string `json:"warning,omitempty"`
	// Emptied says that the last backup holds much less than a recent one.
	Emptied bool `json:"emptied,omitzero"`
	// CurrentAt is when the home was last as in a good backup. An unchanged home gets no new daily one.
	CurrentAt time.Time `json:"-"`
	// Damaged names a backup that would be the last good one, or the day's, and says what is wrong with it.
	Damaged string `json:"damaged,omitempty"`
	// Points is nil if the home has no restore points, and none are wanted.
	Points *PointsStatus `json:"points,omitempty"`
}

// Failure is a backup that went wrong.
type Failure struct {
	At      time.Time `json:"at"`
	Message string    `json:"message"`
}

// state is the content of state.json. Losing it costs one more backup, and nothing else.
type state struct {
	Version int `json:"version"`
	Status
	// LastSize says how much of the home the Last backup holds.
	LastSize measures `json:"lastSize,omitzero"`
	// Losses are those of the last week that the Last backup still shows.
	Losses []loss `json:"losses,omitempty"`
	// Problems says by path what is wrong with the daily backups that were replaced because they were damaged.
	Problems map[string]string `json:"problems,omitempty"`
	Daily    struct {
		// Checked is when the home was last found to be as in the backup at Path, with that Stamp.
		Checked time.Time `json:"checked"`
		Path    string    `json:"path"`
		Stamp   string    `json:"stamp"`
		// Size and Checksum are those of Info, and Partial too.
		Size     int64  `json:"size,omitzero"`
		Checksum string `json:"checksum,omitempty"`
		Partial  bool   `json:"partial,omitzero"`
		// Uploaded is where its copy went.
		Uploaded string `json:"uploaded"`
		// WantsUpload says that the settings asked for uploads when they were last free of mistakes.
		WantsUpload bool `json:"wantsUpload,omitzero"`
		// Failure stays until a daily backup works, whatever other backups do.
		Failure *Failure `json:"failure"`
	} `json:"daily"`
}

func (b *Backups) statePath() string { return filepath.Join(b.dir(), "state.json") }

// load starts afresh if the file is missing or cannot be read.
func (b *Backups) load() *state {
	s := state{Problems: map[string]string{}}
	if statefile.Load(b.statePath(), &s, &s.Version, stateVersion) != nil || s.Version != stateVersion {
		return &state{Version: stateVersion, Problems: map[string]string{}}
	}
	return &s
}

func (b *Backups) save(s *state) error {
	return statefile.Save(b.statePath(), s, jsontext.WithIndent("  "))
}

// note records how a backup ended. One that the user interrupted did not fail.
func (b *Backups) note(ctx context.Context, s *state, r *Result, err error) {
	switch {
	case err == nil && !b.isWhole(&r.Info):
		s.Failure = nil
		s.Warning = cmp.Or(r.emptied, s.Warning)
	case err == nil:
		s.Status = Status{Last: &r.Info, Emptied: r.emptied != ""}
		s.warn(r.emptied)
		s.warn(r.linksWarning())
		s.LastSize, s.Losses = r.Contents.size, r.losses
	case ctx.Err() == nil:
		s.Failure = &Failure{At: b.Now(), Message: err.Error()}
	}
}

func (s *Status) warn(warning string) {
	if s.Warning != "" && warning != "" {
		s.Warning += "; "
	}
	s.Warning += warning
}

// isWhole reports whether a backup can stand for the home. One without the sessions, or with an exclusion that the
// settings do not have, was made for another purpose.
func (b *Backups) isWhole(i *Info) bool {
	if i.Daily || i.Contents == nil {
		return true
	}
	standing := b.cleanExclusions(slices.Concat(b.whole().Exclude, settings.Load(b.Store).Backup.Exclude))
	isOneOff := func(pattern string) bool { return !slices.Contains(standing, pattern) }
	return !i.Contents.NoSessions && !slices.ContainsFunc(i.Contents.Excluded, isOneOff)
}

// dailyInfo is as much as it takes to check the newest daily backup.
func (s *state) dailyInfo() *Info {
	return &Info{Path: s.Daily.Path, Size: s.Daily.Size, Checksum: s.Daily.Checksum}
}

// Status calls a local backup good only after reading it.
func (b *Backups) Status() Status {
	s := b.load()
	s.Failure, s.Points = cmp.Or(s.Failure, s.Daily.Failure), b.pointsStatus()
	if s.Daily.Path != "" {
		s.noteDamage(s.Daily.Path, b.cachedCheck(s.dailyInfo()))
	}
	if s.Last == nil {
		return s.Status
	}
	if database := b.emptiedDatabase(s); database != "" {
		s.warn(database + " is empty, and held sessions at the last backup")
	}
	if !b.isWhole(s.Last) { // an earlier herma counted it
		s.Last = b.lastGood(&Info{})
	} else if err := b.cachedCheck(s.Last); err != nil {
		// The user may have moved a backup that was made by hand, or unplugged its disk.
		if !errors.Is(err, errGone) {
			s.noteDamage(s.Last.Path, err)
		}
		s.Last = b.lastGood(s.Last)
	}
	if s.Last != nil {
		s.CurrentAt = s.Last.Created
	}
	if s.Daily.Checked.After(s.CurrentAt) && b.isGood(s) {
		s.CurrentAt = s.Daily.Checked
	}
	return s.Status
}

func (s *Status) noteDamage(path string, err error) {
	if err != nil {
		s.Damaged = fmt.Sprintf("%s is damaged: %v", path, err)
	}
}

// lastGood returns the second copy of a backup that is lost, or else the newest other one that is whole, or nil.
func (b *Backups) lastGood(lost *Info) *Info {
	second := *lost
	second.Path, second.Copy = lost.Copy, ""
	if second.Path != "" && b.cachedCheck(&second) == nil {
		return &second
	}
	for _, other := range slices.Backward(b.wholeArchives()) {
		if other.Path != lost.Path && b.cachedCheck(&other) == nil {
			return &other
		}
	}
	return nil
}

// wholeArchives returns the home's archives that claim to lack nothing, oldest first.
func (b *Backups) wholeArchives() []Info {
	kept, _ := b.listKept() // a folder that cannot be listed has no good backup
	daily, _ := listFolder(filepath.Join(b.dir(), dailyFolder))
	all, made := slices.Concat(kept, daily), b.loadLedger()
	for i := range all {
		made.describe(&all[i])
	}
	slices.SortStableFunc(all, byAge)
	return slices.DeleteFunc(all, func(i Info) bool { return i.Contents == nil || i.Partial || !b.isWhole(&i) })
}

// Gone says how to bring back a home that has a backup and no longer exists. Otherwise it is nil.
func (b *Backups) Gone() error {
	if fsutil.Exists(b.Home.Dir) {
		return nil
	}
	status := b.Status()
	if status.Points != nil && status.Points.Last != nil {
		return fmt.Errorf("there is no Hermes home at %s any more: 'herma restore latest' brings it back", b.Home.Dir)
	}
	if last := status.Last; last != nil {
		return fmt.Errorf("there is no Hermes home at %s any more: 'herma restore %s' brings back its last backup",
			b.Home.Dir, last.Path)
	}
	return nil
}
