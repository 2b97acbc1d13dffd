package restore

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"herma/internal/backup"
	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/statedb"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A machine is a user with a Hermes home, which need not exist.
type machine struct {
	t          *testing.T
	user, home string
	profile    string
}

func newMachine(t *testing.T, files ...string) *machine {
	user := fsutil.RealPath(t.TempDir())
	m := &machine{t: t, user: user, home: filepath.Join(user, ".hermes")}
	for pair := range slices.Chunk(files, 2) {
		m.put(pair[0], pair[1])
	}
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

func (m *machine) put(name, content string) {
	check(os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	check(os.WriteFile(m.path(name), []byte(content), 0o600))
}

func (m *machine) read(name string) string { return string(must(os.ReadFile(m.path(name)))) }

func (m *machine) expect(name, want string) {
	m.t.Helper()
	if got := m.read(name); got != want {
		m.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (m *machine) with(release string) *machine {
	path, _ := hermestest.Corpus(m.t, release)
	m.put("state.db", string(must(os.ReadFile(path))))
	return m
}

// query runs a statement with Hermes's triggers in place, and returns its first column.
func query(conn *sqlite3.Conn, sql string) (column []string) {
	stmt, _, err := conn.Prepare(sql)
	check(err)
	for stmt.Step() {
		column = append(column, stmt.ColumnText(0))
	}
	check(stmt.Close())
	return column
}

func (m *machine) open() *sqlite3.Conn {
	conn := must(sqlite3.Open(m.path("state.db")))
	check(fts5.Register(conn))
	check(conn.BusyTimeout(time.Minute))
	check(conn.Exec("PRAGMA synchronous=OFF"))
	return conn
}

func (m *machine) sql(statements ...string) (column []string) {
	conn := m.open()
	defer func() { check(conn.Close()) }()
	for _, sql := range statements {
		column = query(conn, sql)
	}
	return column
}

func saying(session, text string) []string {
	return []string{fmt.Sprintf("INSERT OR IGNORE INTO sessions(id, source, started_at) VALUES('%s', 'cli', 1)", session),
		fmt.Sprintf("INSERT INTO messages(session_id, role, content, timestamp) VALUES('%s', 'user', '%s', 2)", session, text)}
}

func (m *machine) say(session string, texts ...string) {
	for _, text := range texts {
		m.sql(saying(session, text)...)
	}
}

// conversations returns each session's messages as one text.
func (m *machine) conversations() []string {
	return m.sql("SELECT coalesce(group_concat(role || ':' || hex(content) || ';', '' ORDER BY m.id), '') " +
		"FROM sessions s LEFT JOIN messages m ON session_id = s.id GROUP BY s.id")
}

// sound checks the database, its references, and each search index against its text.
func (m *machine) sound() {
	m.t.Helper()
	if got := slices.Concat(m.sql("PRAGMA integrity_check"), m.sql("PRAGMA foreign_key_check")); !slices.Equal(
		got,
		[]string{"ok"},
	) {
		m.t.Fatal(got)
	}
	for _, table := range m.sql("SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%'") {
		m.sql(fmt.Sprintf("INSERT INTO %s(%[1]s, rank) VALUES('integrity-check', 1)", table))
	}
	if got := m.sql("SELECT (SELECT count(*) FROM messages) - (SELECT count(*) FROM messages_fts_docsize)"); got[0] != "0" {
		m.t.Fatalf("%s messages are not in the index", got[0])
	}
}

func (m *machine) getenv(name string) string { return map[string]string{"HOME": m.user}[name] }

func (m *machine) target() Target {
	return Target{
		Selection: hermes.Selection{Profile: m.profile},
		Getenv:    m.getenv,
		Store:     filepath.Join(m.user, "herma"),
		Now:       time.Now,
	}
}

func (m *machine) backUp(secrets bool) []byte {
	b := backup.Backups{
		Home:     must(hermes.Find(m.target().Selection, m.getenv)),
		Store:    m.target().Store,
		UserHome: m.user,
		Getenv:   m.getenv,
		Now:      time.Now,
	}
	r := must(b.Create(m.t.Context(), backup.Options{Secrets: secrets, Output: filepath.Join(m.t.TempDir(), "b.tar.zst")}))
	return must(os.ReadFile(r.Path))
}

func (m *machine) try(data []byte, o Options) (*Report, error) {
	dryRun := o.DryRun
	o.Target = m.target()
	o.Name = "backup"
	o.DryRun = dryRun
	return Run(m.t.Context(), bytes.NewReader(data), o)
}

func (m *machine) restore(data []byte, o Options) *Report {
	m.t.Helper()
	r, err := m.try(data, o)
	if err != nil || len(r.Problems) > 0 {
		m.t.Fatal(err, r)
	}
	return r
}

func (m *machine) undo() *Undone { return must(Undo(m.t.Context(), m.target())) }

// tree describes all that is in the home. Databases count by their rows.
func (m *machine) tree() map[string]string {
	tree := map[string]string{}
	_ = filepath.WalkDir(m.home, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || strings.HasSuffix(path, "-shm") || strings.HasSuffix(path, "-wal") {
			return nil
		}
		info, text := must(os.Lstat(path)), ""
		if link, err := os.Readlink(path); err == nil {
			text = link
		} else if isSQLite(path) {
			text = must(statedb.Survey(path)).Sum
		} else if !info.IsDir() {
			text = fmt.Sprintf("%d %q", info.ModTime().UnixNano(), must(os.ReadFile(path)))
		}
		tree[strings.TrimPrefix(path, m.home)] = info.Mode().String() + " " + text
		return nil
	})
	return tree
}

func (m *machine) expectTree(want map[string]string) {
	m.t.Helper()
	got := m.tree()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for name := range all {
		if got[name] != want[name] {
			m.t.Fatalf("%s is %s, want %s", name, got[name], want[name])
		}
	}
}

// zipOf packs names and contents as Hermes does. A content that starts with -> makes a link.
func zipOf(files ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for pair := range slices.Chunk(files, 2) {
		h := &zip.FileHeader{Name: pair[0], Modified: time.Now()}
		content, link := strings.CutPrefix(pair[1], "->")
		h.SetMode(0o600)
		if link {
			h.SetMode(fs.ModeSymlink | 0o777)
		} else if strings.HasSuffix(pair[0], ".sh") {
			h.SetMode(0o755)
		}
		must(must(w.CreateHeader(h)).Write([]byte(content)))
	}
	check(w.Close())
	return out.Bytes()
}
