package conf

import "testing"

var keyEdits = map[string]string{
	"":                                      "context:\n  engine: herma\n",
	"\ufeff# mine\r\na: 1\r\n":              "\ufeff# mine\r\na: 1\r\ncontext:\r\n  engine: herma\r\n",
	"a: 1":                                  "a: 1\ncontext:\n  engine: herma\n",
	"context:\n    x: 1 # why\nb: off\n":    "context:\n    x: 1 # why\n    engine: herma\nb: off\n",
	"context:\n  engine: 'lcm' # why\n":     "context:\n  engine: herma # why\n",
	"context:\n  engine:\nb: 1\n":           "context:\n  engine: herma\nb: 1\n",
	"context: ~\n":                          "context: {engine: herma}\n",
	"context: {x: 1, engine: compressor}\n": "context: {x: 1, engine: herma}\n",
}

func TestSetKey(t *testing.T) {
	for text, want := range keyEdits {
		got, made, err := SetKey(text, "context", "engine", "herma")
		if undone, ok := UndoKey(got, "context", "engine", made); got != want || err != nil || !ok || undone != text {
			t.Errorf("%q became %q, and then %q: %v", text, got, undone, err)
		}
	}
	if _, _, err := SetKey("context: [a]\n", "context", "engine", "herma"); err == nil {
		t.Error("a list was overwritten")
	}
}

func FuzzSetKey(f *testing.F) {
	for text := range keyEdits {
		f.Add(text, "off")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		got, _, err := SetKey(text, "context", "engine", value)
		if config, _ := ParseConfig(
			got,
		); err != nil && got != text ||
			err == nil && config.Get("context.engine").String() != value {
			t.Errorf("%q: %v", got, err)
		}
	})
}
