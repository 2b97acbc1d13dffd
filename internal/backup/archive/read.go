package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"herma/internal/base/fsutil"
	"herma/internal/base/words"
)

var (
	// ErrNotArchive says that the bytes are something else, such as a zip.
	ErrNotArchive = errors.New("it is not a herma backup")
	// ErrEncrypted says that Keys had nothing to try.
	ErrEncrypted = errors.New("it is encrypted")
)

// Keys opens encrypted archives.
type Keys struct {
	Identities []age.Identity
	// Passphrase is asked only if the archive was encrypted with one. It may be nil.
	Passphrase func() (string, error)
}

const (
	ageMagic  = "age-encryption.org/v1\n"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// maxPadding is more than any tar program adds after the last member.
	maxPadding = 1 << 20
	maxWindow  = 64 << 20
)

// Decrypt returns what r holds, if that is encrypted, or else the zstd stream that it is.
func (k Keys) Decrypt(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	head, err := in.Peek(len(ageMagic + "-> scrypt "))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(head, []byte(zstdMagic)):
		return in, nil
	case !bytes.HasPrefix(head, []byte(ageMagic)):
		return nil, ErrNotArchive
	}
	identities, wrong := k.Identities, "it is encrypted to another key than the one given"
	if bytes.HasSuffix(head, []byte("scrypt ")) {
		if k.Passphrase == nil {
			return nil, fmt.Errorf("%w with a passphrase", ErrEncrypted)
		}
		passphrase, err := k.Passphrase()
		if err != nil {
			return nil, err
		}
		identity, err := age.NewScryptIdentity(passphrase)
		if err != nil {
			return nil, err
		}
		identities, wrong = []age.Identity{identity}, "the passphrase is wrong"
	} else if len(identities) == 0 {
		return nil, fmt.Errorf("%w to a key: give its file with --identity", ErrEncrypted)
	}
	plain, err := age.Decrypt(in, identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, errors.New(wrong)
	}
	return plain, damage(err)
}

// damage blames the archive for an error, unless the fault lies with a disk or the user gave up.
func damage(err error) error {
	if err == nil || errors.As(err, new(*fs.PathError)) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// ErrDamaged says that the bytes of an archive are not those that were written.
var ErrDamaged = errors.New("it is damaged or cut short")

// reader is an archive whose manifest has been read.
type reader struct {
	manifest Manifest
	zstd     *zstd.Decoder
	tar      *tar.Reader
}

func open(r io.Reader, keys Keys) (*reader, error) {
	plain, err := keys.Decrypt(r)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(plain, zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	a := &reader{zstd: decoder, tar: tar.NewReader(decoder)}
	if err := a.readManifest(); err != nil {
		decoder.Close()
		return nil, err
	}
	return a, nil
}

func (a *reader) readManifest() error {
	h, err := a.tar.Next()
	switch {
	case err != nil:
		return damage(err)
	case h.Name != ManifestName:
		return fmt.Errorf("%w: it does not start with %s", ErrNotArchive, ManifestName)
	case h.Size > maxManifest:
		return fmt.Errorf("%w: its manifest is over %d MiB", ErrNotArchive, maxManifest>>20)
	}
	// herma writes no shorter entry, and a list that has to grow takes over twice the memory.
	const shortestEntry = 70
	a.manifest.Entries = make([]Entry, 0, h.Size/shortestEntry)
	// A newer version may not parse, and is then the better thing to say.
	if err := json.UnmarshalRead(&manifestLimiter{Reader: a.tar}, &a.manifest); errors.Is(err, errTooManyEntries) {
		return errTooManyEntries
	} else if err != nil && a.manifest.Version <= Version {
		return damage(err)
	}
	for i := range a.manifest.Entries {
		a.manifest.Entries[i].UseRawNames()
	}
	return a.manifest.Check()
}

var errTooManyEntries = errors.New("its manifest has too many entries")

// A manifestLimiter is a reader of a manifest that stops at maxParsedSize.
type manifestLimiter struct {
	io.Reader
	parsed int
}

func (s *manifestLimiter) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p[:min(len(p), 1<<20)])
	s.parsed += parsedSize(p[:n])
	if s.parsed > maxParsedSize {
		return 0, errTooManyEntries
	}
	return n, err
}

// ReadManifest reads only the start of an archive, and so vouches for nothing in it.
func ReadManifest(r io.Reader, keys Keys) (*Manifest, error) {
	a, err := open(r, keys)
	if err != nil {
		return nil, err
	}
	a.zstd.Close()
	return &a.manifest, nil
}

// Unpack extracts an archive into dir, an empty private folder, and succeeds only if it is whole
// and agrees with its manifest. It gives files mode 0600 and folders 0700: the true modes and times
// are in the manifest. After an error the caller removes dir. Errors speak of the archive as "it".
func Unpack(ctx context.Context, r io.Reader, keys Keys, dir string) (*Manifest, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readAll(ctx, r, keys, root)
}

