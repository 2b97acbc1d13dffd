package undo

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/record/witness"
	"herma/internal/undo/track"
)

// planJobs sets a change of cron/jobs.json up to take back each job on its own, since the scheduler rewrites the file
// at every run. It returns false for any other path, and for a file that was deleted or damaged: that comes back whole.
func (p *planner) planJobs(c *Change) bool {
	if slices.ContainsFunc(c.steps, func(s step) bool { return !s.isJobs || s.refusal != "" || s.after.Kind != witness.File }) {
		return false
	}
	text := func(s witness.State) (string, error) {
		if s.Kind == witness.Absent {
			return "", nil
		}
		data, err := p.blobs.Get(s.Sum)
		return string(data), err
	}
	var all []conf.JobEdit
	for _, s := range withoutEchoes(c.steps) {
		before, beforeErr := text(s.before)
		after, afterErr := text(s.after)
		edits, err := conf.JobEdits(before, after, s.ended)
		if cmp.Or(beforeErr, afterErr, err) != nil || after == "" {
			return false
		}
		all, c.doubt = append(all, edits...), cmp.Or(c.doubt, s.doubt)
	}
	c.jobs = conf.JoinJobEdits(all)
	return true
}

// inspectJobs works out the new content from the file as it is now.
func (c *Change) inspectJobs() {
	info, err := os.Lstat(c.Path)
	var now []byte
	if err == nil {
		now, err = os.ReadFile(c.Path)
	}
	if err != nil {
		c.leave("%v", err)
		return
	}
	text := string(now)
	c.jobsLeft = nil
	for _, edit := range c.jobs {
		var ok bool
		if text, ok = edit.TakeBack(text, time.Now()); !ok {
			c.jobsLeft = append(c.jobsLeft, edit.Name)
		}
	}
	c.setJobs(info, now, text)
}

func (c *Change) setJobs(info fs.FileInfo, now []byte, text string) {
	c.found, c.links = track.StateOf(c.Path, info), 1
	c.found.Sum = blob.Of(now)
	c.from, c.to = c.found, c.found
	c.to.Sum, c.to.Size, c.content = blob.Of([]byte(text)), int64(len(text)), textContent(text)
	c.Action = Restore
	if text == string(now) {
		c.Action = Already
	}
}

// showLeftJobs adds a line to the plan for the jobs that others have edited.
func (p *Plan) showLeftJobs() {
	for _, c := range p.Files {
		if len(c.jobsLeft) > 0 && c.Action != Leave {
			left := &Change{Path: c.Path, Kind: witness.File}
			left.leave("somebody else has edited these jobs: %s", strings.Join(c.jobsLeft, ", "))
			p.Files = append(p.Files, left)
		}
	}
}

// jobsOfRedo returns the edits that an undo made to jobs, from its copies of the file.
func jobsOfRedo(beforePath, afterPath string) ([]conf.JobEdit, error) {
	before, beforeErr := fsutil.ReadText(beforePath)
	after, afterErr := fsutil.ReadText(afterPath)
	edits, err := conf.JobEdits(before, after, time.Time{})
	return conf.JoinJobEdits(edits), cmp.Or(beforeErr, afterErr, err)
}
