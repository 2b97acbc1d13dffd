package edits

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"herma/internal/base/jsonobj"
)

// MaxKnown bounds the file contents that one session keeps in memory. Beyond it the files
// touched longest ago are forgotten.
const MaxKnown = 32 << 20

// MaxIdle is the longest rest between two turns over which files are taken to stay as they were.
const MaxIdle = 5 * time.Minute

// The kinds of edit.
const (
	Write  = "write"
	Patch  = "patch"
	Move   = "move" // the new name; the old one is a Delete
	Delete = "delete"
)

// What is known of a file whose content is not.
const (
	unknown = "unknown"
	absent  = "absent"
	existed = "existed"
)

// Edit is one change to one file.
type Edit struct {
	// Path is absolute unless the rows name no directory, as up to Hermes 0.13.
	Path, Kind string
	// Unproven is why the bytes are not known. If it is set, the fields below are not.
	Unproven string
	// Before is nil if the earlier content is not known; Prior is then absent, existed or unknown.
	Before *string
	Prior  string
	After  string
}

// file is what the rows have shown of one path.
type file struct {
	content *string
	// unread are results of read_file, page by page, that may hold the content; see decode.
	unread []jsonobj.Object
	prior  string // without content
	why    string // without content: what made it unknown, if it once was known
	// doubted says that something ran which may have changed it.
	doubted bool
	turn    int
	order   int
	// guessed is the relative path by which it was read, and guessedIn the directory assumed for it.
	guessed, guessedIn string
}

func (f *file) size() int {
	if f.content != nil {
		return len(*f.content)
	}
	size := 0
	for _, page := range f.unread {
		size += len(page.Get("content"))
	}
	return size
}

// Tracker follows the files of one line of sessions.
type Tracker struct {
	schema int
	dir    string // the shell's; see paths.go
	files  map[string]*file
	byName map[string][]string // keys of files, by their last element
	size   int
	turn   int
	order  int
	// lastCommand is the order of the latest shell command.
	lastCommand int
	forgotAt    int
	ancestors   []string
}

// New returns a Tracker for a database of the schema version.
func New(schema int) *Tracker {
	return &Tracker{schema: schema, files: map[string]*file{}, byName: map[string][]string{}}
}

// Enter begins a session that started in the directory, if that is known. A branch or a
// continuation keeps its ancestors' files and their shell.
func (t *Tracker) Enter(cwd string, ancestors []string) {
	if t.order == 0 && IsAbs(cwd) {
		t.dir = Clean(cwd)
	}
	t.ancestors = ancestors
	t.turn++
}

// NextTurn says that a user spoke, after the conversation had rested so long. Any turn may run in
// a new Hermes process, which no longer watches the files of earlier turns, and no row says so.
func (t *Tracker) NextTurn(idle time.Duration) {
	t.turn++
	if idle > MaxIdle {
		t.ForgetAll("anyone may have changed it while the conversation rested")
	}
}

// ForgetAll says that any file may have changed.
func (t *Tracker) ForgetAll(why string) {
	if t.forgotAt == t.order { // no call since the last time
		return
	}
	t.forgotAt = t.order
	for _, f := range t.files {
		t.forget(f, why)
	}
}

// Result takes a call that was answered, and returns the edits that it made.
// The result is nil if it was no JSON object.
func (t *Tracker) Result(tool string, args, result jsonobj.Object, failed bool) []Edit {
	t.order++
	switch tool {
	case "read_file":
		t.read(args, result, failed)
	case "write_file":
		return t.write(args, result, failed)
	case "patch":
		if args.String("mode") == "patch" {
			return t.patchMany(args, result, failed)
		}
		return t.patchOne(args, result, failed)
	case "terminal":
		t.command(args, result, failed)
	case "search_files", "todo", "todo_list", "tool_search", "tool_describe",
		"clarify", "web_search", "web_extract", "session_search", "vision_analyze":
	default:
		for _, member := range args {
			t.doubtMentioned(string(member.Value))
		}
	}
	return nil
}

