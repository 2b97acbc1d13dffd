package fsutil

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestEditLeavesTheUsersOtherFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	for _, name := range []string{path, path + ".new"} {
		if err := os.WriteFile(name, []byte("mine"), 0o400); err != nil {
			t.Fatal(err)
		} else if err := os.Chmod(name, 0o640); err != nil {
			t.Fatal(err)
		}
	}
	if err := Edit(path, []byte("edited")); err != nil {
		t.Fatal(err)
	}
	edited, _ := os.ReadFile(path)
	draft, _ := os.ReadFile(path + ".new")
	files, _ := os.ReadDir(filepath.Dir(path))
	if string(edited) != "edited" || string(draft) != "mine" || len(files) != 2 {
		t.Errorf("got %q beside %q, in %v", edited, draft, files)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
