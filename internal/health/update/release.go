package update

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes/install"
)

// newestKnown stands in for the release that Hermes's updater will find.
const newestKnown = "0.20.0"

// knownRelease returns what a release asks for, as far as herma knows.
func knownRelease(version string) install.Release {
	const open, capped = ">=3.11", ">=3.11,<3.14"
	for _, r := range []install.Release{
		{Version: "0.9.0", RequiresPython: open, ConfigVersion: 17},
		{Version: "0.13.0", RequiresPython: open, ConfigVersion: 23},
		{Version: "0.16.0", RequiresPython: capped, ConfigVersion: 27},
		{Version: "0.19.0", RequiresPython: capped, ConfigVersion: 33},
		{Version: "0.20.0", RequiresPython: capped, ConfigVersion: 33},
	} {
		if compareVersions(r.Version, version) == 0 {
			return r
		}
	}
	return install.Release{Version: version}
}

var (
	versionArg = lazy.Regexp(`^[vV]?(\d+(?:\.\d+){1,3})$`)
	numbers    = lazy.Regexp(`^\d+(?:\.\d+)*`)
	clause     = lazy.Regexp(`^\s*(>=|<=|==|!=|~=|>|<)\s*(\d+(?:\.\d+)*)(\.\*)?\s*$`)
)

// findRelease takes a folder with Hermes's code, or a version.
func findRelease(to string) (install.Release, error) {
	if fsutil.IsDir(to) {
		return install.ReadRelease(to)
	}
	if m := versionArg().FindStringSubmatch(to); m != nil {
		return knownRelease(m[1]), nil
	}
	return install.Release{}, fmt.Errorf("%q is neither a version, such as %s, nor a folder with Hermes's code",
		to, newestKnown)
}

func versionParts(version string) (parts []int) {
	for part := range strings.SplitSeq(numbers().FindString(version), ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return append(parts, make([]int, max(0, 4-len(parts)))...)
}

func compareVersions(a, b string) int { return slices.Compare(versionParts(a), versionParts(b)) }

// satisfies checks a version against a list such as ">=3.11,<3.14".
func satisfies(version, wanted string) (ok, understood bool) {
	ok = true
	for text := range strings.SplitSeq(wanted, ",") {
		m := clause().FindStringSubmatch(text)
		if m == nil {
			return false, false
		}
		ok = ok && meets(version, m[1], m[2], m[3] != "")
	}
	return ok, true
}

// meets checks a version against one clause. With isSeries, the bound ended in ".*".
func meets(version, operator, bound string, isSeries bool) bool {
	order := compareVersions(version, bound)
	inSeries := func(series string) bool { return strings.HasPrefix(version+".", series+".") }
	isSame := order == 0 || isSeries && inSeries(bound)
	return map[string]bool{
		">=": order >= 0,
		"<=": order <= 0,
		">":  order > 0,
		"<":  order < 0,
		"~=": order >= 0 && inSeries(bound[:max(0, strings.LastIndex(bound, "."))]),
		"==": isSame,
		"!=": !isSame,
	}[operator]
}

// hasWALBug reports whether a SQLite can corrupt a database when its WAL is reset.
func hasWALBug(version string) bool {
	return !meets(version, ">=", "3.51.3", false) && !meets(version, "~=", "3.50.7", false) &&
		!meets(version, "~=", "3.44.6", false)
}

const guardHook = "pre_tool_call"

func lacksHook(r install.Release, hook string) bool {
	return len(r.Hooks) > 0 && !slices.Contains(r.Hooks, hook)
}
