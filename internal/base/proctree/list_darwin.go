package proctree

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans has no means on macOS.
func adoptOrphans(*syscall.SysProcAttr) {}

func processes() (all []process) {
	const zombie = 5 // SZOMB
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range list {
		all = append(all, process{pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), started: p.Proc.P_starttime.Nano(),
			name: unix.ByteSliceToString(p.Proc.P_comm[:]), zombie: p.Proc.P_stat == zombie})
	}
	return all
}
