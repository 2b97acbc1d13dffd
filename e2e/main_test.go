//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var buildDir string

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if err := checkOffline(); err != nil {
		return fmt.Errorf("%w; run: unshare -rnm sh -c 'ip link set lo up && go test -tags e2e ./e2e'", err)
	}
	if _, err := exec.LookPath(os.Getenv("HERMES_BIN")); err != nil {
		return fmt.Errorf("set HERMES_BIN to the hermes program: %w", err)
	}
	if err := readHermesVersion(); err != nil {
		return fmt.Errorf("read the version of HERMES_BIN: %w", err)
	}
	if buildDir, err = os.MkdirTemp("", "herma-e2e-"); err != nil {
		return err
	}
	m.Run() // the test binary exits with its result
	return os.RemoveAll(buildDir)
}

func checkOffline() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	err = errors.New("loopback is down")
	for _, i := range interfaces {
		switch {
		case i.Flags&net.FlagUp == 0:
		case i.Flags&net.FlagLoopback == 0:
			return fmt.Errorf("the network interface %s is up, and Hermes would call out", i.Name)
		default:
			err = nil
		}
	}
	return err
}

var buildHerma = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDir, "herma")
	if out, err := exec.Command("go", "build", "-o", path, "herma/cmd/herma").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build herma: %w\n%s", err, out)
	}
	return path, nil
})

// hermesMinor is the minor version of the Hermes under test, such as 22 for 0.22.
var hermesMinor int

func readHermesVersion() error {
	python := filepath.Join(filepath.Dir(os.Getenv("HERMES_BIN")), "python")
	version, err := exec.Command(python, "-c", "import hermes_cli; print(hermes_cli.__version__)").Output()
	if err == nil {
		_, err = fmt.Sscanf(string(version), "0.%d", &hermesMinor)
	}
	return err
}
