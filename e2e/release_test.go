//go:build e2e && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

func TestAnInstalledBinaryNeedsNoCheckout(t *testing.T) {
	t.Parallel()
	checkout, _ := filepath.Abs("..")
	for name, c := range map[string]struct{ install, version string }{
		"from an archive": {`"$1/tools/release.sh" 1.2.3 dist linux/` + runtime.GOARCH + ` && cd dist && sha256sum -c SHA256SUMS &&
			tar -xzf *.tar.gz --strip-components 1 && grep -q cobra THIRD-PARTY-LICENSES && bash -n completions/herma.bash && mv herma ..`, "herma version 1.2.3 linux/"},
		// -trimpath shares the build cache with the archive.
		"from a clone": {`git clone -q "file://$1" clone && GOBIN=$PWD CGO_ENABLED=0 go install -C clone -trimpath -buildvcs=auto ./cmd/herma && rm -rf clone`, "herma version v0.0.0-"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Script{"leave a mark": turns(shellCall("touch marker"))})
			install := exec.CommandContext(t.Context(), "bash", "-c", c.install, "install", checkout)
			install.Dir = r.Home
			if out, err := install.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			r.program = filepath.Join(r.Home, "herma")
			r.HermaHome = filepath.Join(r.Home, "store")
			expectIn(t, "--version", r.Herma("--version"), c.version)
			newBrowser(t,
				r.Start(r.HermaCommand("up", "--demo", "--listen", "127.0.0.1:0"))).WaitFor("body", "Nightly uptime report")

			r.Configure(guardConfig)
			r.Herma("guard", "install")
			expect(t, "the answer through both shims", r.Employee(nil).Wake("leave a mark", nil).Result.Summary, "all done")
			if _, err := os.Stat(r.Path("marker")); err == nil {
				t.Error("the guard did not hold")
			}
		})
	}
}
