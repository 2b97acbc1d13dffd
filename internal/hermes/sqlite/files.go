package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
)

// Header is how every SQLite file starts.
const Header = "SQLite format 3\x00"

const (
	headerSize = 100
	// At the offset journalModeAt, the header has walMode for a database in WAL mode.
	journalModeAt, walMode = 18, 2
)

// SideSuffixes are the endings of the files that SQLite keeps beside a database.
var SideSuffixes = []string{"-wal", "-journal", "-shm"}

// ErrNotSQLite says that a file is something else, whatever its name.
var ErrNotSQLite = errors.New("it is not a SQLite database")

// IsDatabase reports whether a file starts as a SQLite database does.
func IsDatabase(f *os.File) bool { return bytes.HasPrefix(readHeader(f), []byte(Header)) }

// InWALMode reports whether a database's header or its log says that it uses a WAL.
func InWALMode(f *os.File) bool { return readHeader(f)[journalModeAt] == walMode || HasWAL(f.Name()) }

// HasWAL reports whether a database's log has content.
func HasWAL(path string) bool { return hasContent(path + "-wal") }

// Remove removes a private database and its side files.
func Remove(path string) {
	for _, suffix := range append([]string{""}, SideSuffixes...) {
		_ = os.Remove(path + suffix)
	}
}

// isCut reports whether a database is shorter than the pages that its header counts.
func isCut(f *os.File) bool {
	header := readHeader(f)
	pageSize := int64(header[16])<<8 | int64(header[17])<<16 // 1 stands for 65,536
	info, err := f.Stat()
	return err == nil && info.Size() < pageSize*int64(binary.BigEndian.Uint32(header[28:]))
}

func readHeader(f *os.File) []byte {
	header := make([]byte, headerSize)
	_, _ = f.ReadAt(header, 0) // what is missing stays zero
	return header
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}
