package paperclip

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
	"herma/internal/redact"
)

// turnLimit starts the message by which Hermes asks for a summary at --max-turns.
const turnLimit = "You've reached the maximum number of tool-calling iterations"

// A follower reads one start of Hermes from its database.
type follower struct {
	database string
	opening  string
	redactor *redact.Redactor
	// show takes each event of the conversation once. found is told each of its sessions.
	show  func(eventlog.Payload)
	found func(id string)

	// lastBefore is the id of the latest row before Hermes started, and before has the run's sessions as they were then.
	lastBefore int64
	before     map[string]*statedb.Session

	root      string
	relations map[string]eventlog.Relation
	progress  map[string]convert.Progress
	shown     map[string]int64 // the latest row, by session

	// family is the root and its descendants, and tip the latest session of the conversation.
	family    []*statedb.Session
	tip       string
	answerRow int64
	limited   bool
}

// open runs read on the database. One that Hermes has not made yet has nothing to read.
func (f *follower) open(read func(*statedb.DB) error) error {
	db, err := statedb.Open(f.database)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statedb.ErrEmpty) {
		return nil
	}
	if err != nil {
		return err
	}
	defer db.Close()
	return read(db)
}

// begin notes how the database stands before Hermes starts. It returns the session in which the
// conversation to resume now goes on, or nil if there is none.
func (f *follower) begin(resume string) (tip *statedb.Session, err error) {
	err = f.open(func(db *statedb.DB) (err error) {
		f.lastBefore, err = db.LastRowID()
		if err != nil || resume == "" {
			return err
		}
		line, err := f.survey(db, resume)
		if err != nil || line[0].Missing {
			f.family = nil
			return err
		}
		for _, s := range f.family {
			f.before[s.ID] = s
		}
		tip = line[len(line)-1]
		f.root, f.tip = resume, tip.ID
		return nil
	})
	return tip, err
}

// survey reads the family anew, and returns the sessions that the conversation passed through.
// A branch is somebody else's work.
func (f *follower) survey(db *statedb.DB, root string) (line []*statedb.Session, err error) {
	s, err := db.Session(root, statedb.WithRows)
	if err != nil {
		return nil, err
	}
	family, line := []*statedb.Session{s}, []*statedb.Session{s}
	for i := 0; i < len(family); i++ {
		parent := family[i]
		children, err := db.Children(parent.ID)
		if err != nil {
			return nil, err
		}
		for _, id := range slices.DeleteFunc(children, func(id string) bool { return id == root }) {
			child, err := db.Session(id, statedb.WithRows)
			if err != nil {
				return nil, err
			}
			relation, settled := f.relations[id]
			if !settled {
				if relation, err = convert.RelationOf(db, child, parent); err != nil {
					return nil, err
				}
				if len(child.RowIDs) > 0 {
					f.relations[id] = relation
				}
			}
			if relation != eventlog.Branch {
				family = append(family, child)
			}
			if relation == eventlog.Continuation && slices.Contains(line, parent) {
				line = append(line, child)
			}
		}
	}
	f.family = family
	return line, nil
}

// findRoot looks for the prompt. Hermes up to 0.16 may save it only in a later session of the family.
func (f *follower) findRoot(db *statedb.DB, named string) (string, error) {
	id, err := db.SessionTold(f.lastBefore, f.opening)
	for seen := []string{}; err == nil; {
		var s *statedb.Session
		s, err = db.Session(cmp.Or(id, named), statedb.Quick)
		if err != nil || s.Missing {
			break
		}
		if s.Parent == "" || slices.Contains(seen, s.ID) {
			return s.ID, nil
		}
		id = s.Parent
		seen = append(seen, s.ID)
	}
	return "", err
}

// look shows what is new. Named is the session that Hermes named as it ended, if it has.
func (f *follower) look(named string) error {
	return f.open(func(db *statedb.DB) (err error) {
		if f.root == "" {
			f.root, err = f.findRoot(db, named)
			if f.root == "" {
				return err
			}
		}
		line, err := f.survey(db, f.root)
		for _, s := range line {
			if _, known := f.shown[s.ID]; !known {
				f.shown[s.ID], f.tip = f.lastBefore, s.ID
				f.found(s.ID)
			}
			if n := len(s.RowIDs); n > 0 && s.RowIDs[n-1] > f.shown[s.ID] {
				if err := f.convert(db, s); err != nil {
					return err
				}
			}
		}
		return err
	})
}

func (f *follower) convert(db *statedb.DB, s *statedb.Session) error {
	var news []eventlog.Payload
	gather := func(_ time.Time, payload eventlog.Payload) error {
		if row := eventlog.RowOf(payload); row.RowID > f.shown[s.ID] && !row.Summary {
			news = append(news, payload)
		}
		return nil
	}
	outcome, err := convert.Convert(db, s, f.progress[s.ID], f.redactor, nil, gather)
	if errors.Is(err, convert.ErrRewritten) {
		outcome, err = convert.Convert(db, s, convert.Progress{}, f.redactor, nil, gather)
	}
	if err != nil {
		return err
	}
	f.progress[s.ID], f.shown[s.ID] = outcome.Progress, outcome.LastRow
	for _, payload := range news {
		switch p := payload.(type) {
		case *eventlog.User:
			f.limited = f.limited || strings.HasPrefix(p.Text, turnLimit)
		case *eventlog.Assistant:
			// Hermes saves "(empty)" for a reply without text, and answers with the text before it.
			if last := p.Blocks[len(p.Blocks)-1]; last.Type == "text" && last.Text != "(empty)" {
				f.answerRow = p.Native.RowID
			}
		}
		f.show(payload)
	}
	return nil
}

// watch looks whenever the database changes, until the context ends. What it fails to read, the
// last look reads.
func (f *follower) watch(ctx context.Context) {
	const interval, share = 200 * time.Millisecond, 10
	for seen, pause := "", interval; ; {
		if err := jobs.Sleep(ctx, pause); err != nil {
			return
		}
		began := time.Now()
		if state, still := statedb.State(f.database, began); state != seen && f.look("") == nil && still {
			seen = state
		}
		pause = max(interval, share*time.Since(began)) // a very long session gets a tenth of a core
	}
}

// findings are the facts of a run.
type findings struct {
	answer, provider string
	usage            []statedb.Usage
	// sessions are those that the run wrote to, the conversation's latest first.
	sessions []string
}

// end reads the database a last time, and works out the run's answer, usage and sessions.
func (f *follower) end(named string) (found findings, err error) {
	err = f.look(named)
	for attempt := 1; errors.Is(err, statedb.ErrChanged) && attempt < 4; attempt++ {
		err = f.look(named)
	}
	for _, s := range f.family {
		before := cmp.Or(f.before[s.ID], &statedb.Session{})
		found.usage = append(found.usage, convert.UsageSince(s.Usage, before.Usage)...)
		if s.ID == f.tip {
			found.sessions = slices.Insert(found.sessions, 0, s.ID)
		} else if s.Stamp != before.Stamp {
			found.sessions = append(found.sessions, s.ID)
		}
	}
	if err != nil || f.tip == "" {
		return found, err
	}
	err = f.open(func(db *statedb.DB) (err error) {
		found.provider, err = db.Provider(f.tip)
		if f.answerRow == 0 {
			return err
		}
		for row, err := range db.Rows([]int64{f.answerRow}) {
			if err != nil {
				return err
			}
			found.answer = convert.TextOf(row)
		}
		return err
	})
	return found, err
}
