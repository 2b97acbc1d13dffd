package paperclip

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

// setup is how an agent's Hermes would be started, whatever the run.
type setup struct {
	config *config
	// program is empty if it cannot be found; missing then says so.
	program string
	missing error
	home    hermes.Home
	// settings is config.yaml. If that is broken Hermes runs on its defaults, and so does this.
	settings    conf.Setting
	settingsErr error
	route       Route
	env         variables
	withheld    []string
}

func (a *Adapter) setUp(values Object) (*setup, error) {
	c, err := readConfig(values)
	if err != nil {
		return nil, err
	}
	server := variablesOf(a.Environ)
	merged := maps.Clone(server)
	for name, value := range c.env {
		merged.set(name, value)
	}
	if dir := strings.TrimSpace(merged["HERMES_HOME"]); dir != "" {
		// Hermes would look for "~/x" or "x" below each workspace.
		if c.env["HERMES_HOME"], err = filepath.Abs(expandHome(dir, merged)); err != nil {
			return nil, err
		}
		merged["HERMES_HOME"] = c.env["HERMES_HOME"]
	}
	s := &setup{config: c}
	s.program, s.missing = findProgram(expandHome(c.command, merged), merged)
	profile := cmp.Or(profileIn(strings.Join(c.extraArgs, " ")), profileOfAlias(s.program))
	if s.home, err = hermes.Find(hermes.Selection{Profile: profile}, merged.get); err != nil {
		return nil, err
	}
	s.settings, s.settingsErr = s.home.Config()
	model := modelOf(s.settings)
	s.route = Choice{
		Explicit: c.provider, Model: c.model,
		ConfigProvider: model.Provider, ConfigModel: model.Model, ConfigBaseURL: model.BaseURL,
	}.resolve()
	s.env, s.withheld = inherit(server, s.home, cmp.Or(c.provider, model.Provider))
	s.env["PAPERCLIP_API_URL"] = serverURL(server)
	for name, value := range c.env {
		s.env.set(name, value)
	}
	if c.denyApproval {
		delete(s.env, "HERMES_YOLO_MODE")
	}
	return s, nil
}

func expandHome(path string, env variables) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(hermes.UserHome(env.get), rest)
	}
	return path
}

// findProgram looks on the agent's PATH, which need not be herma's.
func findProgram(command string, env variables) (string, error) {
	candidates := []string{command}
	if filepath.Base(command) == command {
		candidates = nil
		// A service's PATH often lacks the folder into which Hermes's installer puts it.
		for _, dir := range append(filepath.SplitList(env["PATH"]), filepath.Join(hermes.UserHome(env.get), ".local", "bin")) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, command))
			}
		}
	}
	for _, candidate := range candidates {
		if found, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(found)
		}
	}
	return "", fmt.Errorf("cannot find the program %q: install Hermes, or set adapterConfig.hermesCommand to its path", command)
}

var (
	profileFlag  = lazy.Regexp(`(?:^| )(?:-p |--profile[ =])([\w-]+)`)
	profileAlias = lazy.Regexp(`(?m)^(?:exec )?\S*.*hermes'?( -p [\w-]+) (?:"\$@"|%\*)\r?$`)
)

func profileIn(args string) string { return lazy.FirstGroup(profileFlag(), args) }

// profileOfAlias recognises the two-line script by which "hermes profile create" names a profile.
func profileOfAlias(program string) string {
	return profileIn(lazy.FirstGroup(profileAlias(), fsutil.Head(program, 1024)))
}

// approvalsUndone says why Hermes would skip its approvals even without --yolo, or is nil.
func (s *setup) approvalsUndone() error {
	switch {
	case !s.config.denyApproval:
	case conf.IsFalse(s.settings.Get("approvals.mode").String()):
		return fmt.Errorf(`adapterConfig.approvals is "deny", but approvals.mode in %s switches them off`, s.home.ConfigPath())
	case conf.IsTrue(s.home.Env(s.env.get).Get("HERMES_YOLO_MODE")):
		return fmt.Errorf(`adapterConfig.approvals is "deny", but HERMES_YOLO_MODE in %s switches them off`,
			filepath.Join(s.home.Dir, ".env"))
	}
	return nil
}

// workingDirectory is the workspace. The agent's own cwd wins over a mere agent home.
func (s *setup) workingDirectory(context Object) (string, error) {
	dir := context.text("paperclipWorkspace.cwd")
	if s.config.cwd != "" && (dir == "" || context.text("paperclipWorkspace.source") == "agent_home") {
		dir = expandHome(s.config.cwd, s.env)
		if !filepath.IsAbs(dir) {
			return "", fmt.Errorf("adapterConfig.cwd must be an absolute path, not %q", dir)
		}
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return "", fmt.Errorf("adapterConfig.cwd must be a folder, and %s is a file", dir)
		}
	}
	return dir, nil
}

// checkTarget refuses a sandbox or an SSH host. Running here in its place would undo its purpose.
func checkTarget(target Object) error {
	if kind := target.text("kind"); kind != "" && kind != "local" {
		return fmt.Errorf("the agent's environment is %s, but this adapter runs Hermes only on Paperclip's own machine",
			cmp.Or(target.text("transport"), kind))
	}
	return nil
}
