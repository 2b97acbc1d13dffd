package debugbundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/jsonobj"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
)

// The limits of what is taken. The newest stay.
const (
	maxSessions  = 1000
	maxMessages  = 2000
	maxCalls     = 200
	maxDumps     = 5
	maxDumpSize  = 8 << 20
	maxTextsSize = 32 << 20
)

type sessionList struct {
	Schema   int       `json:"schemaVersion"`
	Total    int       `json:"total"`
	Problem  string    `json:"problem,omitempty"`
	Sessions []session `json:"sessions"`
}

type session struct {
	ID        string    `json:"id"`
	Parent    string    `json:"parent,omitempty"`
	Source    string    `json:"source"`
	Model     string    `json:"model"`
	Provider  string    `json:"provider"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	EndReason string    `json:"endReason,omitempty"`
	Messages  int64     `json:"messages"`
	ToolCalls int64     `json:"toolCalls"`
}

// moment is zero for a number that is no time.
func moment(seconds float64) time.Time {
	if seconds > 0 && seconds < 1e11 {
		return time.Unix(int64(seconds), 0).UTC()
	}
	return time.Time{}
}

func (m *maker) addSessions() (outlines []statedb.Outline, problem string) {
	var list sessionList
	db, err := statedb.Open(m.Home.Database())
	if err == nil {
		outlines, err = db.Outlines()
		list.Schema = db.Schema
		for i, o := range outlines[:min(len(outlines), maxSessions)] {
			if !o.Compacted {
				continue
			}
			if s, err := db.Session(o.ID, statedb.WithRows); err == nil {
				ids, calls := m.originals(db, s)
				outlines[i].Messages, outlines[i].ToolCalls = int64(len(ids)), calls
			}
		}
		db.Close()
		err = cmp.Or(err, statedb.Sound(m.Home.Database()))
	}
	if errors.Is(err, fs.ErrNotExist) {
		list.Problem = "there is no state.db"
	} else if err != nil {
		list.Problem = "state.db is damaged or cannot be read: " + m.problem(err)
	}
	list.Total = len(outlines)
	for _, o := range outlines[:min(len(outlines), maxSessions)] {
		list.Sessions = append(list.Sessions, session{m.session(o.ID), m.session(o.Parent), m.use(word(o.Source)), m.use(o.Model), m.use(o.Provider),
			moment(o.StartedAt), moment(o.EndedAt), word(o.EndReason), o.Messages, o.ToolCalls})
	}
	m.add("session-metadata.json", encode(list), "ids, models and counts of "+count(len(list.Sessions), "session"), list.Problem)
	return outlines, list.Problem
}

// originals returns a compacted session's rows without the copies, and counts their tool calls.
// If the record cannot tell them apart, all are taken.
func (m *maker) originals(db *statedb.DB, s *statedb.Session) (ids []int64, calls int64) {
	_, err := convert.Convert(db, s, convert.Progress{}, m.scrubber.Redactor, func(_ time.Time, payload eventlog.Payload) error {
		switch p := payload.(type) {
		case *eventlog.User:
			ids = append(ids, p.Native.RowID)
		case *eventlog.Assistant:
			ids = append(ids, p.Native.RowID)
		case *eventlog.Result:
			ids = append(ids, p.Native.RowID)
		case *eventlog.Call:
			ids = append(ids, p.Native.RowID)
			calls = calls + 1
		}
		return nil
	})
	if err != nil {
		return s.RowIDs, calls
	}
	slices.Sort(ids)
	return slices.Compact(ids), calls
}

// active returns the id of the session that a full bundle takes, or "".
func (m *maker) active(sessions []statedb.Outline) (string, error) {
	if m.Session != "" {
		var ids []string
		for _, s := range sessions {
			if s.ID == m.Session {
				return s.ID, nil
			}
			if strings.HasPrefix(s.ID, m.Session) || strings.HasSuffix(s.ID, m.Session) {
				ids = append(ids, s.ID)
			}
		}
		if len(ids) != 1 {
			return "", fmt.Errorf("%q matches %s in %s", m.Session, count(len(ids), "session"), m.Home.Database())
		}
		return ids[0], nil
	}
	if len(sessions) == 0 {
		return "", nil
	}
	byPerson := func(s statedb.Outline) bool { return s.Messages > 0 && s.Source != "cron" && s.Source != "subagent" }
	return sessions[max(0, slices.IndexFunc(sessions, byPerson))].ID, nil
}

type message struct {
	At        time.Time `json:"at,omitzero"`
	Role      string    `json:"role"`
	Content   string    `json:"content"`
	Reasoning string    `json:"reasoning,omitempty"`
	Tool      string    `json:"tool,omitempty"`
	CallID    string    `json:"callId,omitempty"`
	Active    bool      `json:"active"`
}

type call struct {
	At        time.Time `json:"at,omitzero"`
	ID        string    `json:"id"`
	Tool      string    `json:"tool"`
	Arguments any       `json:"arguments"`
}

func (m *maker) addFull(sessions []statedb.Outline, problem string) error {
	id, err := m.active(sessions)
	if err != nil {
		return err
	}
	if id != "" {
		problem = ""
	} else if problem == "" {
		problem = "there is no session"
	}
	messages, calls, err := m.conversation(id, slices.ContainsFunc(sessions, func(s statedb.Outline) bool { return s.ID == id && s.Compacted }))
	problem = cmp.Or(m.problem(err), problem)
	calls = calls[max(0, len(calls)-maxCalls):]
	m.add(fullFolder+"messages.json", encode(messages), "the last "+count(len(messages), "message")+" of "+cmp.Or(m.session(id), "no session"), problem)
	m.add(fullFolder+"tool-calls.json", encode(calls), "the arguments of its last "+count(len(calls), "tool call"), problem)
	m.addDumps(id)
	return nil
}

func (m *maker) conversation(id string, compacted bool) (messages []message, calls []call, err error) {
	if id == "" {
		return nil, nil, nil
	}
	db, err := statedb.Open(m.Home.Database())
	if err != nil {
		return nil, nil, err
	}
	defer db.Close()
	s, err := db.Session(id, statedb.WithRows)
	if err != nil {
		return nil, nil, err
	}
	ids, size := s.RowIDs, 0
	if compacted {
		ids, _ = m.originals(db, s)
	}
	ids = ids[max(0, len(ids)-maxMessages):]
	slices.Reverse(ids)
	for row, rowErr := range db.Rows(ids) {
		err = cmp.Or(err, rowErr)
		if rowErr != nil {
			break
		}
		size += len(row.Content) + len(row.Calls) + len(row.Reasoning)
		if size > maxTextsSize {
			break
		}
		err = cmp.Or(err, row.Damage)
		clean, at := m.scrubber.text, moment(row.Time)
		messages = append(messages, message{at, row.Role, clean(row.Content), clean(row.Reasoning), row.ToolName, row.CallID, row.Active})
		var made []call
		for _, item := range jsonobj.Items([]byte(row.Calls)) {
			o := jsonobj.Parse(item)
			if len(o) == 0 {
				continue
			}
			function := jsonobj.Parse(o.Get("function"))
			var arguments any = cmp.Or(function.String("arguments"), string(function.Get("arguments")))
			if decoded := new(any); json.Unmarshal([]byte(arguments.(string)), decoded, jsonobj.Loose) == nil {
				arguments = *decoded
			}
			made = append(made, call{at, o.String("id"), function.String("name"), m.scrubber.value("", arguments)})
		}
		calls = append(made, calls...)
	}
	slices.Reverse(messages)
	return messages, calls, err
}

// addDumps takes the requests that Hermes saved in a session, with the responses to those that failed.
func (m *maker) addDumps(id string) {
	dir := filepath.Join(m.Home.Dir, "sessions")
	names, _ := fs.Glob(os.DirFS(dir), "request_dump_*.json")
	taken := 0
	for _, name := range slices.Backward(names) { // a session's sort by their time
		if id == "" || taken == maxDumps {
			break
		}
		if ownID().MatchString(id) && !strings.Contains(name, id) {
			continue
		}
		text, err := readEnd(filepath.Join(dir, name))
		var dump map[string]any
		if len(text) > maxDumpSize {
			err = fmt.Errorf("it is over %d MiB", maxDumpSize>>20)
		} else if err == nil && json.Unmarshal([]byte(text), &dump, jsonobj.Loose) != nil {
			err = errors.New("it is not valid JSON")
		}
		if !strings.Contains(name, id) && dump["session_id"] != id {
			continue
		}
		taken++
		m.add(fmt.Sprintf("%srequests/%d.json", fullFolder, taken), encode(m.scrubber.value("", dump)), "a saved request and any response, without headers", m.problem(err))
	}
}
