package track

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/hermes"
)

// Hermes's tools by what they do to files. Any other tool, such as an MCP server's, may write anywhere.
const (
	// delegate_task and tool_call only start calls, which are tracked on their own.
	readingTools = `read_file search_files todo todo_list tool_search tool_describe tool_call clarify web_search web_extract
		x_search session_search vision_analyze video_analyze skills_list skill_view delegate_task mixture_of_agents
		browser_navigate browser_snapshot browser_scroll browser_back browser_get_images browser_vision`
	fileTools = `write_file patch`
	// outwardTools act on other systems, and on no file.
	outwardTools = `send_message browser_click browser_type browser_press browser_console ha_call_service`
	// backendTools run where terminal.backend says, which may be a container or another machine.
	backendTools = `terminal execute_code process process_manage write_file patch`
)

// hermesTools maps each tool that writes only files of Hermes's own to those.
var hermesTools = map[string]string{
	"memory": "memories", "skill_manage": "skills", "cronjob": "cron/jobs.json", "cronjob_manage": "cron/jobs.json",
}

func oneOf(word, list string) bool {
	return strings.Contains(list, word) && slices.Contains(strings.Fields(list), word)
}

// reach is where a call may write, as far as its text shows.
type reach struct {
	// anywhere says that it may write files which it does not name.
	anywhere bool
	// folders are those in which it runs.
	folders []string
	// named are the paths that it names. The value says that this takes in all that is below, as for "rm -r".
	named map[string]bool
	// mentioned are paths in a script that it runs.
	mentioned []string
	// around are the places in which it writes to paths that it learns as it runs. The value says that it may remove them.
	around map[string]bool
	// writesUnplaced and removesUnplaced say that it does so to a path that may be anywhere.
	writesUnplaced, removesUnplaced bool
	// beyond is what it does outside files.
	beyond []string
}

func (r *reach) isEmpty() bool { return !r.anywhere && len(r.named)+len(r.beyond) == 0 }

// MayWrite reports whether a call is to be tracked. command is that of a terminal call.
func MayWrite(tool, command string) bool {
	if tool == "terminal" {
		return !onlyReads(command)
	}
	return !oneOf(tool, readingTools)
}

var patchedFile = lazy.Regexp(`(?m)^\*\*\*\s*(?:Update|Add|Delete|Move)\s+File:\s*(.+?)(?:\s*->\s*(.+?))?\s*$`)

// reachOf reads a call that runs in a folder.
func reachOf(home hermes.Home, tool string, args jsonobj.Object, dir string, getenv func(string) string) *reach {
	r := &reach{named: map[string]bool{}, around: map[string]bool{}}
	w := &walk{reach: r, at: dir, getenv: getenv, variables: map[string]string{}}
	switch {
	case oneOf(tool, readingTools):
	case oneOf(tool, outwardTools):
		r.beyond = []string{tool}
	case hermesTools[tool] != "":
		w.name(fsutil.RealPath(filepath.Join(home.Dir, hermesTools[tool])), true)
	case oneOf(tool, fileTools):
		w.name(w.fromHome(args.String("path")), false)
		for _, match := range patchedFile().FindAllStringSubmatch(args.String("patch"), -1) {
			w.name(w.fromHome(match[1]), false)
			w.name(w.fromHome(match[2]), false)
		}
	default:
		r.anywhere, r.folders = true, []string{dir}
		w.tool(tool, args)
	}
	return r
}

func (w *walk) tool(tool string, args jsonobj.Object) {
	switch tool {
	case "terminal":
		w.enter(w.fromHome(cmp.Or(args.String("workdir"), ".")))
		w.script(args.String("command"))
		w.concludeIndirect()
		if args.Is("background", "true") {
			w.beyond = append(w.beyond, inBackground)
		}
	case "execute_code":
		w.code(args.String("code"))
	default:
		w.arguments(args.Join(), 0)
		if strings.HasPrefix(tool, "mcp") {
			w.beyond = append(w.beyond, tool)
		}
	}
}

// arguments takes each string in the JSON of a tool that is not known for a path, or for text with paths in it.
func (w *walk) arguments(value []byte, depth int) {
	if text, isString := jsonobj.Unquote(value); isString {
		w.operand(w.fromHome(text))
		return
	}
	if depth < mostNesting && len(value) > 0 && (value[0] == '{' || value[0] == '[') {
		for _, item := range jsonobj.Items(value) {
			w.arguments(item, depth+1)
		}
	}
}

// pathInCode finds a quoted string, or a path that starts at the top or at a home.
var pathInCode = lazy.Regexp(`"([^"\n]+)"|'([^'\n]+)'|(?:^|[\s=>(])((?:/|~/|\$HOME/|\.\./)[^\s"'();|&<>]+)`)

// pathsIn returns what may be paths in a program's text.
func (w *walk) pathsIn(code string, depth int) (paths []string) {
	const most = 1000
	for _, match := range pathInCode().FindAllStringSubmatch(code, most) {
		text := match[1] + match[2] + match[3]
		if strings.Trim(text, `./~\ `) != "" {
			paths = append(paths, w.fromHome(strings.Replace(text, "$HOME/", "~/", 1)))
		}
		if match[3] == "" && depth < 2 && strings.Contains(text, " ") { // a command within the code
			paths = append(paths, w.pathsIn(text, depth+1)...)
		}
	}
	return paths
}

func (w *walk) code(text string) {
	for _, path := range w.pathsIn(text, 0) {
		w.name(path, false)
	}
}

func (w *walk) fromHome(path string) string { return fromHome(path, w.getenv) }

// absolute returns "" for a path that cannot be placed.
func (w *walk) absolute(path string) string {
	switch {
	case path == "" || strings.ContainsRune(path, 0):
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case w.at == "":
		return ""
	}
	return filepath.Join(w.at, path)
}

func (w *walk) name(path string, withAllBelow bool) {
	if path = w.absolute(path); path != "" {
		w.named[path] = w.named[path] || withAllBelow
	}
}
