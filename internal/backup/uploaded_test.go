package backup

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestChoosingAmongUploads(t *testing.T) {
	made := func(name string, onDay int, messages int64) Info {
		return Info{
			Path:    name,
			Created: time.Date(2026, 3, onDay, 0, 0, 0, 0, time.UTC),
			Size:    1000 + messages,
			Contents: &Contents{
				Host:            "vps",
				IncludesSecrets: true,
				size:            measures{Parts: map[string]int64{sessionsPart: messages}},
			},
		}
	}
	full, partial, foreign, blank := made(
		"full",
		10,
		9000,
	), made(
		"partial",
		11,
		9000,
	), made(
		"foreign",
		11,
		9000,
	), made(
		"blank",
		11,
		9000,
	)
	partial.Partial, foreign.Contents.Host, blank.Contents.IncludesSecrets = true, "laptop", false
	for _, c := range []struct {
		unread, read []Info
		want         string
	}{
		{nil, []Info{full, made("next", 11, 9100)}, "next after full []"},
		{nil, []Info{full, partial}, "full after  [passed over as partial: partial]"},
		{nil, []Info{partial}, "partial after  [it is partial, and no whole backup was found]"},
		{nil, []Info{full, blank}, "its keys are blank. To bring them back, restore full too]"},
		{nil, []Info{full, made("a", 11, 0), made("b", 12, 5)}, "full after  [the home was wiped after it. To add what was written since, restore b too]"},
		{nil, []Info{full, made("less", 11, 6000)}, "less after full [the home had lost some or all of its sessions by then: full is"},
		{[]Info{full}, []Info{made("a", 11, 0), made("b", 20, 5)}, ", and the earlier full has "},
		{nil, []Info{full, foreign}, "several homes. Restore one by its address:\n  foreign  ( on laptop, 0 sessions)\n  full "},
	} {
		chosen, err := chooseAmong(nil, c.read, append(c.unread, c.read...), time.Time{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(chosen.Name, " after ", chosen.Earlier, " ", chosen.Notes)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("want %q, got %q", c.want, got)
		}
	}
}
