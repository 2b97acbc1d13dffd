package conf

import (
	"strings"
	"testing"
)

// The readings are those of python-dotenv 1.2 and of Hermes 0.19's line reader.
func TestParseEnv(t *testing.T) {
	for _, c := range []struct{ text, dotenv, line string }{
		{"A=plain # note", "plain", "plain # note"},
		{"A=a#b", "a#b", "a#b"},
		{"  export A = x ", "x", "x"},
		{`A="C:\new \"\\"`, "C:\new \"\\", `C:\new "\`},
		{`A='x\ny'`, `x\ny`, `x\ny`},
		{`A="x" # note`, "x", `"x" # note`},
		{"B=b\nA='${B} ${C:-c} $B'", "b c $B", "${B} ${C:-c} $B"},
		{"A=\"one\r\ntwo\"\r\n", "one\ntwo", `"one`},
		{"A=\nB=b", "", ""},
		{"A", "", ""},
		{"## A=old", "old", "old"},
	} {
		var got *envLine
		for _, line := range parseEnv(c.text) {
			if line.Name == "A" {
				got = &line
			}
		}
		if got == nil || got.Broken || got.Value != c.dotenv || got.LineValue != c.line {
			t.Errorf("%q: got %+v, want %q and %q", c.text, got, c.dotenv, c.line)
		}
	}
}

func FuzzParseEnv(f *testing.F) {
	f.Add("export A='b\nc' # d\n# E=${A}\r\nF=\"g")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		plain, windows := parseEnv(text), parseEnv(strings.ReplaceAll(text, "\n", "\r\n"))
		for i, line := range plain {
			if line != windows[i] || !strings.Contains(strings.Split(text, "\n")[line.Number-1], line.Text) {
				t.Fatalf("%q: %+v, and with CRLF %+v", text, line, windows[i])
			}
		}
	})
}
