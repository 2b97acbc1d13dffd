package backup

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"herma/internal/backup/archive"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fixture struct {
	*Backups
	t   *testing.T
	now time.Time
}

func newFixture(t *testing.T, release string) *fixture {
	path, _ := hermestest.Corpus(t, release)
	f := &fixture{t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)}
	f.Backups = &Backups{Home: hermes.At(filepath.Dir(path)), Store: t.TempDir(), UserHome: "/home/alice",
		Getenv: func(string) string { return "" }, Now: func() time.Time { return f.now }}
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.Home.Dir, name) }

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) put(name, content string) {
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.check(os.WriteFile(f.path(name), []byte(content), 0o644))
}

// unpacked is a backup, with the content of its files.
type unpacked struct {
	*Result
	dir     string
	entries map[string]archive.Entry
	files   map[string]string
}

func (f *fixture) backUp(o Options) unpacked {
	f.t.Helper()
	r, err := f.Create(f.t.Context(), o)
	f.check(err)
	data := must(os.ReadFile(r.Path))
	_, err = Verify(f.t.Context(), bytes.NewReader(data), archive.Keys{}, f.Store)
	f.check(err)
	u := unpacked{r, f.t.TempDir(), map[string]archive.Entry{}, map[string]string{}}
	for _, e := range must(archive.Unpack(f.t.Context(), bytes.NewReader(data), archive.Keys{}, u.dir)).Entries {
		u.entries[e.Path] = e
		if e.Type == archive.File {
			u.files[e.Path] = string(must(os.ReadFile(filepath.Join(u.dir, e.Path))))
		}
	}
	return u
}

func TestWhatHermesLeavesOutSilentlyIsKept(t *testing.T) {
	t.Parallel()
	f, outside := newFixture(t, "0.19.0"), t.TempDir()
	kept := []string{
		"skills/backups/SKILL.md",
		"skills/a/checkpoints/x",
		"skills/venv/SKILL.md",
		"words.db",
		"old.txt",
		"skills/a/uv.lock",
		"unknown/x",
	}
	for _, name := range kept {
		f.put(name, "text of "+name)
	}
	f.put("plugins/p/.venv/pyvenv.cfg", "")
	f.put("empty.db", "")
	f.check(os.Chtimes(f.path("old.txt"), time.Unix(0, 0), time.Unix(0, 0)))
	f.check(os.Chmod(f.path("unknown/x"), 0o750))
	f.check(os.WriteFile(outside+"/config.yaml", []byte("a: b\n"), 0o600))
	for name, target := range map[string]string{"SOUL.md": outside + "/soul", "skills/x": "a", "config.yaml": outside + "/config.yaml"} {
		f.check(os.Symlink(target, f.path(name)))
	}
	u := f.backUp(Options{})
	for _, name := range kept {
		if u.files[name] != "text of "+name {
			t.Errorf("%s is %q", name, u.files[name])
		}
	}
	got := fmt.Sprint(u.entries["old.txt"].ModTime.Unix(), u.entries["unknown/x"].Mode, u.entries["skills/x"].Link,
		u.entries["SOUL.md"].Type, u.entries["empty.db"].Type, u.files["config.yaml"], u.Outside, u.LeftOut)
	if want := "0 -rwxr-x---asymlinkfilea: b\n[{" + outside + "/soul the link SOUL.md}] [{plugins/p/.venv a Python environment}]"; got != want {
		t.Errorf("got %s", got)
	}
}

const (
	plantedEnv = "# Keys\nWEBHOOK_SECRET=CANARYq8Zk3Lm9Xw2Pv7Rt # note\n# OLD_API_KEY='CANARYold7Hq2Wx9Zk3Lm'\nSUDO_PASSWORD=abc\n" +
		"export DATABASE_URL=\"postgres://app:CANARYp4ss9X@db.example.org/app\"\nTEAM='platform team'\nMAX_TOKENS=4096\nLIGHTRAG_DIR=~/rag\n"
	blankedEnv    = "# Keys\nWEBHOOK_SECRET= # note\n# OLD_API_KEY=\nSUDO_PASSWORD=\nexport DATABASE_URL=\nTEAM='platform team'\nMAX_TOKENS=4096\nLIGHTRAG_DIR=~/rag\n"
	plantedConfig = `# By hand.
custom_providers:
  - base_url: http://192.168.1.40:11434/v1  # the box
    api_key: CANARYlan8Zk3Lm9Xw2Pv
    # api_key: CANARYformer3Lm9Xw2Pv7
fallback_providers: [{base_url: "https://openrouter.ai/api/v1", api_key: 'k3y'}]
skills: {external_dirs: ['/home/alice/team skills']}
mcp_servers:
  db:
    args: [--token, CANARYarg8Zk3Lm9Xw2Pv, "postgres://app:CANARYp4ss9Y@localhost/app"]
    headers:
      X-Team: ${TEAM}
      Authorization: >
        Bearer CANARYblock8Zk3Lm9Xw2Pv
security: {redact_secrets: off}
terminal:
  singularity_image: docker://nikolaik/python-nodejs:python3.11-nodejs20
`
	code = "token = read_token_from_the_keychain()\n# such as ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\n"
)

