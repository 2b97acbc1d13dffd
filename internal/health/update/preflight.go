package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/install"
	"herma/internal/hermes/running"
	"herma/internal/hermes/statedb"
)

// A Status is how a check came out.
type Status string

// The statuses, the gravest first.
const (
	Blocker   Status = "blocker"
	Warning   Status = "warning"
	Unchecked Status = "unchecked"
	Passed    Status = "ok"
)

// A Finding is the result of a check. All but one that passed have a fix.
type Finding struct {
	// Profile is empty for what concerns them all.
	Profile string `json:"profile"`
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// A Preflight says whether it is safe to update. Its JSON is a contract.
type Preflight struct {
	OK     bool              `json:"ok"`
	Hermes install.Installed `json:"hermes"`
	Target install.Release   `json:"target"`
	// Assumed says that no target was named, and that the newest known release stands in for it.
	Assumed  bool      `json:"assumed"`
	Findings []Finding `json:"findings"`
}

type checker struct {
	*Updater
	Preflight
	ctx     context.Context
	profile string
}

func (c *checker) add(check string, status Status, message, fix string) {
	c.Findings = append(c.Findings, Finding{c.profile, check, status, message, fix})
}

// pass notes that a check found nothing, if it did not.
func (c *checker) pass(check, message string) {
	if !slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Check == check && f.Profile == c.profile }) {
		c.add(check, Passed, message, "")
	}
}

// Check runs the preflight for a version, a folder of code, or with "" whatever is newest.
func (u *Updater) Check(ctx context.Context, to string) (_ *Preflight, err error) {
	if _, err := os.Stat(u.Home.Dir); err != nil {
		return nil, fmt.Errorf("there is no Hermes home at %s: name yours with --home, or if an update removed it, run 'herma update --rollback'", u.Home.Dir)
	}
	c := &checker{Updater: u, ctx: ctx, Preflight: Preflight{Assumed: to == ""}}
	c.Hermes, _ = install.Find(u.Home, u.Getenv) // install says what is missing
	if c.Target, err = findRelease(cmp.Or(to, newestKnown)); err != nil {
		return nil, err
	}
	if c.Assumed && compareVersions(c.Hermes.Version, newestKnown) > 0 {
		c.Target = c.Hermes.Release
	}
	c.install()
	c.runtime()
	c.localEdits()
	c.disk()
	c.backups()
	for _, home := range u.homes() {
		c.profile = home.Profile
		u.Progress("checking "+home.Dir, 0, 0)
		c.database(home)
		c.config(home)
		c.plugins(home)
		c.cron(home)
		c.running(home)
	}
	order := []Status{Blocker, Warning, Unchecked, Passed}
	slices.SortStableFunc(c.Findings, func(a, b Finding) int { return slices.Index(order, a.Status) - slices.Index(order, b.Status) })
	c.OK = c.Findings[0].Status != Blocker
	return &c.Preflight, ctx.Err()
}

const (
	updateByHand = "run 'herma backup --include-secrets', then update it with what installed it"
	nameTarget   = "pass --to with a checkout of that release"
)

func updatesItself(in install.Installed) bool {
	return slices.Contains([]string{"git", "pip", ""}, in.Method)
}

func (c *checker) install() {
	switch in := c.Hermes; {
	case in.Program == "":
		c.add("hermes", Unchecked, install.ErrNoInstall.Error(), "add the folder that holds it to the PATH")
	case !updatesItself(in):
		c.add("hermes", Warning, "this Hermes ("+in.Method+") cannot update itself", updateByHand)
	case in.Version == "":
		c.add("hermes", Unchecked, "the code behind "+in.Program+" was not found", "put the bin folder of Hermes's Python environment first on the PATH")
	default:
		c.pass("hermes", fmt.Sprintf("Hermes %s, installed with %s in %s", in.Version, in.Method, in.Code))
	}
	switch {
	case c.Assumed:
		c.add("target", Unchecked, "which release is newest is not known offline, so the checks are for "+c.Target.Version, "pass --to with a version, or a checkout of it")
	case c.Target.Code == "" && c.Target.ConfigVersion == 0:
		c.add("target", Unchecked, "herma does not know what Hermes "+c.Target.Version+" asks for", nameTarget)
	case compareVersions(c.Target.Version, c.Hermes.Version) < 0:
		c.add("target", Warning, c.Target.Version+" is older than the installed "+c.Hermes.Version, "restore a backup from that time too: Hermes does not migrate backwards")
	}
}

