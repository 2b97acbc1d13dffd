package hermes

import (
	"strconv"
	"strings"
	"time"
)

// ParseTime reads a time to the second or finer, as Python's fromisoformat does.
// One without a zone is local. It is zero for any other text.
func ParseTime(text string) time.Time {
	text = strings.Replace(text, " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", ""} {
		if at, err := time.ParseInLocation("2006-01-02T15:04:05"+zone, text, time.Local); err == nil {
			return at.UTC()
		}
	}
	return time.Time{}
}

// EpochTimes reads the seconds since 1970 at the start of each line, and passes over the other lines.
func EpochTimes(text string) (times []time.Time) {
	for line := range strings.Lines(text) {
		first, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if seconds, err := strconv.ParseFloat(first, 64); err == nil && seconds > 0 && seconds < 1e11 {
			times = append(times, time.UnixMilli(int64(seconds*1000)).UTC())
		}
	}
	return times
}
