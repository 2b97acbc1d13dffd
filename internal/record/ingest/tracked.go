package ingest

import (
	"time"

	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
	"herma/internal/record/witness"
)

// resultKey tells the results of a log apart, also after Hermes has rewritten the rows.
type resultKey struct {
	toolUseID string
	at        int64
}

// tracked finds what tracking saw of the session's calls. Tracking forgets old calls, and a restored record comes
// without them. So a log that is made anew takes over what the old one says of those.
func (j *sessionImport) tracked(isAnew bool) convert.Tracked {
	finder := witness.Finder{Files: witness.Files(j.store.Dir())}
	var recorded map[resultKey]*witness.Seen
	return func(result witness.Result, toolUseID string) *witness.Seen {
		seen, isWhole := finder.Find(result)
		if isWhole || !isAnew || j.old == nil {
			return seen
		}
		if recorded == nil {
			recorded = j.recordedAsTracked()
		}
		if earlier := recorded[keyOf(toolUseID, result.At)]; earlier != nil {
			return earlier
		}
		return seen
	}
}

func keyOf(toolUseID string, at time.Time) resultKey { return resultKey{toolUseID, at.UnixMilli()} }

// recordedAsTracked reads the tracked calls out of the old log, if that verifies.
func (j *sessionImport) recordedAsTracked() map[resultKey]*witness.Seen {
	recorded := map[resultKey]*witness.Seen{}
	log, err := j.store.Open(j.old.ID)
	if err != nil {
		return recorded
	}
	defer log.Close()
	var latest *witness.Seen
	for e := range eventlog.Events(log.Reader()) {
		if e.Type != eventlog.TypeResult && e.Type != eventlog.TypeDiff && e.Type != eventlog.TypeDelete {
			continue
		}
		payload := e.Decode()
		if result, isResult := payload.(*eventlog.Result); isResult {
			latest = nil
			if result.Native.Tracked != "" {
				latest = &witness.Seen{ID: result.Native.Tracked, Unproven: result.Native.Unproven}
				recorded[keyOf(result.ToolUseID, e.Time())] = latest
			}
		} else if latest != nil && payload != nil {
			latest.Events = append(latest.Events, payload)
		}
	}
	if len(recorded) > 0 && !log.Verify().OK {
		clear(recorded)
	}
	return recorded
}
