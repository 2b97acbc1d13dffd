package eventlog

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/hermes/hermestest"
)

func TestHashVector(t *testing.T) {
	line := `{"v":2, "seq":0,"ts":"2026-01-02T03:04:05.006Z","session":"s1","type":"message.user","hash":"x",` +
		`"payload":{"text":"\u003c\u00e9>&\u2028\u001F","n":[3e1,0.0000001,1000000000000000000000]},"prev":null}`
	if got, err := new(
		hasher,
	).hash([]byte(line)); err != nil ||
		got != "faa72694b34f345539130a9b4cbe6d5cb9d0b6e385eb4fb84de4437e4618f169" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestCanonicalFormIsJavaScripts(t *testing.T) {
	for in, want := range map[string]string{
		`["\uD83D","\ud83d\ude00","\ude00\ud83d","\\ud83d"]`: `["\ud83d","😀","\ude00\ud83d","\\ud83d"]`,
		`["\/\u0022\u005c\u000a\u007f"]`:                     `["/\"\\\n` + "\x7f" + `"]`,
		`[-0,1.0,12345678901234567890,1E-7]`:                 `[0,1,12345678901234567000,1e-7]`,
		`{"\ufb33":1,"😀":2,"a b":3,"a":4,"x":{"hash":5}}`:    `{"a":4,"a b":3,"x":{"hash":5},"😀":2,"` + "\ufb33" + `":1}`,
	} {
		var h hasher
		if err := h.value([]byte(in), 1); err != nil || string(h.out) != want {
			t.Errorf("%s gave %s, %v; want %s", in, h.out, err, want)
		}
	}
}

func TestEscapeIsRespelledAtEveryOffset(t *testing.T) {
	for offset := range 40 {
		before, after := `"`+strings.Repeat("x", offset), strings.Repeat("y", 40-offset)+`"`
		for escape, want := range map[string]string{`\/`: "/", `\u0041`: "A"} {
			if got := string(appendString(nil, []byte(before+escape+after))); got != before+want+after {
				t.Errorf("got %s", got)
			}
		}
	}
}

// Where the library can canonicalise, the two agree.
func FuzzCanonical(f *testing.F) {
	f.Add([]byte(`{"b":[1.50,"\u00e9\/"],"a!":{"\n":null,"":true},"a":-2e-9}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		want := jsontext.Value(bytes.Clone(text))
		var h hasher
		if want.Canonicalize() == nil && h.value(bytes.TrimSpace(text), 1) == nil && !bytes.Equal(h.out, want) {
			t.Errorf("got %s, want %s", h.out, want)
		}
	})
}

func sample(t testing.TB) ([]string, *Meta) {
	var log bytes.Buffer
	w := NewWriter(&log, "s", Position{})
	for _, p := range []Payload{&Start{Runtime: "hermes"}, &User{Text: "hi <é>"}, &Call{Input: []byte(`{"a":"\ud83d"}`)}, &Result{}, &Cost{}, &End{}} {
		if err := w.Append(time.Unix(1, 0), p); err != nil {
			t.Fatal(err)
		}
	}
	return slices.Collect(strings.Lines(log.String())), &Meta{EventCount: w.Events, HeadHash: w.Head}
}

func verify(lines []string, meta *Meta) Verdict {
	return Verify(strings.NewReader(strings.Join(lines, "")), meta)
}

func TestEveryChangedByteIsNamed(t *testing.T) {
	lines, meta := sample(t)
	for seq, line := range lines {
		for i := range len(line) - 1 {
			changed := slices.Clone(lines)
			changed[seq] = line[:i] + string(line[i]^1) + line[i+1:]
			if v := verify(changed, meta); v.OK || *v.BadSeq != seq {
				t.Fatalf("byte %d of event %d: %+v", i, seq, v)
			}
		}
	}
}

func TestVerify(t *testing.T) {
	lines, meta := sample(t)
	whole := strings.Join(lines, "")
	var appended bytes.Buffer
	_ = NewWriter(&appended, "s", Position{Events: 6, Head: meta.HeadHash}).Append(time.Unix(1, 0), &User{})
	for name, c := range map[string]struct {
		lines   []string
		meta    *Meta
		problem string
	}{
		"sound":             {lines, meta, ""},
		"without meta":      {lines, nil, ""},
		"saved on Windows":  {[]string{"\ufeff", strings.ReplaceAll(whole, "\n", "\r\n"), "\r\n"}, meta, ""},
		"no last newline":   {[]string{strings.TrimSpace(whole)}, meta, ""},
		"empty":             {nil, nil, "event 0 is missing"},
		"cut at a line":     {lines[:4], meta, "event 4 is missing: the log is truncated"},
		"cut, without meta": {lines[:5], nil, "event 5 is missing: the log is truncated"},
		"cut in a line":     {[]string{whole[:len(whole)-9]}, nil, "event 5 (line 6): its line is cut off"},
		"dropped":           {slices.Delete(slices.Clone(lines), 2, 3), meta, "event 2 (line 3): event 3 stands in its place"},
		"swapped":           {[]string{lines[0], lines[2], lines[1]}, meta, "event 1 "},
		"blank inside":      {slices.Insert(slices.Clone(lines), 3, "\n"), meta, "event 3 (line 4): a blank line"},
		"appended":          {append(slices.Clone(lines), appended.String()), nil, "event 6 (line 7): it comes after the end"},
		"longer than meta":  {lines, &Meta{EventCount: 5}, "event 5 was added"},
		"chained anew":      {lines, &Meta{EventCount: 6, HeadHash: "other"}, "the head hash is not"},
		"repeated name":     {[]string{lines[0], strings.Replace(lines[1], `{"text"`, `{"text":"x","text"`, 1)}, nil, "event 1 "},
		"newer version":     {[]string{strings.Replace(lines[0], `"v":2`, `"v":3`, 1)}, nil, "format version 3"},
		"nested too deeply": {[]string{strings.Replace(lines[0], `"hermes"`, strings.Repeat("[", 5000)+strings.Repeat("]", 5000), 1)}, nil, "nested more than"},
	} {
		if v := verify(c.lines, c.meta); v.OK != (c.problem == "") || !strings.Contains(v.Problem, c.problem) {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestAgitsOwnLogVerifies(t *testing.T) {
	log, err := os.ReadFile(hermestest.Outside(t, "agit/events.jsonl"))
	if v := Verify(
		bytes.NewReader(log),
		nil,
	); err != nil || !v.OK ||
		v.Head != "aebcdff860634dbe30fa9312ac26f94b8757d53771a9db5d7c2678c0ff24d86e" {
		t.Errorf("%+v, %v", v, err)
	}
}

func TestDecodeKeepsWhatFits(t *testing.T) {
	p := Event{Type: TypeUser, Payload: []byte(`{"native":{"rowId":"uuid"},"text":"kept","new":1}`)}.Decode()
	if p.(*User).Text != "kept" {
		t.Errorf("got %+v", p)
	}
}

// Nothing but the sample's own events has the sample's head.
func FuzzVerify(f *testing.F) {
	lines, meta := sample(f)
	f.Add(strings.Join(lines, ""))
	f.Fuzz(func(t *testing.T, log string) {
		sound := verify([]string{log}, meta).OK
		for e, err := range Events(strings.NewReader(log)) {
			if user, ok := e.Decode().(*User); sound && (err != nil || ok && user.Text != "hi <é>") {
				t.Errorf("verified with %+v, %v", user, err)
			}
		}
	})
}
