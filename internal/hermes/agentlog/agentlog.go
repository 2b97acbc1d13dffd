// Package agentlog reads from Hermes's logs why a turn ended without a reply. Its database does not say: a model's
// error and a person's /stop leave the same rows.
package agentlog

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes"
)

// tailSize is how much of the end of each log is read.
const tailSize = 1 << 20

// HaltedLoop is the Reason of a turn that Hermes's own guardrail ended. Its rows look like a turn with a reply.
const HaltedLoop = "Hermes halted the turn, since its tool calls made no progress"

// An Ending is a line that tells of a turn that was cut short.
type Ending struct {
	At time.Time
	// Interrupted says that a person stopped the turn. Otherwise it died, for the Reason.
	Interrupted bool
	Reason      string
}

// Files are the logs that are read. errors.log has the errors whatever the log level is.
func Files(h hermes.Home) []string {
	return []string{filepath.Join(h.Dir, "logs", "errors.log"), filepath.Join(h.Dir, "logs", "agent.log")}
}

var cache lazy.Cache[map[string]Ending]

// Endings returns the latest ending of each session, by its id. A log that cannot be read has none.
func Endings(h hermes.Home) map[string]Ending {
	endings, _ := cache.Get(h.Dir, fsutil.Stamp(Files(h)...), func() (map[string]Ending, error) {
		endings := map[string]Ending{}
		for _, path := range Files(h) {
			parse(tail(path), fsutil.ModTime(path), endings)
		}
		return endings, nil
	})
	return endings
}

func tail(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.NewSectionReader(f, max(0, info.Size()-tailSize), tailSize))
	return string(data)
}

// loopLine has groups for the level, the session and the message of a line from the agent's loop.
var loopLine = lazy.Regexp(`^[-\d]{10} [:\d]{8},\d+ (ERROR|WARNING|INFO) \[([^\]]+)\] ` +
	`agent\.(?:conversation_loop|turn_\w+): (.*)`)

// parse adds the endings in the text of a log that was last written at a time.
func parse(text string, modified time.Time, endings map[string]Ending) {
	zone := zoneOf(text, modified)
	for line := range strings.Lines(text) {
		if !strings.Contains(line, " ERROR [") && !strings.Contains(line, "reason=") {
			continue
		}
		match := loopLine().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		level, session, message := match[1], match[2], strings.TrimSpace(match[3])
		ending := Ending{At: timeOf(line, zone), Reason: message}
		if level != "ERROR" {
			_, reason, _ := strings.Cut(message, "reason=")
			reason, _, _ = strings.Cut(reason, " ")
			switch {
			case !strings.HasPrefix(message, "Turn ended"):
				continue
			case reason == "guardrail_halt":
				ending.Reason = HaltedLoop
			case strings.HasPrefix(reason, "interrupted"):
				ending.Reason, ending.Interrupted = reason, !strings.HasPrefix(reason, "interrupted_by_system")
			default:
				continue
			}
		}
		if !ending.At.Before(endings[session].At) {
			endings[session] = ending
		}
	}
}

// timeOf reads the time at the start of a line. It is zero if there is none.
func timeOf(line string, zone *time.Location) time.Time {
	at, _ := time.ParseInLocation(time.DateTime, line[:min(len(line), len(time.DateTime))], zone)
	return at.UTC()
}

// zoneOf works out the zone of a log's times from its last line. Hermes writes local times without a zone, and in a
// container its zone may not be herma's.
func zoneOf(text string, modified time.Time) *time.Location {
	for text != "" {
		start := strings.LastIndexByte(text[:len(text)-1], '\n') + 1
		last := timeOf(text[start:], time.UTC)
		text = text[:start]
		if last.IsZero() {
			continue
		}
		offset := last.Sub(modified)
		zone := offset.Round(15 * time.Minute)
		if zone.Abs() <= 14*time.Hour && (offset-zone).Abs() < time.Minute {
			return time.FixedZone("", int(zone.Seconds()))
		}
		break // the file was copied since
	}
	return time.Local
}