// mismatch is the status of something that the target refuses: no blocker, if the target is a guess.
func (c *checker) mismatch() Status {
	if c.Assumed {
		return Warning
	}
	return Blocker
}

func (c *checker) runtime() {
	if c.Hermes.Python == "" {
		for _, check := range []string{"python", "sqlite"} {
			c.add(check, Unchecked, "Hermes's Python was not found", "put the bin folder of its environment first on the PATH")
		}
		return
	}
	python, sqlite, err := c.Hermes.Runtime(c.ctx)
	if err != nil {
		c.add("python", Blocker, fmt.Sprintf("%s does not start, or has no sqlite3: %v", c.Hermes.Python, err), "make Hermes's environment anew, by running its installer again")
		c.add("sqlite", Unchecked, "its version is known only to that Python", "mend Python first")
		return
	}
	wanted := c.Target.RequiresPython
	if ok, understood := satisfies(python, wanted); !understood {
		c.add("python", Unchecked, "it is not known whether Hermes "+c.Target.Version+" runs on Python "+python, nameTarget)
	} else if !ok {
		c.add("python", c.mismatch(), fmt.Sprintf("Hermes %s needs Python %s, and this is %s", c.Target.Version, wanted, python), "make Hermes's environment anew with such a Python")
	}
	c.pass("python", "Python "+python+" meets "+wanted)
	if hasWALBug(sqlite) {
		c.add("sqlite", Warning, "SQLite "+sqlite+" has a rare bug that corrupts a database in WAL mode", "use a Python with SQLite 3.51.3, 3.50.7, 3.44.6 or later")
	}
	c.pass("sqlite", "SQLite "+sqlite)
}

func (c *checker) disk() {
	files, err := c.Files()
	if err != nil {
		c.add("backup", Blocker, "no backup can be made: "+err.Error(), "make it readable")
	}
	var all, largest int64
	var unsaved []string
	for _, f := range files {
		all = all + f.Info.Size()
		largest = max(largest, f.Info.Size())
		if f.Behind != "" && !f.Saved && homefiles.Classify(f.Name) != homefiles.Log {
			unsaved = append(unsaved, f.Name)
		}
	}
	if len(unsaved) > 0 {
		c.add("links", Warning, "what lies behind these links out of the home is not in the backup: "+some(unsaved), "copy it yourself, if nothing else keeps it")
	}
	const mb = 1_000_000
	for _, need := range []struct {
		dir, purpose string
		least, ample int64
	}{
		// Most of a large database is its index, which a backup leaves out.
		{c.Store, "the backup and its check", all / 2, 2 * all},
		{c.Home.Dir, "Hermes's snapshot and migrations", 10 * mb, 2*largest + 10*mb},
		{c.Hermes.Code, "the new code and packages", 200 * mb, 1000 * mb},
	} {
		if need.dir == "" {
			continue
		}
		dir := need.dir
		free, err := freeSpace(dir)
		for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
			free, err = freeSpace(dir)
		}
		if err != nil {
			c.add("disk", Unchecked, fmt.Sprintf("the free space at %s is not known: %v", dir, err), "look for yourself")
		} else if free < need.ample {
			c.add("disk", map[bool]Status{true: Blocker, false: Warning}[free < need.least],
				fmt.Sprintf("%s has %d MB free, and %s may take %d MB", dir, free/mb, need.purpose, need.ample/mb+1), "make room on that disk")
		}
	}
	c.pass("disk", fmt.Sprintf("there is room for the update, and for a backup of %d MB", all/mb+1))
}

