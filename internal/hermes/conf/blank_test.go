package conf

import (
	"testing"

	"herma/internal/redact"
)

// FuzzBlank checks that no change goes unreported.
func FuzzBlank(f *testing.F) {
	f.Add("A_KEY=x # was abcdef123456\r\n# password: abc\nurl = https://a:b@c/d\nextraheader = A: [REDACTED:x\n")
	f.Fuzz(func(t *testing.T, text string) {
		for i, blank := range []func(string, redact.Counts) string{BlankComments, BlankBroken, BlankGitConfig} {
			if found := (redact.Counts{}); blank(text, found) != text && len(found) == 0 {
				t.Errorf("function %d changed %q and named nothing", i, text)
			}
		}
	})
}
