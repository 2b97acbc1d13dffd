package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestLinkedSoulAndMemoriesAreFollowedAndNamed(t *testing.T) {
	t.Parallel()
	f, outside := newFixture(t, "0.19.0"), must(filepath.EvalSymlinks(t.TempDir()))
	for _, name := range []string{"SOUL.md", "MEMORY.md", "USER.md"} {
		f.check(os.WriteFile(outside+"/"+name, []byte("text of "+name), 0o600))
	}
	f.put("profiles/work/memories/MEMORY.md", "own")
	for name, target := range map[string]string{"SOUL.md": "/SOUL.md", "memories": "", "profiles/work/memories/USER.md": "/USER.md"} {
		f.check(os.Symlink(outside+target, f.path(name)))
	}
	u := f.backUp(Options{})
	for _, name := range []string{"SOUL.md", "memories/MEMORY.md", "memories/USER.md", "profiles/work/memories/USER.md"} {
		if u.files[name] != "text of "+filepath.Base(name) {
			t.Errorf("%s is %q", name, u.files[name])
		}
	}
	if len(u.Followed) != 3 || u.Followed[1] != (Outside{outside, "memories"}) ||
		fmt.Sprint(u.LeftOut) != "[{memories/SOUL.md lies behind a link out of the home}]" {
		t.Errorf("followed %v, left out %v", u.Followed, u.LeftOut)
	}
	if u := f.backUp(Options{Exclude: []string{"memories"}}); u.holding("TEXT OF USER") != nil {
		t.Errorf("excluded, but in %v", u.holding("TEXT OF USER"))
	}
}
