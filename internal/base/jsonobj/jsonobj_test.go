package jsonobj

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestParse(t *testing.T) {
	o := Parse([]byte(` {"a": "x\\", "n": 3, "a": "q\"}", "list": ["b", "c"], "ok": true, "bad": "\ud83d"}` + "\n\n[Hint: more]"))
	n, isInt := o.Int("n")
	_, exact := o.Text("bad")
	if o.String("missing", "n", "a") != `q"}` || n != 3 || !isInt || exact || !o.Is("ok", "true") ||
		!slices.Equal(o.Strings("list"), []string{"b", "c"}) {
		t.Errorf("read %q", o)
	}
	for _, text := range []string{"", "text", "[1]", `{"a"`, `{"a":"b`, `{"a" 1}`, `{a:1}`, `{"a":1,}`, `{"a":[1}`} {
		if o := Parse([]byte(text)); o != nil {
			t.Errorf("%q read as %q", text, o)
		}
	}
}

// On valid JSON, Items finds what the library's decoder does.
func FuzzItems(f *testing.F) {
	for _, seed := range []string{`{}`, `[ ]`, `{"a\\":"\\\"","b":[{"c":"]"},-1e3 ] , "":null}`, `[[],{},"",0]`, `{"a":"`, `["\\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var got, want [][]byte
		for name, value := range Items(text) {
			if name != nil {
				got = append(got, name)
			}
			got = append(got, value)
		}
		if v := jsontext.Value(text); !v.IsValid(Loose) || v.Kind() != '{' && v.Kind() != '[' {
			return
		}
		dec := jsontext.NewDecoder(bytes.NewReader(text), Loose)
		_, _ = dec.ReadToken()
		for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
			value, _ := dec.ReadValue()
			want = append(want, value.Clone())
		}
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
