package hermes

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// tree makes a folder with the given files.
func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFind(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the standard home has another name")
	}
	user := tree(t, map[string]string{
		".hermes/profiles/work/x": "", ".hermes/profiles/Not Valid/x": "", ".hermes/profiles/file": "",
		"sticky/active_profile": "\ufeffb\r\n", "sticky/profiles/a/x": "", "sticky/profiles/b/x": "",
		"stale/active_profile": "gone", "stale/profiles/a/x": "",
	})
	in := func(path string) string {
		if strings.TrimSpace(path) == "" {
			return path
		}
		return filepath.Join(user, path)
	}
	describe := func(homes ...Home) string {
		var names []string
		for _, h := range homes {
			rel, _ := filepath.Rel(user, h.Dir)
			names = append(names, h.Profile+"@"+filepath.ToSlash(rel))
		}
		return strings.Join(names, " ")
	}
	for _, c := range []struct{ env, dir, profile, one, all string }{
		{"", "", "", "default@.hermes", "default@.hermes work@.hermes/profiles/work"},
		{" ", "", "Work", "work@.hermes/profiles/work", "work@.hermes/profiles/work"},
		{".hermes/inside", "", "work", "work@.hermes/profiles/work", "work@.hermes/profiles/work"},
		{"missing", "", "", "default@missing", "default@missing"},
		{"sticky", "", "", "b@sticky/profiles/b", "default@sticky a@sticky/profiles/a b@sticky/profiles/b"},
		{"sticky/profiles/a", "", "", "a@sticky/profiles/a", "a@sticky/profiles/a"},
		{"sticky/profiles/a", "", "b", "b@sticky/profiles/b", "b@sticky/profiles/b"},
		{"missing", "sticky/profiles/a", "default", "default@sticky", "default@sticky"},
		{"", "sticky", "c", "the profiles are: default, a, b", "the profiles are: default, a, b"},
		{"", "sticky", "../..", "no profile", "no profile"},
		{"stale", "", "", `active_profile: no profile "gone"`, "default@stale a@stale/profiles/a"},
	} {
		env := map[string]string{"HOME": user, "HERMES_HOME": in(c.env)}
		sel, getenv := Selection{in(c.dir), c.profile}, func(name string) string { return env[name] }
		one, err := Find(sel, getenv)
		if err == nil && describe(one) != c.one || err != nil && !strings.Contains(err.Error(), c.one) {
			t.Errorf("Find for %+v: %s, %v", c, describe(one), err)
		}
		all, err := FindAll(sel, getenv)
		if err == nil && describe(all...) != c.all || err != nil && !strings.Contains(err.Error(), c.all) {
			t.Errorf("FindAll for %+v: %s, %v", c, describe(all...), err)
		}
	}
	if _, err := Find(Selection{}, func(string) string { return "" }); err == nil {
		t.Error("found a home in an empty environment")
	}
}

func TestStandardHomeOnWindows(t *testing.T) {
	t.Parallel()
	env := map[string]string{"HOME": "h", "USERPROFILE": "u"}
	for _, want := range []string{"u/AppData/Local/hermes", "l/hermes"} {
		if got := standardHome("windows", func(name string) string { return env[name] }); filepath.ToSlash(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
		env["LOCALAPPDATA"] = "l"
	}
}

func TestDatabase(t *testing.T) {
	t.Parallel()
	dir := tree(t, map[string]string{"both/state.db": "", "both/sessions.db": "", "old/sessions.db": ""})
	var got []string
	for _, home := range []string{"both", "old", "none"} {
		got = append(got, filepath.Base(At(filepath.Join(dir, home)).Database()))
	}
	if want := []string{"state.db", "sessions.db", "state.db"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
