package backup

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"herma/internal/backup/archive"
	"herma/internal/base/s3"
)

// recheckAfter is how long a running herma trusts its check of a file whose size and time have not changed.
const recheckAfter = time.Hour

var (
	errGone = errors.New("it is gone")
	// errUnknown says that an archive is encrypted, and that herma has no checksum for it.
	errUnknown = errors.New("it cannot be checked without its key")
)

// newChecksum finds accidents to a file as quickly as the disk can read it.
func newChecksum() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// check reads all of a local backup, and returns what is wrong with it.
func (i *Info) check(ctx context.Context) error {
	f, err := os.Open(i.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return errGone
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if i.Checksum == "" {
		_, err := archive.Check(ctx, f, archive.Keys{})
		if errors.Is(err, archive.ErrEncrypted) {
			return errUnknown
		}
		return err
	}
	sum := newChecksum()
	switch size, err := io.Copy(sum, f); {
	case err != nil:
		return err
	case size != i.Size:
		return fmt.Errorf("it has %d bytes, and had %d when it was made", size, i.Size)
	case hex.EncodeToString(sum.Sum(nil)) != i.Checksum:
		return errors.New("its bytes have changed since it was made")
	}
	return nil
}

// A verdict is the outcome of checking a file in the state that stamp describes.
type verdict struct {
	stamp string
	at    time.Time
	err   error
}

// cachedCheck is check for callers that ask again and again. It passes a backup that it has no means to check.
func (b *Backups) cachedCheck(i *Info) error {
	if s3.IsURL(i.Path) {
		return nil
	}
	stat, err := os.Stat(i.Path)
	if err != nil || !stat.Mode().IsRegular() {
		return errGone
	}
	stamp := fmt.Sprint(stat.Size(), stat.ModTime().UnixNano(), i.Checksum)
	stored, _ := b.checks.Load(i.Path)
	v, _ := stored.(verdict)
	if v.stamp != stamp || b.Now().Sub(v.at).Abs() > recheckAfter {
		v = verdict{stamp: stamp, at: b.Now(), err: i.check(context.Background())}
		b.checks.Store(i.Path, v)
	}
	if errors.Is(v.err, errUnknown) && stat.Size() == i.Size {
		return nil
	}
	return v.err
}
