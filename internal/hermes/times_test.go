package hermes

import (
	"testing"
	"time"
)

func TestAZoneMayBeSpeltInAnyWay(t *testing.T) {
	want := time.Date(2026, 3, 1, 10, 0, 0, 5e8, time.UTC)
	for _, text := range []string{
		"2026-03-01T10:00:00.5Z", "2026-03-01T12:00:00.500000+02:00", "2026-03-01 12:00:00.5+0200", "2026-03-01T07:00:00.5-03",
	} {
		if got := ParseTime(text); !got.Equal(want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
	if got := ParseTime("tomorrow"); !got.IsZero() {
		t.Errorf("got %s for no time", got)
	}
}
