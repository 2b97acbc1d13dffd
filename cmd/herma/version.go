package main

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by tools/release.sh.
var release string

// version is the release, or else what Go worked out from the checkout.
func version() string {
	built := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		built = cmp.Or(info.Main.Version, built)
	}
	return cmp.Or(release, built) + " " + runtime.GOOS + "/" + runtime.GOARCH
}
