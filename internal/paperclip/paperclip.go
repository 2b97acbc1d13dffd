package paperclip

import (
	"cmp"
	"strings"
	"time"

	"herma/internal/record/store"
)

// AdapterType is the name of Paperclip's own Hermes adapter, which this one takes over.
const AdapterType = "hermes_local"

// Adapter answers Paperclip.
type Adapter struct {
	Store *store.Store
	// Environ is the environment of Paperclip's server.
	Environ []string
	Now     func() time.Time
}

// Object is a JSON object of Paperclip's, whose members vary by release.
type Object map[string]any

// get follows names joined by dots.
func (o Object) get(path string) (value any) {
	value = map[string]any(o)
	for name := range strings.SplitSeq(path, ".") {
		members, _ := value.(map[string]any)
		value = members[name]
	}
	return value
}

// text returns the first of the paths that leads to a string which is not empty.
func (o Object) text(paths ...string) string {
	for _, path := range paths {
		if text, _ := o.get(path).(string); text != "" {
			return text
		}
	}
	return ""
}

func (o Object) object(path string) Object {
	members, _ := o.get(path).(map[string]any)
	return members
}

func (o Object) list(path string) []any {
	items, _ := o.get(path).([]any)
	return items
}

// Request is the context that Paperclip gives a call. Only a run has more than Config.
type Request struct {
	RunID        string `json:"runId"`
	AuthToken    string `json:"authToken"`
	Agent        Object `json:"agent"`
	Runtime      Object `json:"runtime"`
	Config       Object `json:"config"`
	Context      Object `json:"context"`
	RuntimeTools Object `json:"runtimeTools"`
	Target       Object `json:"executionTarget"`
}

// fact looks in the context, and then in the config, where the oldest servers put a task.
func (r *Request) fact(name string, others ...string) string {
	return cmp.Or(r.Context.text(append([]string{name}, others...)...), r.Config.text(name))
}

func (r *Request) taskID() string {
	return r.fact("taskId", "issueId", "paperclipIssue.id", "paperclipWake.issue.id")
}

func (r *Request) commentID() string {
	return r.fact("commentId", "wakeCommentId", "paperclipWakeComment.id", "paperclipWake.latestCommentId")
}

func (r *Request) wakeReason() string { return r.fact("wakeReason", "paperclipWake.reason") }

// A Message goes to Paperclip while a run lasts. One of its fields is set.
type Message struct {
	// Log is a line of the run's transcript.
	Log   string `json:"log,omitempty"`
	Meta  Object `json:"meta,omitempty"`
	Spawn Object `json:"spawn,omitempty"`
}
