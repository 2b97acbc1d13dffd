package limits

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/statedb"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
)

// StopLength is how long a stop waits for the next call of its run.
const StopLength = 7 * 24 * time.Hour

// JobMark names the pause of a cron job.
func JobMark(id string) string { return "jobs." + id }

// ProfileMark names the pause of a profile.
func ProfileMark(name string) string { return "profiles." + name }

// ResumeCommand is the command that ends a pause.
func ResumeCommand(pause Mark) string {
	if id, ok := strings.CutPrefix(pause.Name, JobMark("")); ok {
		return "herma resume --job " + id
	}
	if name, ok := strings.CutPrefix(pause.Name, ProfileMark("")); ok {
		return "herma resume --profile " + name
	}
	return "herma resume"
}

// PauseInWords says what is paused, and for how long. A job of one of the homes goes by its name.
func (b *Brakes) PauseInWords(pause Mark, homes ...hermes.Home) string {
	what := strings.NewReplacer(JobMark(""), "the job ", ProfileMark(""), "the profile ").Replace(pause.Name)
	for _, home := range homes {
		for _, job := range b.jobsOf(home) {
			if pause.Name == JobMark(job.ID) && job.Name != "" {
				what = "the job " + job.Name
			}
		}
	}
	if what == "" {
		what = "Hermes"
	}
	if pause.Until.IsZero() {
		return what + " has been paused since " + b.minute(pause.Since)
	}
	return what + " is paused until " + b.minute(pause.Until)
}

func (b *Brakes) minute(t time.Time) string { return t.In(b.local).Format("2006-01-02 15:04 MST") }

// FindJob returns the one cron job of the homes that has this id or name.
func FindJob(homes []hermes.Home, name string) (cron.Job, error) {
	var found []cron.Job
	var all []string
	for _, home := range homes {
		jobs, err := cron.Jobs(home)
		if err != nil {
			return cron.Job{}, err
		}
		for _, job := range jobs {
			if job.ID == name {
				return job, nil
			}
			if strings.EqualFold(job.Name, name) {
				found = append(found, job)
			}
			all = append(all, fmt.Sprintf("%s (%s)", job.Name, job.ID))
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(all) == 0:
		return cron.Job{}, fmt.Errorf("there is no cron job %q: Hermes has none", name)
	case len(found) == 0:
		return cron.Job{}, fmt.Errorf("there is no cron job %q; the jobs are: %s", name, words.FirstOf(all, 20))
	}
	return cron.Job{}, fmt.Errorf("%d cron jobs are named %q: give an id, such as %s", len(found), name, found[0].ID)
}

// A Session is one that a stop can name.
type Session struct {
	statedb.Outline
	Home hermes.Home
}

// OpenSessions lists the sessions that Hermes has not closed, the last to be active first, and the ids of all.
func OpenSessions(homes []hermes.Home) (open []Session, ids []string, err error) {
	for _, home := range homes {
		var outlines []statedb.Outline
		err = errors.Join(err, withDatabase(home, func(db *statedb.DB) (err error) {
			outlines, err = db.Heads()
			return err
		}))
		for _, outline := range outlines {
			ids = append(ids, outline.ID)
			if outline.EndedAt == 0 {
				open = append(open, Session{Outline: outline, Home: home})
			}
		}
	}
	slices.SortStableFunc(open, func(a, b Session) int { return b.LastActive().Compare(a.LastActive()) })
	return open, ids, err
}

// LastActive is the time of the session's latest message.
func (s Session) LastActive() time.Time { return fromEpoch(max(s.LastAt, s.StartedAt)) }

// FindRun returns the session that a name stands for: its id, a beginning or an end of that, or a cron job that is
// running. isOpen says that Hermes has not closed it, or not each session that it has started.
func FindRun(homes []hermes.Home, name string) (id string, isOpen bool, err error) {
	open, ids, readErr := OpenSessions(homes)
	if job, err := FindJob(homes, name); err == nil {
		i := slices.IndexFunc(open, func(s Session) bool { return summary.JobOf(s.ID) == job.ID })
		if i < 0 {
			return "", false, errors.Join(fmt.Errorf("the job %q has no run under way", name), readErr)
		}
		return open[i].ID, true, nil
	}
	slices.Sort(ids)
	id, err = store.Match(name, slices.Compact(ids))
	if err != nil {
		return "", false, errors.Join(err, readErr)
	}
	// A run goes on in a new session after a compression, and its subagents may outlive it.
	return id, slices.ContainsFunc(open, func(s Session) bool { return s.ID == id || s.Parent == id }), nil
}

// withDatabase reads a home's sessions. A home that has none yet is no error.
func withDatabase(home hermes.Home, read func(*statedb.DB) error) error {
	db, err := statedb.Open(home.Database())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statedb.ErrEmpty) {
		return nil
	}
	if err == nil {
		defer db.Close()
		err = read(db)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", home.Database(), err)
	}
	return nil
}

// LiftName completes the name of a lift, and lists the limits that it covers. A job or a profile may be named alone.
func LiftName(limits []settings.Limit, name string) (full string, covered []string, err error) {
	var all []string
	for _, limit := range limits {
		all = append(all, limit.Name())
	}
	if len(all) == 0 {
		return "", nil, errors.New("no limits are set, so there is nothing to lift")
	}
	for _, full := range []string{name, JobMark(name), ProfileMark(name)} {
		covered = slices.DeleteFunc(slices.Clone(all), func(limit string) bool { return !names(full, limit) })
		if len(covered) > 0 {
			return strings.ToLower(full), covered, nil
		}
	}
	return "", nil, fmt.Errorf("there is no limit %q; the limits are: %s", name, strings.Join(all, ", "))
}
