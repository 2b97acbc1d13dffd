package statedb

import (
	"fmt"
	"os"
	"time"
)

// State changes whenever anything is written to the database at the path. It costs two stats,
// and opens nothing.
//
// A commit becomes visible a little after the WAL's time moves, and some file systems keep whole
// seconds, so a recent state may yet come to stand for more rows. Still says that it cannot.
func State(path string, now time.Time) (state string, still bool) {
	still = true
	for _, name := range []string{path, path + "-wal"} {
		// A reader leaves an empty WAL behind, which is no change.
		if info, err := os.Stat(name); err == nil && info.Size() > 0 {
			state += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
			age := now.Sub(info.ModTime()).Abs()
			isPrecise := name == path && info.ModTime().Nanosecond() != 0
			still = still && (age > 2*time.Second || isPrecise && age > 20*time.Millisecond)
		}
	}
	return state, still
}
