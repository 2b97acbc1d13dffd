package dbcopy

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/blob"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/sqlite"
)

// blobs is a store in memory, which counts the bytes that it is given and those that are new.
type blobs struct {
	data        map[blob.Sum][]byte
	read, added int
}

func (b *blobs) put(data []byte) (blob.Sum, error) {
	sum := blob.Of(data)
	if b.read += len(data); b.data[sum] == nil {
		b.added += len(data)
	}
	b.data[sum] = data
	return sum, nil
}

func (b *blobs) get(sum blob.Sum) ([]byte, error) {
	if b.data[sum] == nil {
		return nil, fs.ErrNotExist
	}
	return b.data[sum], nil
}

type mirrored struct {
	*hermestest.DB
	blobs
	t      *testing.T
	mirror *Mirror
	image  *Image
}

func newMirrored(t *testing.T, release, journal string, sessions, rows int) *mirrored {
	m := &mirrored{DB: hermestest.New(t, release), t: t, blobs: blobs{data: map[blob.Sum][]byte{}}}
	m.Exec("PRAGMA journal_mode=" + journal)
	m.Exec("BEGIN")
	for i := range sessions {
		m.Start(fmt.Sprint("s", i))
		m.Set("system_prompt = ?", strings.Repeat("You are helpful. ", 1000))
		for range rows {
			m.Row("user", strings.Repeat(fmt.Sprint(i, " words "), 500), "", "")
		}
	}
	m.Exec("COMMIT")
	m.mirror = NewMirror(m.Path, nil)
	m.refresh(0)
	return m
}

func (m *mirrored) refresh(share float64) {
	m.t.Helper()
	var err error
	m.read, m.added = 0, 0
	if m.image, err = m.mirror.Refresh(m.t.Context(), share, m.put); err != nil {
		m.t.Fatal(err)
	}
}

func (m *mirrored) rebuilt() string {
	m.t.Helper()
	path := filepath.Join(m.t.TempDir(), "rebuilt.db")
	if err := m.image.Rebuild(m.t.Context(), path, m.get); err != nil {
		m.t.Fatal(err)
	}
	return path
}

