//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"

	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/statedb"
)

func (r *Rig) hermesSays(args ...string) string {
	r.t.Helper()
	stdout, _ := r.run(r.command(os.Getenv("HERMES_BIN"), args...))
	return stdout
}

func (r *Rig) rows() string {
	r.t.Helper()
	path := filepath.Join(r.HermesHome, "state.db")
	r.must(statedb.Sound(path))
	contents, err := statedb.Survey(path)
	r.must(err)
	return contents.Sum
}

func TestHermesListsSearchesAndResumesInAMergedHome(t *testing.T) {
	t.Parallel()
	script := Script{
		"remember":  {{Text: "Noted."}},
		"look back": {{Calls: []Call{rareCall("session_search", map[string]string{"query": "quince"})}}, {Text: "Searched."}},
	}
	alice := newRigAt(t, filepath.Join(t.TempDir(), "alice"), script)
	theirs := alice.Ask("remember the quince marmalade")
	config := filepath.Join(alice.HermesHome, "config.yaml")
	alice.WriteFile(config, alice.ReadFile(config)+"terminal:\n  cwd: "+alice.Work+"\n")
	alice.Herma("backup", "--output", alice.Path("b.tar.zst"))
	alice.hermesSays("backup", "-o", alice.Path("b.zip"))

	bob := newRigAt(t, filepath.Join(t.TempDir(), "bob"), script)
	ours := bob.Ask("remember the plum jam")
	chat := bob.Chat()
	chat.Send("remember the pears", "Noted.")
	// Fault 5: a chat that is open is seen, and merged beside.
	if out, err := bob.HermaCommand("restore", alice.Path("b.zip"), "--strategy", "replace").
		CombinedOutput(); err == nil ||
		!strings.Contains(string(out), "Hermes is running") {
		t.Fatalf("%v: %s", err, out)
	}
	t.Log(bob.Herma("restore", alice.Path("b.tar.zst")))
	chat.Send("look back", "Searched.")
	chat.Exit()
	before := bob.rows()
	t.Log(bob.Herma("import", alice.Path("b.zip")))
	if bob.rows() != before {
		t.Error("Hermes's zip of the same sessions added some")
	}

	if got := bob.ReadFile(filepath.Join(bob.HermesHome, "config.yaml")); !strings.Contains(got, "cwd: "+bob.Work) {
		t.Errorf("config.yaml holds %s", got)
	}
	if list := bob.hermesSays("sessions", "list"); !strings.Contains(list, theirs) || !strings.Contains(list, ours) {
		t.Errorf("Hermes lists %s", list)
	}
	if found := bob.Query("SELECT content FROM messages WHERE role = 'tool'"); !strings.Contains(found, theirs) ||
		!strings.Contains(found, "marmalade") {
		t.Errorf("Hermes found %s", found)
	}
	if id := bob.Ask("remember more", "--resume", theirs); id != theirs ||
		bob.Query("SELECT count(*) FROM messages WHERE session_id = '"+id+"'") != "4" {
		t.Errorf("resumed %s as %s", theirs, id)
	}

	// Here the index is not fed by triggers, but built anew.
	carol := newRigAt(t, filepath.Join(t.TempDir(), "carol"), script)
	carol.Herma("restore", alice.Path("b.tar.zst"))
	carol.Ask("look back")
	if found := carol.Query("SELECT content FROM messages WHERE role = 'tool'"); !strings.Contains(found, theirs) {
		t.Errorf("Hermes found %s", found)
	}
}

func TestAnEncryptedBackupComesBackFromS3(t *testing.T) {
	t.Parallel()
	from, to := newRig(t, nil), newRig(t, nil)
	from.withSessions()
	const env = "OPENAI_API_KEY=q8Zr2LmX0vTb7NcK4wHs9YdF\n"
	from.WriteFile(filepath.Join(from.HermesHome, ".env"), env)
	to.must(os.RemoveAll(to.HermesHome))
	bucket, variables := from.serveBucket()
	key, err := age.GenerateX25519Identity()
	from.must(err)
	to.WriteFile("key.txt", key.String())

	const url = "s3://bucket/home.tar.zst.age"
	up := from.HermaCommand("backup", "--include-secrets", "--recipient", key.Recipient().String(), "--output", url)
	keyless, down := to.HermaCommand("restore", url), to.HermaCommand("restore", url, "--identity", "key.txt")
	up.Env = append(up.Env, variables...)
	keyless.Env = append(keyless.Env, variables...)
	down.Env = append(down.Env, variables...)
	from.run(up)
	if out, err := keyless.CombinedOutput(); err == nil || !strings.Contains(string(out), "--identity") ||
		!strings.HasPrefix(from.ReadFile(filepath.Join(bucket, "home.tar.zst.age")), "age-encryption.org") {
		t.Fatalf("%v: %s", err, out)
	}
	to.run(down)
	if to.ReadFile(filepath.Join(to.HermesHome, ".env")) != env || to.rows() != from.rows() {
		t.Error("the home came back changed")
	}
}

func TestFault4AFullDiskRefusesTheRestore(t *testing.T) {
	t.Parallel()
	from := newRig(t, nil)
	from.withSessions()
	from.WriteFile(filepath.Join(from.HermesHome, "skills/big/data"), strings.Repeat("x", 300_000))
	from.Herma("backup", "--output", "b.tar.zst")
	for _, c := range [][2]string{{"home", "merge"}, {"home", "replace"}, {"both", "merge"}} {
		r := newRig(t, nil)
		disk, resize := smallDisk(t, 50_000)
		r.HermesHome = filepath.Join(disk, "hermes")
		if c[0] == "both" {
			r.HermaHome = filepath.Join(disk, "store")
		}
		database, _ := hermestest.Corpus(t, "0.20.0")
		r.WriteFile(filepath.Join(r.HermesHome, "state.db"), r.ReadFile(database))
		before := r.rows()
		used := len(r.ReadFile(database)) / 1024
		for free := 16; ; free += free / 2 {
			resize(used + free)
			out, err := r.HermaCommand("restore", from.Path("b.tar.zst"), "--strategy", c[1]).CombinedOutput()
			if err == nil && free > 16 && r.rows() != before {
				break
			}
			left, _ := os.ReadDir(r.HermesHome)
			refusal := regexp.MustCompile(`(?s)(no space left|disk is full|would fill the disk).*Nothing was changed`)
			if err == nil || !refusal.Match(out) || len(left) != 1 || r.rows() != before {
				t.Fatalf("%v with %d kB free: %v, left %v: %s", c, free, err, left, out)
			}
		}
	}
}

func TestRestoreWaitsForAGatewayWhoseHomeWasDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"hello": {{Text: "hi there"}}})
	chat := r.NewIRC(r.HermesHome)
	_, kill := r.Gateway()
	chat.Say("ada", "hello")
	chat.Hear("ada", "hi there")
	r.Herma("backup", "--include-secrets", "--output", "good.tar.zst")
	r.Await("the home to be deleted", func() bool { return os.RemoveAll(r.HermesHome) == nil })
	if out, err := r.HermaCommand("restore", "good.tar.zst").
		CombinedOutput(); err == nil ||
		strings.Contains(string(out), "Restored") {
		t.Fatalf("%v: %s", err, out)
	}
	kill()
	r.Herma("restore", "good.tar.zst")
	expect(t, "the chat's first message", r.Query("SELECT count(*) FROM messages WHERE content LIKE '%hello%'"), "1")
}
