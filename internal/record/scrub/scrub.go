// Package scrub applies a redactor to the payloads of events. It knows which fields hold text, and does no I/O.
package scrub

import (
	"bytes"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/record/eventlog"
	"herma/internal/redact"
)

// MaxNesting is the depth beyond which a call's arguments are kept as text.
const MaxNesting = 200

// Payload takes the secrets out of a payload, and makes its JSON parts fit for a log.
// It spares what holds the log together: hashes, and the ids of sessions and calls.
func Payload(payload eventlog.Payload, r *redact.Redactor, counts redact.Counts) {
	text := func(fields ...*string) {
		for _, field := range fields {
			if field != nil {
				*field = r.Text(*field, counts)
			}
		}
	}
	switch p := payload.(type) {
	case *eventlog.Start:
		text(p.Cwd, p.GitBranch, &p.Native.Source)
	case *eventlog.User:
		text(&p.Text)
	case *eventlog.Assistant:
		text(p.StopReason)
		for i := range p.Blocks {
			text(&p.Blocks[i].Text)
		}
	case *eventlog.Call:
		text(&p.Name)
		if inner := p.Unwrapped(); inner.Name == "patch" && isKeyFile(jsonobj.Parse(inner.Input).String("path")) {
			p.Input = []byte(redactKeyLines(string(p.Input), counts))
		}
		p.Input = redactObject(p.Input, r, counts)
	case *eventlog.Result:
		text(&p.Output, &p.Native.ToolName)
		if slices.ContainsFunc(jsonobj.Parse(p.Structured).Strings("files_modified"), isKeyFile) {
			p.Output = redactKeyLines(p.Output, counts)
		}
		for i := range p.Native.Unproven {
			text(&p.Native.Unproven[i].Path)
		}
		if p.Structured.Kind() == '{' { // whose secrets were counted in the output
			p.Structured = redactObject(p.Structured, r, nil)
		}
	case *eventlog.Diff:
		text(&p.Path)
		p.Diff = r.Diff(p.Diff, counts)
		if isKeyFile(p.Path) {
			p.Diff = redactKeyLines(p.Diff, counts)
		}
	case *eventlog.Delete:
		text(&p.Path)
	case *eventlog.Cost:
		text(&p.Model)
	case *eventlog.End:
		text(&p.Reason, &p.Native.Title)
	}
}

// HoldsSecret reports whether redacting would change any event of a log.
func HoldsSecret(log io.Reader, r *redact.Redactor) bool {
	found := redact.Counts{}
	for e := range eventlog.Events(log) {
		Payload(e.Decode(), r, found)
		if len(found) > 0 {
			return true
		}
	}
	return false
}

// A patch shows lines from the middle of a key, without the first line by which one is known.
// Only the file's name tells.
func isKeyFile(name string) bool {
	name = strings.ToLower(path.Base(name))
	return slices.Contains([]string{".pem", ".key", ".p8"}, path.Ext(name)) ||
		strings.HasPrefix(name, "id_") && path.Ext(name) == ""
}

// keyLine spares an escape and a diff's prefix before the line.
var keyLine = lazy.Regexp(`(?m)((?:\\.|^)[ +-]?)?[A-Za-z0-9+/]{60,}=*`)

func redactKeyLines(text string, counts redact.Counts) string {
	redacted := keyLine().ReplaceAllString(text, "$1[REDACTED:private-key]")
	if redacted != text && counts != nil {
		counts["private-key"]++
	}
	return redacted
}

// redactObject redacts each string of a JSON object. Text that is no object, or that agit's hash
// cannot cover, is kept whole as {"raw": text}.
func redactObject(text jsontext.Value, r *redact.Redactor, counts redact.Counts) jsontext.Value {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return []byte("{}")
	}
	w := walker{r, redact.Counts{}, make([]byte, 0, len(text))}
	if text.Kind() != '{' || !text.IsValid(jsontext.AllowInvalidUTF8(true)) || !w.value("", text, 0) {
		out, _ := jsontext.AppendQuote([]byte(`{"raw":`), r.Text(string(text), counts))
		return append(out, '}')
	}
	for label, n := range w.counts {
		if counts != nil {
			counts[label] += n
		}
	}
	return w.out
}

type walker struct {
	redactor *redact.Redactor
	counts   redact.Counts
	out      []byte
}

// value copies a valid value that stands under the name, and reports whether a log can hold it.
func (w *walker) value(name string, raw jsontext.Value, depth int) bool {
	switch raw.Kind() {
	case '{', '[':
		return depth < MaxNesting && w.container(name, raw, depth)
	case '"':
		// A string keeps its own spelling, lone surrogates included, unless it held a secret.
		text, _ := jsonobj.Unquote(raw)
		if redacted := w.redactor.Field(name, text, w.counts); redacted != text {
			w.out, _ = jsontext.AppendQuote(w.out, redacted)
			return true
		}
	case '0':
		if _, err := strconv.ParseFloat(string(raw), 64); err != nil {
			return false
		}
	}
	w.out = append(w.out, raw...)
	return true
}

func (w *walker) container(name string, raw jsontext.Value, depth int) bool {
	w.out = append(w.out, raw[0])
	empty := len(w.out)
	for rawName, value := range jsonobj.Items(raw) {
		if len(w.out) > empty {
			w.out = append(w.out, ',')
		}
		if rawName != nil {
			// Redacting a name could make two equal, so such an object is kept as text.
			name, _ = jsonobj.Unquote(rawName)
			if w.redactor.Text(name, nil) != name {
				return false
			}
			w.out = append(append(w.out, rawName...), ':')
		}
		if !w.value(name, value, depth+1) {
			return false
		}
	}
	w.out = append(w.out, raw[len(raw)-1])
	return true
}
