package update

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

var (
	// internalImport matches an import of Hermes's own modules, which no release promises to keep.
	internalImport = lazy.Regexp(`(?m)^([ \t]*)(?:from|import) +((?:agent|gateway|tools|cron|run_agent|` +
		`model_tools|toolsets|hermes_(?:cli|state|constants|logging))\b[\w.]*)`)
	registeredHook = lazy.Regexp(`register_hook\(\s*["'](\w+)`)
)

func hasModule(code, module string) bool {
	path := filepath.Join(code, strings.ReplaceAll(module, ".", "/"))
	return fsutil.Reachable(path) || fsutil.Reachable(path+".py")
}

func (c *checker) plugins(home hermes.Home) {
	config, _ := home.Config() // which has a check of its own
	enabled := config.EnabledPlugins()
	for _, name := range enabled {
		dir := filepath.Join(home.Dir, "plugins", name)
		if fsutil.Reachable(dir) {
			c.inspectPlugin(name, dir)
		} else if c.dropsBundled(name) {
			c.add("plugins", Blocker, "Hermes "+c.Target.Version+" does not come with the plugin "+name,
				"copy it into the home's plugins folder, or disable it")
		}
	}
	if slices.Contains(enabled, "herma") && lacksHook(c.Target, guardHook) {
		c.add("plugins", Blocker, "Hermes "+c.Target.Version+" has no "+guardHook+" hook, so the guard would not hold",
			"look for a newer herma first")
	}
	c.pass("plugins", fmt.Sprintf("of %d enabled, none is seen to be at risk", len(enabled)))
}

// notPluginCode are the folders of a plugin whose imports do not count.
var notPluginCode = []string{".git", "tests", "venv", ".venv", "node_modules"}

func (c *checker) inspectPlugin(name, dir string) {
	var imports, missing, hooks []string
	status := Warning
	_ = fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && slices.Contains(notPluginCode, entry.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(file, ".py") {
			return nil
		}
		code, _ := os.ReadFile(filepath.Join(dir, file))
		for _, m := range internalImport().FindAllStringSubmatch(conf.Decode(string(code)), -1) {
			imports = append(imports, m[2])
			if c.Target.Code != "" && !hasModule(c.Target.Code, m[2]) && !hasModule(dir, m[2]) {
				// One that is indented may be optional.
				missing = append(missing, m[2])
				if m[1] == "" {
					status = Blocker
				}
			}
		}
		for _, m := range registeredHook().FindAllSubmatch(code, -1) {
			if lacksHook(c.Target, string(m[1])) {
				hooks = append(hooks, string(m[1]))
			}
		}
		return nil
	})
	list := func(names []string) string { return firstFew(lists.Distinct(names)) }
	const fix = "update the plugin, or disable it"
	if len(missing) > 0 {
		c.add("plugins", status, fmt.Sprintf("%s imports what Hermes %s lacks: %s", name, c.Target.Version, list(missing)), fix)
	} else if len(imports) > 0 && c.Target.Code == "" {
		c.add("plugins", Unchecked,
			name+" relies on Hermes's internals, which any release may move: "+list(imports), nameTarget)
	}
	if len(hooks) > 0 {
		c.add("plugins", Warning,
			fmt.Sprintf("%s uses hooks that Hermes %s never calls: %s", name, c.Target.Version, list(hooks)), fix)
	}
}

func (c *checker) cron(home hermes.Home) {
	path := filepath.Join(home.Dir, "cron", "jobs.json")
	data, err := os.ReadFile(path)
	var jobs []conf.Job
	if err == nil {
		jobs, err = conf.Jobs(string(data))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.add("cron", Blocker, fmt.Sprintf("%s cannot be read: %v", path, err),
			"mend it, or run 'herma restore BACKUP --only cron --strategy replace'")
	}
	var unpinned, inCode, due, noScript []string
	for _, job := range slices.DeleteFunc(slices.Clone(jobs), func(j conf.Job) bool { return !j.Enabled }) {
		f := job.Fields
		if f.String("model") == "" && f.String("model_snapshot", "provider_snapshot") != "" {
			unpinned = append(unpinned, job.Name)
		}
		script := f.String("script")
		if script != "" && !filepath.IsAbs(script) {
			script = filepath.Join(home.Dir, "scripts", script)
		}
		if c.isInCode(script) || c.isInCode(f.String("workdir")) {
			inCode = append(inCode, job.Name)
		} else if script != "" && !fsutil.Reachable(script) {
			noScript = append(noScript, job.Name)
		}
		next, _ := time.Parse(time.RFC3339, f.String("next_run_at")) // a job without one is never due
		if wait := next.Sub(c.Now()); wait > 0 && wait < 15*time.Minute {
			due = append(due, job.Name)
		}
	}
	for _, risk := range []struct {
		jobs         []string
		message, fix string
	}{
		{unpinned, "these jobs refuse to run if the update changes the default model: ", "give each a model of its own"},
		{inCode, "these jobs work inside Hermes's code, which the update replaces: ",
			"move their scripts and folders out of it"},
		{noScript, "the scripts of these jobs are missing already: ", "put them back, or pause the jobs"},
		{due, "these jobs are due within 15 minutes, and may be missed or cut short: ", "update after they have run"},
	} {
		if len(risk.jobs) > 0 {
			c.add("cron", Warning, risk.message+firstFew(risk.jobs), risk.fix)
		}
	}
	c.pass("cron", fmt.Sprintf("of %d in the table, no job is seen to be at risk", len(jobs)))
}

func (c *checker) isInCode(path string) bool {
	return c.Hermes.Code != "" && fsutil.Holds(c.Hermes.Code, path)
}

// dropsBundled reports whether the installed Hermes comes with a plugin, and the target does not.
func (c *checker) dropsBundled(plugin string) bool {
	has := func(code string) bool { return fsutil.Reachable(filepath.Join(code, "plugins", plugin)) }
	return c.Target.Code != "" && c.Hermes.Code != "" && has(c.Hermes.Code) && !has(c.Target.Code)
}
