package health

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/sqlite"
	"herma/internal/view/report"
)

// lossLasts is how long a serious loss is reported, unless it is restored or accepted.
const lossLasts = 7 * day

const (
	messages = "messages"
	acceptOr = "if it was meant, run 'herma health --accept'; if not, "
)

var zeroTime time.Time

// goWith has, for a kind of thing, the problems that vanish with it and are not mended by that.
var goWith = map[string][]string{
	messages:   {"database-damaged", "database-index", "database-wal", "run-failed", "run-loop", "run-cost", "day-cost"},
	"settings": {"hermes-settings"},
}

// isWiped reports whether the check of the contents, which runs first, found a serious loss.
func (l *look) isWiped() bool {
	isGrave := func(f finding.Finding) bool { return f.Check == "lost" && f.Severity == finding.Serious }
	return l.saved != nil && slices.ContainsFunc(l.saved.Results[l.home.Profile+"/contents"].Findings, isGrave)
}

// A holding is how much of one kind of thing a home has. The remembered one is the most that it had since At.
type holding struct {
	Count int64 `json:"count"`
	// Names tells the things apart, for the kinds whose things have names.
	Names []string `json:"names,omitempty"`
	// Recent and PrunedAt are those of statedb.Probe.
	Recent   int64     `json:"recent,omitzero"`
	PrunedAt string    `json:"prunedAt,omitempty"`
	At       time.Time `json:"at,omitzero"`
	LostAt   time.Time `json:"lostAt,omitzero"`

	// isMissing says that the file or folder for these things is gone, which no ordinary work does.
	isMissing bool
}

func holdingOf(names []string, isMissing bool) holding {
	slices.Sort(names)
	return holding{Count: int64(len(names)), Names: names, isMissing: isMissing}
}

func (l *look) contents() error {
	var errs []error
	for _, kind := range []struct {
		name    string
		measure func() (holding, error)
	}{
		{messages, l.countMessages}, {"settings", l.countSettings}, {"memories", l.countMemories},
		{"skills", l.countSkills}, {"jobs", l.countJobs},
	} {
		now, err := kind.measure()
		switch {
		case err == nil:
			l.compare(kind.name, now)
		case errors.Is(err, errToldElsewhere):
			l.cannotTell("lost:" + kind.name)
		default:
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// errToldElsewhere says that a kind cannot be counted, for a reason that another check reports.
var errToldElsewhere = errors.New("another check reports it")

// compare notes what was lost since the remembered holding, and brings that up to date.
func (l *look) compare(kind string, now holding) {
	before := l.memory().Holdings[kind]
	gone := slices.DeleteFunc(slices.Clone(before.Names), func(name string) bool { return slices.Contains(now.Names, name) })
	lost := before.Count - now.Count
	wasPruned := now.PrunedAt != before.PrunedAt && now.PrunedAt != "" && now.Count >= before.Recent
	isGrave := lost > 0 && 2*now.Count <= before.Count && (lost > 1 || now.isMissing) && !wasPruned
	lasts := day
	if isGrave {
		lasts = lossLasts
	}
	hasLapsed := !before.LostAt.IsZero() && l.now.Sub(before.LostAt) > lasts
	if hasLapsed || !isGrave && len(gone) == 0 {
		// Without a daily start afresh, a user who tidies up a little each week would in the end have lost half.
		if hasLapsed || wasPruned || lost < 0 || l.now.Sub(before.At).Abs() > day {
			before, before.At = now, l.now
		}
		before.LostAt = zeroTime
		l.memory().Holdings[kind] = before
		return
	}
	before.LostAt = cmp.Or(before.LostAt, l.now)
	l.memory().Holdings[kind] = before
	severity, problem := finding.Note, fmt.Sprintf("%d of the home's %s went missing", len(gone), kind)
	if isGrave {
		l.unknown = append(l.unknown, goneID(l.home.Profile)) // Hermes makes an empty home in the place of a lost one
		l.cannotTell(goWith[kind]...)
		severity, problem = finding.Serious, fmt.Sprintf("the home has lost %s of its %s %s",
			words.Grouped(lost), words.Grouped(before.Count), kind)
	} else if lost >= 3 {
		severity = finding.Warning
	}
	fix := acceptOr + l.restoreFix()
	if !isGrave && hasPoints(l.Backups()) {
		fix += " (which mends a wipe; for less, 'herma history PATH' names the point to restore)"
	}
	found := l.add("lost", severity, problem, fix).of(kind).with(words.FirstOf(gone, 8)).since(before.LostAt)
	found.Until = before.LostAt.Add(lasts)
}

func (l *look) countMessages() (holding, error) {
	p, err := l.probe()
	if sqlite.IsDamage(err) {
		return holding{}, errToldElsewhere
	}
	if _, isKnown := l.memory().Holdings[messages]; !isKnown && err == nil && p.Messages == 0 && p.PrunedAt == "" {
		// At the first check only the record can tell that there were some.
		var recorded holding
		for _, s := range report.WithoutLost(l.sessionsOf(l.home.Profile)) {
			if s.IsFrom(fsutil.RealPath(l.home.Database())) {
				recorded.Count += int64(s.Messages)
			}
		}
		l.memory().Holdings[messages] = recorded
	}
	return holding{Count: p.Messages, Recent: p.Recent, PrunedAt: p.PrunedAt, isMissing: p.Messages == 0}, err
}

func (l *look) countSettings() (holding, error) {
	var names []string
	for _, name := range []string{"config.yaml", ".env", "SOUL.md"} {
		info, err := os.Stat(filepath.Join(l.home.Dir, name))
		if fsutil.IgnoreMissing(err) != nil {
			return holding{}, err
		}
		if err == nil && info.Size() > 0 {
			names = append(names, name)
		}
	}
	return holdingOf(names, true), nil
}

func (l *look) countMemories() (h holding, err error) {
	h.isMissing = true
	for _, name := range []string{"MEMORY.md", "USER.md"} {
		text, err := fsutil.ReadText(filepath.Join(l.home.Dir, "memories", name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return h, err
		}
		h.Count += int64(len(conf.MemoryEntries(text)))
		if err == nil {
			h.isMissing = false
			h.Names = append(h.Names, name)
		}
	}
	return h, nil
}

// countSkills goes by the names of their folders, so a skill that Hermes has moved into its archive still counts.
func (l *look) countSkills() (holding, error) {
	dir := filepath.Join(l.home.Dir, "skills")
	names, err := skillsIn(dir, 3)
	return holdingOf(names, !fsutil.IsDir(dir)), err
}

func skillsIn(dir string, depth int) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isHidden := strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".archive"
		switch {
		case entry.Type().IsRegular() || isHidden:
		case fsutil.Exists(filepath.Join(path, "SKILL.md")):
			names = append(names, entry.Name())
		case depth > 1 && fsutil.IsDir(path):
			inner, innerErr := skillsIn(path, depth-1)
			names, err = append(names, inner...), cmp.Or(err, innerErr)
		}
	}
	return names, err
}

// countJobs leaves out the jobs that end by themselves.
func (l *look) countJobs() (holding, error) {
	jobs, err := cron.Jobs(l.home)
	if err != nil {
		return holding{}, errToldElsewhere
	}
	var ids []string
	for _, job := range jobs {
		if !job.Finite {
			ids = append(ids, plain(job.ID))
		}
	}
	return holdingOf(ids, !fsutil.Exists(cron.JobsPath(l.home))), nil
}
