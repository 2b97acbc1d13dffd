//go:build e2e && linux

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes/hermestest"
)

// ntfy is a real ntfy server with one topic.
type ntfy struct {
	rig     *Rig
	address string
}

func (r *Rig) newNtfy() ntfy {
	r.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	n := ntfy{r, listener.Addr().String()}
	r.must(listener.Close())
	server := r.command("ntfy", "serve", "--listen-http", n.address)
	r.must(server.Start())
	r.t.Cleanup(func() { _ = server.Wait() })
	r.Await("ntfy to listen", func() bool { return fetchText("http://"+n.address+"/v1/health", "") != "" })
	return n
}

func (n ntfy) route() string { return "ntfy://" + n.address + "/alerts?scheme=http" }

func (n ntfy) messages() (texts []string) {
	// A poll counts against ntfy's limit of requests.
	time.Sleep(2 * time.Second)
	for line := range strings.Lines(fetchText("http://"+n.address+"/alerts/json?poll=1", "")) {
		var event struct {
			Message string `json:"message"`
		}
		n.rig.must(json.Unmarshal([]byte(line), &event))
		texts = append(texts, event.Message)
	}
	return texts
}

// await waits until each of the patterns has arrived, and returns all that has.
func (n ntfy) await(patterns ...string) (all string) {
	n.rig.t.Helper()
	defer func() {
		if n.rig.t.Failed() {
			n.rig.t.Logf("ntfy has:\n%s", all)
		}
	}()
	n.rig.Await(fmt.Sprint("alerts about ", patterns), func() bool {
		all = strings.Join(n.messages(), "\n---\n")
		return !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(all) })
	})
	return all
}

// fetchText returns "" unless the answer is good.
func fetchText(address, token string) string {
	request, _ := http.NewRequest(http.MethodGet, address, nil)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// addDueJobs has Hermes make cron jobs that are due at once. Each is the arguments of its create_job.
func (r *Rig) addDueJobs(jobs ...hermestest.Fields) {
	r.t.Helper()
	const create = `import json, sys
from cron.jobs import create_job, trigger_job
for job in json.loads(sys.argv[1]):
    trigger_job(create_job(**{"schedule": "every 60m", "prompt": "", **job})["id"])`
	r.run(r.command(filepath.Join(filepath.Dir(os.Getenv("HERMES_BIN")), "python"), "-c", create, hermestest.JSON(jobs)))
}

func stopGently(cmd *exec.Cmd) {
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_, _ = cmd.Process.Wait()
}

func TestEachKindOfProblemReachesNtfy(t *testing.T) {
	t.Parallel()
	loop := slices.Repeat([]Turn{{Calls: []Call{shellCall("echo same")}}}, 12)
	r := newRig(t, Script{
		"use a bad key": {{Status: 401, Text: "bad key"}},
		"go in circles": append(loop, Turn{Text: "Done."}),
		"touch it":      {{Calls: []Call{shellCall("touch marker")}}, {Text: "Done."}},
	})
	irc, server := r.NewIRC(r.HermesHome), r.newNtfy()
	r.Configure("security:\n  approval:\n    denylist: ['touch marker']\n")
	r.WriteFile(filepath.Join(r.HermesHome, "memories/MEMORY.md"), "one\n§\ntwo")
	r.WriteFile(filepath.Join(r.HermesHome, "scripts/fail.sh"), "echo MEDIA:/etc/hostname >&2; exit 3\n")
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "notify:\n  to: ['hermes:irc', '${NTFY}']\n")
	r.Env = []string{"NTFY=" + server.route(), "PATH=" + filepath.Dir(os.Getenv("HERMES_BIN")) + ":" + os.Getenv("PATH")}
	r.addDueJobs(hermestest.Fields{"name": "brief", "prompt": "use a bad key"},
		hermestest.Fields{"name": "watch", "script": "fail.sh", "no_agent": true})
	r.Herma("guard", "install")
	_, kill := r.Gateway()
	irc.Say("ada", "use a bad key")
	irc.Say("bo", "go in circles")
	r.Await("the loop to end", func() bool { // Hermes 0.22 halts it after five calls
		heard := irc.Heard("bo")
		return strings.Contains(heard, "Done.") || strings.Contains(heard, "I stopped retrying")
	})
	irc.Say("bo", "/new")
	irc.Hear("bo", "\n")
	irc.Say("bo", "touch it")
	irc.Hear("bo", "Done.")
	up := r.HermaCommand("up", "--listen", "127.0.0.1:0")
	page, err := url.Parse(r.Start(up))
	r.must(err)
	server.await(`cron job "brief" failed.*\nDetail: .*401`, `cron job "watch" failed`, `died on an error`,
		`Id: run-loop:`, `Id: guard-block:`)
	irc.Hear("#home", "Id: guard-block:")
	if heard := irc.Heard("#home"); strings.Contains(heard, "MEDIA") || strings.Contains(heard, "brief") {
		t.Errorf("the agent's text went through Hermes:\n%s", heard)
	}

	token := strings.TrimSpace(r.ReadFile(filepath.Join(r.HermaHome, "metrics.token")))
	metrics := fetchText("http://"+page.Host+"/metrics", token)
	check := r.command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	r.run(check)
	rules, err := filepath.Abs("../examples/prometheus/herma.rules.yml")
	r.must(err)
	r.run(r.command("promtool", "check", "rules", rules))
	used := regexp.MustCompile(`herma_\w+`).FindAllString(r.ReadFile(rules), -1)
	for _, name := range append(used, `herma_spent_tokens{profile="default",window="24h"} `, `name="brief"} 0`) {
		if !strings.Contains(metrics, name) {
			t.Errorf("the metrics lack %s:\n%s", name, metrics)
		}
	}
	if fetchText("http://"+page.Host+"/api/sessions", token) != "" || fetchText("http://"+page.Host+"/metrics", "") != "" {
		t.Error("the token of the metrics opens the record, or is not needed")
	}

	// A "hermes send" that still ran could mend the index.
	r.Await("all alerts to be sent", func() bool { return !strings.Contains(r.Herma("notify", "log"), "waiting") })
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "notify:\n  to: ['${NTFY}']\n")
	kill()
	r.must(os.RemoveAll(filepath.Join(r.HermesHome, "memories")))
	const spoilIndex = `import sqlite3, sys
sqlite3.connect(sys.argv[1]).executescript("UPDATE messages_fts_data SET block = x'ffffffffffffffff'")`
	r.run(r.command("python3", "-c", spoilIndex, filepath.Join(r.HermesHome, "state.db")))
	server.await(`Id: gateway-dead`, `Id: database-index`, `Id: lost:memories`)

	// What the alerts say to do must work.
	stopGently(up)
	r.run(r.command(os.Getenv("HERMES_BIN"), "sessions", "repair"))
	r.Herma("up", "--once")
	server.await(`OVER: the search index`)
	r.must(os.RemoveAll(r.HermesHome))
	_ = r.HermaCommand("up", "--once").Run()
	all := server.await(`is gone.*\nTo do: .*herma restore`)
	if told := strings.Count(all, `SERIOUS: cron job "brief" failed`); told != 1 {
		t.Errorf("a problem was told %d times:\n%s", told, all)
	}
	r.Herma(strings.Fields(regexp.MustCompile(`is gone.*\nTo do: .*herma (restore .*)`).FindStringSubmatch(all)[1])...)
	r.ReadFile(filepath.Join(r.HermesHome, "cron/jobs.json"))
}

