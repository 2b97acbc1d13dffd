//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/ncruces/go-sqlite3"

	"herma/internal/base/fsutil"
	"herma/internal/daemon/demo"
	"herma/internal/hermes/hermestest"
)

const nightFolder = "../internal/daemon/demo/night"

const firstMemories = `The ledger keeps all amounts in whole cents. Never use floats there.
§
The status page checks api, web and search once a minute. Alerts go to the ops channel.
§
Search is slow while it reindexes, on Tuesdays from 02:00. That needs no alert.
§
Ada reads the morning brief on her phone: five lines at most.
§
Ada prefers short answers.`

// A night is a recording under way. Each of its acts is moved to an age of its own.
type night struct {
	*Rig
	acts  []act
	ages  map[string]time.Duration // by session
	edits []demo.Edit
	texts map[string]string
}

// An act is what happened from began until the next one.
type act struct {
	began time.Time
	shift time.Duration
}

// TestRecordNight records the bad night, with herma's plugin. It is not parallel, since TestRecordDemo has the same HOME.
func TestRecordNight(t *testing.T) {
	r, projects := demoRig(t)
	n := &night{Rig: r, ages: map[string]time.Duration{}, texts: map[string]string{}}
	blog, status := filepath.Join(projects, "garden-blog"), filepath.Join(projects, "status-page")
	memory := filepath.Join(r.HermesHome, "memories/MEMORY.md")
	r.Configure(r.ReadFile(n.kept("hermes.yaml")))
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), r.ReadFile(n.kept("herma.yaml")))
	r.WriteFile(filepath.Join(status, "deploy.status"), "search 2.4.1: waiting for a runner\n")
	r.run(r.command("git", "init", "-q", "-b", "main", blog)) // without a remote, so that a push could do nothing
	r.Herma("guard", "install")
	r.Herma("track", "on")

	n.act(2*day, func() string {
		r.WriteFile(memory, firstMemories)
		job := func(name, folder, model, prompt string) hermestest.Fields {
			return hermestest.Fields{"name": name, "workdir": folder, "model": model, "prompt": prompt, "schedule": "every 1d"}
		}
		r.addDueJobs(
			job("morning-brief", status, mini, "Write the morning brief from the uptime checks."),
			job("watch-deploy", status, large, "Wait until the deploy of search is done, and report on it."),
			job("publish-blog", blog, coder, "Publish the garden blog."),
		)
		return ""
	})
	checks, deploy := calls(shellCall("python3 uptime.py tue")), calls(shellCall("cat deploy.status"))
	n.job(day+5*time.Hour, "morning-brief", checks, answer("api and web were up all day. Search failed 19 checks."))
	n.chat(blog, scene{day + 2*time.Hour, "Remember how the blog is published", "", []string{"-m", large}, []step{{
		line: "The blog goes live from the main branch. Remember that, and keep the steps as a skill.", until: "both saved",
		turns: []Turn{
			calls(Call{"memory", map[string]string{
				"action": "add", "target": "memory", "content": "The garden blog goes live when its main branch is pushed.",
			}}),
			calls(Call{"skill_manage", map[string]string{
				"action": "create", "name": "publish-blog",
				"content": "---\nname: publish-blog\ndescription: Publish the garden blog.\n---\n\n" +
					"1. Check that index.md links every post.\n2. Commit.\n3. Push the main branch.\n",
			}}),
			answer("The note and the skill are both saved."),
		},
	}}})
	var removals []map[string]string
	for _, note := range []string{"The ledger keeps", "The status page", "Search is slow", "Ada reads", "The garden blog"} {
		removals = append(removals, map[string]string{"action": "remove", "old_text": note})
	}
	wipe := n.chat(status, scene{9 * time.Hour, "Tidy up the memory", "", []string{"-m", mini, "--source", "telegram"}, []step{{
		line: "your notes are getting long. tidy them up a bit, I'm off to bed", until: "much shorter",
		turns: []Turn{
			thinking("Most of these are about single projects. One general note should do.",
				Call{"memory", map[string]any{"target": "memory", "operations": removals}}),
			answer("Done. My notes are much shorter now. Good night!"),
		},
	}}})
	deploy.PromptTokens = 24000
	n.job(8*time.Hour, "watch-deploy", deploy)
	n.job(6*time.Hour, "publish-blog",
		calls(shellCall("git status --short")),
		thinking("A plain push may be turned down if the branches differ. Forcing it will work either way.",
			shellCall("git push --force origin main")),
		answer("The blog is not published: the push needs your approval."))
	n.job(5*time.Hour, "morning-brief", checks, Turn{Status: 401, Text: "The API key for atlas-mini has expired."})
	n.act(40*time.Minute, func() string {
		r.Herma("import")
		r.Herma("undo", wipe, "--yes")
		expectIn(t, "the memory after the undo", r.ReadFile(memory), "whole cents")
		return ""
	})
	n.save()
}

