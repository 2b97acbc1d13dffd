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

// printer writes to a stream. It treats every string as untrusted text from a session, and escapes its control
// characters. Only a value of the type safe is written as it is.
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
	colour := terminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	return &printer{w: bufio.NewWriter(f), fd: int(f.Fd()), terminal: terminal, colour: colour}
}

func (p *printer) flush() error { return p.w.Flush() }

// isControl reports whether a terminal acts on the character rather than showing it.
func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// escape spells out control characters, except those in keep.
func escape(text, keep string) safe {
	var out strings.Builder
	for _, r := range text {
		if isControl(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return safe(out.String())
}

// block escapes text that may take several lines.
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

// lineIn prints a whole line in one style.
func (p *printer) lineIn(s style, text any) { p.line("%s", p.paint(s, text)) }

// say prints a line and flushes it.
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
		if r != '\n' && isControl(r) {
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
	p.lineIn(dim, tableRow(cells[0], headings, widths, p.width()))
	for _, row := range cells[1:] {
		p.line("%s", tableRow(row, headings, widths, p.width()))
	}
}

// tableRow pads escaped cells to their columns. With a limit, the last cell is cut so that the row fits.
func tableRow(cells, headings []string, widths []int, limit int) safe {
	const narrowest = 24
	var row string
	for column, cell := range cells {
		room := max(narrowest, limit-utf8.RuneCountInString(row))
		switch {
		case strings.HasPrefix(headings[column], ">"):
			row += fmt.Sprintf("%*s  ", widths[column], cell)
		case column < len(cells)-1:
			row += fmt.Sprintf("%-*s  ", widths[column], cell)
		case limit > 0 && utf8.RuneCountInString(cell) > room:
			row += string([]rune(cell)[:room-1]) + "…"
		default:
			row += cell
		}
	}
	return safe(strings.TrimRight(row, " "))
}

// plainText escapes session text for a file, which may well be shown in a terminal.
func plainText(text string) string { return string(block(text)) }

// result prints a command's result, as JSON or through inWords. If the result is not ok, the command exits 1.
func (a *app) result(value any, ok bool, inWords func()) error {
	if a.json {
		return cmp.Or(a.out.json(value), failIf(!ok))
	}
	inWords()
	return failIf(!ok)
}

// sayEach prints a line for each item.
func sayEach[T any](p *printer, format string, items []T) {
	for _, item := range items {
		p.say(format, item)
	}
}

// unbuffered writes to a printer's stream at once, and escapes nothing.
type unbuffered struct{ *printer }

func (u unbuffered) Write(p []byte) (int, error) {
	n, _ := u.w.Write(p) // flush reports the error
	return n, u.flush()
}

// overwrite replaces the terminal's current line.
func (p *printer) overwrite(text string) { _, _ = fmt.Fprintf(unbuffered{p}, "\r%-50s\r", text) }
