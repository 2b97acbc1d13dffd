package export

import (
	"fmt"
	"io"
	"strings"

	"herma/internal/view/markdown"
	"herma/internal/view/timeline"
)

// maxToolText is how many characters of a tool's input or output a Markdown report shows.
const maxToolText = 4000

// Plain spells out the characters that a terminal would obey, other than line ends and tabs.
type Plain func(string) string

// document is Markdown in which session text stands only in code, where nothing is markup.
type document struct {
	strings.Builder
	plain Plain
}

func (d *document) printf(format string, args ...any) { _, _ = fmt.Fprintf(d, format, args...) }

func (d *document) code(text string) string {
	text = strings.ReplaceAll(d.plain(text), "\n", `\n`)
	if text == "" || strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return markdown.Fence(text, 1) + text + markdown.Fence(text, 1)
}

func (d *document) block(language, text string) {
	text = strings.TrimRight(d.plain(text), "\n")
	if text != "" {
		fence := markdown.Fence(text, 3)
		d.printf("\n%s%s\n%s\n%s\n", fence, language, text, fence)
	}
}

func (d *document) clipped(text string) {
	kept := 0
	for i := range text {
		kept++
		if kept > maxToolText {
			d.block("text", text[:i])
			d.printf("\n%d more bytes are in the log.\n", len(text)-i)
			return
		}
	}
	d.block("text", text)
}

// Markdown writes a report.
func (s *Session) Markdown(w io.Writer, plain Plain) error {
	d := &document{plain: plain}
	d.printf("# %s\n\n", d.code(s.Name()))
	for _, fact := range s.facts() {
		d.printf("- **%s:** %s\n", fact[0], d.code(fact[1]))
	}
	d.printf("\n%s\n", caveat)
	if len(s.Files) > 0 {
		d.printf("\n## Files\n\n")
	}
	for _, f := range s.Files {
		d.printf("- %s: %s\n", d.code(f.Path), d.code(stateOf(f)))
	}
	d.printf("\n## Conversation\n")
	for _, step := range s.steps {
		d.printf("\n### %s, event %d, %s\n", step.heading(), step.seq, step.at.Format(timeLayout))
		if step.thinking != "" {
			d.printf("\nThinking:\n")
			d.clipped(step.thinking)
		}
		d.block("text", step.text)
		for _, c := range step.calls {
			d.call(c)
		}
	}
	_, err := io.WriteString(w, d.String())
	return err
}

func (d *document) call(c *call) {
	d.printf("\n#### %s: %s\n", d.code(c.name), c.status())
	// A diff says all that the arguments and the result of its edit do.
	if len(c.edits) != 1 || c.edits[0].diff == "" {
		if c.request != nil {
			d.clipped(timeline.Readable(string(c.request.Input)))
		}
		if c.result != nil {
			d.clipped(timeline.Output(c.result))
		}
	}
	for _, e := range c.edits {
		d.printf("\n%s: %s\n", d.code(e.Path), d.code(e.state()))
		d.block("diff", e.diff)
	}
}
