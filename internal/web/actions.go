package web

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/view/viewer"
)

const (
	actionVersion = 1
	// longestAction leaves time for a cron job that is run again.
	longestAction = 15 * time.Minute
	actionsShown  = 50
)

// An action is one of herma's commands, which the page runs as a user would. So it has the same result.
type action struct {
	command []string
	// options are those that the request may give, and needsTarget says that it must give a target.
	options                  []string
	takesTarget, needsTarget bool
}

var actions = map[string]action{
	"approve": {command: []string{"approve"}, options: []string{"always", "run"}, takesTarget: true, needsTarget: true},
	"deny":    {command: []string{"deny"}, takesTarget: true, needsTarget: true},
	"pause":   {command: []string{"pause"}, options: []string{"for", "job", "profile"}},
	"resume":  {command: []string{"resume"}, options: []string{"job", "profile"}},
	"stop":    {command: []string{"stop"}, takesTarget: true, needsTarget: true},
	"lift":    {command: []string{"limits", "lift"}, options: []string{"for", "end"}, takesTarget: true},
	"mute":    {command: []string{"notify", "mute"}, options: []string{"for"}, takesTarget: true, needsTarget: true},
	"unmute":  {command: []string{"notify", "unmute"}, takesTarget: true, needsTarget: true},
}

// arguments turns a request's fields into a command line. No text can become a flag that the action does not list.
func (a action) arguments(fields map[string]string) ([]string, error) {
	arguments := slices.Clone(a.command)
	for name, value := range fields {
		if !slices.Contains(a.options, name) && (name != "target" || !a.takesTarget) {
			return nil, fmt.Errorf("this action takes no %q", name)
		}
		if value == "" { // to a command, an empty job or target may mean all
			return nil, fmt.Errorf("the %s is empty", name)
		}
	}
	for _, name := range a.options {
		if value, isGiven := fields[name]; isGiven {
			arguments = append(arguments, "--"+name+"="+value)
		}
	}
	switch target := fields["target"]; {
	case target != "":
		return append(arguments, "--", target), nil
	case a.needsTarget:
		return nil, fmt.Errorf("%s needs a target", a.command[len(a.command)-1])
	}
	return arguments, nil
}

// A Done is a line of actions.jsonl, and the answer to an action.
type Done struct {
	Version int               `json:"version"`
	At      time.Time         `json:"at"`
	Action  string            `json:"action"`
	Fields  map[string]string `json:"fields"`
	// From and Browser are all that the page knows of who it was. Forwarded is what a proxy in between says.
	From      string `json:"from"`
	Forwarded string `json:"forwarded,omitempty"`
	Browser   string `json:"browser"`
	OK        bool   `json:"ok"`
	// Output is what the command printed.
	Output string `json:"output"`
}

func (s *server) actionsPath() string { return filepath.Join(s.Store.Dir(), "actions.jsonl") }

func (s *server) act(w http.ResponseWriter, r *http.Request) {
	chosen, isKnown := actions[r.PathValue("action")]
	if !isKnown || s.Control == nil {
		http.NotFound(w, r)
		return
	}
	from, _, _ := net.SplitHostPort(r.RemoteAddr)
	done := Done{
		Version: actionVersion, At: s.Now().UTC(), Action: r.PathValue("action"), From: from,
		Forwarded: words.Clip(r.Header.Get("X-Forwarded-For"), 100), Browser: words.Clip(r.UserAgent(), 200),
	}
	var arguments []string
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, 4096), &done.Fields)
	if err == nil {
		arguments, err = chosen.arguments(done.Fields)
	}
	if err != nil {
		http.Error(w, "Nothing was done: "+err.Error(), http.StatusBadRequest)
		return
	}
	// A phone that loses its connection must not cut a command off.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), longestAction)
	defer cancel()
	output, err := s.Control.Run(ctx, arguments)
	if done.OK, done.Output = err == nil, strings.TrimSpace(output); done.Output == "" && err != nil {
		done.Output = err.Error()
	}
	line, err := json.Marshal(done, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	// The line starts on its own even after one that a crash has torn.
	if err := cmp.Or(err, fsutil.Append(s.actionsPath(), fmt.Appendf(nil, "\n%s\n", line))); err != nil {
		done.Output += "\nThis could not be logged: " + err.Error()
	}
	viewer.AsJSON(func(*http.Request) (any, error) { return done, nil })(w, r)
}

// actionLog returns the latest actions, the last first.
func (s *server) actionLog(*http.Request) (any, error) {
	var all []Done
	file, err := os.Open(s.actionsPath())
	if err != nil {
		return all, fsutil.IgnoreMissing(err)
	}
	defer file.Close()
	for line, err := range eventlog.Lines(file) {
		if err != nil {
			return nil, err
		}
		var done Done
		if json.Unmarshal(line.Bytes, &done) == nil {
			all = append(all, done)
		}
	}
	slices.Reverse(all)
	return viewer.First(all, actionsShown), nil
}
