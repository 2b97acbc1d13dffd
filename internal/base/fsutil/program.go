package fsutil

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// OwnProgram is the path by which a plugin or a service can run this herma later.
// A link on the PATH outlives an upgrade, so that is preferred.
func OwnProgram() (string, error) {
	self, err := os.Executable()
	if err == nil && strings.Contains(self, "go-build") {
		return "", errors.New("this herma is a temporary build, which could not be found later: " +
			"run 'go install ./cmd/herma', and use that")
	}
	onPath, _ := exec.LookPath("herma")
	linked, _ := os.Stat(onPath)
	if actual, _ := os.Stat(self); os.SameFile(linked, actual) {
		return filepath.Abs(onPath)
	}
	return self, err
}
