//go:build e2e && linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

var demoHome = flag.String("record-demo", "",
	"record internal/daemon/demo's sample with this new folder, such as /home/demo, as HOME")

// A scene is one session of the sample, with the sessions that it starts.
type scene struct {
	age     time.Duration // from its start to the start of the last scene
	title   string
	project string
	flags   []string
	steps   []step
}

// A step is a line that the user types. A prompt has turns; a slash command has
// the text that Hermes prints when it is done.
type step struct {
	line  string
	turns []Turn
	until string
	// more answers prompts that the user does not type: those of subagents, and
	// the report on them.
	more Script
}

// demoRig has the sample's models and projects.
func demoRig(t *testing.T) (r *Rig, projects string) {
	t.Helper()
	if *demoHome == "" {
		t.Skip("pass -record-demo to record the sample anew")
	}
	if err := os.Mkdir(*demoHome, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(*demoHome) })
	r = newRigAt(t, *demoHome, nil)
	r.models = []map[string]any{pricedModel(large, 3, 15), pricedModel(mini, 0.8, 4), pricedModel(coder, 1.25, 10)}
	projects = filepath.Join(r.Home, "projects")
	for name, content := range demoFiles {
		r.WriteFile(filepath.Join(projects, name), content)
	}
	return r, projects
}

func TestRecordDemo(t *testing.T) {
	r, projects := demoRig(t)
	starts := map[string]time.Duration{}
	for _, s := range scenes {
		r.Work = filepath.Join(projects, s.project)
		starts[r.play(s)] = s.age
	}
	r.must(os.WriteFile("../internal/daemon/demo/state.db.gz", r.pack(time.Now(), starts), 0o644))
}

// pricedModel is an entry of the model list, from which Hermes takes its prices.
func pricedModel(name string, input, output float64) map[string]any {
	perToken := func(perMillion float64) string { return fmt.Sprintf("%.10f", perMillion/1e6) }
	return map[string]any{"id": name, "object": "model", "context_length": 200000, "pricing": map[string]string{
		"prompt": perToken(input), "completion": perToken(output), "cache_read": perToken(input / 10),
	}}
}

// play runs a scene and returns the id of its session.
func (r *Rig) play(s scene) string {
	script := Script{"*descriptive title": {{Text: s.title}}, "*": {{Text: compressionSummary}}}
	for _, step := range s.steps {
		if step.turns != nil {
			script[step.line[:min(len(step.line), 30)]] = paced(step.turns)
		}
		for phrase, turns := range step.more {
			script[phrase] = paced(turns)
		}
	}
	r.SetScript(script)
	chat := r.Chat(s.flags...)
	for _, step := range s.steps {
		chat.Send(step.line, step.until)
	}
	// Hermes asks for the title in the background.
	for deadline := time.Now().Add(patience); r.Query("SELECT title FROM sessions WHERE id = '"+chat.ID+"'") == ""; {
		if time.Now().After(deadline) {
			r.t.Fatalf("%q got no title", s.title)
		}
		time.Sleep(100 * time.Millisecond)
	}
	chat.Exit()
	return chat.ID
}

// paced makes replies take time, as a model's do.
func paced(turns []Turn) []Turn {
	var out []Turn
	for _, turn := range turns {
		turn.Sleep = 1 + float64(len(fmt.Sprint(turn)))/400
		out = append(out, turn)
	}
	return out
}

// pack returns the compressed database, without Hermes's prompt and search
// index, and with each family of sessions moved to its age.
func (r *Rig) pack(now time.Time, ages map[string]time.Duration) []byte {
	db, err := sqlite3.Open(filepath.Join(r.HermesHome, "state.db"))
	r.must(err)
	defer func() { r.must(db.Close()) }()
	r.must(fts5.Register(db))
	for _, index := range []string{"messages_fts", "messages_fts_trigram"} {
		r.must(db.Exec(strings.ReplaceAll(
			"DROP TRIGGER @_insert; DROP TRIGGER @_delete; DROP TRIGGER @_update; DROP TABLE @", "@", index)))
	}
	r.must(db.Exec(`UPDATE sessions SET system_prompt = ''; DELETE FROM async_delegations; DELETE FROM state_meta;
		CREATE TEMP TABLE shift(session, seconds)`))
	for id, age := range ages {
		r.must(db.Exec(fmt.Sprintf(`INSERT INTO shift SELECT member.id, %d - first.started_at
			FROM sessions first, sessions member WHERE first.id = '%s' AND first.id IN (member.id, member.parent_session_id)`,
			now.Add(-age).Unix(), id)))
	}
	path := filepath.Join(r.t.TempDir(), "state.db")
	r.must(db.Exec(`
		UPDATE messages SET timestamp = timestamp + seconds FROM shift WHERE session = session_id;
		UPDATE sessions SET started_at = started_at + seconds, ended_at = ended_at + seconds FROM shift WHERE session = id;
		UPDATE session_model_usage SET first_seen = first_seen + seconds, last_seen = last_seen + seconds
			FROM shift WHERE session = session_id;
		VACUUM INTO ` + sqlite3.Quote(path)))

	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	r.must(err)
	_, err = w.Write([]byte(r.ReadFile(path)))
	r.must(err)
	r.must(w.Close())
	return packed.Bytes()
}
