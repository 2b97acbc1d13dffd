package blob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"herma/internal/base/fsutil"
)

// ErrNoRoom is the error for a content that would take the part of the disk that herma leaves free.
var ErrNoRoom = errors.New("the disk is nearly full")

// The options below are constants that zstd accepts, so neither constructor can fail.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return decoder
	}}
)

// Batch adds blobs for one owner. Put and PutFrom may be called from several goroutines.
//
// The order is Put, Commit, write whatever refers to the blobs, Close. Nothing is freed while a batch is open.
type Batch struct {
	store  *Store
	owner  string
	unlock func()

	mu sync.Mutex
	// staged has each blob since the last Commit, with the file that holds it, or "" if the store has it already.
	staged map[Sum]string
	added  int64
}

// Begin opens a batch. It waits while blobs are being freed.
func (s *Store) Begin(ctx context.Context, owner string) (*Batch, error) {
	if err := s.prepare(); err != nil {
		return nil, err
	}
	unlock, err := fsutil.LockShared(ctx, s.lockPath())
	if err != nil {
		return nil, err
	}
	return &Batch{store: s, owner: owner, unlock: unlock, staged: map[Sum]string{}}, nil
}

func (s *Store) prepare() error {
	return cmp.Or(fsutil.MkdirAll(s.stagingDir()), fsutil.MkdirAll(s.holdsDir()), fsutil.Touch(s.lockPath()))
}

// Added returns the compressed size of the blobs that were new to the store.
func (b *Batch) Added() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.added
}

// Hold makes the owner hold a blob that the store or the batch has already, and reports whether there is one.
func (b *Batch) Hold(sum Sum) bool {
	_, stored := b.store.Size(sum)
	b.mu.Lock()
	defer b.mu.Unlock()
	_, staged := b.staged[sum]
	if stored && !staged {
		b.staged[sum] = ""
	}
	return stored || staged
}

// Put adds a content, unless the store has it.
func (b *Batch) Put(data []byte) (Sum, error) {
	sum := Of(data)
	if b.Hold(sum) {
		return sum, nil
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	return b.stage(func(out io.Writer) (Sum, error) {
		_, err := out.Write(encoder.EncodeAll(data, nil))
		return sum, err
	})
}

// PutFrom is Put for a content that is too large to hold in memory. It returns its size too.
func (b *Batch) PutFrom(in io.Reader) (sum Sum, size int64, err error) {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	sum, err = b.stage(func(out io.Writer) (Sum, error) {
		encoder.Reset(out)
		hash := sha256.New()
		size, err = io.Copy(io.MultiWriter(hash, encoder), in)
		return Sum(hash.Sum(nil)), cmp.Or(err, encoder.Close())
	})
	return sum, size, err
}

func (b *Batch) stage(write func(io.Writer) (Sum, error)) (Sum, error) {
	file, err := os.CreateTemp(b.store.stagingDir(), "")
	if err != nil {
		return Sum{}, err
	}
	out := &roomWriter{file: file}
	sum, err := write(out)
	if err = cmp.Or(err, file.Close(), fsutil.Adopt(file.Name())); err != nil || b.Hold(sum) || !b.note(sum, out) {
		_ = os.Remove(file.Name())
	}
	return sum, err
}

// note reports whether the file is the batch's first copy of the content.
func (b *Batch) note(sum Sum, out *roomWriter) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, staged := b.staged[sum]; staged {
		return false
	}
	b.staged[sum] = out.file.Name()
	b.added += out.written
	return true
}

// roomWriter refuses a write for which the disk has no room.
type roomWriter struct {
	file    *os.File
	written int64
}

func (w *roomWriter) Write(p []byte) (int, error) {
	if !fsutil.HasRoom(filepath.Dir(w.file.Name()), int64(len(p))) {
		return 0, ErrNoRoom
	}
	w.written += int64(len(p))
	return w.file.Write(p)
}

// Commit returns once the blobs so far, and the owner's hold on them, are on the disk. No Put may be under way.
func (b *Batch) Commit() error {
	if len(b.staged) == 0 {
		return nil
	}
	places := map[string]string{}
	for sum, file := range b.staged {
		if file != "" {
			places[file] = b.store.path(sum)
		}
	}
	holds := listOf(slices.Collect(maps.Keys(b.staged)))
	if err := fsutil.Append(filepath.Join(b.store.holdsDir(), b.owner), holds); err != nil {
		return err
	}
	if err := fsutil.AddFiles(b.store.dir, places); err != nil {
		return err
	}
	clear(b.staged)
	return nil
}

// Close drops what was not committed.
func (b *Batch) Close() {
	for _, file := range b.staged {
		if file != "" {
			_ = os.Remove(file) // Keep clears up too
		}
	}
	clear(b.staged)
	b.unlock()
}
