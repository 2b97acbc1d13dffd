package edits

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"herma/internal/hermes/hermestest"
)

func pythonLines(text string) (lines []string) {
	for text != "" {
		var line string
		line, text, _ = cutLine(text)
		lines = append(lines, line)
	}
	return lines
}

// hermesDiff writes one hunk as Python's difflib does.
func hermesDiff(path, before, after string) string {
	a, b := pythonLines(before), pythonLines(after)
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	from, context := max(0, head-3), min(3, tail)
	span := func(lines []string) string {
		if n := len(lines) - tail + context - from; n == 0 {
			return fmt.Sprint(from, ",0")
		} else if n > 1 {
			return fmt.Sprint(from+1, ",", n)
		}
		return fmt.Sprint(from + 1)
	}
	diff := fmt.Sprintf("--- a/%s\n+++ b/%s\n@@ -%s +%s @@\n", path, path, span(a), span(b))
	for i, lines := range [][]string{a[from:head], a[head : len(a)-tail], b[head : len(b)-tail], a[len(a)-tail:][:context]} {
		for _, line := range lines {
			diff += " -+ "[i:i+1] + line
		}
	}
	return diff
}

func TestApplyDiff(t *testing.T) {
	for name, c := range map[string][3]string{
		"lines run together":    {"1.4.2", "@@ -1 +1 @@\n-1.4.2+1.4.3", "1.4.3"},
		"a plus in the old one": {"a+b", "@@ -1 +1 @@\n-a+b+c", "c"},
		"Python's line breaks":  {"a\u2028b\fc\n", "@@ -1,3 +1,3 @@\n a\u2028 b\f-c\n+d\n", "a\u2028b\fd\n"},
		"two hunks":             {"a\n1\n2\n3\n4\n5\n6\n7\nz\n", "@@ -1,4 +1,3 @@\n-a\n 1\n 2\n 3\n@@ -6,4 +5,4 @@\n 5\n 6\n 7\n-z\n+Z\n", "1\n2\n3\n4\n5\n6\n7\nZ\n"},
		"the file was shorter":  {"a\nb\nc\n", "@@ -1,2 +1,2 @@\n-a\n+A\n b\n", no},
		"the file was longer":   {"a\nb\n", "@@ -1,3 +1,3 @@\n-a\n+A\n b\n c\n", no},
		"it gained a newline":   {"a", "@@ -1 +1 @@\n-a\n+b\n", no},
		"lines had moved":       {"x\n1\n2\n3\na\n", "@@ -3,4 +3,4 @@\n 1\n 2\n 3\n-a\n+b\n", no},
	} {
		got, ok := applyDiff(c[0], "--- a/f\n+++ b/f\n"+c[1])
		if !ok {
			got = no
		}
		if got != c[2] {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

// roundTrip checks that Hermes's diff of two texts gives the second, and that ours does under a
// strict applier that is not ours.
func roundTrip(t *testing.T, before, after string) {
	if got, ok := applyDiff(before, hermesDiff("f", before, after)); before != after && (!ok || got != after) {
		t.Fatalf("%q to %q gave %q, %v", before, after, got, ok)
	}
	for _, e := range []Edit{{Path: "/f", Before: &before, After: after}, {Path: "/f", After: after}} {
		from := ""
		if e.Before != nil {
			from = before
		}
		if from == after {
			continue
		}
		var out bytes.Buffer
		files, _, err := gitdiff.Parse(strings.NewReader(e.Unified()))
		if err == nil {
			err = gitdiff.Apply(&out, strings.NewReader(from), files[0])
		}
		if err != nil || out.String() != after {
			t.Fatalf("%q to %q: %v, gave %q by\n%s", from, after, err, out.String(), e.Unified())
		}
	}
}

func TestRandomTextsRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a\n", "b\n", "c\n", "d\n", "\n", "\r\n", "\r", "+", "-", " ", "@@ ", "\u2028", "é", "\\ No\n"}
	for range 100 * hermestest.Rounds(10) {
		var before, after string
		for range rng.IntN(60) {
			piece := pieces[rng.IntN(len(pieces))]
			if n := rng.IntN(14); n != 0 {
				before += piece
				if n == 1 {
					continue
				}
			}
			after += piece
		}
		roundTrip(t, before, after)
	}
}

func FuzzDiffs(f *testing.F) {
	f.Add("a\nb", "a\nc\n")
	f.Add("a\n", "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b")
	f.Fuzz(func(t *testing.T, before, after string) {
		applyDiff(before, after)
		roundTrip(t, strings.ToValidUTF8(before, "?"), strings.ToValidUTF8(after, "?"))
	})
}