func (c *checker) backups() {
	const fix = "'herma update' makes one first; before updating in another way, run 'herma backup --include-secrets'"
	status := c.Status()
	if status.Failure != nil {
		c.add("backup", Warning, "the last backup failed: "+status.Failure.Message, "mend that, and run 'herma backup'")
	}
	if status.Last == nil {
		c.add("backup", Warning, "there is no backup", fix)
	} else if age := c.Now().Sub(status.Last.Created); age > 48*time.Hour {
		c.add("backup", Warning, fmt.Sprintf("the last good backup is %d days old", age/(24*time.Hour)), fix)
	} else {
		c.pass("backup", "the last good backup is "+status.Last.Path)
	}
	if within(c.Home.Dir, c.Store) {
		c.add("backup", Blocker, "herma's folder lies in the home, so an update that wipes the home takes the backup along", "move it out, and set HERMA_HOME")
	}
	// The next update's backup would be of the harmed home.
	if r, _ := c.load(); r.open() {
		what := map[bool]string{true: "lost or changed data", false: "did not finish"}[r.Finished]
		c.add("last-update", Blocker, "the update of "+r.Started.Local().Format(time.DateOnly)+" "+what+", and was not rolled back",
			"run 'herma update --rollback', or accept the home as it is with 'herma update --force'")
	}
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(rel)
}

func (c *checker) database(home hermes.Home) {
	path := home.Database()
	db, err := statedb.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statedb.ErrEmpty) {
		c.pass("database", "there are no sessions yet")
		return
	}
	if err == nil {
		db.Close()
		err = statedb.Sound(path)
	}
	if err != nil {
		c.add("database", Blocker, fmt.Sprintf("%s is damaged: %v", path, err),
			"save what can be read with 'herma import', then run 'herma restore BACKUP --only state.db --strategy replace'")
		return
	}
	c.pass("database", fmt.Sprintf("%s passes SQLite's check (schema %d)", filepath.Base(path), db.Schema))
}

func (c *checker) config(home hermes.Home) {
	config, err := home.Config()
	if err != nil {
		c.add("config", Blocker, err.Error(), "mend it first: Hermes falls back on its defaults, and a migration may save those")
		return
	}
	// Hermes 0.20 dropped the migrations from before this version.
	const oldestMigrated = 12
	const migrate = "run 'hermes config migrate' with the installed Hermes first"
	version, _ := strconv.Atoi(config.Get(configVersion).String())
	switch wanted := c.Target.ConfigVersion; {
	case len(config.Names()) == 0:
		c.pass("config", "there are no settings")
	case version == 0:
		c.add("config", Warning, "config.yaml has no _config_version, so Hermes cannot tell which migrations it needs", migrate)
	case version < oldestMigrated && compareVersions(c.Target.Version, "0.20") >= 0:
		c.add("config", Blocker, fmt.Sprintf("config.yaml has version %d, and Hermes 0.20 and later migrate only from %d", version, oldestMigrated), migrate)
	case wanted == 0:
		c.add("config", Unchecked, fmt.Sprintf("config.yaml parses and has version %d; the target's is not known", version), nameTarget)
	case version > wanted:
		c.add("config", c.mismatch(), fmt.Sprintf("config.yaml has version %d, and Hermes %s knows only %d", version, c.Target.Version, wanted), "choose a newer release, or restore a config of its time")
	case version < wanted:
		c.add("config", Warning, fmt.Sprintf("config.yaml will be migrated from version %d to %d, which can drop its comments", version, wanted), "keep a copy; the backup of 'herma update' has one")
	}
	c.pass("config", fmt.Sprintf("config.yaml parses and has version %d", version))
}

func (c *checker) running(home hermes.Home) {
	if running.GatewayUp(home) {
		c.add("gateway", Warning, "the gateway is running, and the update interrupts it or leaves it on half-replaced code", "run 'hermes gateway stop', and start it again afterwards")
	} else if running.Any(home) {
		c.add("gateway", Warning, "some program, such as a chat, has the sessions open", "end it first")
	}
	c.pass("gateway", "Hermes is not running")
}

// some joins the start of a list.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
