//go:build !linux

package running

// SeesOpenFiles says whether this system shows which files other processes have open.
const SeesOpenFiles = false

func openFiles() []OpenFile { return nil }

func environmentOf(int) func(string) string { return func(string) string { return "" } }

func commandOf(int) []string { return nil }

func innermostPID(pid int) int { return pid }
