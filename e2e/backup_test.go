//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"herma/internal/hermes/hermestest"
)

// withSessions gives the rig's home a real database.
func (r *Rig) withSessions() {
	path, _ := hermestest.Corpus(r.t, "0.19.0")
	r.WriteFile(filepath.Join(r.HermesHome, "state.db"), r.ReadFile(path))
}

func TestBackupOntoAFullDiskLeavesNothingThatPassesForOne(t *testing.T) {
	t.Parallel()
	for _, full := range []string{"output", "store"} {
		r := newRig(t, nil)
		r.withSessions()
		disk, resize := smallDisk(t, 8)
		output := r.Path("out")
		if full == "output" {
			output = disk
		} else {
			r.HermaHome = disk
		}
		for size := 8; ; size += size / 2 {
			resize(size)
			out, err := r.HermaCommand("backup", "--output", output+"/").CombinedOutput()
			left, _ := os.ReadDir(output)
			if err == nil && size > 8 {
				r.HermaHome = t.TempDir()
				r.Herma("backup", "verify", filepath.Join(output, left[0].Name()))
				break
			}
			if err == nil || len(left) > 0 || !regexp.MustCompile("no space left|disk is full").Match(out) {
				t.Fatalf("%s of %d kB: %v, left %v: %s", full, size, err, left, out)
			}
		}
	}
}

// serveBucket starts an S3 server with one bucket, and returns its folder and the variables that reach it.
func (r *Rig) serveBucket() (string, []string) {
	dir := filepath.Join(r.t.TempDir(), "bucket")
	r.must(os.Mkdir(dir, 0o700))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	address := listener.Addr().String()
	r.must(listener.Close())
	server := r.command("rclone", "serve", "s3", "--auth-key", "tester,made-up-secret", "--addr", address, filepath.Dir(dir))
	r.must(server.Start())
	r.t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil || time.Now().After(deadline) {
			r.must(err)
			r.must(conn.Close())
			return dir, []string{
				"AWS_ACCESS_KEY_ID=tester",
				"AWS_SECRET_ACCESS_KEY=made-up-secret",
				"AWS_ENDPOINT_URL=http://" + address,
			}
		}
	}
}

func TestLatestChoosesAmongUploadedBackups(t *testing.T) {
	t.Parallel()
	const folder, memory = "s3://bucket/herma", "memories/MEMORY.md"
	r := newRig(t, nil)
	r.withSessions()
	bucket, env := r.serveBucket()
	r.Env = env
	key, err := age.GenerateX25519Identity()
	r.must(err)
	r.setBackup(fmt.Sprintf("every: 0, upload: %s, recipients: [%s]", folder, key.Recipient()))
	r.WriteFile(filepath.Join(r.HermesHome, memory), "the first")
	r.Herma("up", "--once")
	rows := r.rows()
	last := func() string {
		names, _ := filepath.Glob(bucket + "/herma/*")
		return folder + "/" + filepath.Base(names[len(names)-1])
	}
	upload := func(text string, flags ...string) string {
		time.Sleep(time.Second) // for a name of its own
		r.WriteFile(filepath.Join(r.HermesHome, memory), text)
		r.Herma(append([]string{"backup", "--output", folder + "/", "--recipient", key.Recipient().String()}, flags...)...)
		return last()
	}
	daily := last()
	fresh := newRig(t, nil)
	fresh.Env = env
	fresh.must(os.RemoveAll(fresh.HermesHome))
	fresh.WriteFile("key.txt", key.String())
	latest := func(want string, flags ...string) {
		t.Helper()
		fresh.says(want, append([]string{"restore", "latest", "--from", folder, "--identity", "key.txt"}, flags...)...)
	}
	fresh.says("NoSuchKey.*'herma restore latest --from "+folder+"'", "restore", folder)
	fresh.says("is a folder.*'herma restore latest --from "+folder+"/'", "restore", folder+"/")
	fresh.says("holds no restore points and no backups", "restore", "latest", "--from", folder+"/none")
	fresh.says("give its file with --identity", "restore", "latest", "--from", folder)
	latest("Chose the backup "+daily, "--dry-run")

	afterDaily := time.Now().Add(time.Second).Format(time.RFC3339)
	time.Sleep(time.Second)
	good := upload("the second", "--include-secrets")
	partial := upload("the third", "--include-secrets", "--no-sessions")
	latest("Chose the backup "+good+".*\n.*passed over as partial: "+partial, "--dry-run")
	latest("Chose the backup "+daily, "--dry-run", "--at", afterDaily)
	latest("holds no backup or restore point from before", "--at", "2020-01-01")

	r.must(os.Remove(filepath.Join(r.HermesHome, "state.db")))
	wiped := upload("after the wipe", "--include-secrets")
	latest("Chose the backup "+wiped+".*\n.*had lost .*sessions.*"+good+" is from before", "--dry-run",
		"--at", time.Now().Add(time.Second).Format(time.RFC3339))
	latest("(?s)Chose the backup "+good+".*wiped after it.*"+wiped+".*Hermes may start now", "--no-wait")
	expect(t, "the memory", fresh.ReadFile(filepath.Join(fresh.HermesHome, memory)), "the second")
	expect(t, "the messages", fresh.rows(), rows)
}

