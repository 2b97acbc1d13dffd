package record

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/eventlog"
	"herma/internal/jsonobj"
	"herma/internal/redact"
)

// MaxNesting is the depth beyond which a call's arguments are kept as text.
const MaxNesting = 200

// Redact takes the secrets out of a payload, and makes its JSON parts fit for a log.
// It spares what holds the log together: hashes, and the ids of sessions and calls.
func Redact(payload eventlog.Payload, r *redact.Redactor, counts redact.Counts) {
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
		p.Input = redactObject(p.Input, r, counts)
	case *eventlog.Result:
		text(&p.Output, &p.Native.ToolName)
		for i := range p.Native.Unproven {
			text(&p.Native.Unproven[i].Path)
		}
		if p.Structured.Kind() == '{' { // whose secrets were counted in the output
			p.Structured = redactObject(p.Structured, r, nil)
		}
	case *eventlog.Diff:
		text(&p.Path)
		p.Diff = r.Diff(p.Diff, counts)
	case *eventlog.Delete:
		text(&p.Path)
	case *eventlog.Cost:
		text(&p.Model)
	case *eventlog.End:
		text(&p.Reason, &p.Native.Title)
	}
}

var errUnfit = errors.New("not fit for a log")

// redactObject redacts each string of a JSON object. Text that is no object, or that agit's hash
// cannot cover, is kept whole as {"raw": text}.
func redactObject(text []byte, r *redact.Redactor, counts redact.Counts) jsontext.Value {
	if len(bytes.TrimSpace(text)) == 0 {
		return []byte("{}")
	}
	w := walker{jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true)), r, redact.Counts{}, make([]byte, 0, len(text))}
	if w.dec.PeekKind() == '{' && w.value("") == nil {
		if _, err := w.dec.ReadToken(); errors.Is(err, io.EOF) {
			for label, n := range w.counts {
				if counts != nil {
					counts[label] += n
				}
			}
			return w.out
		}
	}
	out, _ := jsontext.AppendQuote([]byte(`{"raw":`), r.Text(string(text), counts))
	return append(out, '}')
}

type walker struct {
	dec      *jsontext.Decoder
	redactor *redact.Redactor
	counts   redact.Counts
	out      []byte
}

// value copies the next value, which stands under the name.
func (w *walker) value(name string) error {
	kind := w.dec.PeekKind()
	if kind == '{' || kind == '[' {
		return w.container(name, kind)
	}
	raw, err := w.dec.ReadValue()
	if err != nil {
		return err
	}
	if kind == '"' {
		text, _ := jsonobj.Unquote(raw)
		w.appendString(raw, text, w.redactor.Field(name, text, w.counts))
		return nil
	}
	if kind == '0' {
		_, err = strconv.ParseFloat(string(raw), 64)
	}
	w.out = append(w.out, raw...)
	return err
}

func (w *walker) container(name string, kind jsontext.Kind) error {
	if _, err := w.dec.ReadToken(); err != nil || w.dec.StackDepth() > MaxNesting {
		return errUnfit
	}
	end := map[jsontext.Kind]jsontext.Kind{'{': '}', '[': ']'}[kind]
	w.out = append(w.out, byte(kind))
	for i := 0; w.dec.PeekKind() != end; i++ {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if kind == '{' {
			raw, err := w.dec.ReadValue()
			if err != nil {
				return err
			}
			// Redacting a name could make two equal, so such an object is kept as text.
			if name, _ = jsonobj.Unquote(raw); w.redactor.Text(name, nil) != name {
				return errUnfit
			}
			w.out = append(append(w.out, raw...), ':')
		}
		if err := w.value(name); err != nil {
			return err
		}
	}
	w.out = append(w.out, byte(end))
	_, err := w.dec.ReadToken()
	return err
}

// appendString keeps a string's own spelling, lone surrogates included, unless it held a secret.
func (w *walker) appendString(raw []byte, text, redacted string) {
	if redacted == text {
		w.out = append(w.out, raw...)
	} else {
		w.out, _ = jsontext.AppendQuote(w.out, redacted)
	}
}
