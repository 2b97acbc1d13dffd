//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/share/fleet"
	"herma/internal/share/relay/relaytest"
)

const fleetURL = "s3://bucket/fleet"

// A member is a machine that can reach the bucket.
type member struct {
	*Rig
	env []string
	db  *hermestest.DB
}

// newMember gives a machine a Hermes whose session "s" began at its own time in the last hour.
func newMember(t *testing.T, env []string, minutesAgo int) member {
	m := member{newRig(t, nil), env, hermestest.New(t, "0.19.0")}
	m.HermesHome = filepath.Dir(m.db.Path)
	m.db.Now = float64(time.Now().Unix() - int64(60*minutesAgo))
	m.db.Set("started_at = ?, input_tokens = 12000, estimated_cost_usd = 0.25", m.db.Now)
	return m
}

func (m member) herma(args ...string) *exec.Cmd {
	cmd := m.HermaCommand(args...)
	cmd.Env = append(cmd.Env, m.env...)
	return cmd
}

// moves pushes or pulls, and checks what became of the sessions.
func (m member) moves(want string, args ...string) (report fleet.Report) {
	m.t.Helper()
	out, _ := m.herma(append(args, fleetURL, "--json")...).Output()
	if err := json.Unmarshal(out, &report); err != nil || fmt.Sprint(report.Statuses) != "map["+want+"]" {
		m.t.Fatalf("%v: want %s, got %s", args, want, out)
	}
	return report
}

func (m member) file(id, name string) string {
	return m.ReadFile(filepath.Join(m.HermaHome, "sessions", id, name))
}

// objects returns the bucket's files by path.
func objects(r *Rig, bucket string) map[string]string {
	found := map[string]string{}
	r.must(filepath.WalkDir(bucket, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[path] = r.ReadFile(path)
		}
		return err
	}))
	return found
}

func TestTwoStoresSyncThroughS3(t *testing.T) {
	t.Parallel()
	const secret = "plain-looking-4711-value"
	bucket, env := newRig(t, nil).serveBucket()
	a, b := newMember(t, env, 9), newMember(t, env, 5)
	a.db.Turn(strings.Repeat("long ", 2<<20)+secret, "answer")
	b.db.Turn("on the other machine", "answer")
	a.Herma("import")
	b.Herma("import")
	a.moves("pushed:1", "push", "--host", "a")
	b.moves("pushed:1", "push", "--host", "b")
	a.moves("pulled:1 unchanged:1", "pull")
	b.moves("pulled:1 unchanged:1", "pull")
	inSync := func() {
		t.Helper()
		for _, name := range []string{"events.jsonl", "meta.json"} { // each keeps "s" for its own session
			if a.file("s", name) != b.file("s-2", name) || b.file("s", name) != a.file("s-2", name) {
				t.Fatalf("%s differs", name)
			}
		}
	}
	inSync()
	a.moves("unchanged:1", "push", "--host", "a")
	b.moves("unchanged:2", "pull")

	stale := a
	stale.Rig = newRig(t, nil)
	a.must(os.CopyFS(stale.HermaHome, os.DirFS(a.HermaHome)))
	a.db.Turn("short", "answer")
	a.Herma("import")
	pushed, pulled := a.moves("pushed:1", "push", "--host", "a"), b.moves("extended:1 unchanged:1", "pull")
	inSync()
	if pushed.Bytes > 3000 || pulled.Bytes != pushed.Bytes {
		t.Errorf("one more turn moved %d and %d bytes", pushed.Bytes, pulled.Bytes)
	}
	a.must(os.Rename(a.HermesHome, a.HermesHome+".away")) // or the stale store would catch up with it
	stale.moves("kept:1", "push", "--host", "a")
	a.must(os.Rename(a.HermesHome+".away", a.HermesHome))

	// The secret is taken out by the push itself, with no import between.
	a.WriteFile(filepath.Join(a.HermesHome, ".env"), "SERVICE_API_KEY="+secret+"\n")
	a.moves("pushed:1", "push", "--host", "a")
	for path, content := range objects(a.Rig, bucket) {
		if strings.Contains(content, secret) {
			t.Errorf("%s still holds the secret", path)
		}
	}
	b.moves("revised:1 unchanged:1", "pull")
	inSync()
	b.Herma("verify", "--all")
}

