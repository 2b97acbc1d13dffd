package debugbundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
)

const (
	// Version is the newest format that this program reads, and the one that it writes.
	Version = 1
	// MaxSize is how large a bundle may be, unpacked.
	MaxSize = 256 << 20
	// maxManifest is far more than any needs. Parsed, a manifest can take many times its size.
	maxManifest = 1 << 20

	manifestName = "manifest.json"
	fullFolder   = "full/"
	nameLayout   = "debug-2006-01-02-150405.tar.gz"
)

// A Bundle is a manifest with its members. Its JSON is a contract.
type Bundle struct {
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	// Full says that it may hold conversation text.
	Full    bool     `json:"full"`
	Members []Member `json:"members"`
	// Caught counts the secrets that only the last scan took out.
	Caught int `json:"caught"`
}

// A Member is a file in a bundle.
type Member struct {
	Name   string `json:"name"`
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
	// About says what it holds, and Problem what could not be read for it.
	About   string `json:"about"`
	Problem string `json:"problem,omitempty"`
	Text    string `json:"-"`
}

// HoldsConversation reports whether a full bundle found one to take.
func (b *Bundle) HoldsConversation() bool {
	return slices.ContainsFunc(b.Members,
		func(m Member) bool { return strings.HasPrefix(m.Name, fullFolder) && m.Text != "[]\n" })
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// encode is for values that always have a JSON form.
func encode(v any) string {
	data, _ := json.Marshal(v, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(data) + "\n"
}

func (b *Bundle) pack() ([]byte, error) {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	w := tar.NewWriter(zip)
	for _, m := range append([]Member{{Name: manifestName, Text: encode(b)}}, b.Members...) {
		header := &tar.Header{Name: m.Name, Mode: 0o600, Size: int64(len(m.Text)), ModTime: b.Created}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w, m.Text); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(w.Close(), zip.Close())
	return out.Bytes(), err
}

// Save writes the bundle to a file, or into a folder under a name of its own, and returns the path.
// It replaces no file but another bundle.
func (b *Bundle) Save(path string, isFolder bool) (string, error) {
	if dir := path; isFolder {
		for at := b.Created.Local(); ; at = at.Add(time.Second) {
			path = filepath.Join(dir, at.Format(nameLayout))
			if !fsutil.Exists(path) {
				break
			}
		}
	} else if info, err := os.Stat(path); err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		if _, err := Open(path); err != nil {
			return "", fmt.Errorf("%s is there already and is not a debug bundle", path)
		}
	}
	data, err := b.pack()
	if err := cmp.Or(err, fsutil.MkdirAll(filepath.Dir(path))); err != nil {
		return "", err
	}
	return path, fsutil.Edit(path, data)
}

// Open is Read for a file.
func Open(path string) (*Bundle, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return b, nil
}

// Read reads all of a bundle. It succeeds only if that holds just what its manifest lists, so that
// what the user is shown is all that there is.
func Read(r io.Reader) (*Bundle, error) {
	errForeign := errors.New("it is not a debug bundle of herma's")
	zip, err := gzip.NewReader(r)
	if err != nil {
		return nil, errForeign
	}
	rest := &io.LimitedReader{R: zip, N: MaxSize}
	members := tar.NewReader(rest)
	next := func(name string) (string, bool) {
		header, err := members.Next()
		if err != nil || header.Name != name || header.Typeflag != tar.TypeReg || header.Size > rest.N {
			return "", false
		}
		data, err := io.ReadAll(members)
		return string(data), err == nil
	}
	var b Bundle
	text, ok := next(manifestName)
	if !ok || len(text) > maxManifest || json.Unmarshal([]byte(text), &b) != nil || b.Version < 1 {
		return nil, errForeign
	}
	if b.Version > Version {
		return nil, fmt.Errorf("its format, version %d, needs a newer herma", b.Version)
	}
	for i, m := range b.Members {
		text, ok := next(m.Name)
		if !ok || !fs.ValidPath(m.Name) || sum(text) != m.SHA256 || len(text) != m.Size {
			return nil, fmt.Errorf("its %s is damaged, missing or changed, or it is over %d MiB", m.Name, MaxSize>>20)
		}
		b.Members[i].Text, b.Full = text, b.Full || strings.HasPrefix(m.Name, fullFolder)
	}
	_, end := members.Next()
	padding, err := io.ReadAll(rest) // which also has gzip check its sum
	if !errors.Is(end, io.EOF) || err != nil || rest.N == 0 || len(bytes.Trim(padding, "\x00")) > 0 {
		return nil, errors.New("it is cut short, or holds more than its manifest lists")
	}
	return &b, nil
}
