package backup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"herma/internal/backup/archive"
	"herma/internal/base/fsutil"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/sqlite"
	"herma/internal/settings"
)

func (f *fixture) putNotes(n int) {
	for i := range n {
		f.put(fmt.Sprintf("workspace/%d.md", i), "a note")
	}
}

// when returns options that call do once, as the backup comes to a file.
func when(file string, do func()) Options {
	once := sync.OnceFunc(do)
	return Options{Keep: 1, Secrets: true, Progress: func(name string, _, _ int64) {
		if name == file {
			once()
		}
	}}
}

func (f *fixture) partial(o Options) *Result {
	f.t.Helper()
	r, err := f.Create(f.t.Context(), o)
	if _, ok := errors.AsType[*PartialError](err); !ok || !r.Partial {
		f.t.Fatalf("the backup is not partial: %v", err)
	}
	f.check((&Info{Path: r.Path}).check(f.t.Context()))
	return r
}

func TestFilesThatVanishDuringABackup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.putNotes(20)
	good := f.backUp(when("state.db", func() { f.check(os.Remove(f.path("workspace/0.md"))) }))
	if !strings.Contains(fmt.Sprint(good.LeftOut), "workspace/0.md was deleted") {
		t.Errorf("left out %v", good.LeftOut)
	}
	wiped := f.partial(when("workspace/1.md", func() { f.check(os.RemoveAll(f.path("workspace"))) }))
	if len(wiped.Contents.Missing) != 19 || !fsutil.Exists(good.Path) || f.Status().Last.Path != good.Path {
		t.Errorf("it lacks %v, and removed %v", wiped.Contents.Missing, wiped.Removed)
	}
}

func TestALargeFileThatShrinksCostsOnlyItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.put("large.txt", strings.Repeat("x", maxInMemory+1))
	calls := 0
	r := f.partial(Options{Secrets: true, Progress: func(name string, _, _ int64) {
		calls++
		if name == "large.txt" && calls == 5 {
			f.check(os.Truncate(f.path(name), 0))
		}
	}})
	if len(r.Contents.Missing) != 1 || r.Contents.Messages == 0 {
		t.Errorf("got %+v", r.Contents)
	}
}

func TestPartialBackupsAreThinnedOnlyAmongThemselves(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.19.0")
	f.put("SOUL.md", "x")
	good := f.backUp(Options{})
	f.put("state.db", sqlite.Header+string(must(os.ReadFile(f.path("state.db")))[16:9000]))
	first, second := f.partial(Options{Keep: 1}), f.partial(Options{Keep: 1})
	status := f.Status()
	if !slices.Equal(second.Removed, []string{first.Path}) || status.Last.Path != good.Path ||
		!strings.Contains(status.Failure.Message, "state.db.damaged") {
		t.Errorf("removed %v, then %+v", second.Removed, status)
	}
	f.backUp(Options{Exclude: []string{"sessions.db"}})
	if f.Status().Failure != nil {
		t.Error("the failure is still shown")
	}
}

func TestAwkwardDatabasesMakeAWholeBackup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.19.0")
	utf16 := string(must(os.ReadFile("testdata/utf16.db")))
	f.put("utf16.db", utf16)
	f.put("kanban.db.corrupt.01.bak", sqlite.Header+"rubbish")
	f.put("own.db", "")
	own := hermestest.Open(t, f.path("own.db"))
	for _, sql := range []string{"CREATE TABLE t(x COLLATE nocase)", "CREATE INDEX i ON t(lower(x))", "INSERT INTO t VALUES('a row')",
		"PRAGMA writable_schema=ON", "UPDATE sqlite_schema SET sql = replace(replace(sql, 'lower', 'mine'), 'nocase', 'my_order')"} {
		own.Exec(sql)
	}
	own.Close()
	db := hermestest.Open(t, f.path("state.db"))
	messages := db.Exec("SELECT count(*) FROM messages")[0]
	pages := db.Exec(`SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size
		WHERE name = 'messages_fts_data' OR type = 'index' AND tbl_name = 'messages'`)
	db.Close()
	data := must(os.ReadFile(f.path("state.db")))
	for _, at := range pages {
		copy(data[must(strconv.Atoi(at)):], "not a page of any kind")
	}
	f.put("state.db", string(data))
	u := f.backUp(Options{KeepIndex: true})
	if fmt.Sprint(u.Contents.Messages) != messages || u.files["utf16.db"] != utf16 || len(u.holding("A ROW")) == 0 ||
		len(u.holding("RUBBISH")) != 1 {
		t.Errorf("got %+v", u.Contents)
	}
	verified := must(Verify(t.Context(), bytes.NewReader(must(os.ReadFile(u.Path))), archive.Keys{}, f.Store))
	if got := fmt.Sprint(verified.Contents.Unchecked, u.Warnings); !strings.HasPrefix(got, "[own.db] [state.db is damaged") {
		t.Errorf("unchecked and warnings: %s", got)
	}
	f.put(".env", "MY_TOKEN=CANARYq8Zk3Lm9Xw2Pv7Rt")
	if u := f.backUp(Options{}); u.Blanked["utf16.db"] == nil || u.holding("C\x00A\x00N\x00") != nil {
		t.Errorf("blanked %v", u.Blanked)
	}
}