func TestPullRefusesForgeriesFromS3(t *testing.T) {
	t.Parallel()
	bucket, env := newRig(t, nil).serveBucket()
	a := newMember(t, env, 9)
	a.db.Turn("question", "answer")
	a.Herma("import")
	a.moves("pushed:1", "push", "--host", "a")
	var manifest map[string]any
	var name string
	for path, content := range objects(a.Rig, filepath.Join(bucket, "fleet", "heads")) {
		name = filepath.Base(path)
		a.must(json.Unmarshal([]byte(content), &manifest))
	}
	// Each forger is thorough: the part matches its name and the manifest, so only the chain can tell.
	forged, key := t.TempDir(), strings.Join(strings.Split(name, ".")[:2], ".")
	write := func(host, log string, hash eventlog.Hash) {
		manifest["parts"] = []any{map[string]any{"sha256": hash, "bytes": len(log)}}
		a.WriteFile(filepath.Join(forged, "bucket", "fleet", "heads", host, name), hermestest.JSON(manifest))
		a.WriteFile(filepath.Join(forged, "bucket", "fleet", "parts", host, key, string(hash)+".jsonl"), log)
	}
	log := a.file("s", "events.jsonl")
	for kind, log := range relaytest.Forgeries(log) {
		write(kind, log, eventlog.Sum([]byte(log)))
	}
	write("rotten", strings.ToUpper(log), eventlog.Sum([]byte(log)))
	write("local", log, eventlog.Sum([]byte(log)))
	write("\x1b[2J", log, eventlog.Sum([]byte(log)))
	a.WriteFile(filepath.Join(a.HermaHome, "sessions", "s", "events.jsonl"), relaytest.Forgeries(log)["changed"])
	a.moves("failed:1", "push", "--host", "again")
	pushed := objects(a.Rig, bucket)
	maps.DeleteFunc(pushed, func(path, _ string) bool { return filepath.Base(filepath.Dir(path)) == "health" })
	if len(pushed) != 3 {
		t.Errorf("part of a damaged log was pushed: %v", pushed)
	}
	bucket, env = a.serveBucket()
	a.must(os.CopyFS(filepath.Dir(bucket), os.DirFS(forged)))
	b := newMember(t, env, 5)
	for _, problem := range b.moves("failed:5", "pull").Problems {
		if !strings.Contains(problem, "not stored") {
			t.Error(problem)
		}
	}
	if stored, _ := os.ReadDir(filepath.Join(b.HermaHome, "sessions")); len(stored) > 0 ||
		b.herma("pull", fleetURL).Run() == nil {
		t.Errorf("stored %v, or the pull succeeded", stored)
	}
}

func TestOnePageShowsAFleet(t *testing.T) {
	t.Parallel()
	viewer := member{Rig: newRig(t, nil)}
	_, viewer.env = viewer.serveBucket()
	viewer.HermesHome = viewer.Path("no-hermes")
	b := newBrowser(t, viewer.Start(viewer.herma("up", "--listen", "127.0.0.1:0", "--pull", fleetURL, "--sync-every", "1s")))
	defer b.leave()
	var members []member
	var ups []*exec.Cmd
	for i := range 4 {
		m := newMember(t, viewer.env, 10*i+1)
		m.db.Turn(fmt.Sprint("Check the disks of machine ", i), "They are fine.")
		members = append(members, m)
		ups = append(
			ups,
			m.herma("up", "--listen", "127.0.0.1:0", "--no-backup", "--push", fleetURL, "--host", fmt.Sprint("web-", i),
				"--sync-every", "1s"),
		)
	}
	complaints := make([]bytes.Buffer, len(ups))
	for i, up := range ups { // all at once
		up.Stderr = &complaints[i]
		viewer.must(up.Start())
	}
	for i := range members {
		b.WaitFor(".host", fmt.Sprint("web-", i))
	}
	b.WaitFor(".host", "$0.25")
	b.Click(`.host[href$="web-2"]`)
	b.WaitFor(".heading", "1 of 4 recorded")
	b.Click(".session-row")
	b.WaitFor(".pairs", "web-2")
	members[2].db.Turn("And the memory?", "Plenty is free.")
	b.WaitFor(".prose", "Plenty is free.")
	b.WaitFor(".verdict", "Verified")
	for i, up := range ups {
		viewer.must(up.Process.Signal(os.Interrupt))
		if up.Wait() != nil || strings.Contains(complaints[i].String(), "push to") {
			t.Errorf("web-%d: %s", i, &complaints[i])
		}
	}
}

func TestARecheckMendsTheBucket(t *testing.T) {
	t.Parallel()
	bucket, env := newRig(t, nil).serveBucket()
	a, b := newMember(t, env, 9), newMember(t, env, 5)
	a.db.Turn("question", "answer")
	a.Herma("import")
	a.moves("pushed:1", "push", "--host", "a")
	a.moves("unchanged:1", "push", "--host", "a", "--recheck")
	for path, content := range objects(a.Rig, filepath.Join(bucket, "fleet", "parts")) {
		a.WriteFile(path, strings.ToUpper(content))
	}
	expectIn(t, "the problem", b.moves("failed:1", "pull").Problems[0], "--recheck")
	a.moves("pushed:1", "push", "--host", "a", "--recheck")
	b.moves("pulled:1", "pull")
}