// Check reads all of an archive, as Unpack does, and writes nothing.
func Check(ctx context.Context, r io.Reader, keys Keys) (*Manifest, error) {
	return readAll(ctx, r, keys, nil)
}

// readAll checks an archive against its manifest, and extracts it into root unless that is nil.
func readAll(ctx context.Context, r io.Reader, keys Keys, root *os.Root) (*Manifest, error) {
	a, err := open(interruptible{ctx, r}, keys)
	if err != nil {
		return nil, err
	}
	defer a.zstd.Close()
	if root != nil {
		if err := a.manifest.CheckRoom(root.Name()); err != nil { // no member may differ from its entry
			return nil, err
		}
	}
	buffer := make([]byte, 256<<10)
	for i := range a.manifest.Entries {
		if err := a.extract(root, &a.manifest.Entries[i], buffer); err != nil {
			return nil, err
		}
	}
	if h, err := a.tar.Next(); err == nil {
		return nil, fmt.Errorf("it holds %q, which its manifest does not list", h.Name)
	} else if !errors.Is(err, io.EOF) {
		return nil, damage(err)
	}
	// zstd and age check their sums only at the very end.
	if rest, err := io.ReadAll(io.LimitReader(a.zstd, maxPadding)); err != nil {
		return nil, damage(err)
	} else if len(rest) == maxPadding || len(bytes.Trim(rest, "\x00")) > 0 {
		return nil, errors.New("it goes on past the end of its manifest")
	}
	if root != nil {
		if err := a.manifest.MakeLinks(root); err != nil {
			return nil, err
		}
	}
	return &a.manifest, nil
}

// MakeLinks makes the manifest's links in a folder. They come after its files, so that no file is written through one
// where names ignore case.
func (m *Manifest) MakeLinks(root *os.Root) error {
	for _, e := range m.Entries {
		if e.Type == Symlink {
			if err := root.Symlink(e.Link, e.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *reader) extract(root *os.Root, e *Entry, buffer []byte) error {
	h, err := a.tar.Next()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("it is cut short: %q is missing", e.Path)
	}
	if err != nil {
		return damage(err)
	}
	if !sameMember(h, e.header()) {
		return fmt.Errorf("its member %q differs from %q in its manifest", h.Name, e.Path)
	}
	switch {
	case root == nil && e.Type == File:
		return a.copyContent(io.Discard, e, buffer)
	case root == nil:
		return nil
	case e.Type == Dir:
		return root.MkdirAll(e.Path, 0o700)
	}
	if err := root.MkdirAll(path.Dir(e.Path), 0o700); err != nil || e.Type == Symlink {
		return err
	}
	f, err := root.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(a.copyContent(f, e, buffer), f.Close())
}

func sameMember(a, b *tar.Header) bool {
	return a.Name == b.Name && a.Typeflag == b.Typeflag && a.Size == b.Size && a.Linkname == b.Linkname && a.Mode == b.Mode
}

func (a *reader) copyContent(out io.Writer, e *Entry, buffer []byte) error {
	hash := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(out, hash), a.tar, buffer); err != nil {
		return damage(err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != e.SHA256 {
		return fmt.Errorf("it is damaged: %q does not match its hash", e.Path)
	}
	return nil
}

// Staged returns a path at which an unpacked file can be opened. If the usual one would be too long for the system
// or for SQLite, it moves the file to a short one. It is called once for an entry.
func Staged(dir string, e *Entry) (string, error) {
	const longest = 480
	usual := filepath.Join(dir, e.Path)
	if len(usual) <= longest || e.Type != File {
		return usual, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	short := ".herma-" + rand.Text()
	return filepath.Join(dir, short), root.Rename(e.Path, short)
}

// interruptible is a reader that stops when its context ends.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// CheckRoom refuses to unpack so many entries and bytes into a folder whose disk they would fill. The size is a float
// because the sum of what an archive claims may overflow. A small backup may use the reserve of a disk that is nearly
// full, since it may be all that the user has left.
func CheckRoom(dir string, entries int, size float64) error {
	const perEntry = 4096
	free, total, err := fsutil.Space(dir)
	needed := size + float64(entries)*perEntry
	if err != nil || needed+min(needed, float64(fsutil.Reserve(total))) <= float64(free) {
		return nil //nolint:nilerr // where the room cannot be told, a write will tell
	}
	return fmt.Errorf("it unpacks to %s, which would fill the disk of %s (%s free): free some space there",
		words.ByteSize(int64(min(needed, 1<<62))), filepath.Dir(dir), words.ByteSize(free))
}

// CheckRoom is the function of that name for the manifest's entries.
func (m *Manifest) CheckRoom(dir string) error {
	var size float64
	for i := range m.Entries {
		size += float64(m.Entries[i].Size)
	}
	return CheckRoom(dir, len(m.Entries), size)
}
