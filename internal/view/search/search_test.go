package search

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/view/markdown"
	"herma/internal/view/timeline"
)

// The quick test on the stored line never hides a match in the text.
func FuzzPrefilter(f *testing.F) {
	f.Add(`say "hi" \w+`, "x\nsay \"hi\" there")
	f.Add(`(?i)STRAßE k`, "straße \u212a")
	f.Add(`(?i)class`, "claſſ")
	f.Add(`out: a`, "a")
	f.Add(` a(b|c d)+|x{2}`, "ac d")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return
		}
		var line bytes.Buffer
		if eventlog.NewWriter(&line, "s", eventlog.Position{}).
			Append(time.Time{}, &eventlog.Result{Output: hermestest.JSON(hermestest.Fields{"out": text})}) !=
			nil {
			return
		}
		e, _ := eventlog.Parse(line.Bytes())
		filter := newPrefilter(compiled)
		if m, ok := (&searcher{Query: Query{Patterns: []*regexp.Regexp{compiled}}, filters: []*prefilter{{}}}).event(e); ok &&
			(!filter.passes(line.Bytes()) || !filter.passes([]byte(timeline.Text(e.Decode()))) || m.Start > m.End || m.End > len(m.Text)) {
			t.Errorf("lost %+v", m)
		}
	})
}

func TestReadable(t *testing.T) {
	if got := timeline.Readable(`{"a": "x\ny", "l": [1, {"b": null}]}` + "\n[Hint]"); got != "a: x\ny\nl: 1\nb: null\n[Hint]" {
		t.Errorf("got %q", got)
	}
}

// The quick test on a reply's Markdown never hides words that the page shows.
func FuzzMayShow(f *testing.F) {
	for _, source := range []string{"**ea**ch `x`y", "[ea](http://a)ch", "&#101;ach", "![a](http://b)", "a<http://b>c", "[a]b\n\n[a]: http://c"} {
		f.Add(source)
	}
	f.Add("> a`\n> b `c")
	f.Fuzz(func(t *testing.T, source string) {
		for line := range strings.Lines(markdown.Shown(source)) {
			q, err := Phrase(line)
			if err == nil && !mayShow(source, new(newPrefilter(q.Patterns[0]).byWord())) {
				t.Fatalf("%q is shown, and not found", line)
			}
		}
	})
}
