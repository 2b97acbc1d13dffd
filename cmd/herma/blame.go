package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/undo/filehistory"
)

func (a *app) newBlame() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "blame FILE",
		Short:   "Show which session and event wrote each line of a file",
		Long:    "Follow a file's lines through every recorded session. A line that no proven edit wrote has a dash.",
		Example: "  herma blame config/app.ini",
		Args:    takes(1, 1, "a file"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.runBlame(args[0]) },
	})
}

func (a *app) newWhy() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "why FILE:LINE",
		Short: "Show the prompt behind a line of a file",
		Long: `Show the session and the event that wrote a line, what the user had asked, and what the agent said.
It exits 1 if no proven edit wrote the line.`,
		Example: "  herma why config/app.ini:7",
		Args:    takes(1, 1, "a file and a line, as FILE:LINE"),
		RunE: func(_ *cobra.Command, args []string) error {
			colon := strings.LastIndex(args[0], ":")
			number, err := strconv.Atoi(args[0][colon+1:])
			if colon < 1 || err != nil || number < 1 {
				return usagef("why takes FILE:LINE, with lines counted from 1, not %q", args[0])
			}
			return a.runWhy(args[0][:colon], number)
		},
	})
}

// blame returns errReported, with the Blame, if a session had to be left out.
func (a *app) blame(file string) (*filehistory.Blame, error) {
	a.catchUp(ingest.Unsigned)
	b, err := filehistory.NewLibrary(a.store).Blame(file)
	if err != nil {
		return nil, err
	}
	sayEach(a.err, "herma: left out: %s", b.Skipped)
	if !b.OnDisk {
		a.err.say("herma: %s is not on disk, so this is the last content that the record proves", b.Path)
	}
	return b, failIf(len(b.Skipped) > 0)
}

type blamedLine struct {
	Line    int        `json:"line"`
	Text    string     `json:"text"`
	Session *string    `json:"session"`
	Seq     *int       `json:"seq"`
	At      *time.Time `json:"at"`
}

func (a *app) runBlame(file string) error {
	b, err := a.blame(file)
	if b == nil {
		return err
	}
	if a.json {
		lines := make([]blamedLine, len(b.Lines))
		for i, line := range b.Lines {
			lines[i] = blamedLine{Line: line.Number, Text: line.Text}
			if line.Edit != nil {
				lines[i].Session, lines[i].Seq, lines[i].At = &line.Edit.Session, &line.Edit.Seq, &line.Edit.At
			}
		}
		return cmp.Or(a.out.json(struct {
			Path     string              `json:"path"`
			OnDisk   bool                `json:"onDisk"`
			Changed  bool                `json:"changedSince"`
			Lines    []blamedLine        `json:"lines"`
			Unproven []*filehistory.Edit `json:"unproven"`
		}{b.Path, b.OnDisk, b.Changed, lines, b.Unproven}), err)
	}
	authors, width := make([]string, len(b.Lines)), 0
	for i, line := range b.Lines {
		authors[i] = "-"
		if line.Edit != nil {
			authors[i] = fmt.Sprintf("%s %s #%d", line.Edit.Session, minute(line.Edit.At), line.Edit.Seq)
		}
		width = max(width, len(authors[i]))
	}
	for i, line := range b.Lines {
		gutter := fmt.Sprintf("%-*s %*d", width, authors[i], len(strconv.Itoa(len(b.Lines))), line.Number)
		a.out.line("%s  %s", a.out.paint(dim, gutter), block(line.Text))
	}
	_ = a.out.flush()
	a.err.unproven(b.Unproven)
	return err
}

func (p *printer) unproven(edits []*filehistory.Edit) {
	for _, e := range edits {
		p.line("%s event %d of %s also edited the file: %s", p.paint(yellow, "unproven:"), e.Seq, e.Session, e.Unproven)
		if e.Prompt != nil {
			p.field("prompt", words.Clip(e.Prompt.Text, 200))
		}
	}
}

func (a *app) runWhy(file string, number int) error {
	b, err := a.blame(file)
	if b == nil {
		return err
	}
	if number > len(b.Lines) {
		return fmt.Errorf("%s has only %s", b.Path, words.Plural(len(b.Lines), "line"))
	}
	line, p := b.Lines[number-1], a.out
	err = cmp.Or(err, failIf(line.Edit == nil))
	if a.json {
		return cmp.Or(p.json(struct {
			Path     string              `json:"path"`
			Line     int                 `json:"line"`
			Text     string              `json:"text"`
			Edit     *filehistory.Edit   `json:"edit"`
			Unproven []*filehistory.Edit `json:"unproven"`
		}{b.Path, number, line.Text, line.Edit, b.Unproven}), err)
	}
	p.line("%s  %s", p.paint(bold, fmt.Sprintf("%s:%d", b.Path, number)), block(line.Text))
	e := line.Edit
	if e == nil {
		p.line("No proven edit wrote this line.")
		p.unproven(b.Unproven)
		return err
	}
	p.field("session", e.Session)
	p.field("event", fmt.Sprintf("%d, %s, %s", e.Seq, e.Tool, minute(e.At)))
	p.quote("prompt", e.Prompt)
	p.quote("agent", e.Said)
	p.lineIn(dim, fmt.Sprintf("herma replay %s --at %d", e.Session, e.Seq))
	return err
}

// quote prints the start of a message as a field.
func (p *printer) quote(label string, m *filehistory.Message) {
	const most = 12
	if m == nil {
		return
	}
	lines := strings.FieldsFunc(m.Text, func(r rune) bool { return r == '\n' || r == '\r' })
	p.fields(label, lists.Map(lines[:min(most, len(lines))], func(line string) string { return words.Clip(line, 400) }))
	if len(lines) > most {
		p.field("", p.paint(dim, fmt.Sprintf("(event %d has %s)", m.Seq, words.Plural(len(lines)-most, "more line"))))
	}
}
