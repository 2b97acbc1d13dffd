package conf

import (
	"strconv"
	"testing"
)

func TestReplaceScalars(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffé: x # c\r\nb: [y, 'z''s', \"w\\\"\"]\r\n": "\ufeffé: \"é\" # c\r\nb: [\"b[0]\", \"b[1]\", \"b[2]\"]\r\n",
		"a: &n !!str x\nb: *n\nc:\n- d: y z\n":            "a: &n !!str \"a\"\nb: *n\nc:\n- d: \"c[0].d\"\n",
		"a: |\n  x\nb: one\n  two\nc:\n":                  "a: |\n  x\nb: one\n  two\nc:\n",
	} {
		if got, err := ReplaceScalars(text, func(s Scalar) string { return strconv.Quote(s.Key) }); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestReplaceEnvValues(t *testing.T) {
	text := "\ufeffA=a#b # c\r\nexport B = 'x y'\n# C=\"open\nD=\"1\n2\"\n# plain\nE=\nF='x'y\nG=\"x\"#c"
	want := "\ufeffA=<a#b> # c\r\nexport B = <x y>\n# C=<\"open>\nD=<1\n2>\n# plain\nE=<>\nF=<'x'y>\nG=<x>"
	if got := ReplaceEnvValues(text, func(v EnvValue) string { return "<" + v.Text() + ">" }); got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzReplacingValuesByThemselves(f *testing.F) {
	f.Add("a: [b, 'c']\n# D=\"e\nf\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got := ReplaceEnvValues(text, func(v EnvValue) string { return v.Source }); got != text {
			t.Errorf(".env became %q", got)
		}
		if got, err := ReplaceScalars(text, func(s Scalar) string { return text[s.Start:s.End] }); err == nil && got != text {
			t.Errorf("YAML became %q", got)
		}
	})
}
