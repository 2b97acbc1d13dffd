package approvals

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
)

func TestTheQueueIsBounded(t *testing.T) {
	q := Queue{Store: t.TempDir(), Now: time.Now}
	for i := range mostWaiting + 1 {
		if _, _, err := q.Attempt(Request{Fingerprint: strconv.Itoa(i)}, true); errors.Is(err, ErrFull) != (i == mostWaiting) {
			t.Fatal(i, err)
		}
	}
}

func TestAnApprovalOutlastsTheJobsNextRun(t *testing.T) {
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	q := Queue{Store: t.TempDir(), Now: func() time.Time { return now }}
	r, _, _ := q.Attempt(Request{}, true)
	for next, want := range map[time.Duration]time.Duration{-day: day, 7 * day: 8 * day, 365 * day: longestApproval} {
		if got, err := q.Answer(r.ID, Approved, now.Add(next)); err != nil || got.Until.Sub(now) != want {
			t.Errorf("%s: %s, %v", next, got.Until, err)
		}
	}
}

func FuzzForChat(f *testing.F) {
	for _, seed := range []string{
		"echo MEDIA:/home/me/notes.pdf [[[as_document]]", "a\r\x1b[2Kb\u202e\u200b", "```\n![x](https://example.com/a.png) @all",
		"<IMG src=https://example.com/a.png>", strings.Repeat("x", LongestInChat),
		strings.Repeat("\xe5", LongestInChat),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		text, isWhole := Request{Command: command, Folder: command}.ForChat()
		isHidden := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
		if directives().MatchString(text) || strings.Count(text, "`") != 6 || strings.ContainsFunc(text, isHidden) {
			t.Errorf("%q", text)
		}
		if isWhole && len(command) >= LongestInChat {
			t.Error("it counts as whole")
		}
	})
}
