package export

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
	"io"
	"strings"

	"herma/internal/base/words"
	"herma/internal/view/markdown"
	"herma/internal/view/timeline"
)

//go:embed page.css
var style string

// markup is a string that page.printf does not escape.
type markup string

type page struct {
	w     *bufio.Writer
	plain Plain
}

// printf escapes every argument that is not markup or a number.
func (p page) printf(format string, args ...any) {
	for i, arg := range args {
		switch arg.(type) {
		case markup, int:
		default:
			args[i] = html.EscapeString(p.plain(fmt.Sprint(arg)))
		}
	}
	_, _ = fmt.Fprintf(p.w, format, args...) // Flush reports the error
}

// HTML writes one page, which has no script and loads nothing.
func (s *Session) HTML(w io.Writer, plain Plain) error {
	p := page{bufio.NewWriter(w), plain}
	p.printf(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>
%s</style>
<h1>%s</h1>
<dl>
`, s.Name(), markup(style), s.Name())
	for _, fact := range s.facts() {
		p.printf("<dt>%s</dt><dd>%s</dd>\n", fact[0], fact[1])
	}
	p.printf("</dl>\n<p class=soft>%s</p>\n", caveat)
	if len(s.Files) > 0 {
		p.printf("<h2>Files</h2>\n")
	}
	for _, f := range s.Files {
		p.printf("<div><span class=path>%s</span> <span class=soft>%s</span></div>\n", f.Path, stateOf(f))
	}
	p.printf("<h2>Conversation</h2>\n")
	for _, step := range s.steps {
		p.step(step)
	}
	p.printf("</html>\n")
	return p.w.Flush()
}

func (p page) step(s *step) {
	class := "step"
	if s.undone {
		class += " undone"
	}
	p.printf(`<section class="%s" id=e%d><header><b>%s</b> · <a href="#e%d">event %d</a> · %s</header>`+"\n",
		class, s.seq, s.heading(), s.seq, s.seq, s.at.Format(timeLayout))
	if s.thinking != "" {
		p.printf("<details><summary class=soft>Thinking</summary><pre>\n%s</pre></details>\n", s.thinking)
	}
	if s.user {
		p.printf("<div class=prompt>%s</div>\n", s.text)
	} else if s.text != "" {
		p.printf("<div class=reply>")
		p.nodes(new(markdown.Renderer).Render(s.text))
		p.printf("</div>\n")
	}
	for _, c := range s.calls {
		p.call(c)
	}
	p.printf("</section>\n")
}

// nodes relies on package markdown for tags from a fixed set, and for safe links.
func (p page) nodes(nodes []markdown.Node) {
	for _, n := range nodes {
		switch {
		case n.Tag == "":
		case n.Tag == "a":
			p.printf(`<a href="%s" rel="noreferrer nofollow">`, n.Href)
		case n.Start != nil:
			p.printf("<ol start=%d>", *n.Start)
		default:
			p.printf("<%s>", n.Tag)
		}
		p.printf("%s", n.Text)
		p.nodes(n.Children)
		if n.Tag != "" && n.Tag != "hr" {
			p.printf("</%s>", n.Tag)
		}
	}
}

func (p page) call(c *call) {
	subject, class := "", "soft"
	if c.request != nil {
		subject = words.Clip(timeline.Subject(c.request), 120)
	}
	if c.result == nil || c.result.IsError {
		class = "failed"
	}
	p.printf("<details><summary><b>%s</b> <code>%s</code> <span class=%s>%s</span></summary>\n", c.name, subject, class, c.status())
	if c.request != nil {
		p.printf("<pre>\n%s</pre>\n", timeline.Readable(string(c.request.Input)))
	}
	if c.result != nil {
		p.printf("<pre>\n%s</pre>\n", timeline.Readable(c.result.Output))
	}
	p.printf("</details>\n")
	for _, e := range c.edits {
		p.printf("<details open><summary><span class=path>%s</span> <span class=soft>%s</span></summary>", e.Path, e.state())
		if _, hunks, found := strings.Cut(e.diff, "\n@@"); found {
			p.diff("@@" + hunks)
		}
		p.printf("</details>\n")
	}
}

func (p page) diff(hunks string) {
	p.printf("<pre>")
	for line := range strings.Lines(hunks) {
		switch line[0] {
		case '+':
			p.printf("<ins>%s</ins>", line)
		case '-':
			p.printf("<del class=line>%s</del>", line)
		default:
			p.printf("%s", line)
		}
	}
	p.printf("</pre>")
}
