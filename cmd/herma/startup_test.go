package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

// The guard starts herma before each tool call, and every start runs the initialisers of every
// linked package. Their bytes stand in for their time, because bytes repeat from run to run.
func TestInitialisersStayCheap(t *testing.T) {
	t.Parallel()
	const maxBytes = 650_000 // they take about 631,000 on linux/amd64, nearly all in libraries

	// The herma on the PATH is the test binary, which links more packages.
	binary := filepath.Join(t.TempDir(), "herma.exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	succeed(t, build)

	run := exec.CommandContext(t.Context(), binary, "--help")
	run.Env = append(os.Environ(), "GODEBUG=inittrace=1", "GOMAXPROCS=2") // pools grow with the cores
	out, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	total, trace := 0, ""
	for _, line := range regexp.MustCompile(`(?m)^init .* (\d+) bytes.*\n`).FindAllStringSubmatch(string(out), -1) {
		n, _ := strconv.Atoi(line[1])
		total, trace = total+n, trace+line[0]
	}
	if total == 0 || total > maxBytes {
		t.Errorf("initialisers allocate %d bytes, want 1 to %d; build large values on first use\n%s", total, maxBytes, trace)
	}
}
