package conf

import (
	"strings"
	"sync"

	"herma/internal/base/lazy"
)

// An envLine is a line of a .env file that is neither blank nor a plain comment.
//
// Hermes reads the file in two ways that can disagree: python-dotenv fills the
// environment, and a simpler line reader serves the configuration commands.
type envLine struct {
	Number int
	Text   string // the line, without a comment sign before it
	Name   string
	// Value is python-dotenv's reading, with ${NAME} filled in from earlier
	// lines where they set it. It is empty if the line is Broken.
	Value string
	// LineValue is the line reader's reading.
	LineValue string
	Commented bool // the line is commented out
	Broken    bool // python-dotenv skips the line with a warning
	Multiline bool // Value goes on in the next line
	Inner     bool // the line lies inside the value of an earlier one
}

var (
	// envBinding has groups for the name, and for the value in single quotes,
	// in double quotes and bare.
	envBinding = lazy.Regexp(`^[ \t]*(?:export[ \t]+)?('[^'\n]+'|[^=#\s]+)[ \t]*` +
		`(?:=[ \t]*(?:'((?:\\'|[^'])*)'|"((?:\\"|[^"])*)"|([^'"\s][^\n]*|)))?[ \t]*(?:#[^\n]*)?(?:\n|$)`)
	envCommentedOut = lazy.Regexp(`^[ \t]*#[# \t]*((?:export[ \t]+)?[A-Za-z_][\w.]*[ \t]*=.*)`)
	envComment      = lazy.Regexp(`\s+#.*`)
	// reference has groups for the variable and its default.
	reference = lazy.Regexp(`\$\{(?:env:)?([^}:]*)(?::-([^}]*))?\}`)

	singleQuoteEscapes = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\\`, `\`, `\'`, `'`) })
	lineReaderEscapes  = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\\`, `\`, `\"`, `"`) })
	doubleQuoteEscapes = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`,
			`\a`, "\a", `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v")
	})
)

// parseEnv reads the text of a .env file.
func parseEnv(text string) []envLine {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var lines []envLine
	set := map[string]string{}
	at, valueEnd := 0, 0
	for i, raw := range strings.Split(text, "\n") {
		start := at
		at += len(raw) + 1
		line := envLine{Number: i + 1, Text: strings.TrimSpace(raw), Inner: start < valueEnd}
		source := text[start:]
		if m := envCommentedOut().FindStringSubmatch(raw); m != nil {
			line.Commented = true
			line.Text = strings.TrimSpace(m[1])
			source = m[1]
		} else if line.Text == "" || line.Text[0] == '#' {
			continue
		}
		line.readAsLine()
		length := line.readAsDotenv(source)
		line.Value = expand(line.Value, set)
		if !line.Commented && !line.Inner && !line.Broken {
			set[line.Name], valueEnd = line.Value, start+length
		}
		lines = append(lines, line)
	}
	return lines
}

func (l *envLine) readAsLine() {
	name, value, _ := strings.Cut(strings.TrimPrefix(l.Text, "export "), "=")
	l.Name = strings.TrimSpace(name)
	l.LineValue = strings.TrimSpace(value)
	if v := l.LineValue; len(v) >= 2 && v[0] == v[len(v)-1] {
		switch v[0] {
		case '"':
			l.LineValue = lineReaderEscapes().Replace(v[1 : len(v)-1])
		case '\'':
			l.LineValue = v[1 : len(v)-1]
		}
	}
}

// readAsDotenv reads the binding at the start of text and returns its length.
func (l *envLine) readAsDotenv(text string) int {
	m := envBinding().FindStringSubmatch(text)
	if m == nil {
		l.Broken = true
		return 0
	}
	l.Name = strings.Trim(m[1], "'")
	l.Value = singleQuoteEscapes().Replace(m[2]) + doubleQuoteEscapes().Replace(m[3]) +
		strings.TrimSpace(envComment().ReplaceAllString(m[4], ""))
	l.Multiline = strings.Contains(m[2]+m[3], "\n")
	return len(m[0])
}

// maxExpanded stops lines that each repeat the one before from filling the memory.
const maxExpanded = 64 << 10

// expand fills in references to the variables that are set, and defaults for
// those that have one. It leaves the others as they are.
func expand(value string, set map[string]string) string {
	room := maxExpanded
	return reference().ReplaceAllStringFunc(value, func(ref string) string {
		m := reference().FindStringSubmatch(ref)
		if v, ok := set[m[1]]; ok && len(v) <= room {
			room -= len(v)
			return v
		}
		if m[2] != "" {
			return m[2]
		}
		return ref
	})
}
