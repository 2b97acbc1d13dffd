package track

import (
	"bytes"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/running"
)

// sqliteHeader begins every SQLite database.
const sqliteHeader = "SQLite format 3\x00"

// isHalfOfOpenDatabase reports whether a database is in use and has part of its content in another file.
func isHalfOfOpenDatabase(path string, head []byte) bool {
	return bytes.HasPrefix(head, []byte(sqliteHeader)) && fsutil.Head(path+"-wal", 1)+fsutil.Head(path+"-journal", 1) != "" &&
		running.InUse(path)
}

// DatabaseOf returns the database that a file is, or that SQLite keeps it beside. For any other file it returns "".
func DatabaseOf(path string) string {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		path = strings.TrimSuffix(path, suffix)
	}
	if oneOf(filepath.Ext(path), ".db .sqlite .sqlite3 .duckdb .mdb .ldb") ||
		fsutil.Head(path, int64(len(sqliteHeader))) == sqliteHeader {
		return path
	}
	return ""
}