// dump has the schema, and every value with its type and its rowid, apart from the search index.
func dump(t *testing.T, path string) string {
	t.Helper()
	var out []byte
	err := sqlite.With(context.Background(), path, sqlite.ReadOnly, func(c *sqlite.Conn) {
		out = fmt.Appendln(
			out,
			c.Run("SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'messages_fts*' AND sql NOT NULL ORDER BY name"),
		)
		for _, table := range append(c.PlainTables("main"), "sqlite_sequence") {
			rowid := map[bool]string{true: "0", false: "rowid"}[table == "plain"]
			c.Each("SELECT "+rowid+", * FROM "+table, func(row *sqlite.Row) {
				for i := range row.ColumnCount() {
					out = fmt.Appendf(out, "%d %s|", row.ColumnType(i), row.ColumnRawBlob(i))
				}
			})
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func (m *mirrored) expectEqual(after string) {
	m.t.Helper()
	if dump(m.t, m.rebuilt()) != dump(m.t, m.Path) {
		m.t.Fatalf("the image differs from the database after %s", after)
	}
}

func TestAnImageEqualsTheDatabaseAfterAnyWorkOfHermes(t *testing.T) {
	for seed := range uint64(hermestest.Rounds(2)) {
		random := rand.New(rand.NewPCG(seed, 18))
		m := newMirrored(t, []string{"0.19.0", "0.20.0"}[seed/2%2], []string{"wal", "delete"}[seed%2], 25, 16)
		long := func() string { return strings.Repeat("x", random.IntN(200_000)) }
		changes := []struct {
			name      string
			isInPlace bool
			do        func()
		}{
			{"a turn", false, func() { m.Turn(long(), "") }},
			{"a new session", false, func() { m.Start(fmt.Sprint(random.Int())); m.Turn("a", "b") }},
			{"a compression", false, func() { m.Turn("a", "b"); m.Turn("c", "d"); m.Compress(1, 1) }},
			{"an undo", false, func() {
				m.Exec("UPDATE messages SET active = 0 WHERE session_id = ? AND id % 3 = 0", m.Session)
				m.Set("rewind_count = rewind_count + 1")
			}},
			{
				"a retry",
				false,
				func() { m.Exec("DELETE FROM messages WHERE session_id = ? AND id % 2", m.Session); m.Turn("a", "b") },
			},
			{"a title", false, func() { m.Set("title = ?", fmt.Sprint(random.Int())) }},
			{"a deleted session", false, func() {
				m.Exec("DELETE FROM messages WHERE session_id = ?", m.Session)
				m.Exec("DELETE FROM sessions WHERE id = ?", m.Session)
			}},
			{"a deleted row", false, func() { m.Exec("DELETE FROM messages WHERE id = ?", random.IntN(400)) }},
			{
				"a migration",
				false,
				func() { m.Exec(fmt.Sprintf("ALTER TABLE messages ADD COLUMN c%d DEFAULT 1.5", random.Int())) },
			},
			{"a VACUUM", false, func() { m.Exec("VACUUM") }},
			{"a restart", false, func() { m.mirror = NewMirror(m.Path, m.image) }},
			{"odd values", false, func() {
				m.Exec("CREATE TABLE IF NOT EXISTS plain(k PRIMARY KEY, v) WITHOUT ROWID")
				m.Exec(
					"INSERT INTO plain VALUES(random(), x''), (random(), ''), (random(), -1e308), (random(), CAST(x'00ff' AS TEXT))",
				)
			}},
			{
				"an edit in place",
				true,
				func() { m.Exec("UPDATE messages SET content = ? WHERE id % 40 = ?", long(), random.IntN(40)) },
			},
		}
		for _, i := range slices.Concat(random.Perm(len(changes)), random.Perm(len(changes))[:4]) {
			sessions := m.Exec("SELECT id FROM sessions ORDER BY id")
			m.Session = sessions[random.IntN(len(sessions))]
			changes[i].do()
			m.refresh(map[bool]float64{true: 1}[changes[i].isInPlace])
			m.expectEqual(fmt.Sprint(changes[i].name, ", seed ", seed))
		}
	}
}

func TestARefreshReadsAndStoresLittleMoreThanWhatIsNew(t *testing.T) {
	m := newMirrored(t, "0.19.0", "wal", 60, 50)
	all := m.read
	m.Turn("one", "two")
	if m.refresh(0); m.read > all/8 || m.added > 2*usualChunk {
		t.Errorf("read %d of %d bytes, and stored %d", m.read, all, m.added)
	}
	before := m.image.Print()
	m.mirror = NewMirror(m.Path, m.image)
	if m.refresh(0); m.added > 0 || m.image.Print() != before {
		t.Errorf("a restart stored %d bytes", m.added)
	}
	m.Exec("INSERT INTO compression_locks(session_id, holder, acquired_at, expires_at) VALUES('s1', 'me', 1, 2)")
	if m.refresh(0); m.image.Print() != before {
		t.Error("a lock counts as a change")
	}
}

func TestTheRollingPassNeverTakesHalfOfAChangeOfFlags(t *testing.T) {
	m := newMirrored(t, "0.19.0", "wal", 3, 300)
	m.Exec("UPDATE messages SET active = 0, compacted = 1 WHERE session_id = 's1'") // which the session's row does not show
	for refreshes := 1; ; refreshes++ {
		m.refresh(0.1)
		switch inactive := hermestest.Open(t, m.rebuilt()).Exec("SELECT count(*) FROM messages WHERE NOT active")[0]; {
		case inactive == "300":
			return
		case inactive != "0" || refreshes == 10:
			t.Fatalf("refresh %d has %s of the 300 rows", refreshes, inactive)
		}
	}
}

func TestEachImageBesideAWriterIsOneMomentAndFailsNoWrite(t *testing.T) {
	for _, journal := range []string{"wal", "delete"} {
		m := newMirrored(t, "0.19.0", journal, 4, 200)
		m.Exec("UPDATE sessions SET message_count = 0")
		ctx, stop := context.WithCancel(t.Context())
		written := make(chan error)
		go func() {
			written <- sqlite.With(t.Context(), m.Path, sqlite.ReadWrite, func(c *sqlite.Conn) {
				c.Fail(c.Raw.BusyTimeout(5 * time.Second))
				for i := 0; ctx.Err() == nil; i++ {
					c.Fail(c.Raw.Exec(strings.ReplaceAll(`BEGIN IMMEDIATE;
						UPDATE messages SET active = NOT active WHERE session_id = ID AND role = 'user';
						INSERT INTO messages(session_id, role, timestamp) VALUES(ID, 'tool', 1);
						UPDATE sessions SET message_count = message_count + 1 WHERE id = ID; COMMIT`, "ID", fmt.Sprintf("'s%d'", i%4))))
					time.Sleep(10 * time.Millisecond)
				}
			})
		}()
		for i := range 8 {
			if i == 4 {
				m.mirror = NewMirror(m.Path, m.image)
			}
			m.refresh(0.1)
			torn := hermestest.Open(t, m.rebuilt()).
				Exec(`SELECT s.id FROM sessions s JOIN messages m ON session_id = s.id GROUP BY 1
				HAVING total(role = 'tool') != message_count OR total(role = 'user' AND active) != 200 * (1 - message_count % 2)`)
			if len(torn) > 0 {
				t.Errorf("%s: %v are torn", journal, torn)
			}
		}
		if stop(); <-written != nil {
			t.Errorf("%s: a write failed", journal)
		}
	}
}

func TestATitleThatIsOnTwoSessionsCostsOnlyItsIndex(t *testing.T) {
	m := newMirrored(t, "0.19.0", "wal", 2, 1)
	m.image.After = append(m.image.After, "CREATE UNIQUE INDEX one_source ON sessions(source)")
	path := m.rebuilt()
	if _, err := CheckSnapshot(t.Context(), path); err != nil || dump(t, path) != dump(t, m.Path) {
		t.Fatal(err)
	}
}

func FuzzEachRow(f *testing.F) {
	f.Add([]byte("\x01\x02\x03\x02ab\x01\x04\x0212345678\x01\x06\x05"))
	f.Fuzz(func(t *testing.T, data []byte) {
		size := 0
		_ = EachRow(data, 1, func(row []Value) error {
			size += len(row) + len(row[0].Bytes) + len(row[1].Bytes)
			return nil
		})
		if size > len(data) {
			t.Fatalf("%d bytes gave %d", len(data), size)
		}
	})
}
