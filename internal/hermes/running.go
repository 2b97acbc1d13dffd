package hermes

import (
	"os"
	"path/filepath"
)

// SQLite's readers lock this range of a database. In WAL mode they do for as long as it is open.
const sharedFirst, sharedSize = 1073741826, 510

// InUse reports whether some process has a SQLite database open. A chat in a terminal writes no
// pid file, and a crash leaves the WAL behind, so only the lock tells.
func InUse(database string) bool {
	return probe(database, func(f *os.File) bool { return rangeLocked(f, sharedFirst, sharedSize) })
}

// GatewayUp reports whether the home's gateway runs. Its pid and state files outlive it.
func (h Home) GatewayUp() bool { return probe(filepath.Join(h.Dir, "gateway.lock"), gatewayLocked) }

func probe(path string, locked func(*os.File) bool) bool {
	if !isFile(path) {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	return locked(f)
}
