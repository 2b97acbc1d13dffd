package points

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"herma/internal/base/blob"
	"herma/internal/base/statefile"
	"herma/internal/hermes/statedb"
)

// sample returns a pack before its encryption, with a point of format 1 and its blobs.
func sample(t testing.TB) []byte {
	pack, err := os.ReadFile("testdata/v1.tar.zst")
	if err != nil {
		t.Fatal(err)
	}
	return pack
}

func TestAPointOfFormat1StaysReadable(t *testing.T) {
	f := Folder{Dir: t.TempDir(), Blobs: blob.Open(t.TempDir())}
	batch, err := f.Blobs.Begin(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	defer batch.Close()
	found, err := readPack(bytes.NewReader(sample(t)), batch.Put)
	if err != nil || len(found) != 1 || errors.Join(batch.Commit(), f.Save(found[0])) != nil {
		t.Fatal(found, err)
	}
	listed, _ := f.List()
	state, err := f.Open(listed[0].Name)
	dir := t.TempDir()
	if err == nil {
		_, err = state.Unpack(t.Context(), dir, nil)
	}
	memory, _ := os.ReadFile(filepath.Join(dir, "memories/MEMORY.md"))
	contents, _ := statedb.Survey(filepath.Join(dir, "state.db"))
	if err != nil || string(memory) != "Ada likes tea." || contents.Sessions != 1 || contents.Rows != 3 {
		t.Fatalf("%v: %q, %+v", err, memory, contents)
	}

	state.Entries[0].Path = "../outside"
	if _, err := state.Unpack(t.Context(), t.TempDir(), nil); err == nil {
		t.Error("an entry may leave the folder")
	}
}

func TestANewerPointIsNotTakenForADamagedOne(t *testing.T) {
	if _, err := decode([]byte(`{"version": 2}`)); !errors.Is(err, statefile.ErrNewer) || IsDamage(err) {
		t.Fatal(err)
	}
}

func FuzzReadPack(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, pack []byte) {
		_, err := readPack(bytes.NewReader(pack), func(data []byte) (blob.Sum, error) { return blob.Of(data), nil })
		if err != nil && !IsDamage(err) && !errors.Is(err, statefile.ErrNewer) {
			t.Fatal(err)
		}
	})
}

func FuzzPoint(f *testing.F) {
	f.Add(
		[]byte(
			`{"version": 1, "number": 3, "manifest": {"created": "2026-03-01T12:00:00Z"}, "pages": ["` + blob.Of(nil).
				String() +
				`"]}`,
		),
	)
	f.Fuzz(func(t *testing.T, data []byte) {
		parseName(string(data))
		if p, err := decode(data); err == nil && filepath.Base(p.Name()) != p.Name() {
			t.Fatal(p.Name())
		}
	})
}
