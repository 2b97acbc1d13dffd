// Package blob keeps contents under their SHA-256, compressed, each once.
//
// Several owners share a store, and several processes may write at once. Each owner has a list of the blobs that it
// holds, and a blob is freed only when it is on no list. A blob is never visible before it is whole on the disk, and
// every read checks its hash.
package blob

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// ErrDamaged is the error for a blob whose bytes do not have its hash.
var ErrDamaged = errors.New("the stored copy is damaged")

// Sum names a content. As text it is 64 hex digits.
type Sum [sha256.Size]byte

// Of returns the name of a content.
func Of(data []byte) Sum { return sha256.Sum256(data) }

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// MarshalText implements encoding.TextMarshaler.
func (s Sum) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Sum) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(s)) {
		return fmt.Errorf("%q is not a SHA-256", text)
	}
	_, err := hex.Decode(s[:], text)
	return err
}

// Store is a folder of blobs.
type Store struct{ dir string }

// Open returns the store in herma's own folder. It touches no file.
func Open(hermaHome string) *Store { return &Store{filepath.Join(hermaHome, "blobs", "v1")} }

func (s *Store) path(sum Sum) string {
	name := sum.String()
	return filepath.Join(s.dir, name[:2], name)
}

func (s *Store) lockPath() string   { return filepath.Join(s.dir, "lock") }
func (s *Store) stagingDir() string { return filepath.Join(s.dir, "new") }
func (s *Store) holdsDir() string   { return filepath.Join(s.dir, "holds") }

// Size returns the bytes that a blob takes, compressed, and whether the store has it.
func (s *Store) Size(sum Sum) (size int64, found bool) {
	info, err := os.Stat(s.path(sum))
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

// Get returns a content. The error is fs.ErrNotExist if the store lacks it.
func (s *Store) Get(sum Sum) ([]byte, error) {
	var content bytes.Buffer
	if err := s.CopyTo(&content, sum); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// CopyTo writes a content to out. After an error, what was written is not to be used.
func (s *Store) CopyTo(out io.Writer, sum Sum) error {
	in, err := s.Reader(sum)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = io.Copy(out, in)
	return err
}

// Reader opens a content. It ends with io.EOF only if what it gave has the hash.
func (s *Store) Reader(sum Sum) (io.ReadCloser, error) {
	file, err := os.Open(s.path(sum))
	if err != nil {
		return nil, err
	}
	decoder := decoders.Get().(*zstd.Decoder)
	if err := decoder.Reset(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &reader{file: file, decoder: decoder, hash: sha256.New(), want: sum}, nil
}

type reader struct {
	file    *os.File
	decoder *zstd.Decoder
	hash    hash.Hash
	want    Sum
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	r.hash.Write(p[:n])
	var ofDisk *fs.PathError
	if err == nil || errors.As(err, &ofDisk) || errors.Is(err, io.EOF) && Sum(r.hash.Sum(nil)) == r.want {
		return n, err
	}
	// Under another name the bytes stay for a rescue, and the next Put of this content writes it anew.
	_ = os.Rename(r.file.Name(), r.file.Name()+".damaged")
	return n, fmt.Errorf("%s: %w", r.file.Name(), ErrDamaged)
}

func (r *reader) Close() error {
	if r.decoder != nil {
		_ = r.decoder.Reset(nil) // lets go of the file
		decoders.Put(r.decoder)
		r.decoder = nil
	}
	return r.file.Close()
}
