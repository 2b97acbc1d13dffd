package backup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/points"
	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
	"herma/internal/base/words"
	"herma/internal/settings"
)

// pointsState is the content of points.json. Losing it costs a proof and a new generation of uploads.
type pointsState struct {
	Version int `json:"version"`
	// Failure is that of the last attempt to save a point.
	Failure *Failure `json:"failure"`
	// Damage is the last loss of a point's data that the saver found, and At when it had stored the home anew.
	Damage *Failure `json:"damage,omitzero"`
	Proof  Proof    `json:"proof,omitzero"`
	Upload struct {
		// Home names the home's folder in the bucket.
		Home string `json:"home"`
		// Settings is a hash of where the generation lies and whom it is encrypted to.
		Settings   string            `json:"settings"`
		Generation points.Generation `json:"generation"`
		At         time.Time         `json:"at"`
		Failure    *Failure          `json:"failure"`
	} `json:"upload,omitzero"`
}

// A Proof says how trial restores went.
type Proof struct {
	// At is when the last one worked, and Point the point that it was of.
	At      time.Time `json:"at,omitzero"`
	Point   string    `json:"point,omitempty"`
	Failure *Failure  `json:"failure"`
}

func (b *Backups) pointsFile() *statefile.Shared[pointsState] {
	b.makePointsFile.Do(func() {
		b.sharedPoints = &statefile.Shared[pointsState]{
			Path: filepath.Join(b.dir(), "points.json"), Newest: 1, Version: func(s *pointsState) *int { return &s.Version },
		}
	})
	return b.sharedPoints
}

// notePoints changes the state. On a full disk that lives in memory, where the checks of this process find it.
func (b *Backups) notePoints(change func(*pointsState)) { _ = b.pointsFile().Update(change) }

func (b *Backups) loadPoints() (state pointsState) {
	_ = b.pointsFile().Read(func(s *pointsState) { state = *s })
	return state
}

// The time of an empty file says when the home was last found to be as in the newest point.
func (b *Backups) currentPath() string { return filepath.Join(b.dir(), "points.current") }

func (b *Backups) noteCurrent(at time.Time) {
	if fsutil.Touch(b.currentPath()) == nil {
		_ = os.Chtimes(b.currentPath(), at, at) // without it the point only seems older
	}
}

// PointInfo describes a restore point.
type PointInfo struct {
	Name    string    `json:"name"`
	Path    string    `json:"path"`
	Created time.Time `json:"created"`
	// Added is the bytes that it added to the store.
	Added    int64 `json:"added"`
	Files    int64 `json:"files"`
	Sessions int64 `json:"sessions"`
	Messages int64 `json:"messages"`
	// Pinned says why it is never thinned.
	Pinned string `json:"pinned,omitempty"`
	// Wiped names what the home had lost in a recent wipe.
	Wiped []string `json:"wiped,omitempty"`
	// Stale is held as it was at an earlier point, and Missing not at all.
	Stale   []Omission `json:"stale,omitempty"`
	Missing []Omission `json:"missing,omitempty"`
	Problem string     `json:"problem,omitempty"`
}

// Trouble says what is wrong with the point, as the rest of a sentence about it, or is "".
func (i *PointInfo) Trouble() string {
	if i.Problem != "" {
		return "is damaged: " + i.Problem
	}
	if unread := slices.Concat(i.Stale, i.Missing); len(unread) > 0 {
		return "is partial: " + words.FirstOf(lists.Map(unread, func(o Omission) string { return o.Path + " " + o.Reason }), 3)
	}
	return ""
}

// describePoint reads a point, and finds out with reach whether all of its blobs are there.
func describePoint(reach *points.Reach, l points.Listed) PointInfo {
	info := PointInfo{Name: l.Name, Path: reach.Path(l.Name), Created: l.Created}
	if l.IsPinned {
		info.Pinned = reach.Pinned(l.Name)
	}
	p, err := reach.Load(l.Name)
	if err == nil {
		info.Created, info.Added, info.Stale, info.Missing = p.Manifest.Created, p.Added, p.Stale, p.Manifest.Missing
		info.Files, info.Sessions, info.Messages = p.Files, p.Sessions, p.Messages
		info.Wiped = lists.Map(p.Wipes, func(w points.Loss) string { return w.Place })
		err = reach.Visit(p)
	}
	if err != nil {
		info.Problem = err.Error()
	}
	return info
}

// ListPoints describes the home's points, newest first. With thorough it reads every blob, and otherwise only sees
// that each is there.
func (b *Backups) ListPoints(ctx context.Context, thorough bool) (found []PointInfo, err error) {
	reach := points.Reach{Folder: b.Points(), Thorough: thorough, Found: func(blob.Sum) error { return ctx.Err() }}
	listed, err := reach.List()
	for _, l := range slices.Backward(listed) {
		if found = append(found, describePoint(&reach, l)); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return found, err
}

// PointsStatus is how the restore points of a home stand.
type PointsStatus struct {
	// Every is the interval in seconds, or 0 if no more are saved.
	Every float64    `json:"every"`
	Count int        `json:"count"`
	Last  *PointInfo `json:"last"`
	// CurrentAt is when the home was last found to be as in Last.
	CurrentAt time.Time `json:"currentAt,omitzero"`
	Failure   *Failure  `json:"failure"`
	// Damage says that stored data was found lost in the last day. Points from before its At may lack some.
	Damage *Failure `json:"damage,omitzero"`
	Proof  Proof    `json:"proof"`
	// UploadedAt is when a point was last uploaded.
	UploadedAt    time.Time `json:"uploadedAt,omitzero"`
	UploadFailure *Failure  `json:"uploadFailure"`
}

// IsLate reports whether points are wanted, and the home has not been looked at for several intervals.
func (s *PointsStatus) IsLate(now time.Time) bool {
	const grace = 10 * time.Minute
	return s.Every > 0 && s.Last != nil && now.Sub(s.CurrentAt) > 3*time.Duration(s.Every*float64(time.Second))+grace
}

// pointsStatus is nil if the home has no points and none are wanted.
func (b *Backups) pointsStatus() *PointsStatus {
	config := settings.Load(b.Store).Backup
	reach := points.Reach{Folder: b.Points()}
	listed, err := reach.List()
	if config.Every == 0 && len(listed) == 0 {
		return nil
	}
	state := b.loadPoints()
	s := &PointsStatus{Every: config.Every.Seconds(), Count: len(listed)}
	if len(listed) > 0 {
		const trusted = 5 * time.Minute // a running herma asks often, and a large point has many blobs
		newest := listed[len(listed)-1]
		stamp := fmt.Sprint(newest, b.Now().Truncate(trusted), state.Proof.At, state.Proof.Failure != nil, state.Damage)
		last, _ := b.lastPoint.Get("", stamp, func() (PointInfo, error) { return describePoint(&reach, newest), nil })
		s.Last, s.CurrentAt = &last, last.Created
		if checked := fsutil.ModTime(b.currentPath()); checked.After(s.CurrentAt) {
			s.CurrentAt = checked
		}
	}
	if config.Every == 0 {
		return s
	}
	s.Failure, s.Proof = cmp.Or(b.failure(nil, err), state.Failure), state.Proof
	if state.Damage != nil && b.Now().Sub(state.Damage.At) < day {
		s.Damage = state.Damage
	}
	if config.UploadPoints != "" || config.UploadErr != nil {
		s.UploadedAt, s.UploadFailure = state.Upload.At, state.Upload.Failure
	}
	return s
}
