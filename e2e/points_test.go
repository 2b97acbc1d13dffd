//go:build e2e && linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/go-json-experiment/json"

	"herma/internal/backup"
	"herma/internal/hermes/hermestest"
)

func (r *Rig) setBackup(settings string) {
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "backup: {"+settings+"}\n")
}

func (r *Rig) startUp() (kill func()) {
	up := r.HermaCommand("up", "--listen", "127.0.0.1:0")
	r.Start(up)
	return func() { _, _ = up.Cancel(), up.Wait() }
}

func (r *Rig) points() (found []backup.PointInfo) {
	r.must(json.Unmarshal([]byte(r.Herma("backup", "ls", "--points", "--json")), &found))
	return found
}

// comparedAt is when the last round began that found the home to be as in the newest point.
func (r *Rig) comparedAt() (at time.Time) {
	marks, _ := filepath.Glob(filepath.Join(r.HermaHome, "backups/*/points.current"))
	for _, mark := range marks {
		if info, err := os.Stat(mark); err == nil {
			at = info.ModTime()
		}
	}
	return at
}

func (r *Rig) awaitPoint() {
	since := time.Now()
	r.Await("a restore point", func() bool { return r.comparedAt().After(since) })
}

func (r *Rig) says(want string, args ...string) {
	r.t.Helper()
	if out, _ := r.HermaCommand(args...).CombinedOutput(); !regexp.MustCompile(want).Match(out) {
		r.t.Fatalf("herma %v does not say %q:\n%s", args, want, out)
	}
}

func TestAHomeThatIsWipedUnderAGatewayLosesOnlyTheInterval(t *testing.T) {
	t.Parallel()
	script := Script{}
	for i := range 200 {
		remember := Call{"memory", map[string]string{"action": "add", "target": "memory", "content": fmt.Sprintf("f%d.", i)}}
		script[fmt.Sprintf("note %d.", i)] = []Turn{{Calls: []Call{remember}}, {Text: fmt.Sprintf("noted %d.", i)}}
	}
	r := newRig(t, script)
	chat := r.NewIRC(r.HermesHome)
	r.setBackup("every: 1s")
	r.startUp()
	random, turn := rand.New(rand.NewPCG(18, 18)), 0
	for round := range hermestest.Rounds(1) {
		_, kill := r.Gateway()
		answered := map[int]time.Time{}
		talk := func() {
			turn++
			chat.Say("ada", fmt.Sprintf("note %d.", turn))
			chat.Hear("ada", fmt.Sprintf("noted %d.", turn))
			answered[turn] = time.Now()
		}
		talk()
		r.awaitPoint()
		if round == 0 {
			r.says(`added .* memories/MEMORY.md +\S+ \(memory\)|first .* memories/MEMORY.md`, "history", "memories")
		}
		for end := time.Now().Add(time.Duration(1000+random.IntN(2000)) * time.Millisecond); time.Now().Before(end); {
			talk()
		}
		chat.Say("ada", "note 199.")
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		safeUntil := r.comparedAt()
		t.Logf("the wipe came %s after the last point began", time.Since(safeUntil))
		r.Await("the home to be deleted", func() bool { return os.RemoveAll(r.HermesHome) == nil })
		r.WriteFile(filepath.Join(r.HermesHome, "SOUL.md"), "what a fresh Hermes writes")
		r.awaitPoint()
		kill()
		chat.Forget()

		r.says("(?s)Chose the restore point .*were wiped.*Restored into", "restore", "latest")
		memory := r.ReadFile(filepath.Join(r.HermesHome, "memories/MEMORY.md"))
		for n, at := range answered {
			rows := r.Query(fmt.Sprintf("SELECT count(*) FROM messages WHERE content LIKE '%%note %d.%%'", n))
			if at.Before(safeUntil) && (rows == "0" || !strings.Contains(memory, fmt.Sprintf("f%d.", n))) {
				t.Errorf("turn %d is lost, although it ended %s before the last point", n, safeUntil.Sub(at))
			}
		}
		r.awaitPoint()
	}
	r.says(`(?s)session +\S+ \(memory\).*\+f2\.`, "history", "memories/MEMORY.md", "--diff")
	r.says("^ok ", "backup", "verify", "--points")
}

