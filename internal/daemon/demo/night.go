package demo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/backup"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/plugin"
	"herma/internal/hermes/sqlite"
	"herma/internal/record/ledger"
	"herma/internal/record/store"
	"herma/internal/settings"
)

// Morning is the time that the night's files take for the present.
var Morning = time.Date(2026, 1, 15, 8, 0, 0, 0, time.UTC)

// TimePattern matches the times in the night's files.
const TimePattern = `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`

// An Edit is a version of a memory or a skill.
type Edit struct {
	At   time.Time `json:"at"`
	Path string    `json:"path"`
	Text string    `json:"text"`
}

// A night puts the files of the folder night into a sample, later by shift.
type night struct {
	Sample
	shift time.Duration
}

func (n night) write(ctx context.Context, program string) error {
	home := n.Home()
	for name, path := range map[string]string{
		"hermes.yaml": home.ConfigPath(), "jobs.json": cron.JobsPath(home), "herma.yaml": settings.Path(n.Store()),
		"guard.jsonl": store.New(n.Store()).GuardLogPath(), "approvals.json": filepath.Join(n.Store(), "approvals.json"),
	} {
		if err := writeFile(path, n.text(name)); err != nil {
			return err
		}
	}
	// Nothing ever loads the plugin here. Health and the brakes look for it.
	err := cmp.Or(plugin.Install(home, program, n.Store()), n.addSessions(ctx), n.addRuns(ctx), n.addLedger())
	if err != nil {
		return err
	}
	return n.addPoints(ctx)
}

// text is one of the night's files, with the sample's times and home.
func (n night) text(name string) string {
	data, _ := files.ReadFile("night/" + name) // it is embedded
	text := regexp.MustCompile(TimePattern).ReplaceAllStringFunc(string(data), func(written string) string {
		at, _ := time.Parse(time.RFC3339Nano, written) // the recording wrote it
		return at.Add(n.shift).Format(time.RFC3339Nano)
	})
	home, _ := json.Marshal(strings.ToValidUTF8(n.Home().Dir, "\ufffd")) // which cannot fail
	return strings.ReplaceAll(text, `"$HERMES_HOME`, strings.TrimSuffix(string(home), `"`))
}

func writeFile(path, text string) error {
	return cmp.Or(fsutil.MkdirAll(filepath.Dir(path)), os.WriteFile(path, []byte(text), 0o600))
}

// addSessions puts the night's rows after those of the week. Hermes ends the title of a job's run with its time.
func (n night) addSessions(ctx context.Context) error {
	path := filepath.Join(n.Dir, "night.db")
	if err := unpack("night/state.db.gz", path); err != nil {
		return err
	}
	defer os.Remove(path)
	return sqlite.With(ctx, n.Home().Database(), sqlite.ReadWrite, func(c *sqlite.Conn) {
		c.Run("ATTACH ? AS night", path)
		c.Fail(c.Raw.Exec(fmt.Sprintf(`
			BEGIN;
			UPDATE night.messages SET timestamp = timestamp + %[1]d, id = id + (SELECT max(id) FROM main.messages);
			UPDATE night.sessions SET started_at = started_at + %[1]d, ended_at = ended_at + %[1]d;
			UPDATE night.sessions SET title = substr(title, 1, instr(title, ' · ') + 2) ||
				strftime('%%m-%%d %%H:%%M', started_at, 'unixepoch', 'localtime') WHERE source = 'cron';
			UPDATE night.session_model_usage SET first_seen = first_seen + %[1]d, last_seen = last_seen + %[1]d;
			INSERT INTO main.sessions SELECT * FROM night.sessions;
			INSERT INTO main.messages SELECT * FROM night.messages;
			INSERT INTO main.session_model_usage SELECT * FROM night.session_model_usage;
			COMMIT`, int64(n.shift.Seconds()))))
	})
}

func (n night) addRuns(ctx context.Context) error {
	path := cron.RunFiles(n.Home())[0]
	if err := fsutil.Touch(path); err != nil {
		return err
	}
	return sqlite.With(ctx, path, sqlite.ReadWrite, func(c *sqlite.Conn) {
		c.Fail(c.Raw.Exec("BEGIN;" + n.text("executions.sql") + "COMMIT"))
	})
}

// addLedger puts each line into the file of its month.
func (n night) addLedger() error {
	book := ledger.Open(n.Store(), time.Local)
	for line := range strings.Lines(n.text("ledger.jsonl")) {
		var entry ledger.Entry
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			return err
		}
		if err := book.Append(entry.At, entry); err != nil {
			return err
		}
	}
	return nil
}

// addPoints makes each edit again, and saves the restore point that "herma up" would have saved soon after it.
func (n night) addPoints(ctx context.Context) error {
	var edits []Edit
	if err := json.Unmarshal([]byte(n.text("edits.json")), &edits); err != nil {
		return err
	}
	var now time.Time
	env, config := n.Env(), settings.Load(n.Store()).Backup
	saver := backup.Saver{Backups: &backup.Backups{
		Home: n.Home(), Store: n.Store(), UserHome: n.Dir,
		Getenv: func(name string) string { return env[name] }, Now: func() time.Time { return now },
	}}
	for i, edit := range edits {
		path := filepath.Join(n.Home().Dir, filepath.FromSlash(edit.Path))
		if err := cmp.Or(writeFile(path, edit.Text), os.Chtimes(path, edit.At, edit.At)); err != nil {
			return err
		}
		if now = edit.At.Add(config.Every / 2); i+1 < len(edits) && edits[i+1].At.Before(now) {
			continue
		}
		if _, err := saver.Save(ctx, config); err != nil {
			return err
		}
	}
	return nil
}
