//go:build e2e && linux

package e2e

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

// state is what a user would miss: each recorded log, and each file outside herma's own folders.
func (r *Rig) state() map[string]string {
	r.t.Helper()
	state, st := map[string]string{}, store.New(r.HermaHome)
	ids, err := st.IDs()
	r.must(err)
	for _, id := range ids {
		log, err := st.Open(id)
		r.must(err)
		verdict := log.Verify()
		log.Close()
		state["log "+id] = fmt.Sprint(verdict.Head, verdict.Problem, len(verdict.Signatures))
	}
	r.must(filepath.WalkDir(r.Home, func(path string, entry fs.DirEntry, err error) error {
		// Archives differ by their time, a database by its bytes, and herma.json by the home's path.
		name := filepath.Base(path)
		if path == r.HermaHome || name == "backups" || name == "debug" {
			return fs.SkipDir
		}
		if strings.Contains(path, "/.herma-") { // what a kill leaves of an unfinished file
			return nil
		}
		variesByRun := strings.Contains(name, ".db") || name == "herma.json" || name == "meta.json"
		if err == nil && entry.Type().IsRegular() && !variesByRun {
			state[path] = string(eventlog.Sum([]byte(r.ReadFile(path))))
		}
		return err
	}))
	if _, err := os.Stat(filepath.Join(r.HermesHome, "state.db")); err == nil {
		state["messages"] = r.Query("SELECT count(*) FROM messages")
	}
	return state
}

// Each command that writes is killed at random moments, and run on disks that fill up at different
// points. HERMA_ROUNDS says how often.
func TestNoWriteLosesAnything(t *testing.T) {
	t.Parallel()
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("HERMA_ROUNDS"), "2"))
	r := newRig(t, nil)
	model, outside := r.ReadFile(filepath.Join(r.HermesHome, "config.yaml")), t.TempDir()
	disk, resize := smallDisk(t, 200_000)
	r.Home = filepath.Join(disk, "home")
	r.HermesHome, r.HermaHome, r.Work = filepath.Join(r.Home, ".hermes"), filepath.Join(
		r.Home,
		"store",
	), filepath.Join(r.Home, "work")

	// A home with a session whose edits are on the disk, a backup of another, and a share to pull.
	db := hermestest.New(t, "0.19.0")
	db.Set("cwd = ?", r.Work)
	db.Turn("edit the notes", "I will")
	for i := range 20 {
		path := r.Path(fmt.Sprint("note", i))
		for _, text := range []string{"first", "second"} {
			text = strings.Repeat(text+"\n", 1000)
			db.Tool("", "write_file", hermestest.Fields{"path": path, "content": text},
				hermestest.Fields{"bytes_written": len(text), "resolved_path": path})
			r.WriteFile(path, text)
		}
	}
	db.Close()
	r.must(os.CopyFS(r.HermesHome, os.DirFS(filepath.Dir(db.Path))))
	r.WriteFile(filepath.Join(r.HermesHome, "config.yaml"), "# mine\n"+model)
	r.WriteFile(filepath.Join(r.HermesHome, "memories/MEMORY.md"), "Likes tea.")
	corpus, _ := hermestest.Corpus(t, "0.16.0")
	r.WriteFile(filepath.Join(filepath.Dir(corpus), "memories/MEMORY.md"), "Likes cake.")
	archive, key, server := filepath.Join(outside, "other.tar.zst"), filepath.Join(
		outside,
		"key",
	), relaytest.Start(t, relay.Options{Token: "token"})
	r.Herma("backup", "--home", filepath.Dir(corpus), "--output", archive)
	r.run(r.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key))
	r.Env = []string{relay.TokenVariable + "=token"}
	r.Herma("import", corpus)
	r.Herma("push", server.URL, "--host", "other")
	r.must(os.RemoveAll(r.HermaHome))
	r.Herma("import")
	// The same session, further on.
	grown := hermestest.Open(t, db.Path)
	grown.Session, grown.Now = "s", db.Now
	grown.Turn(strings.Repeat("go on ", 20_000), "I did")
	grown.Close()
	r.run(r.command("cp", "-a", r.Home, filepath.Join(outside, "home")))

	for _, steps := range []string{ // the last step is the one on trial
		"import " + corpus, "import " + db.Path, "index", "rm s --yes", "gc --older-than 2030-01-01 --yes", "sign s --key " + key, "pull " + server.URL, "backup", "debug --full",
		"restore " + archive, "restore " + archive + "; restore --undo", "guard install", "guard install; guard uninstall",
		"engine use herma", "engine use herma; engine use default", "paperclip package adapter", "export s --format html --out note1",
		"fork s --out fork", "undo s --to 6 --yes", "undo s --to 6 --yes; undo s --redo --yes",
	} {
		t.Run(
			strings.NewReplacer(corpus, "DB", db.Path, "GROWN", archive, "ARCHIVE", key, "KEY", server.URL, "RELAY").
				Replace(steps),
			func(t *testing.T) {
				r := *r
				r.t = t
				r.tryHardships(steps, filepath.Join(outside, "home"), rounds, func(free int) {
					var stat syscall.Statfs_t
					r.must(syscall.Statfs(disk, &stat))
					resize(int(stat.Blocks-stat.Bfree)*int(stat.Bsize)/1024 + free)
				})
			},
		)
	}
}