func TestThinningInASharedFolder(t *testing.T) {
	t.Parallel()
	for _, recipients := range [][]age.Recipient{nil, {must(age.GenerateX25519Identity()).Recipient()}} {
		f, other := newFixture(t, "0.9.0"), newFixture(t, "0.9.0")
		twin := newFixture(t, "0.9.0") // another machine of the same name
		twin.Home = f.Home
		o := Options{Output: t.TempDir(), Recipients: recipients, Keep: 2}
		next := func(f *fixture) *Result {
			f.now = f.now.Add(time.Hour)
			return must(f.Create(t.Context(), o))
		}
		f.putNotes(20)
		next(other)
		next(twin)
		first, cut := next(f), next(f)
		f.check(os.Truncate(cut.Path, cut.Size-1))
		if r := next(f); r.Removed != nil {
			t.Errorf("with one good backup before it, removed %v", r.Removed)
		}
		if r := next(f); !slices.Contains(r.Removed, first.Path) || len(r.Removed) > 2 {
			t.Errorf("with two, removed %v", r.Removed)
		}
		f.check(os.RemoveAll(f.path("workspace")))
		if r := next(f); r.Removed != nil || r.emptied == "" {
			t.Errorf("after a loss, removed %v", r.Removed)
		}
	}
}

func TestHermesPruningOldSessionsIsNoLoss(t *testing.T) {
	t.Parallel()
	for age, wantLoss := range map[int]bool{100: false, 10: true} {
		f := newFixture(t, "0.19.0")
		db := hermestest.Open(t, f.path("state.db"))
		db.Exec(fmt.Sprint("UPDATE messages SET timestamp = ", f.now.AddDate(0, 0, -age).Unix()))
		db.Exec("UPDATE sessions SET ended_at = 1")
		f.backUp(Options{})
		db.Exec("DELETE FROM messages")
		db.Exec("DELETE FROM session_model_usage")
		db.Exec("DELETE FROM sessions")
		db.Exec(fmt.Sprintf("INSERT OR REPLACE INTO state_meta VALUES('last_auto_prune', '%d.5')", f.now.Unix()))
		if u := f.backUp(Options{Keep: 1}); (u.emptied != "") != wantLoss {
			t.Errorf("sessions of %d days: %q", age, u.emptied)
		}
	}
}

func TestADamagedDailyBackupIsNamedAndReplaced(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(path string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"deleted": os.Remove,
		"changed": func(path string) error {
			data := must(os.ReadFile(path))
			data[len(data)-9] ^= 1
			return cmp.Or(os.WriteFile(path, data, 0o600), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		},
	} {
		f, config := newFixture(t, "0.9.0"), settings.Backup{Daily: true}
		f.check(damage(must(f.Daily(t.Context(), config)).Path))
		if s := f.Status(); s.Last != nil || !strings.Contains(s.Damaged, "is damaged") {
			t.Errorf("%s: %+v", name, s)
		}
		if r := must(f.Daily(t.Context(), config)); r == nil || f.Status().Damaged != "" || f.Status().Last.Path != r.Path {
			t.Errorf("%s, after the next round: %+v", name, f.Status())
		}
	}
}

func TestLedgerOfVersion1StaysReadable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.check(os.MkdirAll(f.dir(), 0o700))
	f.check(os.WriteFile(f.ledgerPath(), []byte(`{"version": 1, "origin": "A", "encrypted": [{"recipients": "age1",
		"info": {"path": "/usb/a.age", "size": 7, "checksum": "00", "contents": {"home": "/h"}}, "measures": {"parts": {"skills": 3}}}]}`), 0o600))
	info := Info{Path: "/mnt/a.age", Size: 7, Encrypted: true}
	f.loadLedger().describe(&info)
	if info.Contents.Home != "/h" || info.Contents.origin != "A" || info.Contents.size.Parts["skills"] != 3 {
		t.Errorf("got %+v", info.Contents)
	}
}

