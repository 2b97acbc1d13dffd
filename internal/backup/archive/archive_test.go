package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func build(t testing.TB, name string, recipients ...age.Recipient) []byte {
	w := must(NewWriter(t.TempDir(), Manifest{Created: time.Unix(1e9, 0)}))
	defer w.Close()
	var out bytes.Buffer
	if err := errors.Join(w.Add(Entry{Path: "d", Type: Dir, Mode: 0o750}, nil),
		w.Add(Entry{Path: "d/" + name, Type: File, Mode: 0o755, Size: 5, ModTime: time.Unix(0, 7)}, strings.NewReader("hello")),
		w.Add(Entry{Path: "link", Type: Symlink, Link: "d/" + name}, nil), w.Finish(&out, recipients...)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	names := []string{"f", "déjà vu " + strings.Repeat("x", 200)}
	if runtime.GOOS == "linux" {
		names = append(names, "caf\xe9", `back\slash`)
	}
	for _, name := range names {
		dir := t.TempDir()
		m := must(Unpack(t.Context(), bytes.NewReader(build(t, name)), Keys{}, dir))
		if e := m.Entries[1]; e.Path != "d/"+name || e.Mode != 0o755 || e.ModTime.UnixNano() != 7 ||
			string(must(os.ReadFile(dir+"/link"))) != "hello" {
			t.Errorf("%q came back as %+v", name, e)
		}
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m := must(Unpack(t.Context(), bytes.NewReader(must(os.ReadFile("testdata/v1.tar.zst"))), Keys{}, dir))
	entries := map[string]Entry{}
	for _, e := range m.Entries {
		entries[e.Path] = e
	}
	config, db := entries["config.yaml"], entries["state.db"].Database
	if got := string(
		config.Expand(must(os.ReadFile(dir + "/config.yaml"))),
	); got != "model:\n  api_key: \"[REDACTED:api_key]\"\nterminal:\n  cwd: '/home/alice/src'  # mine\n" {
		t.Errorf("config.yaml is %q", got)
	}
	if m.UserHome != "/home/alice" || m.Secrets || db.Sessions == 0 || len(db.Index) == 0 ||
		fmt.Sprint(entries[".env"].Blanked) != "[MY_TOKEN]" {
		t.Errorf("got %+v", m)
	}
}

func TestKeys(t *testing.T) {
	t.Parallel()
	mine, other := must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity())
	byPassphrase := must(age.NewScryptRecipient("right"))
	byPassphrase.SetWorkFactor(2)
	typed := func(text string) Keys { return Keys{Passphrase: func() (string, error) { return text, nil }} }
	for _, c := range []struct {
		to   age.Recipient
		keys Keys
		want string
	}{
		{mine.Recipient(), Keys{Identities: []age.Identity{other, mine}}, "<nil>"},
		{mine.Recipient(), Keys{Identities: []age.Identity{other}}, "another key"},
		{mine.Recipient(), typed("right"), "--identity"},
		{byPassphrase, typed("right"), "<nil>"},
		{byPassphrase, typed("wrong"), "passphrase is wrong"},
		{byPassphrase, Keys{}, "encrypted with a passphrase"},
	} {
		if _, err := Unpack(t.Context(), bytes.NewReader(build(t, "f", c.to)), c.keys, t.TempDir()); !strings.Contains(
			fmt.Sprint(err),
			c.want,
		) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	t.Parallel()
	data := build(t, "f")
	whole := must(Unpack(t.Context(), bytes.NewReader(data), Keys{}, t.TempDir()))
	for i := range data {
		if _, err := Unpack(t.Context(), bytes.NewReader(data[:i]), Keys{}, t.TempDir()); err == nil {
			t.Errorf("a cut at %d of %d passed", i, len(data))
		}
		changed := bytes.Clone(data)
		changed[i] ^= 0x55
		// A few bits, such as the size of zstd's window, change nothing that is unpacked.
		if m, err := Unpack(t.Context(), bytes.NewReader(changed), Keys{}, t.TempDir()); err == nil &&
			fmt.Sprint(m) != fmt.Sprint(whole) {
			t.Errorf("a change at %d passed", i)
		}
	}
}

// handMade is a tar stream whose members need not agree with its manifest. Files are full of zeros.
func handMade(version int, listed, members []Entry) []byte {
	for i, e := range listed {
		listed[i].SHA256 = fmt.Sprintf("%x", sha256.Sum256(make([]byte, e.Size)))
	}
	var out bytes.Buffer
	w, manifest := tar.NewWriter(&out), must(json.Marshal(Manifest{Version: version, Entries: listed}))
	_ = w.WriteHeader(&tar.Header{Name: ManifestName, Size: int64(len(manifest))})
	must(w.Write(manifest))
	for _, e := range members {
		_ = w.WriteHeader(e.header())
		must(w.Write(make([]byte, e.Size)))
	}
	_ = w.Close()
	return out.Bytes()
}

func compressed(data []byte) *bytes.Reader {
	return bytes.NewReader(must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll(data, nil))
}

func TestBadArchivesAreRefused(t *testing.T) {
	t.Parallel()
	outer := t.TempDir()
	file := func(path string, size int64) Entry { return Entry{Path: path, Type: File, Size: size} }
	honest := func(entries ...Entry) []byte { return handMade(1, entries, entries) }
	for want, archives := range map[string][][]byte{
		"outside the home": {honest(file("../x", 1)), honest(file(outer+"/x", 1)), honest(file("a/../../x", 1)),
			honest(Entry{Path: "a", Type: Symlink, Link: ".."}, file("a/x", 1)), honest(file("a/b/x", 1), Entry{Path: "a", Type: Symlink, Link: outer})},
		"twice":         {honest(Entry{Path: "a", Type: Symlink, Link: "../x"}, file("a", 1))},
		"not a plain":   {honest(Entry{Path: "a", Type: "fifo"}), honest(Entry{Path: "a", Type: File, Mode: 0o4755})},
		"differs":       {handMade(1, []Entry{file("a", 1)}, []Entry{file("a", 1<<20)}), handMade(1, []Entry{file("a", 1)}, []Entry{file("../x", 1)})},
		"does not list": {handMade(1, nil, []Entry{file("a", 1)})},
		"is missing":    {handMade(1, []Entry{file("a", 1)}, nil)},
		"past the end":  {append(honest(), make([]byte, 4<<20)...), append(honest(), 'x')},
		"its hash":      {append(honest(file("a", 512))[:1536], append([]byte{1}, make([]byte, 1535)...)...)},
		"upgrade herma": {handMade(2, nil, nil)},
	} {
		for i, data := range archives {
			if _, err := Unpack(t.Context(), compressed(data), Keys{}, must(os.MkdirTemp(outer, ""))); !strings.Contains(
				fmt.Sprint(err),
				want,
			) {
				t.Errorf("%s, %d: got %v", want, i, err)
			}
		}
	}
	if _, err := os.Lstat(filepath.Join(outer, "x")); err == nil {
		t.Error("an entry landed outside")
	}
}

func FuzzUnpack(f *testing.F) {
	entries := []Entry{{Path: "a", Type: Symlink, Link: ".."}, {Path: "b/c", Type: File, Size: 3}}
	f.Add(handMade(1, entries, entries))
	f.Fuzz(func(t *testing.T, data []byte) {
		outer := t.TempDir()
		_, _ = Unpack(t.Context(), compressed(data), Keys{}, must(os.MkdirTemp(outer, "")))
		if len(must(os.ReadDir(outer))) != 1 {
			t.Error("an entry landed outside")
		}
	})
}
