package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

// printer writes to a stream. Every string that it is given is taken for session text, and loses
// whatever a terminal would obey.
type printer struct {
	w        *bufio.Writer
	fd       int
	terminal bool
	colour   bool
}

// safe is text that may be written as it is.
type safe string

// style is an ANSI colour or weight.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func newPrinter(f *os.File, getenv func(string) string) *printer {
	terminal := term.IsTerminal(int(f.Fd()))
	return &printer{bufio.NewWriter(f), int(f.Fd()), terminal, terminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"}
}

func (p *printer) flush() error { return p.w.Flush() }

// obeyed reports whether a terminal acts on the character rather than showing it.
func obeyed(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// escape spells out what a terminal would obey, except the characters to keep.
func escape(text, keep string) safe {
	var out strings.Builder
	for _, r := range text {
		if obeyed(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return safe(out.String())
}

// block is text that may take several lines.
func block(text string) safe { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

// sprintf formats text for one line.
func sprintf(format string, args ...any) safe {
	escaped := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case safe, int, int64, float64:
			escaped[i] = arg
		default:
			escaped[i] = escape(strings.ReplaceAll(fmt.Sprint(arg), "\t", " "), "")
		}
	}
	return safe(fmt.Sprintf(format, escaped...))
}

func (p *printer) line(format string, args ...any) {
	_, _ = p.w.WriteString(string(sprintf(format, args...)) + "\n") // flush reports the error
}

// say is line for what should be seen at once.
func (p *printer) say(format string, args ...any) {
	p.line(format, args...)
	_ = p.flush()
}

func (p *printer) paint(s style, text any) safe {
	if !p.colour {
		return sprintf("%v", text)
	}
	return sprintf("\x1b[%sm%v\x1b[0m", safe(s), text)
}

func (p *printer) json(v any) error { return p.encode(v, jsontext.WithIndent("  ")) }

// jsonLine is json on one line, which is sent at once.
func (p *printer) jsonLine(v any) error {
	return cmp.Or(p.encode(v, jsontext.Multiline(false)), p.flush())
}

func (p *printer) encode(v any, layout json.Options) error {
	data, err := json.Marshal(v, layout, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	for _, r := range string(data) {
		if r != '\n' && obeyed(r) {
			_, _ = fmt.Fprintf(p.w, `\u%04x`, r)
		} else {
			_, _ = p.w.WriteRune(r)
		}
	}
	p.line("")
	return err
}

// width is the number of columns on the terminal, or 0 for a pipe.
func (p *printer) width() int {
	width, _, _ := term.GetSize(p.fd)
	return width
}

// table prints rows in columns. A heading that starts with ">" aligns its column to the right.
// On a terminal the last column is cut to fit.
func (p *printer) table(headings []string, rows [][]any) {
	cells := make([][]string, len(rows)+1)
	widths := make([]int, len(headings))
	for i := range cells {
		for column, heading := range headings {
			cell := strings.TrimPrefix(heading, ">")
			if i > 0 {
				cell = string(sprintf("%v", rows[i-1][column]))
			}
			cells[i] = append(cells[i], cell)
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	limit := p.width()
	for i, row := range cells {
		var text []rune
		for column, cell := range row {
			if strings.HasPrefix(headings[column], ">") {
				text = append(text, []rune(fmt.Sprintf("%*s  ", widths[column], cell))...)
			} else if column < len(row)-1 {
				text = append(text, []rune(fmt.Sprintf("%-*s  ", widths[column], cell))...)
			} else if last, room := []rune(cell), max(24, limit-len(text)); limit > 0 && len(last) > room {
				text = append(append(text, last[:room-1]...), '…')
			} else {
				text = append(text, last...)
			}
		}
		if line := safe(strings.TrimRight(string(text), " ")); i == 0 {
			p.line("%s", p.paint(dim, line))
		} else {
			p.line("%s", line)
		}
	}
}

// plainText is session text for a file that may well be shown in a terminal.
func plainText(text string) string { return string(block(text)) }
