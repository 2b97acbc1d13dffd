// Package install finds the Hermes that is installed on this machine, and what a release of it asks for.
//
// It reads files and runs none of Hermes's code, so it also works on a Hermes that cannot start.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes"
)

// A Release is what a version of Hermes asks for. A field is empty where that is not known.
type Release struct {
	Version string `json:"version"`
	// RequiresPython is a list such as ">=3.11,<3.14".
	RequiresPython string `json:"requiresPython"`
	ConfigVersion  int    `json:"configVersion"`
	// Code is the folder that holds hermes_cli.
	Code string `json:"code"`
	// Hooks are those that plugins may register.
	Hooks []string `json:"-"`
}

// Installed is a Hermes on this machine. It is read from its files, so it need not be able to start.
type Installed struct {
	Release
	Program string `json:"program"`
	Python  string `json:"python"`
	// Method is git, pip, docker and so on, as Hermes calls them.
	Method string `json:"method"`
	// Packages is its site-packages folder.
	Packages string `json:"-"`
}

// distInfo matches the folder that describes the installed package. A fork's has a longer name.
const distInfo = "hermes_agent*-*.dist-info"

var (
	stampedVersion  = lazy.Regexp(`"baseVersion"\s*:\s*"([\w.+-]+)"`)
	packagedVersion = lazy.Regexp(`(?mi)^version *[=:] *["']?([\w.+-]+)`)
	versionLine     = lazy.Regexp(`(?m)^__version__ *= *["']([\w.+-]+)`)
	pythonLine      = lazy.Regexp(`(?mi)^requires-python *[=:] *["']?([^"'\r\n]+)`)
	configLine      = lazy.Regexp(`"_config_version": *(\d+)`)
	hookSet         = lazy.Regexp(`(?ms)^VALID_HOOKS\b[^\n]*\{(.*?)^\}`)
	hookName        = lazy.Regexp(`(?m)^\s*"(\w+)"`)
	shimTarget      = lazy.Regexp(`(?m)^[^#\n]*?(?:"([^"\n]+/bin/hermes)"|(/[^\s"']+/bin/hermes)\b)`)
	shebangPython   = lazy.Regexp(`^#!(/\S+/python[\d.]*)`)
	editableFolder  = lazy.Regexp(`"url": *"(file:[^"]+)"`)
)

// findIn returns the first group of a pattern in the first of the files that has it.
func findIn(pattern *regexp.Regexp, files ...string) string {
	for _, file := range files {
		text, _ := fsutil.ReadText(file)
		if m := pattern.FindStringSubmatch(text); m != nil {
			return m[1]
		}
	}
	return ""
}

// glob is filepath.Glob below a folder whose name is no pattern.
func glob(dir, pattern string) (paths []string) {
	first, rest, _ := strings.Cut(pattern, "/")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if ok, _ := filepath.Match(first, entry.Name()); ok {
			paths = append(paths, filepath.Join(dir, entry.Name(), rest))
		}
	}
	return paths
}

// ReadRelease reads a checkout of Hermes, an unpacked wheel, or site-packages.
func ReadRelease(dir string) (Release, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	metadata := append(glob(dir, distInfo+"/METADATA"), in("pyproject.toml"))
	r := Release{Version: findIn(versionLine(), in("hermes_cli/__init__.py")), Code: dir}
	// From 0.22 the code works its version out as it runs: from the installer's stamp, or else as packaged.
	if r.Version == "" && fsutil.IsFile(in("hermes_cli/__init__.py")) {
		r.Version = cmp.Or(findIn(stampedVersion(), in("install-stamp.json")), findIn(packagedVersion(), metadata...))
	}
	if r.Version == "" {
		return Release{}, fmt.Errorf("%s is not Hermes's code: it has no hermes_cli/__init__.py, or names no version", dir)
	}
	r.RequiresPython = findIn(pythonLine(), metadata...)
	r.ConfigVersion, _ = strconv.Atoi(findIn(configLine(), in("hermes_cli/config_defaults.py"), in("hermes_cli/config.py")))
	for _, m := range hookName().FindAllStringSubmatch(findIn(hookSet(), in("hermes_cli/plugins.py")), -1) {
		r.Hooks = append(r.Hooks, m[1])
	}
	return r, nil
}

// RefusesRepeatedKeys reports whether this Hermes ignores a whole config.yaml that has some key twice, as 0.22 does.
func (r Release) RefusesRepeatedKeys() bool {
	return r.Code != "" && fsutil.IsFile(filepath.Join(r.Code, "hermes_yaml.py"))
}

