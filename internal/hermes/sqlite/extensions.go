package sqlite

import (
	"errors"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

// EnableFTS5 lets the connection use full-text tables.
func (c *Conn) EnableFTS5() { c.Fail(fts5.Register(c.Raw)) }

// IsBadChecksum reports whether an error says that a page does not match its checksum, in a database that has those.
func IsBadChecksum(err error) bool { return errors.Is(err, sqlite3.IOERR_DATA) }

// IsRefusal reports whether SQLite did not take a statement, as for a missing table or a query that is too deep.
func IsRefusal(err error) bool { return errors.Is(err, sqlite3.ERROR) }
