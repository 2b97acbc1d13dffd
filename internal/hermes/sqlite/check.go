package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/ncruces/go-sqlite3"
)

// errFailsCheck says that SQLite's own check found damage.
var errFailsCheck = errors.New("it fails SQLite's check")

// IsDamage reports whether an error says that a database is damaged.
func IsDamage(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB) || errors.Is(err, errFailsCheck)
}

// IsDiskFull reports whether an error says that a copy could not be written.
func IsDiskFull(err error) bool {
	failedWrite, isPathError := errors.AsType[*fs.PathError](err)
	return errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR_WRITE) || errors.Is(err, syscall.ENOSPC) ||
		isPathError && failedWrite.Op == "write"
}

// Check runs one of SQLite's checks, and reports whether it could. Damage becomes the connection's error.
func (c *Conn) Check(pragma string) (checked bool) {
	c.Run("PRAGMA ignore_check_constraints=ON")
	verdict := strings.Join(c.Run("PRAGMA "+pragma+"(1)"), " ")
	if needsOwnProgram(c.Err) {
		c.Err = nil
		return false
	}
	if c.Err == nil && verdict != "ok" {
		c.Err = fmt.Errorf("%w: %s", errFailsCheck, strings.Join(strings.Fields(verdict), " "))
	}
	return true
}

// needsOwnProgram reports whether a statement failed for want of a function, a collation or a module.
func needsOwnProgram(err error) bool {
	return errors.Is(err, sqlite3.ERROR) && !strings.Contains(err.Error(), "unsupported file format")
}

// IsBusy reports whether an error says that another process holds the database's lock.
func IsBusy(err error) bool { return errors.Is(err, sqlite3.BUSY) }
