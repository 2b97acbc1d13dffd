package history

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/backup/points"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
)

const (
	// longestCall is how long before a point a call may have been saved whose write came after it.
	longestCall = 10 * time.Minute
	// A command that names a file may only read it, so it counts only if the file changed within commandTime.
	commandTime = 30 * time.Second
)

// A Writer is a session that called a tool on a file between the version before and this one.
type Writer struct {
	Session string `json:"session"`
	Tool    string `json:"tool"`
}

type call struct {
	Writer
	at        time.Time
	profile   string
	arguments map[string]any
}

// AddWriters fills in the Writers of the versions, from the tool calls in the points' own sessions.
func (h *History) AddWriters(versions []Version) {
	var point, home string
	var calls []call
	for i := range versions {
		v := &versions[i]
		if v.Change == First {
			continue
		}
		if v.Point != point {
			point = v.Point
			calls, home = h.callsSince(point, v.since.Add(-longestCall))
		}
		for _, c := range calls {
			isInTime := !c.at.After(v.At.Add(time.Second)) && (v.was == nil || c.at.After(v.was.ModTime))
			if isInTime && c.mayWrite(v, home) {
				v.Writers = lists.AppendNew(v.Writers, c.Writer)
			}
		}
	}
}

// callsSince returns the recent tool calls in a point, and the home that it is of. What cannot be read names nobody.
func (h *History) callsSince(name string, since time.Time) (calls []call, home string) {
	state, err := h.folder.Open(name)
	if err != nil {
		return nil, ""
	}
	for _, e := range state.Entries {
		if e.HasImage() {
			calls = append(calls, h.callsIn(&e, since)...)
		}
	}
	slices.SortStableFunc(calls, func(a, b call) int { return a.at.Compare(b.at) })
	return calls, state.Manifest.Home
}

func (h *History) callsIn(database *points.Entry, since time.Time) (calls []call) {
	image, err := h.folder.Image(database)
	if err != nil {
		return nil
	}
	messages := image.Table("messages")
	column := func(name string) int { return 1 + slices.Index(messages.Columns, name) }
	session, timestamp, toolCalls := column("session_id"), column("timestamp"), column("tool_calls")
	profile, _ := homefiles.SplitProfile(database.Path)
	for _, chunk := range slices.Backward(messages.Chunks) {
		data, err := h.folder.Blobs.Get(chunk.Sum)
		isRecent := false
		_ = dbcopy.EachRow(data, len(messages.Columns), func(row []dbcopy.Value) error {
			if at := time.UnixMicro(int64(row[timestamp].Number() * 1e6)); at.After(since) {
				isRecent = true
				for _, c := range parseCalls(row[toolCalls].Bytes) {
					c.Session, c.at, c.profile = string(row[session].Bytes), at, profile
					calls = append(calls, c)
				}
			}
			return nil
		})
		if err != nil || !isRecent {
			break
		}
	}
	return calls
}

func parseCalls(column []byte) (calls []call) {
	var saved []struct {
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	}
	_ = json.Unmarshal(column, &saved, jsonobj.Loose) // what does not parse names no file
	for _, s := range saved {
		c := call{Writer: Writer{Tool: s.Function.Name}}
		_ = json.Unmarshal([]byte(s.Function.Arguments), &c.arguments, jsonobj.Loose)
		calls = append(calls, c)
		wrapped, _ := c.arguments["calls"].([]any) // from 0.22 the rarer tools are called through tool_call
		for _, inner := range wrapped {
			fields, _ := inner.(map[string]any)
			c.Tool, _ = fields["name"].(string)
			c.arguments, _ = fields["arguments"].(map[string]any)
			calls = append(calls, c)
		}
	}
	return calls
}

func (c *call) text(name string) string {
	text, _ := c.arguments[name].(string)
	return text
}

// mayWrite reports whether the call is one that writes the version's file.
func (c *call) mayWrite(v *Version, home string) bool {
	profile, name := homefiles.SplitProfile(v.Path)
	// The home may be spelt with a variable or a tilde.
	isNamedIn := func(text string) bool {
		return slices.ContainsFunc([]string{filepath.Base(home), "HERMES_HOME", "HERMES_HOME}"}, func(top string) bool {
			return strings.Contains(filepath.ToSlash(text), top+"/"+v.Path)
		})
	}
	switch c.Tool {
	case "write_file", "patch":
		return isNamedIn(c.text("path") + "\n" + c.text("patch"))
	case "terminal", "execute_code":
		return isNamedIn(c.text("command")+"\n"+c.text("code")) && v.At.Sub(c.at) < commandTime
	case "memory":
		return c.profile == profile &&
			name == map[bool]string{false: "memories/MEMORY.md", true: "memories/USER.md"}[c.text("target") == "user"]
	case "skill_manage":
		return c.profile == profile && strings.HasPrefix(name, "skills/") && c.namesSkillOf(name)
	case "cronjob", "cronjob_manage":
		return c.profile == profile && name == "cron/jobs.json" && c.text("action") != "list"
	}
	return false
}

// namesSkillOf reports whether the call, or one of its operations, is on the skill that a file belongs to.
func (c *call) namesSkillOf(file string) bool {
	names := []string{c.text("name")}
	operations, _ := c.arguments["operations"].([]any)
	for _, operation := range operations {
		fields, _ := operation.(map[string]any)
		name, _ := fields["name"].(string)
		names = append(names, name)
	}
	folders := strings.Split(path.Dir(file), "/")[1:]
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(folders, path.Base(name)) })
}