func TestAnIdleGatewayCausesNoPoint(t *testing.T) {
	idle, _ := time.ParseDuration(os.Getenv("HERMA_SOAK"))
	if idle == 0 {
		t.Skip("Hermes's heartbeats are up to a minute apart: set HERMA_SOAK")
	}
	t.Parallel()
	r := newRig(t, Script{"hello": {{Text: "hi there"}}})
	chat := r.NewIRC(r.HermesHome)
	r.setBackup("every: 1s")
	r.startUp()
	r.Gateway()
	chat.Say("ada", "hello")
	chat.Hear("ada", "hi there")
	time.Sleep(15 * time.Second) // for what it does once after its start
	before, since := len(r.points()), time.Now()
	time.Sleep(idle)
	if len(r.points()) != before {
		t.Error(r.Herma("history", ".", "--diff", "--since", since.Format(time.RFC3339)))
	}
}

func TestALostMachineIsRebuiltFromABucket(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	database, _ := hermestest.Corpus(t, "0.20.0")
	r.WriteFile(filepath.Join(r.HermesHome, "state.db"), r.ReadFile(database))
	bucket, env := r.serveBucket()
	r.Env = env
	key, err := age.GenerateX25519Identity()
	r.must(err)
	r.setBackup(
		fmt.Sprintf(
			"every: 1m, daily: false, include_herma: true, upload_points: s3://bucket/h, recipients: [%s]",
			key.Recipient(),
		),
	)
	r.WriteFile(filepath.Join(r.HermaHome, "ledger/2026-03.jsonl"), "{\"spent\": 1}\n")
	r.WriteFile(filepath.Join(r.HermaHome, "track/private"), "a project's file")
	memory := "memories/MEMORY.md"
	remember := func(text string) {
		r.WriteFile(filepath.Join(r.HermesHome, memory), text)
		r.Herma("up", "--once")
	}
	remember("of the first generation")
	packs, _ := filepath.Glob(bucket + "/h/points/v1/*/*/*.pack")
	r.Herma("tag", "22726f", "kept")
	recorded, _ := os.ReadDir(filepath.Join(r.HermaHome, "sessions"))
	removed := recorded[len(recorded)-1].Name()
	r.Herma("rm", removed, "--yes")

	// A generation that the bucket has begun to expire is replaced by one that stands alone.
	r.run(r.command("rclone", "deletefile", "--config", os.DevNull, "--s3-provider", "Other", "--s3-env-auth", "--s3-endpoint",
		strings.TrimPrefix(env[2], "AWS_ENDPOINT_URL="), ":s3:bucket"+strings.TrimPrefix(packs[0], bucket)))
	remember("of the second generation")
	remember("the last thing that it learnt")
	r.says("last uploaded", "status")
	all, _ := filepath.Glob(bucket + "/h/points/v1/*/*/*")
	for _, object := range all {
		if !strings.HasPrefix(r.ReadFile(object), "age-encryption.org/") {
			t.Errorf("%s is not encrypted", object)
		}
	}
	if last, _ := os.Stat(all[len(all)-2]); last.Size() > 50_000 {
		t.Errorf("an edited memory took %d bytes", last.Size())
	}

	fresh := newRig(t, nil)
	fresh.Env = env
	fresh.must(os.RemoveAll(fresh.HermesHome))
	fresh.WriteFile("key.txt", key.String())
	fresh.says("give its file with --identity", "restore", "--from", "s3://bucket/h")
	restore := []string{"restore", "latest", "--from", "s3://bucket/h", "--identity", "key.txt"}
	fresh.Herma(restore...)
	expect(t, "the memory", fresh.ReadFile(filepath.Join(fresh.HermesHome, memory)), "the last thing that it learnt")
	expect(t, "the messages", fresh.rows(), r.rows())
	expect(t, "the record", fresh.Herma("ls"), r.Herma("ls"))
	fresh.Herma("verify", "--all")
	if _, err := os.Stat(filepath.Join(fresh.HermaHome, "track")); err == nil {
		t.Error("tracked files were uploaded")
	}

	// Nothing of herma's own is rolled back by a second restore.
	ledger, limits := filepath.Join(fresh.HermaHome, "ledger/2026-03.jsonl"), filepath.Join(fresh.HermaHome, "config.yaml")
	fresh.WriteFile(ledger, fresh.ReadFile(ledger)+"{\"spent\": 2}\n")
	fresh.WriteFile(limits, "# stricter\n")
	fresh.Herma("rm", "22726f", "--yes")
	fresh.Herma(restore...)
	expect(
		t,
		"herma's own",
		strings.TrimSpace(fresh.ReadFile(ledger))+fresh.ReadFile(limits),
		"{\"spent\": 1}\n{\"spent\": 2}# stricter\n",
	)
	if listed := fresh.Herma("ls"); strings.Contains(listed, "22726f") || strings.Contains(listed, removed) {
		t.Errorf("a removed session is back:\n%s", listed)
	}
}

