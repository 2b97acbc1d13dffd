package store

import (
	"os"
	"testing"
)

// Where folders cannot be swapped in one step, a kill can fall between the two renames.
func TestLockPutsAParkedSessionBack(t *testing.T) {
	s := New(t.TempDir())
	for _, dir := range []string{"tmp/parked/lost/old", "tmp/parked/replaced/old", "sessions/replaced/new", "tmp/draft-1/half"} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	w, err := s.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer w.Unlock()
	for dir, want := range map[string]bool{"sessions/lost/old": true, "sessions/replaced/new": true, "tmp/parked/replaced": false, "tmp/draft-1": false} {
		if _, err := os.Stat(s.path(dir)); (err == nil) != want {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestMatch(t *testing.T) {
	for name, want := range map[string]string{"ab": "ab", "abc": "abcd", "cd": "abcd", "a": "", "b": "ab", "bc": "", "": ""} {
		if got, err := Match(name, []string{"ab", "abcd"}); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}

func TestIDsStayInsideTheStore(t *testing.T) {
	for _, id := range []string{"", "..", "a/../..", "a@..", "a@1/../..", `a\b`} {
		if validRevisionID(id) {
			t.Errorf("%q passes", id)
		}
	}
}