func TestAPartialBackupLeavesTheNamedFileAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	o := Options{Output: t.TempDir() + "/only.tar.zst"}
	good := f.backUp(o)
	f.put("state.db", "not a database")
	f.put("state.db-wal", "the newest rows")
	r := f.partial(o)
	f.check(good.check(t.Context()))
	if !strings.HasSuffix(r.Path, "/only.partial.tar.zst") || !strings.Contains(fmt.Sprint(r.Contents.Missing), "damaged.wal") {
		t.Errorf("%s lacks %v", r.Path, r.Contents.Missing)
	}
}

func TestTheWALOfADamagedDatabaseIsKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	data := must(os.ReadFile(f.path("state.db")))
	data[21] = 0 // a field of the header that SQLite insists on
	f.put("state.db", string(data))
	f.put("state.db-wal", "the newest rows")
	r, dir := f.partial(Options{}), t.TempDir()
	must(archive.Unpack(t.Context(), bytes.NewReader(must(os.ReadFile(r.Path))), archive.Keys{}, dir))
	if got := string(must(os.ReadFile(dir + "/state.db.damaged.wal"))); got != "the newest rows" {
		t.Errorf("the backup holds %q", got)
	}
}

func TestRowsThatOnlyAnIndexListsMakeABackupPartial(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.put("own.db", "")
	db := hermestest.Open(t, f.path("own.db"))
	for _, sql := range []string{
		"CREATE TABLE t(x)", "CREATE TABLE short(x)", "CREATE INDEX i ON t(x)",
		"INSERT INTO t VALUES(1), (2)", "INSERT INTO short VALUES(1)", "PRAGMA writable_schema=ON",
		"UPDATE sqlite_schema SET rootpage = 5 - rootpage WHERE type = 'table'", // the two tables swap their rows
	} {
		db.Exec(sql)
	}
	db.Close()
	r := f.partial(Options{})
	if got := fmt.Sprint(r.Contents.Missing, r.Warnings); !strings.Contains(got, "lists, in: t}") ||
		!strings.Contains(got, "own.db is damaged") {
		t.Error(got)
	}
}

func TestAnEmptiedHomeIsNamedWithoutThinning(t *testing.T) {
	t.Parallel()
	for _, output := range []string{"", t.TempDir() + "/fixed.tar.zst"} {
		f, o := newFixture(t, "0.9.0"), Options{Output: output}
		f.putNotes(20)
		f.put("drafts/one.md", "a draft")
		f.backUp(o)
		f.check(os.RemoveAll(f.path("drafts")))
		if u := f.backUp(o); u.emptied != "" {
			t.Errorf("for a folder of one file: %s", u.emptied)
		}
		f.check(os.RemoveAll(f.path("workspace")))
		if f.backUp(o); !strings.Contains(f.Status().Warning, "workspace/") {
			t.Errorf("into %q: %+v", output, f.Status())
		}
	}
}

func TestThinningKeepsWhatAnotherPassphraseOpens(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	next := func(passphrase string) *Result {
		recipient := must(age.NewScryptRecipient(passphrase))
		recipient.SetWorkFactor(1)
		f.now = f.now.Add(time.Hour)
		return must(f.Create(t.Context(), Options{Recipients: []age.Recipient{recipient}, Passphrase: passphrase, Keep: 1}))
	}
	first := next("right")
	if r := next("wrong"); r.Removed != nil {
		t.Errorf("another passphrase removed %v", r.Removed)
	}
	if r := next("right"); !slices.Equal(r.Removed, []string{first.Path}) {
		t.Errorf("the same passphrase removed %v", r.Removed)
	}
}

func TestWithoutTheUsersPatternsNothingIsMadeForOthers(t *testing.T) {
	t.Parallel()
	f, broken := newFixture(t, "0.9.0"), errors.New("a bad pattern")
	f.put("SOUL.md", "kind")
	for _, o := range []Options{{NoSessions: true}, {Output: "s3://bucket/"}} {
		o.PatternsErr = broken
		if r, err := f.Create(t.Context(), o); r != nil || !errors.Is(err, broken) {
			t.Errorf("%+v: %v", o, err)
		}
	}
	f.backUp(Options{PatternsErr: broken})
}
