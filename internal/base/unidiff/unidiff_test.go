package unidiff

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"herma/internal/record/edits"
)

func roundTrip(t interface{ Errorf(string, ...any) }, before, after string) {
	diff := edits.Edit{Path: "f", Before: &before, After: after}.Unified()
	if got, _ := Apply(before, diff, false); got != after {
		t.Errorf("forward gives %q:\n%s", got, diff)
	}
	if got, _ := Apply(after, diff, true); got != before {
		t.Errorf("back gives %q:\n%s", got, diff)
	}
}

func TestRecordedDiffsApplyBothWays(t *testing.T) {
	lines := rapid.SliceOfN(
		rapid.SampledFrom([]string{"a\n", "b\n", "c\r\n", "\n", "-- x\n", "@@ -1 +1 @@\n", "\\ No\n", "\ufeff", "open", "\r"}),
		0,
		60,
	)
	rapid.Check(t, func(t *rapid.T) {
		old := lines.Draw(t, "old")
		var after strings.Builder
		for _, line := range old {
			if rapid.IntRange(0, 9).Draw(t, "keep") == 5 {
				line = rapid.SampledFrom([]string{"", "new\n", "x\ny\n", "end"}).Draw(t, "new")
			}
			after.WriteString(line)
		}
		roundTrip(t, strings.Join(old, ""), after.String())
	})
}

func FuzzApply(f *testing.F) {
	f.Add("a\nb", "@@ -1,2 +1 @@\n a\n-b\n\\ No newline at end of file\n")
	f.Fuzz(func(t *testing.T, text, other string) {
		Apply(text, other, true)
		Carry(make([]*int, len(text)), other, nil)
		roundTrip(t, text, other)
	})
}
