// Package proctree runs a program so that nothing it starts outlives it.
//
// A process group is not enough: Hermes gives each command a group of its own, and a daemon leaves
// its parent. On Linux herma adopts the orphans, so a herma process may run one tree at a time,
// and no other child meanwhile. On Windows the tree is a job. On macOS it is found by looking four
// times a second, which misses a process that leaves its parent faster than that.
package proctree

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// lingering is the longest that a leftover gets between being asked to end and being killed.
const lingering = 2 * time.Second

// Ending is how a tree ended.
type Ending struct {
	State *os.ProcessState
	// Stopped says that the context ended before the program did.
	Stopped bool
	// Leftovers names the processes that outlived the program, and were ended.
	Leftovers []string
}

// Run runs the command to its end. When the context ends, the program is asked to stop, and is
// killed after the grace period. Started is told its process id.
func Run(ctx context.Context, cmd *exec.Cmd, grace time.Duration, started func(pid int)) (Ending, error) {
	// exec's own copying would wait for every process that inherited the pipes.
	var copying sync.WaitGroup
	var readers, writers []*os.File
	defer func() { closeAll(readers) }()
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			closeAll(writers)
			return Ending{}, err
		}
		to := *stream
		*stream = w
		readers = append(readers, r)
		writers = append(writers, w)
		copying.Go(func() { _, _ = io.Copy(to, r) })
	}
	t, err := start(cmd)
	closeAll(writers)
	if err != nil {
		return Ending{}, err
	}
	started(cmd.Process.Pid)
	var ending Ending
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	var graceOver <-chan time.Time
	for stop, running := ctx.Done(), true; running; {
		select {
		case <-ticker.C:
			t.look()
		case <-stop:
			t.look()
			t.interrupt()
			stop = nil
			graceOver = time.After(grace)
			ending.Stopped = true
		case <-graceOver:
			_ = cmd.Process.Kill()
		case err = <-exited:
			running = false
		}
	}
	ending.State = cmd.ProcessState
	ending.Leftovers = t.end(min(grace, lingering))
	// A process that herma may not kill, such as one under sudo, can still hold a pipe.
	defer time.AfterFunc(lingering, func() { closeAll(readers) }).Stop()
	copying.Wait()
	if errors.As(err, new(*exec.ExitError)) {
		err = nil
	}
	return ending, err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Detach starts a program that is meant to outlive herma and its terminal.
func Detach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}
