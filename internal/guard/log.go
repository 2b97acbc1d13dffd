package guard

import (
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/guard/rules"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// Outcome is what became of a call that was not simply allowed.
type Outcome string

// The outcomes.
const (
	Blocked      Outcome = "blocked"
	Refused      Outcome = "refused" // by the posture deny, or for want of a person
	Passed       Outcome = "passed"  // by the posture yolo
	Asked        Outcome = "asked"   // and not answered so far
	LeftToHermes Outcome = "hermes-asked"
	Approved     Outcome = "approved"
	Denied       Outcome = "denied"
	Saved        Outcome = "saved"    // and run, since it can be undone
	Excepted     Outcome = "excepted" // by an exception of the user's
)

// Entry is a line of the guard's log. A later line with the same ID holds only the answer.
type Entry struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	At      time.Time `json:"at"`
	Session string    `json:"session"` // Hermes's id
	Profile string    `json:"profile"`
	Tool    string    `json:"tool"`
	Subject string    `json:"subject"`
	// Part is the command within Subject that the verdict is about, if that is not all of it.
	Part string `json:"part,omitempty"`
	rules.Verdict
	Outcome Outcome `json:"outcome"`
	// Allow is the narrowest command that would let such a call pass. There is none for most blocks.
	Allow string `json:"allow,omitempty"`
	// Request is the id under which the call waits for approval, or was approved.
	Request string `json:"request,omitempty"`
}

func (g Guard) log(entry Entry) error {
	entry.Version = 1
	line, err := json.Marshal(entry, jsonobj.Loose)
	if err != nil {
		return err
	}
	return g.Store.AppendGuardLog(line)
}

// WasStopped reports whether the call did not run.
func (e Entry) WasStopped() bool {
	return slices.Contains([]Outcome{Blocked, Refused, Denied}, e.Outcome)
}

// Activity is what the guard did over a period.
type Activity struct {
	// Stopped counts the calls that did not run, and Flagged those that did or may have.
	Stopped int     `json:"stopped"`
	Flagged int     `json:"flagged"`
	Entries []Entry `json:"entries"` // the latest first
	// Unreadable counts lines of the log that are damaged.
	Unreadable int `json:"unreadable"`
}

// ReadLog returns the guard's activity since a time, in one profile or all.
func ReadLog(st *store.Store, since time.Time, profile string) (Activity, error) {
	var a Activity
	index := map[string]int{} // of the entries, by their ids
	read := func(line eventlog.Line) {
		var entry Entry
		switch {
		case line.Blank():
		case json.Unmarshal(line.Bytes, &entry) != nil:
			a.Unreadable++
		case entry.Level == "":
			if i, ok := index[entry.ID]; ok {
				a.Entries[i].Outcome = entry.Outcome
			}
		case !entry.At.Before(since) && (profile == "" || profile == entry.Profile):
			index[entry.ID] = len(a.Entries)
			a.Entries = append(a.Entries, entry)
		}
	}
	for _, path := range st.GuardLogFiles(since) {
		if err := eachLine(path, read); err != nil {
			return a, err
		}
	}
	for _, entry := range a.Entries {
		if entry.WasStopped() {
			a.Stopped++
		} else {
			a.Flagged++
		}
	}
	slices.Reverse(a.Entries)
	return a, nil
}

// eachLine takes a missing file for an empty one.
func eachLine(path string, read func(eventlog.Line)) error {
	file, err := os.Open(path)
	if err != nil {
		return fsutil.IgnoreMissing(err)
	}
	defer file.Close()
	for line, err := range eventlog.Lines(file) {
		if err != nil {
			return err
		}
		read(line)
	}
	return nil
}
