package update

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"herma/internal/backup"
	"herma/internal/backup/restore"
	"herma/internal/base/jsonobj"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/homefiles"
	"herma/internal/hermes/install"
	"herma/internal/hermes/running"
	"herma/internal/hermes/sqlite"
	"herma/internal/hermes/statedb"
)

const configVersion = "_config_version"

// An inventory is what a root holds, as names and hashes.
type inventory struct {
	Files map[string]*file `json:"files"`
	// Guard has for each profile what is wrong with its guard, or "".
	Guard map[string]string `json:"guard"`
	// Links are those whose folders are in the backup.
	Links map[string]restore.Link `json:"links,omitempty"`
	// Running says that a gateway or a chat was running.
	Running bool `json:"running,omitzero"`
}

type file struct {
	Area string `json:"area"`
	// Sum changes with the content and the mode.
	Sum string `json:"sum"`
	// Items are the settings, variables, memories or jobs in it, with a hash of each.
	Items map[string]item `json:"items,omitempty"`
	// Sessions are those of a session database.
	Sessions map[string]dbcopy.Mark `json:"sessions,omitempty"`
	// PrunedUntil is the time, in epoch seconds, before which Hermes last deleted the ended sessions, or 0.
	PrunedUntil float64 `json:"prunedUntil,omitzero"`
	// Tables describes a database's tables, other than the sessions and their messages.
	Tables map[string]dbcopy.Table `json:"tables,omitempty"`
	// Size is that of a plain file, unless a running Hermes empties it.
	Size int64 `json:"size,omitzero"`
	// Rows counts those of another database.
	Rows    int  `json:"rows,omitzero"`
	Empty   bool `json:"empty,omitzero"`
	Damaged bool `json:"damaged,omitzero"`
	// Own says that Hermes ships it or keeps its books in it, so that an update may change it.
	Own  bool        `json:"own,omitzero"`
	Mode fs.FileMode `json:"mode,omitzero"`
	// Unindexed names the search indexes that lack messages.
	Unindexed []string `json:"unindexed,omitempty"`
	// Unsaved says that the backup does not hold it, or for a link what lies behind that.
	Unsaved bool `json:"unsaved,omitzero"`
}

type item struct {
	// Name is what a report calls it, where its key would say nothing.
	Name string `json:"name,omitempty"`
	Sum  string `json:"sum"`
}

func hash(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, parts...)))[:24]
}

// survey takes stock. What cannot be read counts as damaged.
func (u *Updater) survey(ctx context.Context, earlier *inventory) (*inventory, error) {
	files, err := u.Files()
	if err != nil {
		return nil, err
	}
	inv := &inventory{Files: map[string]*file{}, Guard: map[string]string{}, Links: map[string]restore.Link{}}
	stock := map[string]bool{}
	for i, found := range files {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if homefiles.Classify(found.Name) == homefiles.Log {
			continue
		}
		u.Progress("taking stock", int64(i), int64(len(files)))
		was := earlier.Files[found.Name]
		f := &file{Area: areaOf(found.Name), Empty: found.Info.Size() == 0}
		f.Damaged = f.read(found, cmp.Or(was, &file{})) != nil
		switch {
		case found.Saved:
			target, _ := os.Readlink(found.Path) // read has noted a failure
			inv.Links[found.Name] = restore.Link{Target: target, Folder: found.Behind}
		case found.Behind != "":
			f.noteBehind(found, was)
		case found.Info.Mode().IsRegular():
			f.Mode = found.Info.Mode().Perm()
		}
		if _, name := homefiles.SplitProfile(found.Name); f.Area == "skills" {
			dir := filepath.Dir(found.Path)
			if _, seen := stock[dir]; !seen {
				stock[dir] = install.IsStock(found.Path)
			}
			f.Own = stock[dir] || path.Base(name) == "DESCRIPTION.md" || isSkillLedger(name)
		} else if name == "SOUL.md" {
			f.Own = install.IsStock(found.Path)
		}
		inv.Files[found.Name] = f
	}
	u.surveyProfiles(inv)
	return inv, nil
}

// surveyProfiles notes for each profile its copies, its guard, and whether it is running.
func (u *Updater) surveyProfiles(inv *inventory) {
	in, _ := install.Find(u.Home, u.Getenv) // without it the guard is tried alone
	for _, home := range u.homes() {
		inv.noteCopies(u.Home.Dir, home)
		inv.Running = inv.Running || running.Any(home)
		inv.Guard[home.Profile] = ""
		if lacksHook(in.Release, guardHook) {
			inv.Guard[home.Profile] = "Hermes " + in.Version + " has no " + guardHook + " hook"
		} else if err := u.Guard(home); err != nil {
			inv.Guard[home.Profile] = err.Error()
		}
	}
}

// isSkillLedger reports whether Hermes keeps its books about skills in a file. The archive holds the user's own skills.
func isSkillLedger(name string) bool {
	return strings.HasPrefix(name, "skills/.") && !strings.HasPrefix(name, "skills/.archive/")
}

func areaOf(name string) string {
	_, rest := homefiles.SplitProfile(name)
	switch top, _, _ := strings.Cut(rest, "/"); {
	case homefiles.IsSessionDatabase(name):
		return "sessions"
	case rest == "config.yaml":
		return "config"
	case rest == ".env", rest == ".op.env", homefiles.Classify(name).IsSecret():
		return "keys"
	case rest == "memories/MEMORY.md", rest == "memories/USER.md", rest == "SOUL.md":
		return "memories"
	case rest == "cron/jobs.json":
		return "cron"
	case top == "skills", top == "plugins":
		return top
	}
	return "files"
}

