package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"herma/internal/base/fsutil"
)

type counter struct {
	Version int `json:"version"`
	N       int `json:"n"`
}

func sharedAt(path string) *Shared[counter] {
	return &Shared[counter]{Path: path, Version: func(c *counter) *int { return &c.Version }, Newest: 1}
}

func countOf(s *Shared[counter]) (n int) {
	_ = s.Read(func(c *counter) { n = c.N })
	return n
}

func TestSharedLosesNoUpdate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state.json")
	var writers sync.WaitGroup
	for range 3 {
		s := sharedAt(path)
		writers.Go(func() {
			for range 5 {
				if err := s.Update(func(c *counter) { c.N++ }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if n := countOf(sharedAt(path)); n != 15 {
		t.Errorf("%d updates are left", n)
	}
}

func TestSharedGoesOnInMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	s, add := sharedAt(path), func(c *counter) { c.N++ }
	if err := errors.Join(s.Update(add), os.MkdirAll(path+".new/in-the-way", 0o700)); err != nil {
		t.Fatal(err)
	}
	if s.Update(add) == nil || countOf(s) != 2 {
		t.Fatalf("a failed save was not reported, or lost the change: %d", countOf(s))
	}
	if err := errors.Join(os.RemoveAll(path+".new"), s.Update(func(*counter) {})); err != nil || countOf(sharedAt(path)) != 2 {
		t.Errorf("the change was not saved later: %v", err)
	}
}

func TestSharedLeavesANewerFile(t *testing.T) {
	path, newer := filepath.Join(t.TempDir(), "state.json"), `{"version":2,"n":7}`
	if err := os.WriteFile(path, []byte(newer), 0o600); err != nil {
		t.Fatal(err)
	}
	err := sharedAt(path).Update(func(c *counter) { c.N++ })
	if data, _ := os.ReadFile(path); !errors.Is(err, ErrNewer) || string(data) != newer {
		t.Errorf("%v, %s", err, data)
	}
}

func TestSharedStaysUsableByTheOwnerOfItsFolder(t *testing.T) {
	dir := t.TempDir()
	if os.Chown(dir, 65534, 65534) != nil {
		t.Skip("only root can give a folder away")
	}
	path := filepath.Join(dir, "new", "state.json")
	if err := sharedAt(path).Update(func(c *counter) { c.N++ }); err != nil {
		t.Fatal(err)
	}
	owner, _ := os.Stat(dir)
	for _, made := range []string{filepath.Dir(path), path, path + ".lock"} {
		if info, err := os.Stat(made); err != nil || !fsutil.SameOwner(owner, info) {
			t.Errorf("%s is root's: %v", made, err)
		}
	}
}
