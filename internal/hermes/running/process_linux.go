package running

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"herma/internal/base/fsutil"
)

// SeesOpenFiles says whether this system shows which files other processes have open.
const SeesOpenFiles = true

// openFiles lists the files of the processes that this account may look at. It leaves out herma's own, since
// "herma up" only reads, and follows a database that is replaced.
func openFiles() (files []OpenFile) {
	processes, _ := os.ReadDir("/proc") // without it the locks still tell
	for _, process := range processes {
		if pid, err := strconv.Atoi(process.Name()); err == nil && pid != os.Getpid() {
			if open := filesOf(pid); len(open) > 0 && !isHerma(pid) {
				files = append(files, open...)
			}
		}
	}
	return files
}

// filesOf lists nothing for a process that has ended, or is another user's.
func filesOf(pid int) (files []OpenFile) {
	folder, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return nil
	}
	defer folder.Close()
	handles, _ := folder.Readdirnames(-1)
	var target [unix.PathMax]byte
	for _, handle := range handles {
		// A machine has thousands of handles, so the folder is not looked up again for each.
		if n, err := unix.Readlinkat(int(folder.Fd()), handle, target[:]); err == nil && target[0] == '/' {
			path, deleted := strings.CutSuffix(string(target[:n]), " (deleted)")
			files = append(files, OpenFile{PID: pid, Path: path, Handle: folder.Name() + "/" + handle, Deleted: deleted})
		}
	}
	return files
}

func isHerma(pid int) bool {
	name := readProc(pid, "comm")
	return name == "herma\n" || name == readProc(os.Getpid(), "comm")
}

// readProc returns "" for a process that has ended, or that this account may not look at.
func readProc(pid int, name string) string {
	return fsutil.ReadOrEmpty(fmt.Sprintf("/proc/%d/%s", pid, name))
}

// environmentOf looks up the variables that a process was started with.
func environmentOf(pid int) func(string) string {
	variables := readProc(pid, "environ")
	return func(name string) string {
		_, after, _ := strings.Cut("\x00"+variables, "\x00"+name+"=")
		value, _, _ := strings.Cut(after, "\x00")
		return value
	}
}

func startOf(pid int) (start processStart, alive bool) {
	const stateField, startField, tick = 0, 19, 10 * time.Millisecond
	stat := readProc(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]) // the name before it may hold anything
	if len(fields) <= startField || fields[stateField] == "Z" {
		return start, false
	}
	start.ticks, _ = strconv.ParseUint(fields[startField], 10, 64)
	_, after, _ := strings.Cut(fsutil.ReadOrEmpty("/proc/stat"), "\nbtime ")
	var boot int64
	_, _ = fmt.Sscan(after, &boot)
	start.at = time.Unix(boot, 0).Add(time.Duration(start.ticks) * tick)
	return start, true
}

func commandOf(pid int) []string { return strings.Split(readProc(pid, "cmdline"), "\x00") }

// innermostPID is a process's id inside its own container.
func innermostPID(pid int) int {
	_, after, _ := strings.Cut(readProc(pid, "status"), "\nNSpid:")
	line, _, _ := strings.Cut(after, "\n")
	if inner, err := strconv.Atoi(line[strings.LastIndexByte(line, '\t')+1:]); err == nil {
		return inner
	}
	return pid
}
