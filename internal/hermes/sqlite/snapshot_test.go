package sqlite_test

import (
	"cmp"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/sqlite"
)

func TestALargeDatabaseIsCopiedAsOneStateBesideAWriter(t *testing.T) {
	t.Parallel()
	path, conn := sqlite.NewLedgers(t, "80")
	sqlite.KeepWriting(t, conn)
	s, err := dbcopy.TakeSnapshot(t.Context(), path, path+".copy", dbcopy.SnapshotOptions{Patience: time.Minute})
	if err != nil || s.Verbatim || !sqlite.EndsAgree(t, path+".copy") {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestWhatADeadWriterLeftIsRolledBackInTheCopy(t *testing.T) {
	t.Parallel()
	path, conn := sqlite.NewLedgers(t, "2")
	crashed := path + ".crashed"
	// The small cache makes SQLite write to the file before the commit.
	err := conn.Exec("PRAGMA cache_size=1; BEGIN; UPDATE first SET n = 1; UPDATE filler SET b = randomblob(1 << 20)")
	data, readErr := os.ReadFile(path)
	if err := cmp.Or(err, readErr, os.WriteFile(crashed, data, 0o600), sqlite.CopyJournal(path, crashed)); err != nil {
		t.Fatal(err)
	}
	if _, err := dbcopy.TakeSnapshot(t.Context(), crashed, path+".copy", dbcopy.SnapshotOptions{}); err != nil ||
		!sqlite.EndsAgree(t, path+".copy") {
		t.Errorf("the copy holds half a transaction: %v", err)
	}
}

func TestALockedDatabaseIsNotCopied(t *testing.T) {
	t.Parallel()
	path, conn := sqlite.NewLedgers(t, "1")
	if err := conn.Exec("BEGIN EXCLUSIVE"); err != nil {
		t.Fatal(err)
	}
	if _, err := dbcopy.TakeSnapshot(t.Context(), path, path+".copy", dbcopy.SnapshotOptions{}); !errors.Is(err, sqlite3.BUSY) {
		t.Error(err)
	}
}
