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
)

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
	} else {
		problem = cmp.Or(problem, "there is no session")
	}
	messages, calls, err := m.conversation(id,
		slices.ContainsFunc(sessions, func(s statedb.Outline) bool { return s.ID == id && s.Compacted }))
	problem = cmp.Or(m.problem(err), problem)
	calls = calls[max(0, len(calls)-maxCalls):]
	m.add(fullFolder+"messages.json", encode(messages),
		"the last "+count(len(messages), "message")+" of "+cmp.Or(m.session(id), "no session"), problem)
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
		clean, at := m.scrubber.text, timeOf(row.Time)
		messages = append(messages, message{
			At: at, Role: row.Role, Content: clean(row.Content), Reasoning: clean(row.Reasoning),
			Tool: row.ToolName, CallID: row.CallID, Active: row.Active,
		})
		calls = append(m.callsOf(row), calls...)
	}
	slices.Reverse(messages)
	return messages, calls, err
}

// callsOf returns a row's tool calls, with their arguments decoded where they are JSON, and scrubbed.
func (m *maker) callsOf(row *statedb.Row) (calls []call) {
	for _, item := range jsonobj.Items([]byte(row.Calls)) {
		o := jsonobj.Parse(item)
		if len(o) == 0 {
			continue
		}
		function := jsonobj.Parse(o.Get("function"))
		text := cmp.Or(function.String("arguments"), string(function.Get("arguments")))
		var arguments any
		if json.Unmarshal([]byte(text), &arguments, jsonobj.Loose) != nil {
			arguments = text
		}
		calls = append(calls, call{
			At: timeOf(row.Time), ID: o.String("id"), Tool: function.String("name"), Arguments: m.scrubber.value("", arguments),
		})
	}
	return calls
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
		m.add(fmt.Sprintf("%srequests/%d.json", fullFolder, taken), encode(m.scrubber.value("", dump)),
			"a saved request and any response, without headers", m.problem(err))
	}
}
