package export

import (
	_ "embed"
	"html"
	"html/template"
	"io"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/base/unidiff"
	"herma/internal/base/words"
	"herma/internal/view/markdown"
	"herma/internal/view/timeline"
	"herma/internal/view/transcript"
)

var (
	//go:embed page.css
	style string
	//go:embed page.html.tmpl
	pageTemplate string
)

// pageStep is a step as the template reads it.
type pageStep struct {
	Seq                           int
	Heading, Time, Thinking, Text string
	User, Undone                  bool
	Calls                         []pageCall
}

// pageCall is a call as the template reads it. Texts are its arguments and its result.
type pageCall struct {
	Name, Subject, Status string
	Failed                bool
	Texts                 []string
	Edits                 []edit
	// ReportedDiff and ReportedContent are Hermes's own account of the edits that are not proven.
	ReportedDiff    []string
	ReportedContent string
}

// HTML writes one page, which has no script and loads nothing.
func (s *Session) HTML(w io.Writer, plain Plain) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		// The template would also escape each "+", which makes a diff hard to read in the source.
		"text":      func(text string) template.HTML { return template.HTML(html.EscapeString(plain(text))) },
		"plain":     plain,
		"style":     func() template.CSS { return template.CSS(style) },
		"caveat":    func() string { return caveat },
		"facts":     (*Session).facts,
		"steps":     (*Session).pageSteps,
		"fileState": stateOf,
		"editState": edit.state,
		"diffLines": func(e edit) []string { return slices.Collect(strings.Lines(unidiff.Hunks(e.diff))) },
		"markdown":  func(text string) []markdown.Node { return new(markdown.Renderer).Render(text) },
		// Package markdown takes its tags from a fixed set, and never from the text.
		"tag": func(name string) template.HTML { return template.HTML("<" + name + ">") },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, s)
}

func (s *Session) pageSteps() []pageStep {
	return lists.Map(s.steps, func(step *step) pageStep {
		return pageStep{
			Seq: step.seq, Heading: step.heading(), Time: step.at.Format(timeLayout), Thinking: step.thinking,
			Text: step.text, User: step.user, Undone: step.undone, Calls: lists.Map(step.calls, (*call).forPage),
		}
	})
}

func (c *call) forPage() pageCall {
	shown := pageCall{Name: c.name, Status: c.status(), Failed: c.result == nil || c.result.IsError, Edits: c.edits}
	if c.request != nil {
		shown.Subject = words.Clip(timeline.Subject(c.request), 120)
		shown.Texts = append(shown.Texts, timeline.Readable(string(c.request.Input)))
	}
	if c.result != nil {
		shown.Texts = append(shown.Texts, timeline.Readable(c.result.Output))
		diff, content := transcript.Reported(c.request, c.result)
		shown.ReportedDiff, shown.ReportedContent = slices.Collect(strings.Lines(diff)), content
	}
	return shown
}
