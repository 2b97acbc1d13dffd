package debugbundle

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"herma/integrations"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
)

// A template is a message as Hermes's source spells it: text, with a slot between each two pieces.
type template struct {
	pieces []string
	// numeric says for each slot whether only a number can stand there.
	numeric []bool
}

// source is what the code of Hermes and of herma's plugin says. That is public, and so safe to repeat.
type source struct {
	code      string
	templates []template
	// names are the settings and their values, tools, functions, hosts and exceptions.
	names map[string]bool
}

const pyString = `[fr]?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')`

var (
	messageCall  = lazy.Regexp(`^[\w.]*\(\s*((?:` + pyString + `\s*)+)`)
	literal      = lazy.Regexp(pyString)
	percentSlot  = lazy.Regexp(`%[-#0+]?\d*(?:\.\d+)?[sdrfxi]`)
	braceSlot    = lazy.Regexp(`\{[^{}]*\}`)
	quotedName   = lazy.Regexp(`"([a-z][a-z0-9_-]*)"`)
	toolName     = lazy.Regexp(`^\s*name="(\w+)"`)
	functionName = lazy.Regexp(`^(\w+_\w+)`)
	hostName     = lazy.Regexp(`^([a-z0-9.-]+)`)
	className    = lazy.Regexp(`^(?:\w+\.)*(\w+(?:Error|Exception))\b`)
)

// eachAfter visits the first group of a pattern wherever that follows a mark. Finding the marks first
// is many times quicker than one search of the 20 MB.
func eachAfter(text string, pattern *regexp.Regexp, visit func(string), marks ...string) {
	for _, mark := range marks {
		for _, rest, found := strings.Cut(text, mark); found; _, rest, found = strings.Cut(rest, mark) {
			if m := pattern.FindStringSubmatch(rest[:min(len(rest), 1000)]); m != nil {
				visit(strings.Clone(m[1]))
			}
		}
	}
}

// codeFolders are those of Hermes's own Python packages.
var codeFolders = []string{
	"agent", "gateway", "hermes_cli", "tools", "cron", "plugins", "providers", "tui_gateway", "acp_adapter",
}

// readSource reads the code in a folder, which may be "" or hold other packages too.
func readSource(code string) *source {
	s := &source{code: code, names: map[string]bool{}}
	for _, file := range integrations.HermesPlugin() {
		eachAfter(string(file.Data), messageCall(), s.addTemplate, ".warning", ".error", ".exception")
	}
	if code == "" {
		return s
	}
	files, _ := fs.Glob(os.DirFS(code), "*.py")
	for _, dir := range codeFolders {
		_ = fs.WalkDir(os.DirFS(code), dir, func(name string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(name, ".py") {
				files = append(files, name)
			}
			return nil
		})
	}
	name := func(text string) { s.names[text] = true }
	for _, file := range files {
		text := fsutil.ReadOrEmpty(filepath.Join(code, file)) // without it, more is left out
		eachAfter(text, messageCall(), s.addTemplate, ".debug", ".info", ".warning", ".error", ".exception", ".critical",
			"raise ")
		eachAfter(text, functionName(), name, "def ")
		eachAfter(text, toolName(), name, "registry.register(")
		eachAfter(text, hostName(), name, `"https://`)
		eachAfter(text, className(), name, "class ", "except ", "raise ")
		if strings.HasPrefix(file, "hermes_cli/config") {
			for _, m := range quotedName().FindAllStringSubmatch(text, -1) {
				name(m[1])
			}
		}
	}
	// The one that explains most of a message comes first.
	slices.SortStableFunc(s.templates, func(a, b template) int { return b.weight() - a.weight() })
	return s
}

func (t template) weight() int { return len(strings.Join(t.pieces, "")) }

// addTemplate takes Python string literals that stand side by side.
func (s *source) addTemplate(literals string) {
	t := template{pieces: []string{""}}
	for _, spelled := range literal().FindAllString(literals, -1) {
		slot := percentSlot()
		if spelled[0] == 'f' {
			slot = braceSlot()
		}
		text := strings.TrimLeft(spelled, "fr")
		text = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\n`, "\n", "%%", "\x00").Replace(text[1 : len(text)-1])
		slots := slot.FindAllString(text, -1)
		for i, piece := range slot.Split(text, -1) {
			if i > 0 {
				verb := strings.TrimSuffix(slots[i-1], "}")
				numeric := strings.ContainsAny(verb[len(verb)-1:], "dfi") && (verb[0] == '%' || strings.Contains(verb, ":."))
				t.pieces = append(t.pieces, "")
				t.numeric = append(t.numeric, numeric)
			}
			t.pieces[len(t.pieces)-1] += strings.ReplaceAll(piece, "\x00", "%")
		}
	}
	// One of next to no text would fit any message.
	if t.weight() >= 8 {
		s.templates = append(s.templates, t)
	}
}

// fit returns what stands in each slot, if the message was made from the template.
func (t template) fit(message string) (values []string, ok bool) {
	rest, ok := strings.CutPrefix(message, t.pieces[0])
	last := len(t.pieces) - 1
	if !ok || last == 0 {
		return nil, ok && rest == ""
	}
	rest, ok = strings.CutSuffix(rest, t.pieces[last])
	if !ok {
		return nil, false
	}
	for _, piece := range t.pieces[1:last] {
		var value string
		value, rest, ok = strings.Cut(rest, piece)
		if !ok {
			return nil, false
		}
		values = append(values, value)
	}
	return append(values, rest), true
}
