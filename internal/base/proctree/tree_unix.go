//go:build linux || darwin

package proctree

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process is a running program. Its start time tells it from a later one that has the same id.
type process struct {
	pid, parent int
	started     int64
	name        string
	zombie      bool
}

type tree struct {
	root  *os.Process
	known map[int]int64 // start times, by id
}

func start(cmd *exec.Cmd) (*tree, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	adoptOrphans(cmd.SysProcAttr)
	err := cmd.Start()
	return &tree{root: cmd.Process}, err
}

// look returns the living members of the tree, and reaps the adopted ones that have exited.
func (t *tree) look() (members []process) {
	children := map[int][]process{}
	var queue []process
	for _, p := range processes() {
		started, wasSeen := t.known[p.pid]
		isKnown, isOurChild := wasSeen && started == p.started, p.parent == os.Getpid()
		if isKnown || isOurChild {
			queue = append(queue, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	t.known = map[int]int64{}
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		queue = append(queue, children[p.pid]...)
		if !p.zombie {
			t.known[p.pid] = p.started
			members = append(members, p)
		} else if p.parent == os.Getpid() && p.pid != t.root.Pid {
			_, _ = syscall.Wait4(p.pid, nil, syscall.WNOHANG, nil)
		}
	}
	return members
}

func (t *tree) interrupt() { _ = t.root.Signal(syscall.SIGTERM) }

// end stops every member, and names those that it found.
func (t *tree) end(grace time.Duration) (names []string) {
	began := time.Now()
	for first := true; ; first = false {
		members := t.look()
		if len(members) == 0 || time.Since(began) > grace+lingering {
			return names
		}
		for _, p := range members {
			if first {
				names = append(names, p.name)
				_ = syscall.Kill(p.pid, syscall.SIGTERM)
			} else if time.Since(began) > grace {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Signal names the signal that killed the program, or is empty.
func (e Ending) Signal() string {
	if status, ok := e.State.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return unix.SignalName(status.Signal())
	}
	return ""
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
