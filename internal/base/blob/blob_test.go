package blob

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func put(t *testing.T, s *Store, owner string, contents ...string) {
	t.Helper()
	b := must(s.Begin(t.Context(), owner))
	defer b.Close()
	for _, content := range contents {
		must(b.Put([]byte(content)))
	}
	if err := b.Commit(); err != nil {
		t.Fatal(err)
	}
}

func only(contents ...string) func() (map[Sum]bool, error) {
	sums := map[Sum]bool{}
	for _, content := range contents {
		sums[Of([]byte(content))] = true
	}
	return func() (map[Sum]bool, error) { return sums, nil }
}

func has(s *Store, content string) bool {
	got, err := s.Get(Of([]byte(content)))
	return err == nil && string(got) == content
}

func TestContentsComeBackAndAreKeptOnce(t *testing.T) {
	s := Open(t.TempDir())
	contents := []string{"", "a", "a", "\x00\xff"}
	for i := range 100 {
		contents = append(contents, strconv.Itoa(i))
	}
	put(t, s, "one", contents...)
	for _, content := range contents {
		if !has(s, content) {
			t.Errorf("%q did not come back", content)
		}
	}
	b := must(s.Begin(t.Context(), "two"))
	defer b.Close()
	must(b.Put([]byte("a")))
	if _, _, err := b.PutFrom(bytes.NewReader([]byte("a"))); err != nil || b.Added() != 0 {
		t.Errorf("a known content added %d bytes: %v", b.Added(), err)
	}
	large := bytes.Repeat([]byte("0123456789"), 500_000)
	sum, size, err := b.PutFrom(bytes.NewReader(large))
	if err != nil || sum != Of(large) || size != int64(len(large)) || b.Added() > size/100 {
		t.Fatalf("PutFrom gave %v, %d, %v and added %d", sum, size, err, b.Added())
	}
	if _, err := s.Get(sum); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before the commit: %v", err)
	}
	if err := b.Commit(); err != nil || !has(s, string(large)) {
		t.Errorf("after the commit: %v", err)
	}
}

func TestABlobIsFreedOnlyWhenNoOwnerHoldsIt(t *testing.T) {
	s := Open(t.TempDir())
	put(t, s, "one", "shared", "first's", "kept")
	// A crash has cut the other list's last line short.
	if err := os.WriteFile(filepath.Join(s.holdsDir(), "two"), []byte("\nabc"), 0o600); err != nil {
		t.Fatal(err)
	}
	put(t, s, "two", "shared")
	if freed := must(s.Keep(t.Context(), "one", only("kept"))); freed == 0 || has(s, "first's") {
		t.Errorf("a blob without a holder stayed; %d bytes were freed", freed)
	}
	if !has(s, "shared") || !has(s, "kept") {
		t.Error("a held blob was freed")
	}
	must(s.Keep(t.Context(), "two", only()))
	if has(s, "shared") || !has(s, "kept") {
		t.Error("the second owner freed the wrong blobs")
	}
}

func TestNothingIsFreedWhileABatchIsOpenOrTheOwnerFails(t *testing.T) {
	s := Open(t.TempDir())
	put(t, s, "one", "a")
	b := must(s.Begin(t.Context(), "one"))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.Keep(ctx, "one", only()); err == nil {
		t.Error("Keep ran beside a batch")
	}
	b.Close()
	if _, err := s.Keep(t.Context(), "one", func() (map[Sum]bool, error) { return nil, fs.ErrPermission }); err == nil {
		t.Error("the owner's error was lost")
	}
	if !has(s, "a") {
		t.Error("the blob is gone")
	}
}

func TestADamagedBlobIsRefusedAndWrittenAnew(t *testing.T) {
	s := Open(t.TempDir())
	put(t, s, "one", "other")
	other := must(os.ReadFile(s.path(Of([]byte("other")))))
	for _, damage := range [][]byte{nil, []byte("no zstd"), other, other[:len(other)-2]} {
		put(t, s, "one", "content")
		if !has(s, "content") {
			t.Fatal("the content was not written anew")
		}
		sum := Of([]byte("content"))
		if err := os.WriteFile(s.path(sum), damage, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := s.Get(sum); !errors.Is(err, ErrDamaged) {
			t.Errorf("with %q: %v", damage, err)
		}
	}
}