func TestKillsAndAFullDiskSpoilNoEarlierPoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.withSessions()
	var resize func(int)
	r.HermaHome, resize = smallDisk(t, 64<<10)
	r.setBackup("every: 1s, daily: false")
	r.Herma("up", "--once")
	random := rand.NewChaCha8([32]byte{18})
	change := func() string {
		noise := make([]byte, 3<<20)
		_, _ = random.Read(noise)
		r.WriteFile(filepath.Join(r.HermesHome, "notes.bin"), string(noise))
		return string(noise)
	}
	for range hermestest.Rounds(2) * 2 {
		resize(1 << 20)
		change()
		kill := r.startUp()
		time.Sleep(time.Duration(random.Uint64()%150) * time.Millisecond)
		kill()
		r.says("^ok ", "backup", "verify", "--points")
	}
	before := len(r.points())
	last := change()
	used, _ := r.run(r.command("du", "-sk", r.HermaHome))
	var kilobytes int
	_, _ = fmt.Sscan(used, &kilobytes)
	resize(kilobytes + kilobytes/10 + 1000)
	r.says("the restore point failed: .*nearly full", "up", "--once")
	r.says("no restore point can be saved", "status")
	r.says(fmt.Sprintf("^ok .* %d restore point", before), "backup", "verify", "--points")
	resize(1 << 20)
	r.Herma("up", "--once")
	r.Herma("restore", r.points()[0].Name, "--home", "elsewhere")
	if r.ReadFile("elsewhere/notes.bin") != last || strings.Contains(r.Herma("status"), "failed") {
		t.Error("the point after the full disk is not the home")
	}
}

func TestHermesWorksWhileItsSearchIndexIsBuilt(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"hello": {{Text: "zebracorn"}}})
	session := r.Ask("hello")
	python := func(code string) {
		r.run(r.command(filepath.Join(filepath.Dir(os.Getenv("HERMES_BIN")), "python"), "-c", `import sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None)
`+code, filepath.Join(r.HermesHome, "state.db")))
	}
	python(`db.execute("INSERT INTO sessions(id, source, started_at) VALUES('old', 'cli', 1)")
db.execute("""WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 2500) INSERT INTO messages(session_id, role, content, timestamp)
	SELECT 'old', 'user', 'word' || i || ' ' || hex(randomblob(500)), i FROM n""")`)
	r.Herma("backup", "--include-secrets", "--output", "good.tar.zst")
	r.must(os.RemoveAll(r.HermesHome))

	// While this holds the lock, the background process waits as if it had been killed.
	r.must(os.MkdirAll(filepath.Join(r.HermaHome, "restores/indexing"), 0o700))
	holder := r.command("flock", filepath.Join(r.HermaHome, "restores/indexing/lock"), "sh", "-c", "echo held; exec sleep 600")
	r.Start(holder)
	r.says("Hermes may start now", "restore", "good.tar.zst", "--no-wait")
	r.says(`state.db is 0% built`, "status")
	r.Ask("hello", "--resume", session)
	python(
		`db.executescript("UPDATE messages SET content = 'edited' WHERE id % 100 = 50; DELETE FROM messages WHERE id % 100 = 60")`,
	)
	expect(t, "whether the index is still to fill", r.Query("SELECT count(*) < 100 FROM messages_fts_docsize"), "1")
	_ = holder.Cancel()
	r.startUp()
	r.Ask("hello", "--resume", session)
	r.Await("the index", func() bool { return !strings.Contains(r.Herma("status"), "% built") })

	python(`for table in ("messages_fts", "messages_fts_trigram"):
	db.execute(f"INSERT INTO {table}({table}, rank) VALUES('integrity-check', 1)")
	lacked = db.execute(f"SELECT count(*) FROM messages WHERE session_id = 'old' AND id NOT IN (SELECT id FROM {table}_docsize)")
	assert lacked.fetchall() == [(0,)]
assert db.execute("SELECT count(*) FROM messages_fts('zebracorn OR word2499')").fetchall() == [(4,)]
assert not db.execute("SELECT 1 FROM state_meta WHERE key GLOB 'fts_rebuild*'").fetchall()`)
}