// ErrNoInstall says that Hermes is neither on the PATH nor where its installer puts it.
var ErrNoInstall = errors.New("there is no hermes on the PATH")

// Find finds the Hermes that the user runs. With ErrNoInstall it may still know of the code.
func Find(h hermes.Home, getenv func(string) string) (in Installed, err error) {
	usual := []string{filepath.Join(h.Root(), "hermes-agent"), "/usr/local/lib/hermes-agent"}
	folders := filepath.SplitList(getenv("PATH"))
	for _, dir := range usual {
		folders = append(folders, filepath.Join(dir, "venv", "bin"), filepath.Join(dir, "venv", "Scripts"))
	}
	for _, dir := range folders {
		if found, err := exec.LookPath(filepath.Join(dir, "hermes")); err == nil && filepath.IsAbs(dir) {
			in.Program = found
			break
		}
	}
	if in.Program == "" {
		err = ErrNoInstall
	} else {
		usual = append(in.follow(), usual...)
	}
	for _, dir := range usual {
		if release, err := ReadRelease(dir); err == nil {
			in.Release = release
			break
		}
	}
	if in.Python == "" && in.Code != "" {
		in.environment(filepath.Join(in.Code, "venv"))
	}
	in.Method = installMethod(h, in.Code, getenv)
	return in, err
}

// follow goes from the program to its Python, and returns the folders where its code may be.
func (in *Installed) follow() (code []string) {
	script, _ := filepath.EvalSymlinks(in.Program)
	head := fsutil.Head(script, 4096)
	if m := shebangPython().FindStringSubmatch(head); m != nil {
		script = m[1]
	} else if m := shimTarget().FindStringSubmatch(head); m != nil {
		script = m[1] + m[2]
	}
	venv := filepath.Dir(filepath.Dir(script))
	in.environment(venv)
	if in.Packages == "" {
		return []string{filepath.Dir(venv)}
	}
	code = []string{in.Packages, filepath.Dir(venv)}
	u, err := url.Parse(findIn(editableFolder(), glob(in.Packages, distInfo+"/direct_url.json")...))
	if err == nil && u.Path != "" {
		code = append(code, u.Path)
	}
	return code
}

// environment notes the Python and the packages of a virtual environment.
func (in *Installed) environment(venv string) {
	for _, name := range []string{"Scripts/python.exe", "bin/python3", "bin/python"} {
		// A link to a Python that is gone counts: that is the fault to report.
		if fsutil.Exists(filepath.Join(venv, name)) {
			in.Python = filepath.Join(venv, name)
		}
	}
	onUnix := glob(filepath.Join(venv, "lib"), "python3*/site-packages")
	for _, dir := range append(onUnix, filepath.Join(venv, "Lib", "site-packages")) {
		if len(glob(dir, distInfo)) > 0 {
			in.Packages = dir
		}
	}
}

func installMethod(h hermes.Home, code string, getenv func(string) string) string {
	if getenv("HERMES_MANAGED") != "" || fsutil.IsFile(filepath.Join(h.Dir, ".managed")) {
		return "managed"
	}
	if code == "" {
		return ""
	}
	method := "pip"
	if fsutil.Reachable(filepath.Join(code, ".git")) {
		method = "git"
	}
	stamp, _ := fsutil.ReadText(filepath.Join(code, ".install_method"))
	return cmp.Or(strings.ToLower(strings.TrimSpace(stamp)), method)
}

// Metadata returns the path of a file in the dist-info folder of Hermes, or "".
func (in Installed) Metadata(name string) string {
	return cmp.Or(glob(in.Packages, distInfo+"/"+name)...)
}

// Runtime asks Hermes's Python for its version and for SQLite's. It loads none of Hermes's code.
func (in Installed) Runtime(ctx context.Context) (python, sqlite string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	const ask = `import sys, sqlite3; print("%d.%d.%d" % sys.version_info[:3], sqlite3.sqlite_version)`
	out, err := exec.CommandContext(ctx, in.Python, "-I", "-S", "-B", "-c", ask).Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &python, &sqlite)
	}
	return python, sqlite, err
}

// FindForService is Find for a process that may be a service, whose PATH lacks the folder into which Hermes is linked.
func FindForService(h hermes.Home, getenv func(string) string) (Installed, error) {
	return Find(h, func(name string) string {
		if name == "PATH" {
			return getenv(name) + string(os.PathListSeparator) + filepath.Join(hermes.UserHome(getenv), ".local", "bin")
		}
		return getenv(name)
	})
}