func TestEncryptedBackupsThroughS3(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withSessions()
	bucket, env := r.serveBucket()
	herma := func(want string, args ...string) {
		t.Helper()
		cmd := r.HermaCommand(args...)
		cmd.Env = append(cmd.Env, env...)
		if out, _ := cmd.CombinedOutput(); !regexp.MustCompile(want).Match(out) {
			t.Fatalf("%v: %s", args, out)
		}
	}
	key, err := age.GenerateX25519Identity()
	r.must(err)
	r.WriteFile("key.txt", key.String())

	// A failed upload is shown, and made up for without a second backup.
	settings := fmt.Sprintf("backup:\n  upload: s3://bucket/daily\n  recipients: [%s]\n", key.Recipient())
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), settings)
	env = append(env, "AWS_SECRET_ACCESS_KEY=wrong")
	herma("backed up to .*\n.*daily backup failed: upload .*the server says", "up", "--once")
	herma("failed .*upload", "status")
	env = env[:len(env)-1]
	herma("^[^ ]*state.db", "up", "--once")
	uploaded, _ := filepath.Glob(bucket + "/daily/*.age")
	if len(uploaded) != 1 || strings.Contains(r.Herma("status"), "failed 2") {
		t.Fatalf("uploaded %v", uploaded)
	}
	herma("^ok ", "backup", "verify", "s3://bucket/daily/"+filepath.Base(uploaded[0]), "--identity", "key.txt")

	noise := make([]byte, 20<<20) // which goes up in parts
	_, _ = rand.Read(noise)
	r.WriteFile(filepath.Join(r.HermesHome, "noise"), string(noise))
	env = append(env, "HERMA_PASSPHRASE=correct horse")
	herma("encrypted", "backup", "--include-secrets", "--output", "s3://bucket/a b")
	if !strings.HasPrefix(r.ReadFile(bucket+"/a b"), "age-encryption.org") {
		t.Error("the upload is not encrypted")
	}
	herma("NoSuchKey", "backup", "verify", "s3://bucket/none")
	r.must(os.RemoveAll(r.HermesHome))
	herma("", "restore", "s3://bucket/a b")
	if r.ReadFile(filepath.Join(r.HermesHome, "noise")) != string(noise) {
		t.Error("the file came back changed")
	}
}

// The recipe is taken from the manual, so that the two cannot drift apart.
func TestCronRecipe(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withSessions()
	manual, err := os.ReadFile("../docs/backup.md")
	r.must(err)
	recipe := regexp.MustCompile("(?s)```sh\n(mkdir[^`]*hermes cron create[^`]*)```").FindSubmatch(manual)
	program, err := buildHerma()
	r.must(err)
	shell := r.command("bash", "-ec", string(recipe[1])+"hermes cron run herma-backup; hermes cron tick")
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(program)+":"+filepath.Dir(os.Getenv("HERMES_BIN"))+":"+os.Getenv("PATH"))
	stdout, stderr := r.run(shell)
	made, _ := filepath.Glob(r.HermesHome + "/backups/*.tar.zst")
	if len(made) == 0 {
		t.Fatalf("no backup:\n%s%s", stdout, stderr)
	}
	r.Herma("backup", "verify", made[0])
}

func TestNoSessionsLeavesNoWordOfARealChat(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"zebra": {{Calls: []Call{shellCall("echo zebra"), writeCall("a.txt", "zebra")}}, {Text: "zebra done"}}})
	id := r.Ask("tell of the zebra")
	unpack := func(flags ...string) string {
		dir := t.TempDir()
		r.Herma(append([]string{"backup", "--output", "plain.tar.zst"}, flags...)...)
		r.run(r.command("tar", "-xf", "plain.tar.zst", "-C", dir))
		return dir
	}
	if found, _ := r.command("grep", "-rlE", "zebra done|of the zebra|echo zebra", unpack("--no-sessions")).
		Output(); len(
		found,
	) > 0 {
		t.Errorf("the chat is in %s", found)
	}
	r.HermesHome = unpack()
	if listed, _ := r.run(r.command(os.Getenv("HERMES_BIN"), "sessions", "list")); !strings.Contains(listed, id) {
		t.Errorf("in what tar unpacked Hermes lists %s", listed)
	}
}

func TestPageShowsTheLastBackupAndAFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withSessions()
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "backup:\n  upload: s3://bucket\n")
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0")))
	b.WaitFor("main", "Last good backup")
	b.WaitFor("#banners", "nothing to encrypt it with")
}
