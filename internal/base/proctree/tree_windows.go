package proctree

import (
	"os/exec"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// tree is a job, whose processes end when its handle is closed, by herma or by herma's death.
type tree struct{ job windows.Handle }

func start(cmd *exec.Cmd) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)),
		uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_ = cmd.Process.WithHandle(func(handle uintptr) { err = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
		if err != nil {
			_ = cmd.Process.Kill()
		}
	}
	if err != nil {
		_ = windows.CloseHandle(job)
	}
	return &tree{job}, err
}

func (t *tree) look() {}

// interrupt has no gentler means on Windows.
func (t *tree) interrupt() { _ = windows.TerminateJobObject(t.job, 1) }

func (t *tree) end(time.Duration) []string {
	_ = windows.CloseHandle(t.job)
	return nil
}

// Signal is empty: Windows has none.
func (e Ending) Signal() string { return "" }

func detached() *windows.SysProcAttr {
	return &windows.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}