func (f *fixture) plant() {
	const known = "CANARYq8Zk3Lm9Xw2Pv7Rt"
	for name, content := range map[string]string{
		".env": plantedEnv, ".env.bak": plantedEnv, "config.yaml": plantedConfig, "profiles/work/config.yaml": plantedConfig,
		"auth.json": `{"access_token": "CANARYat8Zk3Lm9Xw2Pv"}`, "profiles/work/mcp-tokens/a.json": "CANARY", "logs/agent.log": "said " + known,
		"whatsapp/session/key.json": "CANARY", "skills/a/run.sh": "curl -H " + known, "profiles/work/memories/MEMORY.md": known,
		"skills/a/unknown.py": "KEY='ghp_CANARY" + strings.Repeat("aB3", 10) + "'", "skills/a/code.py": code, "cron/output/j/a.md": known,
		"skills/a/blob.bin": "\x00" + known, "large.txt": strings.Repeat(" ", maxInMemory) + known, "sessions/a.json": "said " + known,
	} {
		f.put(name, content)
	}
	db := hermestest.Open(f.t, f.path("state.db"))
	db.Start("secret")
	db.Turn("said "+known, "ok")
	db.Close()
	f.put("old/copy.db", string(must(os.ReadFile(db.Path))))
	f.put("plugins/p/notes.sqlite", "")
	hermestest.Open(f.t, f.path("plugins/p/notes.sqlite")).Exec("CREATE VIRTUAL TABLE notes USING fts5(text)")
	notes := hermestest.Open(f.t, f.path("plugins/p/notes.sqlite"))
	notes.Exec("PRAGMA journal_mode=WAL")
	notes.Exec("INSERT INTO notes VALUES(?)", "a note on "+known)
}