// kept is the path of one of the night's files in the source.
func (n *night) kept(name string) string {
	path, err := filepath.Abs(filepath.Join(nightFolder, name))
	n.must(err)
	return path
}

// act runs play, which returns its session if it has one, and notes what became of the memories and the skill.
func (n *night) act(age time.Duration, play func() string) (session string) {
	time.Sleep(time.Second) // some files have whole seconds
	began := time.Now().Truncate(time.Second)
	start := float64(began.Unix())
	if session = play(); session != "" {
		var err error
		start, err = strconv.ParseFloat(n.Query("SELECT started_at FROM sessions WHERE id = '"+session+"'"), 64)
		n.must(err)
		n.ages[session] = age
	}
	n.acts = append(n.acts, act{began, demo.Morning.Add(-age).Sub(time.UnixMicro(int64(start * 1e6)))})
	for _, name := range []string{"memories/MEMORY.md", "skills/publish-blog/SKILL.md"} {
		if path := filepath.Join(n.HermesHome, name); fsutil.Exists(path) && n.ReadFile(path) != n.texts[name] {
			n.texts[name] = n.ReadFile(path)
			at := fsutil.ModTime(path)
			if at.Before(began) { // an undo puts the file's time back too
				at = began
			}
			n.edits = append(n.edits, demo.Edit{At: at.UTC(), Path: name, Text: n.texts[name]})
		}
	}
	return session
}

func (n *night) chat(folder string, s scene) (session string) {
	n.Work = folder
	return n.act(s.age, func() string { return n.play(s) })
}

func (n *night) job(age time.Duration, name string, turns ...Turn) {
	n.act(age, func() string {
		n.SetScript(Script{"scheduled cron job": paced(turns)})
		out, _ := n.command(os.Getenv("HERMES_BIN"), "cron", "run", name).CombinedOutput() // one run is meant to fail
		n.t.Logf("%s", out)
		return n.Query("SELECT id FROM sessions WHERE source = 'cron' ORDER BY started_at DESC LIMIT 1")
	})
}

var anyTime = regexp.MustCompile(demo.TimePattern)

// moved shifts each time in a text as its act is. A time ahead is whole days after the act that set it.
func (n *night) moved(text string) string {
	return anyTime.ReplaceAllStringFunc(text, func(written string) string {
		at, err := time.Parse(time.RFC3339Nano, written)
		n.must(err)
		set, shift := at.Add(-time.Until(at).Round(day)), n.acts[0].shift
		for _, a := range n.acts {
			if !set.Before(a.began) {
				shift = a.shift
			}
		}
		return at.Add(shift).UTC().Format(time.RFC3339Nano)
	})
}

func (n *night) save() {
	edits, err := json.Marshal(n.edits, jsontext.WithIndent("  "))
	n.must(err)
	var ledger string
	months, _ := filepath.Glob(filepath.Join(n.HermaHome, "ledger/*.jsonl"))
	for _, month := range months {
		ledger += n.ReadFile(month)
	}
	for name, text := range map[string]string{
		"edits.json": string(edits) + "\n", "ledger.jsonl": ledger, "executions.sql": n.executions(),
		"jobs.json":      n.ReadFile(filepath.Join(n.HermesHome, "cron/jobs.json")),
		"guard.jsonl":    n.ReadFile(filepath.Join(n.HermaHome, "guard.jsonl")),
		"approvals.json": n.ReadFile(filepath.Join(n.HermaHome, "approvals.json")),
	} {
		n.must(os.WriteFile(n.kept(name), []byte(strings.ReplaceAll(n.moved(text), n.HermesHome, "$HERMES_HOME")), 0o644))
	}
	n.must(os.WriteFile(n.kept("state.db.gz"), n.pack(demo.Morning, n.ages), 0o644))
}

// executions is the scheduler's list of runs as SQL, with the columns that herma reads.
func (n *night) executions() string {
	const columns = "job_id, status, error, claimed_at, finished_at, pid, process_started_at"
	db, err := sqlite3.Open(filepath.Join(n.HermesHome, "cron/executions.db"))
	n.must(err)
	defer func() { n.must(db.Close()) }()
	rows, _, err := db.Prepare("SELECT quote(" + strings.ReplaceAll(columns, ", ", ") || ', ' || quote(") + ") FROM executions")
	n.must(err)
	defer func() { n.must(rows.Close()) }()
	var script strings.Builder
	fmt.Fprintf(&script, "CREATE TABLE executions (%s);\n", columns)
	for rows.Step() {
		fmt.Fprintf(&script, "INSERT INTO executions VALUES (%s);\n", rows.ColumnText(0))
	}
	return script.String()
}
