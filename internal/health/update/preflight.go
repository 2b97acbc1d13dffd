package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/install"
)

// The ways in which a check comes out, the gravest first. All but Passed come with a fix.
const (
	Blocker   finding.Severity = "blocker"
	Warning   finding.Severity = "warning"
	Unchecked finding.Severity = "unchecked"
	Passed    finding.Severity = "ok"
)

// Findings are the results of the checks.
type Findings []finding.Finding

// MarshalJSONTo keeps the names that the preflight's JSON has always had for the severity and the problem.
func (findings Findings) MarshalJSONTo(out *jsontext.Encoder) error {
	type published struct {
		Profile  string           `json:"profile"`
		Check    string           `json:"check"`
		Severity finding.Severity `json:"status"`
		Problem  string           `json:"message"`
		Fix      string           `json:"fix"`
	}
	return json.MarshalEncode(out, lists.Map(findings, func(f finding.Finding) published {
		return published{f.Profile, f.Check, f.Severity, f.Problem, f.Fix}
	}))
}

// A Preflight says whether it is safe to update. Its JSON is a contract.
type Preflight struct {
	OK     bool              `json:"ok"`
	Hermes install.Installed `json:"hermes"`
	Target install.Release   `json:"target"`
	// Assumed says that no target was named, and that the newest known release stands in for it.
	Assumed  bool     `json:"assumed"`
	Findings Findings `json:"findings"`
}

// A checker runs the preflight. profile is the one whose checks are under way, or empty.
type checker struct {
	*Updater
	Preflight
	ctx     context.Context
	profile string
}

func (c *checker) add(check string, severity finding.Severity, message, fix string) {
	c.Findings = append(c.Findings,
		finding.Finding{Profile: c.profile, Check: check, Severity: severity, Problem: message, Fix: fix})
}

// pass notes that a check has passed, unless it has a finding already.
func (c *checker) pass(check, message string) {
	if !slices.ContainsFunc(c.Findings, func(f finding.Finding) bool { return f.Check == check && f.Profile == c.profile }) {
		c.add(check, Passed, message, "")
	}
}

// Check runs the preflight for a version, a folder of code, or with "" whatever is newest.
func (u *Updater) Check(ctx context.Context, to string) (_ *Preflight, err error) {
	if !fsutil.Reachable(u.Home.Dir) {
		return nil, fmt.Errorf("there is no Hermes home at %s: name yours with --home, "+
			"or if an update removed it, run 'herma update --rollback'", u.Home.Dir)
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
	finding.Sort(c.Findings, Blocker, Warning, Unchecked, Passed)
	c.OK = c.Findings[0].Severity != Blocker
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
		c.add("hermes", Unchecked, "the code behind "+in.Program+" was not found",
			"put the bin folder of Hermes's Python environment first on the PATH")
	default:
		c.pass("hermes", fmt.Sprintf("Hermes %s, installed with %s in %s", in.Version, in.Method, in.Code))
	}
	switch {
	case c.Assumed:
		c.add("target", Unchecked,
			"which release is newest is not known offline, so the checks are for "+c.Target.Version,
			"pass --to with a version, or a checkout of it")
	case c.Target.Code == "" && c.Target.ConfigVersion == 0:
		c.add("target", Unchecked, "herma does not know what Hermes "+c.Target.Version+" asks for", nameTarget)
	case compareVersions(c.Target.Version, c.Hermes.Version) < 0:
		c.add("target", Warning, c.Target.Version+" is older than the installed "+c.Hermes.Version,
			"restore a backup from that time too: Hermes does not migrate backwards")
	}
}

// mismatch is the status of something that the target refuses: no blocker, if the target is a guess.
func (c *checker) mismatch() finding.Severity {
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
		c.add("python", Blocker, fmt.Sprintf("%s does not start, or has no sqlite3: %v", c.Hermes.Python, err),
			"make Hermes's environment anew, by running its installer again")
		c.add("sqlite", Unchecked, "its version is known only to that Python", "mend Python first")
		return
	}
	wanted := c.Target.RequiresPython
	if ok, understood := satisfies(python, wanted); !understood {
		c.add("python", Unchecked, "it is not known whether Hermes "+c.Target.Version+" runs on Python "+python, nameTarget)
	} else if !ok {
		c.add("python", c.mismatch(),
			fmt.Sprintf("Hermes %s needs Python %s, and this is %s", c.Target.Version, wanted, python),
			"make Hermes's environment anew with such a Python")
	}
	c.pass("python", "Python "+python+" meets "+wanted)
	if hasWALBug(sqlite) {
		c.add("sqlite", Warning, "SQLite "+sqlite+" has a rare bug that corrupts a database in WAL mode",
			"use a Python with SQLite 3.51.3, 3.50.7, 3.44.6 or later")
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
		all += f.Info.Size()
		largest = max(largest, f.Info.Size())
		if f.Behind != "" && !f.Saved && homefiles.Classify(f.Name) != homefiles.Log {
			unsaved = append(unsaved, f.Name)
		}
	}
	if len(unsaved) > 0 {
		c.add("links", Warning, "what lies behind these links out of the home is not in the backup: "+firstFew(unsaved),
			"copy it yourself, if nothing else keeps it")
	}
	for _, need := range []spaceNeed{
		// Most of a large database is its index, which a backup leaves out.
		{c.Store, "the backup and its check", all / 2, 2 * all},
		{c.Home.Dir, "Hermes's snapshot and migrations", 10 * mb, 2*largest + 10*mb},
		{c.Hermes.Code, "the new code and packages", 200 * mb, 1000 * mb},
	} {
		if need.dir != "" {
			c.room(need)
		}
	}
	c.pass("disk", fmt.Sprintf("there is room for the update, and for a backup of %d MB", all/mb+1))
}

const mb = 1_000_000

// A spaceNeed is how many bytes some work takes in a folder: at least, and with room to spare.
type spaceNeed struct {
	dir, purpose string
	least, ample int64
}

func (c *checker) room(need spaceNeed) {
	dir := need.dir
	free, _, err := fsutil.Space(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		free, _, err = fsutil.Space(dir)
	}
	shortage := fmt.Sprintf("%s has %d MB free, and %s may take %d MB", dir, free/mb, need.purpose, need.ample/mb+1)
	switch {
	case err != nil:
		c.add("disk", Unchecked, fmt.Sprintf("the free space at %s is not known: %v", dir, err), "look for yourself")
	case free < need.least:
		c.add("disk", Blocker, shortage, "make room on that disk")
	case free < need.ample:
		c.add("disk", Warning, shortage, "make room on that disk")
	}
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
	if fsutil.Holds(c.Home.Dir, c.Store) {
		c.add("backup", Blocker,
			"herma's folder lies in the home, so an update that wipes the home takes the backup along",
			"move it out, and set HERMA_HOME")
	}
	// The next update's backup would be of the harmed home.
	if r, _ := c.load(); r.isUnsettled() {
		what := "did not finish"
		if r.Finished {
			what = "lost or changed data"
		}
		c.add("last-update", Blocker,
			"the update of "+r.Started.Local().Format(time.DateOnly)+" "+what+", and was not rolled back",
			"run 'herma update --rollback', or accept the home as it is with 'herma update --force'")
	}
}

// firstFew joins the start of a list.
func firstFew(names []string) string { return words.FirstOf(names, 5) }
