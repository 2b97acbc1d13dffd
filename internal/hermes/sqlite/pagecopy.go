package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"sync/atomic"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
)

// maxHold is how long a copy keeps the read lock. With the rollback journal that lock stops Hermes's writes, and
// Hermes waits a second for it at a time.
const maxHold = 800 * time.Millisecond

// errRestless says that no one state of a database could be copied without holding up its writer.
var errRestless = errors.New("it changed during every attempt to copy it, and is too large to lock for that long: " +
	"try again when Hermes is idle")

// CopyPages copies one state of a database that has no WAL, and rolls back in the copy what a dead writer left
// unfinished. Patience is how long it waits for the lock, or for a pause in the writing.
func CopyPages(ctx context.Context, source *os.File, target string, patience time.Duration) error {
	if err := copyPages(ctx, source, target, maxHold, patience); err != nil || !fsutil.Exists(target+"-journal") {
		return err
	}
	return With(ctx, target, ReadWrite, func(c *Conn) { c.Run("PRAGMA schema_version") })
}

// A pageCopy copies the bytes of a database that has no WAL.
//
// Each pass writes only the blocks that differ from the pass before, so a later one is as quick as reading the file.
// A pass is one state if it ends under the read lock. It lets go of the lock when its time is up, and is then one
// state only if nothing was written by its end.
type pageCopy struct {
	source, target *os.File
	// hold limits each hold of the lock, and patience each wait for it and the retries.
	hold, patience time.Duration
	seed           maphash.Seed
	sums           []uint64 // of the target's blocks
}

func copyPages(ctx context.Context, source *os.File, target string, hold, patience time.Duration) (err error) {
	c := &pageCopy{source: source, hold: hold, patience: patience, seed: maphash.MakeSeed()}
	if c.target, err = os.OpenFile(target, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.target.Close()) }()
	const fewestPasses = 4
	for passes, deadline := 1, time.Now().Add(patience); ; passes++ {
		whole, err := c.pass(ctx)
		if whole || err != nil {
			return err
		}
		if passes >= fewestPasses && time.Now().After(deadline) {
			return errRestless
		}
		if err := jobs.Sleep(ctx, hold); err != nil { // the writer's turn
			return err
		}
	}
}

// pass brings the target up to date, and reports whether it is now one state of the source.
func (c *pageCopy) pass(ctx context.Context) (whole bool, err error) {
	lock, err := c.lock(ctx)
	if err != nil {
		return false, err
	}
	defer lock.release()
	lockable := lock.held()
	// A timer lets go, because a read or a write can stall on a busy disk.
	timer := time.AfterFunc(c.hold, lock.release)
	defer timer.Stop()
	before, size, err := stampOf(c.source)
	if err != nil {
		return false, err
	}
	const quickToCopy = 64 << 20
	if c.sums == nil && size > quickToCopy {
		lock.release() // the first pass would not end in time
	}
	buffer := make([]byte, 128<<10)
	for block, at := 0, int64(0); at < size; block, at = block+1, at+int64(len(buffer)) {
		if err := cmp.Or(ctx.Err(), c.copyBlock(block, at, buffer)); err != nil {
			return false, err
		}
	}
	isHeld := lock.held()
	lock.release()
	// A file that shrinks and grows again must have its last blocks written anew.
	c.sums = c.sums[:min(len(c.sums), int(size/int64(len(buffer))))]
	if err := c.target.Truncate(size); err != nil || isHeld {
		return isHeld, err
	}
	// A writer has died or cannot be seen. Its journal undoes what it left unfinished, in the copy.
	if !lockable {
		if err := copyJournal(c.source.Name(), c.target.Name()); err != nil {
			return false, err
		}
	}
	after, _, err := stampOf(c.source)
	return after == before, err
}

func (c *pageCopy) copyBlock(block int, at int64, buffer []byte) error {
	n, err := c.source.ReadAt(buffer, at)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	sum := maphash.Bytes(c.seed, buffer[:n])
	switch {
	case block == len(c.sums):
		c.sums = append(c.sums, sum)
	case c.sums[block] == sum:
		return nil
	}
	c.sums[block] = sum
	_, err = c.target.WriteAt(buffer[:n], at)
	return err
}

// stampOf changes with each commit, which the header counts, and with each write of a transaction that is still open.
func stampOf(f *os.File) (stamp string, size int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return "", 0, err
	}
	return fmt.Sprint(string(readHeader(f)), info.Size(), info.ModTime().UnixNano(), HasWAL(f.Name())), info.Size(), nil
}

// A readLock is SQLite's shared lock on a database, if it could be had.
type readLock struct{ conn atomic.Pointer[Conn] }

func (r *readLock) held() bool { return r.conn.Load() != nil }

func (r *readLock) release() {
	if conn := r.conn.Swap(nil); conn != nil {
		_ = conn.Close() // it has only read
	}
}

// lock fails if a writer keeps the database locked. Where SQLite cannot read it at all, the lock is not held.
func (c *pageCopy) lock(ctx context.Context) (*readLock, error) {
	conn, err := BeginReading(ctx, c.source, c.patience)
	if IsBusy(err) {
		return nil, err
	}
	lock := &readLock{}
	lock.conn.Store(conn)
	if HasWAL(c.source.Name()) || ctx.Err() != nil {
		lock.release() // with a WAL the lock does not keep the main file still
	}
	return lock, ctx.Err()
}

// BeginReading opens a read transaction, without parsing the schema.
func BeginReading(ctx context.Context, f *os.File, patience time.Duration) (*Conn, error) {
	if InWALMode(f) && !usesWAL(f) && isCut(f) { // nobody would ever clear the side files that a reader makes
		return nil, fmt.Errorf("%w: the file is cut short", errFailsCheck)
	}
	c, err := Open(ctx, f.Name(), ReadOnly)
	if err != nil {
		return nil, err
	}
	c.Fail(c.Raw.BusyTimeout(patience))
	c.TolerateDamage()
	c.Run("BEGIN")
	c.Run("PRAGMA schema_version")
	if c.Err != nil {
		return nil, c.Close()
	}
	return c, nil
}

func copyJournal(source, target string) error {
	_ = os.Remove(target + "-journal") // of the pass before
	return fsutil.IgnoreMissing(fsutil.CopyNew(source+"-journal", target+"-journal"))
}
