// Package running finds the Hermes processes that use a home, by their locks, pid files and open files.
//
// It only looks: it sends no signal, and takes no lock that could hold Hermes up. It sees what this account may see.
package running

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
)

// SQLite's readers lock this range of a database. In WAL mode they do for as long as it is open.
const sharedFirst, sharedSize = 1073741826, 510

// An OpenFile is a file that another process has open.
type OpenFile struct {
	PID  int
	Path string
	// Handle is a path through which the file can be read, even once it is Deleted.
	Handle  string
	Deleted bool
}

// InUse reports whether some process has a SQLite database open. With the rollback journal an idle process holds no
// lock, so the open files of other processes count too, where the system shows them.
func InUse(database string) bool {
	if !fsutil.IsFile(database) {
		return false
	}
	if probe(database, func(f *os.File) bool { return rangeLocked(f, sharedFirst, sharedSize) }) {
		return true
	}
	resolved := fsutil.RealPath(database)
	return slices.ContainsFunc(openFiles(), func(f OpenFile) bool { return !f.Deleted && f.Path == resolved })
}

// Any reports whether a gateway, a chat or any other process is using the home's sessions.
func Any(h hermes.Home) bool {
	return GatewayUp(h) || rootGatewayServes(h) || len(chatPIDs(h)) > 0 || InUse(h.Database())
}

// IsHidden reports whether the home belongs to another account, whose processes this one may not look at.
func IsHidden(h hermes.Home) bool {
	info, err := os.Stat(h.Dir)
	return err == nil && os.Geteuid() > 0 && !ownedBy(info, os.Geteuid())
}

// GatewayUp reports whether the home's gateway runs. Its pid file outlives it, and counts only with its start time.
func GatewayUp(h hermes.Home) bool {
	if probe(filepath.Join(h.Dir, "gateway.lock"), gatewayLocked) {
		return true
	}
	return readGatewayRecord(h).isProven()
}

// A gatewayRecord is how a gateway names its process.
type gatewayRecord struct {
	PID   int    `json:"pid"`
	Ticks uint64 `json:"start_time"`
}

// isProven reports whether that very process runs.
func (r gatewayRecord) isProven() bool {
	start, alive := startOf(r.PID)
	return alive && r.Ticks != 0 && start.ticks == r.Ticks
}

// seemsAlive is isProven that goes by the id alone where the starts cannot be compared.
func (r gatewayRecord) seemsAlive() bool {
	start, alive := startOf(r.PID)
	return alive && (r.Ticks == 0 || start.ticks == 0 || start.ticks == r.Ticks)
}

// readGatewayRecord returns an empty record if the gateway has left none.
func readGatewayRecord(h hermes.Home) (record gatewayRecord) {
	if !readJSON(h, "gateway.pid", &record) {
		readJSON(h, "gateway.lock", &record)
	}
	return record
}

// chatPIDs are the living processes that Hermes lists as holding a chat.
func chatPIDs(h hermes.Home) (pids []int) {
	var registry struct {
		Entries []struct {
			PID     int     `json:"pid"`
			Started float64 `json:"process_start_time"`
		} `json:"entries"`
	}
	if !readJSON(h, "runtime/active_sessions.json", &registry) {
		return nil
	}
	for _, entry := range registry.Entries {
		start, alive := startOf(entry.PID)
		// The time of boot, from which the start is worked out, moves a little as the clock is set.
		isSame := entry.Started == 0 || start.at.Sub(time.UnixMilli(int64(entry.Started*1000))).Abs() < 5*time.Second
		if alive && isSame {
			pids = append(pids, entry.PID)
		}
	}
	return pids
}

// A processStart tells a process from a later one with its id. Only Linux counts ticks since the boot.
type processStart struct {
	at    time.Time
	ticks uint64
}

func readJSON(h hermes.Home, name string, into any) bool {
	return json.Unmarshal([]byte(fsutil.Head(filepath.Join(h.Dir, name), math.MaxInt64)), into) == nil
}

// Stranded returns the home's session databases and gateway locks that were deleted, or moved away, under a process
// that still has them open. Such a Hermes goes on working, and what it writes never reaches the home.
func Stranded(h hermes.Home) (stranded []OpenFile) {
	dir := fsutil.RealPath(h.Dir)
	for _, f := range openFiles() {
		name := filepath.Base(f.Path)
		if !homefiles.IsSessionDatabase(name) && name != "gateway.lock" {
			continue
		}
		isHere := filepath.Dir(f.Path) == dir || f.Path == fsutil.RealPath(filepath.Join(dir, name))
		if isHere && f.Deleted || !isHere && wasMovedUnder(h, f) {
			stranded = append(stranded, f)
		}
	}
	// Databases come before locks.
	slices.SortStableFunc(stranded, func(a, b OpenFile) int { return cmp.Compare(filepath.Ext(a.Path), filepath.Ext(b.Path)) })
	return stranded
}

// wasMovedUnder reports whether a gateway that was started on this home holds its lock in some other root.
func wasMovedUnder(h hermes.Home, f OpenFile) bool {
	if filepath.Base(f.Path) != "gateway.lock" || hermes.At(filepath.Dir(f.Path)).IsProfile() {
		return false
	}
	started, _, err := hermes.Locate(hermes.Selection{}, environmentOf(f.PID))
	profiles, _ := hermes.ListProfiles(h.Dir) // a folder that cannot be listed has none
	isLinkedProfile := slices.ContainsFunc(profiles, func(p hermes.Home) bool {
		return fsutil.RealPath(p.Dir) == filepath.Dir(f.Path)
	})
	return err == nil && started.Dir == h.Dir && !isLinkedProfile
}

// probe opens a file, and reports whether another process has locked it.
func probe(path string, locked func(*os.File) bool) bool {
	if !fsutil.IsFile(path) {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return locked(f)
}
