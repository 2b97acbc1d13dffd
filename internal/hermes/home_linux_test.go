package hermes

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestTheRootIsFoundThoughItsProfilesCannotBeListed(t *testing.T) {
	root := t.TempDir()
	if err := cmp.Or(os.Chmod(filepath.Dir(root), 0o711), os.Chmod(root, 0o711), os.Mkdir(root+"/profiles", 0)); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		if err := syscall.Seteuid(61001); err != nil {
			t.Skip("root can list any folder:", err)
		}
		defer func() { _ = syscall.Seteuid(0) }()
	}
	homes, err := FindAll(Selection{Dir: root}, func(string) string { return "" })
	if err == nil || len(homes) != 1 || homes[0].Dir != root {
		t.Errorf("got %v, %v", homes, err)
	}
}
