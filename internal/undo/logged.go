package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/record/eventlog"
	"herma/internal/record/witness"
	"herma/internal/undo/filehistory"
)

// addLogged adds a step for each file that the session edited in calls which were not tracked. It goes by where the
// file lies on this disk, since a log may spell one file in several ways.
func (p *planner) addLogged(s Session) {
	h, isTracked := s.History, map[string]bool{}
	for _, call := range s.Calls {
		isTracked[call.ID] = true
	}
	isInScope := func(seq int, at time.Time) bool { return seq > p.toOf(s) && !at.Before(p.Since) }
	for _, command := range h.CommandsWithout(isTracked) {
		if isInScope(command.Seq, command.At) {
			p.Commands = append(p.Commands, command)
		}
	}
	editsOf, refusals := map[*Change][]*filehistory.Edit{}, map[*Change]error{}
	for _, e := range h.Edits {
		if isInScope(e.Seq, e.At) && !isTracked[e.Tracked] {
			place, err := placeOf(h, e, p.Scope)
			c := p.changeAt(place)
			editsOf[c], refusals[c] = append(editsOf[c], e), cmp.Or(err, refusals[c])
			if e.MovedFrom != nil {
				origin, _ := placeOf(h, e.MovedFrom, p.Scope)
				c.origins = append(c.origins, origin)
			}
		}
	}
	for c, edits := range editsOf {
		first, last := edits[0], edits[len(edits)-1]
		st := step{
			before: fileWith(first.Before), after: fileWith(last.After), began: first.At, ended: last.At,
			history: h, refusal: whyNotRevertible(edits),
		}
		if err := refusals[c]; err != nil {
			st.refusal = err.Error()
		}
		c.steps = append(c.steps, st)
	}
}

// fileWith is the state of which a log knows only the hash. An empty hash means no file.
func fileWith(hash eventlog.Hash) (s witness.State) {
	if hash != "" {
		s.Kind, s.Mode = witness.File, anyMode
		_ = s.Sum.UnmarshalText([]byte(hash)) // a state without a sum is like no other
	}
	return s
}

// placeOf is where an edit's file lies, or with an error its path in the log.
func placeOf(h *filehistory.History, e *filehistory.Edit, scope Scope) (string, error) {
	place, err := locate(h, e.Path, scope)
	if err != nil {
		return e.Path, err
	}
	return place, nil
}

func realDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// locate finds a recorded path on this disk, with no link among its folders.
func locate(h *filehistory.History, recorded string, scope Scope) (string, error) {
	file := filepath.FromSlash(recorded)
	switch name, inside := h.InProject(recorded); {
	case strings.Contains(recorded, "[REDACTED:"):
		return "", errors.New("its path is redacted")
	case scope.Dir == "" && !filepath.IsAbs(file):
		return "", errors.New("the log does not say which folder it is in: name the project's with --dir")
	case scope.Dir == "":
	case !inside || !filepath.IsLocal(filepath.FromSlash(name)):
		return "", errors.New("it is outside the session's project")
	default:
		file = filepath.Join(scope.Dir, filepath.FromSlash(name))
	}
	folder, err := realDir(filepath.Dir(file))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("its folder does not exist")
	}
	if err != nil {
		return "", err
	}
	file = filepath.Join(folder, filepath.Base(file))
	if _, isOwn := fsutil.Within(fsutil.RealPath(scope.Store), file); isOwn && scope.Store != "" {
		return "", errors.New("it is in herma's own folder")
	}
	if scope.Dir == "" {
		return file, nil
	}
	name, inside := fsutil.Within(scope.Dir, file)
	if !inside {
		return "", errors.New("a link leads it out of --dir")
	}
	// Hidden files are where programs look for what to run or whom to let in: .git, .ssh, .envrc.
	if !scope.Local && strings.Contains("/"+name, "/.") {
		return "", errors.New("a log from elsewhere may not touch hidden files")
	}
	return file, nil
}

// whyNotRevertible returns "" if a file's edits lead from one known content to another. All are reverted, or none.
func whyNotRevertible(edits []*filehistory.Edit) string {
	first, last := edits[0], edits[len(edits)-1]
	if last.Unproven != "" {
		return fmt.Sprintf("the edit of event %d is unproven: %s", last.Seq, last.Unproven)
	}
	for i, e := range slices.Backward(edits[1:]) {
		// A blind write keeps nothing of what came before it, so nobody else's work is lost with it.
		if prior := edits[i]; !e.Blind() && (prior.Unproven != "" || prior.After != e.Before) {
			hint := ""
			if e.Unproven == "" {
				hint = fmt.Sprintf("; --to %d reverts the edits from there on", e.Seq-1)
			}
			return fmt.Sprintf("something that is not proven changed it before event %d%s", e.Seq, hint)
		}
	}
	switch {
	case first.Unproven != "":
		return fmt.Sprintf("the edit of event %d is unproven: %s", first.Seq, first.Unproven)
	case first.Blind() && first.Existed:
		return fmt.Sprintf("the log does not hold what it had before event %d wrote it: "+
			"Hermes did not show all of it, or masked a secret", first.Seq)
	case first.Blind():
		return fmt.Sprintf("it may have existed before event %d wrote it, and the log does not hold what it had", first.Seq)
	}
	return ""
}

// findInLog finds the bytes that the file is to get.
func (c *Change) findInLog(h *filehistory.History) {
	text, found := h.Content(c.to.Hash())
	present, _, _ := filehistory.ReadFile(c.Path) // there may be none
	switch {
	case !found:
		c.leave("its earlier hash is known, but %s", filehistory.WhyNoContent)
	case markers(text) > markers(present):
		c.leave("its earlier content holds a redaction marker")
	default:
		c.content = textContent(text)
	}
}

// markers counts the masks of herma, its guard and Hermes. A hash rules them out only if whoever
// wrote the log took it before masking.
func markers(text string) int {
	return strings.Count(text, "[REDACTED") + strings.Count(text, "<redacted:") + strings.Count(text, "«redacted")
}
