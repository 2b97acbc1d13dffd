package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"runtime"
	"time"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
)

// The compressor looks back by a window, and each of its workers holds a few of them.
const (
	window     = 1 << 20
	maxWorkers = 3
)

// ErrShrank says that a file ended before its entry's size.
var ErrShrank = errors.New("it shrank while it was read")

// Writer builds an archive. The manifest comes first but is known last, so the entries wait,
// compressed, in a spool file.
type Writer struct {
	// Manifest is written by Finish. Add appends its entries.
	Manifest Manifest

	spool  *os.File
	zstd   *zstd.Encoder
	tar    *tar.Writer
	buffer []byte
}

// NewWriter starts an archive, with its spool file in the private folder dir.
func NewWriter(dir string, m Manifest) (*Writer, error) {
	spool, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // so that not even kill -9 leaves it; Windows refuses
	m.Version, m.Entries = Version, nil
	w := &Writer{Manifest: m, spool: spool, buffer: make([]byte, 256<<10)}
	w.zstd, err = zstd.NewWriter(spool, zstd.WithWindowSize(window), zstd.WithConcurrentBlocks(true),
		zstd.WithEncoderConcurrency(min(maxWorkers, runtime.GOMAXPROCS(0))))
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	w.tar = tar.NewWriter(w.zstd)
	return w, nil
}

// Add appends an entry. For a file it takes e.Size bytes from content, and works out their hash.
func (w *Writer) Add(e Entry, content io.Reader) error {
	e.Mode, e.ModTime = e.Mode.Perm(), e.ModTime.UTC()
	if err := w.tar.WriteHeader(e.header()); err != nil {
		return err
	}
	if e.Type == File {
		hash := sha256.New()
		if n, err := io.CopyBuffer(io.MultiWriter(w.tar, hash), io.LimitReader(content, e.Size), w.buffer); err != nil {
			return err
		} else if n < e.Size {
			return ErrShrank
		}
		e.SHA256 = hex.EncodeToString(hash.Sum(nil))
	}
	e.NoteRawNames()
	w.Manifest.Entries = append(w.Manifest.Entries, e)
	return nil
}

// Try is Add for content that may fail part of the way. The archive is then as it was before, and can go on.
func (w *Writer) Try(e Entry, content io.Reader) error {
	if e.Size <= window { // in a frame of its own it could not be compressed against its neighbours
		data, err := io.ReadAll(io.LimitReader(content, e.Size))
		if err != nil || int64(len(data)) < e.Size {
			return cmp.Or(err, ErrShrank)
		}
		return w.Add(e, bytes.NewReader(data))
	}
	// The entry starts a frame, so that the spool can be cut there.
	if err := cmp.Or(w.tar.Flush(), w.zstd.Close()); err != nil {
		return err
	}
	start, err := w.spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	w.zstd.Reset(w.spool)
	addErr := w.Add(e, content)
	if addErr == nil {
		return nil
	}
	w.zstd.Reset(io.Discard) // waits for its goroutines
	_, err = w.spool.Seek(start, io.SeekStart)
	if err := cmp.Or(err, w.spool.Truncate(start)); err != nil {
		return err // the tar writer is left within an entry, so nothing more can be added
	}
	w.zstd.Reset(w.spool)
	w.tar = tar.NewWriter(w.zstd)
	return addErr
}

var tarTypes = map[Type]byte{File: tar.TypeReg, Dir: tar.TypeDir, Symlink: tar.TypeSymlink}

func (e *Entry) header() *tar.Header {
	h := &tar.Header{Typeflag: cmp.Or(tarTypes[e.Type], tar.TypeReg), Name: e.Path, Mode: int64(e.Mode), Size: e.Size,
		Linkname: e.Link, ModTime: e.ModTime.Truncate(time.Second)}
	if e.Type == Dir {
		h.Name += "/"
	}
	return h
}

// Encrypt passes what write writes on to out, encrypted if there are recipients.
func Encrypt(out io.Writer, recipients []age.Recipient, write func(io.Writer) error) error {
	if len(recipients) == 0 {
		return write(out)
	}
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return err
	}
	return cmp.Or(write(encrypted), encrypted.Close())
}

// Finish writes the archive to out, encrypted if there are recipients.
func (w *Writer) Finish(out io.Writer, recipients ...age.Recipient) error {
	return Encrypt(out, recipients, w.finish)
}

func (w *Writer) finish(out io.Writer) error {
	if err := w.tar.Close(); err != nil {
		return err
	}
	if err := errors.Join(w.zstd.Close(), w.Manifest.Check()); err != nil {
		return err
	}
	data, err := json.Marshal(w.Manifest, jsontext.WithIndent(" "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if len(data) > maxManifest || parsedSize(data) > maxParsedSize {
		return errors.New("too many files for one archive: leave some out with --exclude")
	}
	w.zstd.Reset(out)
	head := tar.NewWriter(w.zstd)
	first := Entry{Path: ManifestName, Mode: 0o600, ModTime: w.Manifest.Created, Size: int64(len(data))}
	if err := head.WriteHeader(first.header()); err != nil {
		return err
	}
	if _, err := head.Write(data); err != nil {
		return err
	}
	// Flush and not Close, because the tar stream goes on in the spool's frame.
	if err := errors.Join(head.Flush(), w.zstd.Close()); err != nil {
		return err
	}
	if _, err := w.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(out, w.spool)
	return err
}

// Close removes the spool file.
func (w *Writer) Close() {
	w.zstd.Reset(io.Discard) // waits for its goroutines
	_ = w.spool.Close()
	_ = os.Remove(w.spool.Name())
}