func (r *Rig) tryHardships(steps, pristine string, rounds int, leaveFree func(kilobytes int)) {
	const plenty = 150_000
	all := strings.Split(steps, "; ")
	args := strings.Fields(all[len(all)-1])
	reset := func() {
		leaveFree(plenty)
		r.must(os.RemoveAll(r.Home))
		r.run(commandIn(r.t.Context(), "/", nil, "cp", "-a", pristine, r.Home))
		for _, step := range all[:len(all)-1] {
			_ = r.HermaCommand(strings.Fields(step)...).Run() // undo exits 1 for the files that it must leave
		}
	}
	reset()
	before, began := r.state(), time.Now()
	output, usual := r.HermaCommand(args...).CombinedOutput()
	takes, after := time.Since(began), r.state()
	if usual != nil && maps.Equal(before, after) {
		r.t.Fatalf("%v\n%s", usual, output)
	}
	random, disturbed := rand.New(rand.NewPCG(1, 2)), 0
	// On a busy machine every kill of a short run may come too late, so the rounds go on until one has had an effect.
	for round := 0; round < 2*rounds || disturbed == 0 && round < 40; round++ {
		reset()
		cmd, how := r.HermaCommand(args...), "killed"
		if round%2 == 1 {
			free := 4 * random.IntN(1<<(round/2*7%10)) // from nothing to 2 MB, even in few rounds
			how = fmt.Sprintf("with %d kB free", free)
			leaveFree(free)
		}
		r.must(cmd.Start())
		if round%2 == 0 {
			time.Sleep(time.Duration(random.Float64() * float64(takes)))
			_ = cmd.Process.Kill()
		}
		if cmd.Wait() != nil {
			disturbed++
		}
		leaveFree(plenty)
		midway := r.state()
		for name := range before {
			if midway[name] != before[name] && midway[name] != after[name] {
				r.t.Fatalf("%s: %s is neither as before nor as after", how, name)
			}
		}
		// A run that got to its end may have left the next nothing to do.
		output, err := r.HermaCommand(args...).CombinedOutput()
		end := r.state()
		names := slices.Concat(slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(end)))
		differing := slices.DeleteFunc(names, func(name string) bool { return end[name] == after[name] })
		nothingWasLeft := maps.Equal(midway, after) && !maps.Equal(before, after)
		failedWrongly := err != nil && usual == nil && !nothingWasLeft
		if len(differing) > 0 || failedWrongly {
			r.t.Fatalf("%s, the next run (%v) leaves these wrong: %v\n%s", how, err, differing, output)
		}
	}
	if disturbed == 0 {
		r.t.Error("no run was disturbed")
	}
}
