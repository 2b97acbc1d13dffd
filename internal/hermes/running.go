package hermes

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/homefiles"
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
	if !isFile(database) {
		return false
	}
	if probe(database, func(f *os.File) bool { return rangeLocked(f, sharedFirst, sharedSize) }) {
		return true
	}
	resolved := RealPath(database)
	return slices.ContainsFunc(openFiles(), func(f OpenFile) bool { return !f.Deleted && f.Path == resolved })
}

// Running reports whether a gateway, a chat or any other process is using the home's sessions.
func (h Home) Running() bool { return h.GatewayUp() || len(h.chatPIDs()) > 0 || InUse(h.Database()) }

// GatewayUp reports whether the home's gateway runs. Its pid file outlives it, and counts only with its start time.
func (h Home) GatewayUp() bool {
	if probe(filepath.Join(h.Dir, "gateway.lock"), gatewayLocked) {
		return true
	}
	record := h.gatewayRecord()
	start, alive := startOf(record.PID)
	return alive && record.Ticks != 0 && start.ticks == record.Ticks
}

// A gatewayRecord is how a gateway names its process.
type gatewayRecord struct {
	PID   int    `json:"pid"`
	Ticks uint64 `json:"start_time"`
}

// gatewayRecord is empty if the gateway has left none.
func (h Home) gatewayRecord() (record gatewayRecord) {
	if !h.readJSON("gateway.pid", &record) {
		h.readJSON("gateway.lock", &record)
	}
	return record
}

// chatPIDs are the living processes that Hermes lists as holding a chat.
func (h Home) chatPIDs() (pids []int) {
	var registry struct {
		Entries []struct {
			PID     int     `json:"pid"`
			Started float64 `json:"process_start_time"`
		} `json:"entries"`
	}
	if !h.readJSON("runtime/active_sessions.json", &registry) {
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

func (h Home) readJSON(name string, into any) bool {
	path := filepath.Join(h.Dir, name)
	if !isFile(path) {
		return false
	}
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(data, into) == nil
}

// Stranded returns the home's session databases and gateway locks that were deleted, or moved away, under a process
// that still has them open. Such a Hermes goes on working, and what it writes never reaches the home.
func (h Home) Stranded() (stranded []OpenFile) {
	dir := RealPath(h.Dir)
	for _, f := range openFiles() {
		name := filepath.Base(f.Path)
		if !homefiles.IsSessionDatabase(name) && name != "gateway.lock" {
			continue
		}
		isHere := filepath.Dir(f.Path) == dir || f.Path == RealPath(filepath.Join(dir, name))
		if isHere && f.Deleted || !isHere && h.wasMovedUnder(f) {
			stranded = append(stranded, f)
		}
	}
	// Databases come before locks.
	slices.SortStableFunc(stranded, func(a, b OpenFile) int { return cmp.Compare(filepath.Ext(a.Path), filepath.Ext(b.Path)) })
	return stranded
}

// wasMovedUnder reports whether a gateway that was started on this home holds its lock in some other root.
func (h Home) wasMovedUnder(f OpenFile) bool {
	if filepath.Base(f.Path) != "gateway.lock" || At(filepath.Dir(f.Path)).isProfile() {
		return false
	}
	started, _, err := locate(Selection{}, environmentOf(f.PID))
	isLinkedProfile := slices.Contains(h.profileFolders(), filepath.Dir(f.Path))
	return err == nil && started.Dir == h.Dir && !isLinkedProfile
}

func (h Home) profileFolders() (dirs []string) {
	profiles, _ := listProfiles(h.Dir) // a folder that cannot be listed has none
	for _, profile := range profiles {
		dirs = append(dirs, RealPath(profile.Dir))
	}
	return dirs
}

// RealPath follows the links in as much of a path as exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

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