// HERMA_SOAK=1h makes this an hour, with a restart of the gateway every ten minutes.
func TestAHealthyHomeSendsNothing(t *testing.T) {
	t.Parallel()
	soak, err := time.ParseDuration(cmp.Or(os.Getenv("HERMA_SOAK"), "5s"))
	r := newRig(t, Script{"report": {{Calls: []Call{shellCall("date")}}, {Text: "All is well."}}})
	r.must(err)
	var alerts, beats atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); request.URL.Path == "/ping" {
			beats.Add(1)
		} else {
			alerts.Add(1)
			t.Logf("%s", body)
		}
	}))
	defer hook.Close()
	irc := r.NewIRC(r.HermesHome)
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"),
		fmt.Sprintf("notify: {to: %s/hook, heartbeat: %[1]s/ping}\n", hook.URL))
	r.addDueJobs(hermestest.Fields{"name": "often", "prompt": "report", "schedule": "every 2m"},
		hermestest.Fields{"name": "once", "prompt": "report", "repeat": 1})
	r.Herma("guard", "install")
	r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0"))
	for end := time.Now().Add(soak); time.Now().Before(end); {
		gateway, _ := r.Gateway()
		irc.Say("ada", "report")
		irc.Hear("ada", "All is well.")
		time.Sleep(min(10*time.Minute, time.Until(end)))
		r.Await("the jobs to end", func() bool {
			jobs := r.Herma("jobs", "--json")
			return strings.Contains(jobs, `"outcome": "ok"`) && !strings.Contains(jobs, `"outcome": "running"`)
		})
		stopGently(gateway)
		irc.Forget()
	}
	r.Herma("health")
	r.Herma("up", "--once") // which tells at once what "up" may still be holding back
	if alerts.Load() > 0 || beats.Load() == 0 {
		t.Errorf("%d alerts and %d heartbeats", alerts.Load(), beats.Load())
	}
}

func TestThePageLeadsWithHealthAndAWatcherHearsOfIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	_, r.Env = r.serveBucket()
	db := hermestest.New(t, "0.19.0")
	db.Now = float64(time.Now().Unix())
	db.Row("user", "Summarise the logs", "", "")
	db.Row("assistant", "(empty)", "", "")
	db.Close()
	r.must(os.Rename(db.Path, filepath.Join(r.HermesHome, "state.db")))
	job := hermestest.Fields{"id": "a1", "name": "<b>brief</b>", "last_status": "error", "last_error": "HTTP 401: bad key"}
	r.WriteFile(filepath.Join(r.HermesHome, "cron/jobs.json"), hermestest.JSON([]any{job}))
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0", "--push", "s3://bucket/fleet", "--host", "web-1")))
	b.WaitOnScreen(".health .finding", `cron job "<b>brief</b>" failed`)
	b.WaitFor(".session-row .tag.bad", "no reply")
	b.Screenshot("health")

	watcher := *r
	watcher.HermaHome, watcher.HermesHome = t.TempDir(), filepath.Join(t.TempDir(), "none")
	var found []byte
	r.Await("the watcher to hear of the problem", func() bool {
		watcher.Herma("pull", "s3://bucket/fleet")
		found, _ = watcher.HermaCommand("health").Output()
		return strings.Contains(string(found), "the host web-1 has")
	})
	if !strings.Contains(string(found), "cron job a1 failed") || strings.Contains(string(found), "no Hermes home") {
		t.Errorf("%s", found)
	}

	db = hermestest.Open(t, filepath.Join(r.HermesHome, "state.db"))
	db.Session, db.Now = "s", float64(time.Now().Unix())
	db.Turn("Again", "Here it is.")
	job["last_status"] = "ok"
	r.WriteFile(filepath.Join(r.HermesHome, "cron/jobs.json"), hermestest.JSON([]any{job}))
	b.WaitFor(".tile", "No problem found")
}