// Unanswered takes a call that has no result, as after a kill. It may have run.
func (t *Tracker) Unanswered(tool string, args jsonobj.Object) {
	if tool != "read_file" {
		t.Result(tool, args, nil, false)
	}
}

// isFresh reports whether a file was last seen in this turn, and after the latest shell command.
func (t *Tracker) isFresh(f *file) bool { return f.turn == t.turn && f.order > t.lastCommand }

// remember replaces what is known of a path.
func (t *Tracker) remember(key string, f *file) {
	if old := t.files[key]; old != nil {
		t.forget(old, "")
	} else {
		t.byName[path.Base(key)] = append(t.byName[path.Base(key)], key)
	}
	f.turn, f.order, t.files[key] = t.turn, t.order, f
	t.size += f.size()
	if t.size <= MaxKnown {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(t.files), func(a, b string) int {
		return cmp.Or(t.files[a].order-t.files[b].order, strings.Compare(a, b))
	})
	for _, key := range oldestFirst {
		if t.size > MaxKnown/2 {
			t.forget(t.files[key], "its content was last seen too long before")
		}
	}
}

func (t *Tracker) forget(f *file, why string) {
	t.size -= f.size()
	if f.content != nil || f.unread != nil {
		f.why = why
	}
	f.content, f.unread, f.prior = nil, nil, unknown
}

// changed records an edit, and forgets every other spelling of the path.
func (t *Tracker) changed(key string, edit Edit) Edit {
	for _, other := range t.aliases(key) {
		t.forget(other, "it may have been changed under another path")
	}
	f := &file{prior: existed, why: "an earlier edit of it is unproven"}
	if edit.Kind == Delete {
		f = &file{prior: absent}
	} else if edit.Unproven == "" {
		f = &file{content: &edit.After}
	}
	t.remember(key, f)
	edit.Path = shown(key)
	return edit
}

func (t *Tracker) unproven(key, kind, why string) Edit {
	return t.changed(key, Edit{Kind: kind, Unproven: why})
}

// before returns what the file held just before the call with this result.
// Without content, the file's why is the reason.
func (t *Tracker) before(key string, result jsonobj.Object) file {
	f := file{prior: unknown}
	if known := t.files[key]; known != nil {
		f = *t.decode(known)
	}
	switch {
	case t.warned(key, result):
		return file{prior: existed, why: "Hermes warned that something else had changed it"}
	case f.doubted && (f.turn != t.turn || !t.watches(result)):
		return file{prior: unknown, why: "a command or tool may have changed it"}
	case f.content == nil && f.why == "":
		f.why = "its earlier content is not in the log"
	}
	return f
}

// warned reports whether Hermes saw that the file had been changed by others.
func (t *Tracker) warned(key string, result jsonobj.Object) bool {
	several := len(result.Strings("files_modified")) > 1
	for warning := range strings.SplitSeq(result.String("_warning"), " | ") {
		// After a branch or a rotation Hermes takes the parent session for a stranger.
		byAncestor := strings.Contains(warning, "never read it") &&
			slices.ContainsFunc(t.ancestors, func(id string) bool { return strings.Contains(warning, "'"+id+"'") })
		if strings.Contains(warning, "modified") && !byAncestor && (!several || strings.Contains(warning, path.Base(key))) {
			return true
		}
	}
	return false
}

// preserves reports whether the result is from Hermes 0.16 or later, which keeps a file's BOM and
// CRLF. An upgraded database holds older rows too, but only the newer ones resolve their paths.
func (t *Tracker) preserves(result jsonobj.Object) bool {
	modified := result.Strings("files_modified")
	return result.String("resolved_path") != "" || t.schema >= 14 && len(modified) > 1 && IsAbs(modified[0])
}

// watches reports whether the Hermes that gave the result warns of outside changes to files
// that it wrote, as it does from 0.13 on.
func (t *Tracker) watches(result jsonobj.Object) bool {
	return t.preserves(result) || 11 <= t.schema && t.schema < 14
}
