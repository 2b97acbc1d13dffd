package proctree

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"herma/internal/base/fsutil"
)

// adoptOrphans also has the program told to stop if herma itself is killed.
func adoptOrphans(attributes *syscall.SysProcAttr) {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	attributes.Pdeathsig = syscall.SIGTERM
}

func processes() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// "PID (NAME) STATE PARENT ...", where the name may hold anything.
		_, rest, _ := strings.Cut(fsutil.ReadOrEmpty("/proc/"+entry.Name()+"/stat"), "(")
		end := strings.LastIndexByte(rest, ')')
		if fields := strings.Fields(rest[end+1:]); end >= 0 && len(fields) > 19 {
			p := process{pid: pid, name: rest[:end], zombie: fields[0] == "Z"}
			p.parent, _ = strconv.Atoi(fields[1])
			p.started, _ = strconv.ParseInt(fields[19], 10, 64)
			all = append(all, p)
		}
	}
	return all
}
