package restore

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/hermestest"
)

// Two homes grow apart from one start. Whatever they hold, a backup restores as it was, a merge
// loses nothing from either side, a second one changes nothing, and an undo takes it back.
func TestBackupRestoreAndMergeProperties(t *testing.T) {
	t.Parallel()
	empty := map[string]string{}
	for _, release := range []string{"0.9.0", "0.19.0", "0.20.0"} {
		m := newMachine(t).with(release)
		m.sql("DELETE FROM messages", "DELETE FROM sessions", "VACUUM")
		empty[release] = m.read("state.db")
	}
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	history := rapid.SliceOfN(rapid.SliceOfN(word, 3, 3), 0, 6)
	grow := func(m *machine, kind int, w []string) {
		add := func(name, text string) {
			old, _ := os.ReadFile(m.path(name))
			m.put(name, string(old)+text)
		}
		switch kind % 6 {
		case 0:
			add(".env", w[0]+"="+w[1]+"\n")
			add("memories/MEMORY.md", w[1]+w[2]+"\n§\n")
		case 1:
			add("config.yaml", w[0]+":\n  "+w[1]+": "+w[2]+"\n")
			add("skills/"+w[0]+"/"+w[1], w[2])
		default:
			m.say(w[0], w[1])
		}
	}
	for seed := range hermestest.Rounds(6) {
		from, to := newMachine(t, ".env", "", "memories/MEMORY.md", ""), newMachine(t, ".env", "", "memories/MEMORY.md", "")
		for side, m := range []*machine{from, to} {
			m.put("state.db", empty[rapid.SampledFrom([]string{"0.9.0", "0.19.0", "0.20.0"}).Example(2*seed+side)])
			for i, w := range slices.Concat(history.Example(seed), history.Example(100+2*seed+side), history.Example(200+2*seed+side)) {
				grow(m, i, w)
			}
		}
		data, fresh, before := from.backUp(true), newMachine(t), to.tree()
		fresh.restore(data, Options{})
		fresh.expectTree(from.tree())

		talks, env := slices.Concat(to.conversations(), from.conversations()), conf.EnvValues(from.read(".env")+to.read(".env"))
		memories := conf.MemoryEntries(to.read("memories/MEMORY.md") + from.read("memories/MEMORY.md"))
		preview := to.restore(data, Options{Target: Target{DryRun: true}})
		to.expectTree(before)
		r := to.restore(data, Options{})
		to.sound()
		merged, after := to.conversations(), to.tree()
		for _, talk := range talks {
			if !slices.ContainsFunc(merged, func(c string) bool { return strings.HasPrefix(c, talk) }) {
				t.Errorf("seed %d: lost %s", seed, talk)
			}
		}
		have := conf.MemoryEntries(to.read("memories/MEMORY.md"))
		if fmt.Sprint(conf.EnvValues(to.read(".env"))) != fmt.Sprint(env) ||
			slices.ContainsFunc(memories, func(e string) bool { return !slices.Contains(have, e) }) {
			t.Errorf("seed %d: lost a variable or a memory", seed)
		}
		if len(preview.Changes) != len(r.Changes) || to.restore(data, Options{}).Changed {
			t.Errorf("seed %d: the dry run differs, or the second restore changed something", seed)
		}
		to.expectTree(after)
		if r.Changed {
			to.undo()
		}
		to.expectTree(before)
	}
}

func FuzzUnzip(f *testing.F) {
	f.Add(zipOf("config.yaml", "a: 1", "a/b", "->..", "c/d.sh", "x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		parent := t.TempDir()
		dir := filepath.Join(parent, "stage")
		check(os.Mkdir(dir, 0o700))
		m, err := unzip(t.Context(), bytes.NewReader(data), int64(len(data)), dir)
		if len(must(os.ReadDir(parent))) != 1 {
			t.Error("something landed outside")
		}
		for i := 0; err == nil && i < len(m.Entries); i++ {
			if path := filepath.Join(dir, m.Entries[i].Path); !fsutil.Holds(dir, path) || !fsutil.Reachable(path) {
				t.Errorf("%q is not staged", m.Entries[i].Path)
			}
		}
	})
}

func FuzzMovingNothingKeepsEveryByte(f *testing.F) {
	f.Add(`{"a": ["/home/a/x", "\u00e9"], "/home/a": 1}`)
	f.Add("a: '/home/a'\nB=\"/home/a/b\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []format{config, dotenv, jobs} {
			it := &item{format: format, text: text}
			it.mapValues(func(_, value string) string { return move(value, []Mapping{{"/home/a", "/home/a"}}, nil) })
			if it.text != text {
				t.Errorf("got %q", it.text)
			}
		}
	})
}
