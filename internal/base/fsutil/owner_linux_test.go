package fsutil

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestWritesStayUsableByTheOwner(t *testing.T) {
	const owner, member, group = 61001, 61002, 61000
	for _, c := range []struct {
		writer       int
		folder, file string
	}{
		{0, "61001:61000 700", "61001:61000 600"},
		{member, "61002:61000 770", "61002:61000 660"},
	} {
		home := t.TempDir()
		config, folder := filepath.Join(home, "config.yaml"), filepath.Join(home, "plugins", "herma")
		err := cmp.Or(os.WriteFile(config, nil, 0o600), os.Chown(config, owner, group), os.Chown(home, owner, group))
		if err != nil {
			t.Skip("only root can act as other accounts:", err)
		}
		err = cmp.Or(os.Chmod(filepath.Dir(home), 0o711), os.Chmod(home, 0o770|fs.ModeSetgid),
			syscall.Setegid(group), syscall.Seteuid(c.writer),
			Edit(config, nil), MkdirAll(folder), Write(filepath.Join(folder, "link.json"), nil))
		if err := cmp.Or(syscall.Seteuid(0), syscall.Setegid(0), err); err != nil {
			t.Fatal(err)
		}
		if !BelongsToAnother(home) || BelongsToAnother(filepath.Dir(home)) || BelongsToAnother(home+"/missing") {
			t.Error("only the home is another account's")
		}
		for path, want := range map[string]string{config: c.file, folder: c.folder, folder + "/link.json": c.file} {
			info, err := os.Stat(path)
			if err != nil {
				t.Fatal(err)
			}
			uid, gid := ownerOf(info)
			if got := fmt.Sprintf("%d:%d %o", uid, gid, info.Mode().Perm()); got != want {
				t.Errorf("user %d left %s as %s, want %s", c.writer, path, got, want)
			}
		}
	}
}