func (u unpacked) holding(word string) (names []string) {
	for name, content := range u.files {
		if strings.Contains(strings.ToUpper(content), word) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestSecretsStayOutUnlessAskedFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.19.0")
	f.plant()
	u := f.backUp(Options{Logs: true})
	if got := fmt.Sprint(
		u.holding("CANARY"),
		u.holding("'K3Y'"),
		must(os.Stat(u.Path)).Mode(),
	); got != "[sessions/a.json state.db] [] -rw-------" {
		t.Errorf("got %s", got)
	}
	if u.files[".env"] != blankedEnv || u.files["skills/a/code.py"] != code ||
		fmt.Sprint(u.Blanked["skills/a/run.sh"]) != "[WEBHOOK_SECRET]" {
		t.Errorf("got %q, %q, %v", u.files[".env"], u.files["skills/a/code.py"], u.Blanked)
	}
	for _, want := range []string{"base_url: __HERMA_URL_1__  # the box", "[__HERMA_PATH_2__]", "https://openrouter.ai", "${TEAM}", "redact_secrets: off", "image: docker://nikolaik/python-nodejs:"} {
		if !strings.Contains(u.files["config.yaml"], want) {
			t.Errorf("no %s in %s", want, u.files["config.yaml"])
		}
	}
	report := fmt.Sprint(u.LeftOut, u.Outside, u.entries)
	for _, want := range []string{"{skills/a/blob.bin holds", "{large.txt holds", "{auth.json sign in", "/home/alice/rag", "{/home/alice/team skills skills."} {
		if !strings.Contains(report, want) || strings.Contains(report, "CANARY") {
			t.Fatalf("no %s, or a secret, in %s", want, report)
		}
	}
	if found := hermestest.Open(t, u.dir+"/plugins/p/notes.sqlite").
		Exec("SELECT text FROM notes('note')"); fmt.Sprint(
		found,
	) != "[a note on [REDACTED:WEBHOOK_SECRET]]" {
		t.Errorf("the notes are %q", found)
	}
	if u := f.backUp(Options{NoSessions: true}); u.holding("CANARY") != nil || u.holding("SAID") != nil {
		t.Errorf("without sessions: %v, %v", u.holding("CANARY"), u.holding("SAID"))
	}

	u = f.backUp(Options{Secrets: true})
	for name, content := range u.files {
		if e := u.entries[name]; e.Database == nil &&
			string(e.Expand([]byte(content))) != string(must(os.ReadFile(f.path(name)))) {
			t.Errorf("%s cannot be restored byte for byte", name)
		}
	}
	for name, want := range map[string]bool{"auth.json": false, "profiles/work/mcp-tokens": false, "logs": false,
		"plugins/p/notes.sqlite-wal": false, "whatsapp/session/key.json": true, "large.txt": true} {
		if _, got := u.entries[name]; got != want {
			t.Errorf("%s is in the backup: %v", name, got)
		}
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
		"Latin-1": func(s string) string { return "# caf\xe9\n" + s },
		"broken":  func(s string) string { return s + "a: [\"b\n" },
	} {
		f := newFixture(t, "0.9.0")
		f.put(".env", save(plantedEnv))
		f.put("config.yaml", save(plantedConfig))
		u := f.backUp(Options{NoSessions: true})
		if text := u.files[".env"] + u.files["config.yaml"]; u.holding("CANARY") != nil || strings.Contains(text, "=abc") ||
			!strings.Contains(text, "platform team") {
			t.Errorf("%s: %s", name, text)
		}
	}
}

func TestSnapshotsHoldEveryRowOfEveryRelease(t *testing.T) {
	t.Parallel()
	dump := func(path string) (all []string) {
		db := hermestest.Open(t, path)
		defer db.Close()
		for _, table := range db.Exec("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%fts%' ORDER BY 1") {
			columns := db.Exec("SELECT 'typeof(' || name || ') || hex(' || name || ')' FROM pragma_table_info(?)", table)
			all = append(all, db.Exec("SELECT "+strings.Join(columns, "||")+" FROM "+table+" ORDER BY 1")...)
		}
		return append(all, db.Exec("SELECT sql FROM sqlite_schema WHERE name NOT LIKE '%fts%' ORDER BY 1")...)
	}
	for _, release := range hermestest.Releases {
		f := newFixture(t, release)
		db := hermestest.Open(t, f.path("state.db"))
		db.Start("last")
		db.Turn("kept", "forgotten words")
		db.Exec("DELETE FROM messages WHERE content = 'forgotten words'")
		index := db.Exec("SELECT sql FROM sqlite_schema WHERE name LIKE '%fts%' AND (type != 'table' OR rootpage = 0)")
		slim, whole, want := f.backUp(Options{}), f.backUp(Options{KeepIndex: true}), dump(f.path("state.db"))
		if !slices.Equal(dump(slim.dir+"/state.db"), want) || !slices.Equal(dump(whole.dir+"/state.db"), want) {
			t.Errorf("%s: the rows differ", release)
		}
		if slim.holding("MESSAGES_FTS") != nil || slim.holding("FORGOTTEN WORDS") != nil ||
			whole.holding("MESSAGES_FTS") == nil ||
			len(slim.entries["state.db"].Database.Index) != len(index) ||
			whole.entries["state.db"].Database.Index != nil {
			t.Errorf("%s: the index is not where it should be", release)
		}
		if got := db.Exec("SELECT count(*) FROM messages")[0]; fmt.Sprint(
			slim.Contents.Messages,
			whole.Contents.Messages,
		) != got+" "+got {
			t.Errorf("%s: counted %d and %d of %s messages", release, slim.Contents.Messages, whole.Contents.Messages, got)
		}
	}
}

func TestSnapshotsAreConsistentUnderAWriter(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"WAL", "DELETE"} {
		f := newFixture(t, "0.19.0")
		db, stop, stopped := hermestest.Open(t, f.path("state.db")), make(chan struct{}), make(chan struct{})
		db.Exec("PRAGMA journal_mode=" + mode)
		db.Exec("PRAGMA busy_timeout=60000")
		db.Start("busy")
		go func() {
			defer close(stopped)
			for {
				select {
				case <-stop:
					return
				case <-time.After(time.Millisecond):
					db.Exec("BEGIN IMMEDIATE")
					db.Row("user", "more", "", "")
					db.Set("message_count = (SELECT count(*) FROM messages WHERE session_id = 'busy')")
					db.Exec("COMMIT")
				}
			}
		}()
		for i := range 6 {
			copied := hermestest.Open(t, f.backUp(Options{KeepIndex: i%2 == 0}).dir+"/state.db")
			if off := copied.Exec(
				"SELECT message_count - (SELECT count(*) FROM messages WHERE session_id = 'busy') FROM sessions WHERE id = 'busy'",
			); off[0] != "0" {
				t.Errorf("%s: two tables differ by %s rows", mode, off)
			}
		}
		close(stop)
		<-stopped
	}
}

func TestHermasOwnBackupsInsideTheHomeStayOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.Store = f.path("herma")
	f.backUp(Options{})
	u := f.backUp(Options{})
	f.check(filepath.WalkDir(u.dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path[len(u.dir):], "backups") {
			t.Errorf("it holds %s", path)
		}
		return err
	}))
}
