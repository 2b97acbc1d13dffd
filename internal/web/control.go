package web

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/history"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/guard/approvals"
	"herma/internal/guard/limits"
	"herma/internal/health"
	"herma/internal/view/transcript"
	"herma/internal/view/viewer"
)

const (
	runsShown     = 30
	versionsShown = 200
)

// Control is what the page needs beyond the record: how Hermes stands now, and a way to act.
type Control struct {
	Jobs func() ([]health.Job, error)
	// Limits is the result of "herma limits".
	Limits func() (any, error)
	Brakes *limits.Brakes
	Queue  approvals.Queue
	// History finds the versions of a path in the home. AddDiffs fills in what some of them changed.
	History  func(ctx context.Context, path string) (*history.History, error)
	AddDiffs func(*history.History, []history.Version) error
	// Run runs herma with these arguments, and returns all that it printed.
	Run func(ctx context.Context, arguments []string) (string, error)
}

func (s *server) controlRoutes() map[string]func(*http.Request) (any, error) {
	if s.Control == nil {
		return nil
	}
	return map[string]func(*http.Request) (any, error){
		"jobs": s.jobs, "limits": s.limits, "approvals": s.approvals, "history": s.history, "history/diff": s.historyDiff,
		"actions": s.actionLog,
	}
}

// controlStamp changes with what an action or a command can change.
func (s *server) controlStamp() string {
	if s.Control == nil {
		return ""
	}
	return fmt.Sprint(s.Control.Brakes.Marks(limits.Pause), s.Control.Brakes.Marks(limits.Lift),
		fsutil.Stamp(s.Control.Queue.Path(), s.actionsPath(), filepath.Join(s.Store.Dir(), "config.yaml")))
}

// jobs gives those that could be read, beside the problem with the others.
func (s *server) jobs(*http.Request) (any, error) {
	var answer struct {
		Jobs    []health.Job `json:"jobs"`
		Problem string       `json:"problem,omitempty"`
	}
	var err error
	if answer.Jobs, err = s.Control.Jobs(); err != nil {
		answer.Problem = err.Error()
	}
	for i, job := range answer.Jobs {
		answer.Jobs[i].Runs = viewer.First(job.Runs, runsShown)
	}
	return answer, nil
}

// limits is asked for at each step of a busy session, so one answer serves for a second.
func (s *server) limits(*http.Request) (any, error) {
	return s.spending.Get("", s.controlStamp()+time.Now().Truncate(time.Second).String(), s.Control.Limits)
}

type request struct {
	approvals.Request
	JobName string `json:"jobName"`
	// MayRun says that its cron job can be run again.
	MayRun bool `json:"mayRun"`
}

func (s *server) approvals(*http.Request) (any, error) {
	all, err := s.Control.Queue.List()
	return lists.Map(all, func(r approvals.Request) request {
		job, exists := r.CronJob()
		return request{Request: r, JobName: job.Name, MayRun: exists}
	}), err
}

// versionsOf reads the versions of a path. Only memories and skills are shown, since the token that reads the record
// is not meant for the home's other files.
func (s *server) versionsOf(ctx context.Context, name string) (*history.History, error) {
	name = path.Clean(name)
	if !filepath.IsLocal(name) || !history.IsMemoryOrSkill(name) {
		return nil, fmt.Errorf("%s is no memory or skill: %w", name, fs.ErrNotExist)
	}
	return s.Control.History(ctx, name)
}

// history lists the latest changes under a path. What the oldest point has already is no change.
func (s *server) history(r *http.Request) (any, error) {
	h, err := s.versionsOf(r.Context(), cmp.Or(r.URL.Query().Get("path"), "memories"))
	if err != nil {
		return nil, err
	}
	changes := slices.DeleteFunc(slices.Clone(h.Versions), func(v history.Version) bool { return v.Change == history.First })
	latest := changes[max(0, len(changes)-versionsShown):]
	h.AddWriters(latest)
	slices.Reverse(latest)
	return struct {
		Points   int               `json:"points"`
		Damaged  []string          `json:"damaged"`
		Changes  int               `json:"changes"`
		Versions []history.Version `json:"versions"`
	}{h.Points, h.Damaged, len(changes), latest}, nil
}

func (s *server) historyDiff(r *http.Request) (any, error) {
	name, point := r.URL.Query().Get("path"), r.URL.Query().Get("point")
	h, err := s.versionsOf(r.Context(), name)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(h.Versions, func(v history.Version) bool { return v.Path == name && v.Point == point })
	if i < 0 {
		return nil, fmt.Errorf("that restore point has been thinned out: %w", fs.ErrNotExist)
	}
	err = s.Control.AddDiffs(h, h.Versions[i:i+1])
	return transcript.DiffRuns(h.Versions[i].Diff), err
}
