package running

import (
	"time"

	"golang.org/x/sys/unix"
)

func startOf(pid int) (start processStart, alive bool) {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid < 1 {
		return start, false
	}
	return processStart{at: time.Unix(process.Proc.P_starttime.Unix())}, true
}
