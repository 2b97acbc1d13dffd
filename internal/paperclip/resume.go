package paperclip

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"herma/internal/base/fsutil"
)

// Paperclip keeps the session of a successful run only. A resumePoint holds that of an agent's latest
// run on a task while the run is unfinished: under way, timed out, cancelled or failed.
type resumePoint struct {
	Version int    `json:"version"`
	Session string `json:"session"`
	// Given is what Paperclip asked that run to resume. If it now asks for another, it knows better.
	Given string `json:"given"`
	// Setup stands for the settings on whose change Paperclip starts afresh too.
	Setup string `json:"setup"`
}

func (j *job) resumePath() string {
	return j.path("unfinished", keyOf(j.home.Dir, j.Agent.text("id"), cmp.Or(j.Runtime.text("taskKey"), j.taskID()))+".json")
}

func (j *job) setupKey() string {
	return keyOf(j.config.model, j.config.provider, j.config.toolsets, j.config.template, j.config.instructions)
}

func (j *job) givenSession() string {
	id := strings.TrimSpace(j.Runtime.text("sessionParams.sessionId", "sessionParams.session_id", "sessionId"))
	if strings.HasPrefix(id, "-") {
		return ""
	}
	return id
}

// sessionToResume is empty for a fresh start. Unfinished says that its last run did not end well.
func (j *job) sessionToResume() (id string, unfinished bool) {
	if !j.config.persist || j.Context["forceFreshSession"] == true {
		j.dropResumePoint()
		return "", false
	}
	var c resumePoint
	err := load(j.resumePath(), &c, &c.Version)
	isSameConversation := c.Given == j.givenSession() || c.Session == j.givenSession()
	if err == nil && c.Setup == j.setupKey() && isSameConversation {
		return c.Session, true
	}
	return j.givenSession(), false
}

func (j *job) saveResumePoint(session string) {
	if !j.config.persist {
		return
	}
	point := resumePoint{Version: formatVersion, Session: session, Given: j.givenSession(), Setup: j.setupKey()}
	if err := save(j.resumePath(), point); err != nil {
		j.warn("if this run is cut short, the next cannot resume it: %v", err)
	}
}

func (j *job) dropResumePoint() { _ = os.Remove(j.resumePath()) }

// claim keeps other runs from resuming a session until this one ends, for two runs in one session
// could not tell their tokens apart. It reports false if another run has it.
func (j *job) claim(session string) bool {
	path := j.path("locks", keyOf(j.home.Dir, session))
	if j.claims[path] != nil {
		return true
	}
	unlock, err := fsutil.TryLock(path)
	if err == nil {
		j.claims[path] = unlock
	}
	return !errors.Is(err, fsutil.ErrLocked) // a store that cannot be written to must not stop the work
}

func (j *job) release() {
	for _, unlock := range j.claims {
		unlock()
	}
}