// isLogin reports whether a file holds tokens that Hermes renews. An older value is then of no use.
func isLogin(name string) bool {
	class := homefiles.Classify(name)
	return class == homefiles.SignIn || class == homefiles.Credential && path.Ext(name) == ".json"
}

// isRegister reports whether a file lists whom or what the user has let in.
func isRegister(name string) bool {
	return path.Base(path.Dir(name)) == "pairing" && strings.HasSuffix(name, "-approved.json") ||
		path.Base(name) == "webhook_subscriptions.json"
}

// isQueue reports whether a running Hermes empties a file.
func isQueue(name string) bool {
	return path.Base(path.Dir(name)) == "pairing" && !isRegister(name) || strings.Contains(name, "pending") ||
		path.Base(name) == "sessions.json"
}

// read describes a file. Of a database it describes the rows that it had earlier, if there is an earlier description.
func (f *file) read(found backup.File, earlier *file) (err error) {
	if found.Info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(found.Path)
		f.Sum = hash(target)
		return err
	}
	if f.Area == "sessions" {
		return f.readSessions(found.Path, earlier)
	}
	in, err := os.Open(found.Path)
	if err != nil {
		return err
	}
	defer in.Close()
	head := make([]byte, len(sqlite.Header))
	_, _ = in.ReadAt(head, 0)
	if string(head) == sqlite.Header {
		contents, err := statedb.Survey(found.Path)
		f.Rows = contents.Rows
		if err == nil && !isLogin(found.Name) {
			f.Sum = contents.Sum
			f.Tables, err = dbcopy.Tables(found.Path, false, earlier.Tables)
		}
		return err
	}
	if found.Info.Size() <= int64(len(head)) && f.Area == "files" && !isQueue(found.Name) {
		f.Empty = slices.Contains([]string{"", "{}", "[]", "null"}, strings.Trim(string(head), "\x00 \t\r\n"))
	}
	if !isQueue(found.Name) && !isLogin(found.Name) {
		f.Size = found.Info.Size()
	}
	var text strings.Builder
	sum, parse := sha256.New(), f.parser(found.Name)
	if parse == nil {
		_, err = io.Copy(sum, in)
	} else if _, err = io.Copy(io.MultiWriter(sum, &text), in); err == nil {
		f.Items = map[string]item{}
		err = parse(conf.Decode(text.String()))
	}
	if !isLogin(found.Name) {
		f.Sum = hash(sum.Sum(nil), found.Info.Mode().Perm())
	}
	return err
}

func (f *file) readSessions(path string, earlier *file) (err error) {
	err = statedb.Sound(path)
	if err != nil || f.Empty {
		return err
	}
	if f.Sessions, err = dbcopy.Marks(path, earlier.Sessions); err != nil {
		return err
	}
	if f.Tables, err = dbcopy.Tables(path, true, earlier.Tables); err != nil {
		return err
	}
	pruned, err := dbcopy.LastPrune(path)
	if err != nil {
		return err
	}
	if pruned > 0 {
		f.PrunedUntil = pruned - hermes.At(filepath.Dir(path)).SessionRetention().Seconds()
	}
	f.Unindexed, err = dbcopy.Unindexed(path)
	return err
}

// parser returns what fills Items from the text of a file, or nil.
func (f *file) parser(name string) func(text string) error {
	switch login := isLogin(name); {
	case f.Area == "config", login && path.Ext(name) == ".json":
		return func(text string) error {
			settings, err := conf.ParseConfig(text)
			for key, value := range settings.Leaves() {
				if !login {
					f.Items[key] = item{Sum: hash(value)}
				} else if conf.HoldsSecret(key[strings.LastIndex(key, ".")+1:], value) {
					f.Items[key] = item{}
				}
			}
			return err
		}
	case f.Area == "keys" && strings.HasSuffix(name, ".env"):
		return func(text string) error {
			for key, value := range conf.EnvValues(text) {
				if value != "" {
					f.Items[key] = item{Sum: hash(value)}
				}
			}
			return nil
		}
	case f.Area == "memories" && path.Base(name) != "SOUL.md":
		return func(text string) error {
			entries := conf.MemoryEntries(text)
			for i, entry := range entries { // padded, so that the names sort
				f.Items[hash(entry)] = item{Name: fmt.Sprintf("entry %0*d", len(fmt.Sprint(len(entries))), i+1)}
			}
			return nil
		}
	case isRegister(name):
		return func(text string) error {
			var entries map[string]any
			err := json.Unmarshal([]byte(text), &entries, jsonobj.Loose)
			for key, value := range entries {
				f.Items[key] = item{Sum: hash(value)}
			}
			return err
		}
	case f.Area == "cron":
		return func(text string) error {
			jobs, err := conf.Jobs(text)
			for _, job := range jobs {
				// A job that runs once switches itself off, so only a pause counts as a change.
				paused := !job.Enabled && job.Fields.String("state") != "completed"
				f.Items[cmp.Or(job.Fields.String("id"), hash(job.ID))] = item{Name: job.Name, Sum: hash(job.Definition, paused)}
			}
			return err
		}
	}
	return nil
}
