//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
)

const paperclipURL = "http://127.0.0.1:3100"

// startPaperclip starts the server that PAPERCLIP_DIR has in its node_modules, with its own PostgreSQL.
func (r *Rig) startPaperclip() {
	r.t.Helper()
	server := filepath.Join(os.Getenv("PAPERCLIP_DIR"), "node_modules/@paperclipai/server/dist/index.js")
	if _, err := os.Stat(server); err != nil {
		r.t.Fatalf("set PAPERCLIP_DIR to a folder in which npm installed paperclipai: %v", err)
	}
	cmd := r.command("node", server)
	cmd.Env = append(cmd.Env, "PAPERCLIP_HOME="+filepath.Join(r.Home, "paperclip"), "HOST=127.0.0.1", "PORT=3100",
		"SERVE_UI=true", "PAPERCLIP_AGENT_JWT_SECRET="+serverSecret, "PAPERCLIP_TELEMETRY_DISABLED=1",
		"PAPERCLIP_UPDATE_CHECK=0", "PAPERCLIP_ANNOUNCEMENTS_ENABLED=false", "PAPERCLIP_DB_BACKUP_ENABLED=false",
		"PAPERCLIP_MIGRATION_AUTO_APPLY=true", "PAPERCLIP_MIGRATION_PROMPT=never", "PAPERCLIP_OPEN_ON_LISTEN=false")
	// PostgreSQL refuses to run as root, which is what unshare -r makes of everybody.
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getgid(), Size: 1}}
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it stops its database
	r.must(cmd.Start())
	r.t.Cleanup(func() {
		_ = cmd.Wait()
		if r.t.Failed() {
			r.t.Logf("Paperclip's log ends:\n%s", log.Bytes()[max(0, log.Len()-3000):])
		}
	})
	r.Await("Paperclip to start", func() bool {
		body, _ := callPaperclip("GET", "health", nil)
		return strings.Contains(body, `"status":"ok"`)
	})
}

func callPaperclip(method, route string, body object) (string, error) {
	var content io.Reader
	if body != nil {
		data, _ := json.Marshal(body)
		content = bytes.NewReader(data)
	}
	request, _ := http.NewRequest(method, paperclipURL+"/api/"+route, content)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s: %s", method, route, response.Status, data)
	}
	return string(data), err
}

func api[T any](r *Rig, method, route string, body object) (answer T) {
	r.t.Helper()
	data, err := callPaperclip(method, route, body)
	r.must(err)
	r.must(json.Unmarshal([]byte(data), &answer, json.MatchCaseInsensitiveNames(true)))
	return answer
}

type paperclipRun struct {
	ID, Status, Error, SessionIDBefore, SessionIDAfter string
	UsageJSON                                          Tokens
	ResultJSON                                         struct{ Herma struct{ HeadHash string } }
}

func TestRealPaperclipEmploysHermes(t *testing.T) {
	t.Parallel()
	finish := shellCall(
		`curl -sS -o /dev/null -w 'status %{http_code}' -X PATCH "$PAPERCLIP_API_URL/api/issues/$PAPERCLIP_TASK_ID" ` +
			`-H "Authorization: Bearer $PAPERCLIP_API_KEY" -H "X-Paperclip-Run-Id: $PAPERCLIP_RUN_ID" -H "Content-Type: application/json" -d '{"status":"done"}'`,
	)
	const answer = "Let me report: the licence cost $499 a year.\n\n    price = 499"
	r := newRig(t, nil)
	r.SetScript(
		Script{"Price the licence": {{Think: "First a note.", Calls: []Call{writeCall("price.txt", "password=\"x\"\n499\n")}},
			{Calls: []Call{shellCall("cat missing.txt")}}, {Calls: []Call{finish}}, {Text: answer}}},
	)
	r.Herma("guard", "install")
	r.startPaperclip()
	type thing struct{ ID, Status string }
	company := "companies/" + api[thing](r, "POST", "companies", object{"name": "Acme"}).ID
	config := object{
		"hermesCommand":   os.Getenv("HERMES_BIN"),
		"maxIterations":   50,
		"timeoutSec":      300,
		"enabledToolsets": []string{"terminal", "file", "skills"},
	}
	// The agent is older than the adapter.
	agent := api[thing](r, "POST", company+"/agents",
		object{"name": "Ada", "adapterType": "hermes_local", "adapterConfig": config}).ID
	r.Herma("paperclip", "install")
	r.Herma("paperclip", "install") // as after an upgrade
	test := api[object](r, "POST", company+"/adapters/hermes_local/test-environment", object{"adapterConfig": config})
	expectIn(t, "27: the environment test", fmt.Sprint(test), "with the herma guard in place")
	expect(t, "its status", test["status"], "pass")
	expectIn(t, "the form", fmt.Sprint(api[object](r, "GET", "adapters/hermes_local/config-schema", nil)), "key:approvals")

	var runs []paperclipRun
	nextRun := func(status string) paperclipRun {
		t.Helper()
		var run thing
		r.Await("a run to be "+status, func() bool {
			if all := api[[]thing](r, "GET", company+"/heartbeat-runs?agentId="+agent, nil); len(all) > len(runs) {
				run = all[len(all)-len(runs)-1]
			}
			return run.Status != "" && run.Status != "queued" && (run.Status != "running" || status == "running")
		})
		runs = append(runs, api[paperclipRun](r, "GET", "heartbeat-runs/"+run.ID, nil))
		if run := runs[len(runs)-1]; run.Status != status {
			t.Fatalf("%+v", run)
		}
		return runs[len(runs)-1]
	}
	issue := "issues/" + api[thing](r, "POST", company+"/issues",
		object{"title": "Licence", "description": "Price the licence", "status": "todo", "assigneeAgentId": agent}).ID
	commented := func(text string) {
		t.Helper()
		r.Await("the comment "+text, func() bool {
			return slices.Contains(api[[]struct{ Body string }](r, "GET", issue+"/comments", nil), struct{ Body string }{text})
		})
	}
	first := nextRun("succeeded")
	commented(answer)
	expect(t, "the issue", api[thing](r, "GET", issue, nil).Status, "done")
	expect(t, "the first run's tokens", first.UsageJSON, r.TokensIn("1"))
	expectIn(t, "the linked skill", r.ReadFile(filepath.Join(r.HermesHome, "skills/paperclip/SKILL.md")), "name: paperclip")

	r.SetScript(Script{"And per month?": {{Calls: []Call{finish}}, {Text: "About 42."}}})
	api[thing](r, "POST", issue+"/comments", object{"body": "And per month?", "reopen": true})
	second := nextRun("succeeded")
	commented("About 42.")
	expect(t, "the sessions", r.Query("SELECT group_concat(id) FROM sessions"), second.SessionIDBefore)
	expect(t, "the resumed session", second.SessionIDAfter, first.SessionIDAfter)
	expect(t, "both runs' tokens", first.UsageJSON.plus(second.UsageJSON), r.TokensIn("1"))
	for _, run := range runs {
		r.Herma("paperclip", "verify", run.ID, "--head", run.ResultJSON.Herma.HeadHash)
	}
	expect(t, "the runs listed",
		strings.Count(r.Herma("paperclip", "runs", "--issue", "acm-1", "--agent", "Ada"), "succeeded"), 2)

	page := openBrowser(t, paperclipURL+"/ACM/agents/"+agent+"/runs/"+first.ID,
		func(string) {}) // its console is not ours to judge
	page.Do(chromedp.EmulateViewport(1400, 2400))
	page.Wait(`/Transcript \([1-9][\s\S]*\nprice = 499/.test(document.body.innerText)`) // the answer keeps its lines
	evaluate[bool](page, "!"+matching("[role=button]", "(3 calls)")+".click()")
	page.Wait(`/cat missing.txt → .*No such file/.test(document.body.innerText)`)
	page.Screenshot("paperclip-run")
	expect(t, "the raw marks on the page",
		evaluate[string](page, `String(document.body.innerText.match(/┊|💬|\[tool\]|tool_call/g))`), "null")

	// The package's own parser reads the log as Paperclip stored it, after its masking.
	r.WriteFile("log.jsonl", api[struct{ Content string }](r, "GET", "heartbeat-runs/"+first.ID+"/log", nil).Content)
	cards, _ := r.run(r.command("node", "-e", `const {parseStdoutLine} = require(process.argv[1]);
		const lines = fs.readFileSync('log.jsonl', 'utf8').trim().split('\n').flatMap(l => JSON.parse(l).chunk.split('\n'));
		console.log(lines.flatMap(l => parseStdoutLine(l, '')).filter(e => e.toolUseId).map(e => e.input ? Object.keys(e.input).sort() : e.isError).join(' '))`,
		filepath.Join(r.HermaHome, "paperclip/adapter/ui-parser.cjs")))
	expect(t, "6: the cards", cards, "content,path false command true command false\n")

	r.SetScript(Script{"Take your time": {{Calls: []Call{shellCall("echo $$ > " + r.Path("command.pid") + "; sleep 300")}}}})
	api[thing](r, "POST", issue+"/comments", object{"body": "Take your time", "reopen": true})
	third := nextRun("running")
	r.Await("the command", func() bool { _, err := os.Stat(r.Path("command.pid")); return err == nil })
	api[thing](r, "POST", "heartbeat-runs/"+third.ID+"/cancel", object{})
	r.expectGone("command.pid")
	r.Await("the cancelled run to be booked", func() bool {
		var booked Tokens
		for _, tokens := range api[[]Tokens](r, "GET", company+"/costs/by-agent", nil) {
			booked = booked.plus(tokens)
		}
		return booked == r.TokensIn("1")
	})
	expect(t, "the cents booked", api[object](r, "GET", company+"/costs/summary", nil)["spendCents"], 0.0)

	expectIn(t, "uninstall", r.Herma("paperclip", "uninstall"), "Uninstalled")
	expectIn(t, "uninstall again", r.Herma("paperclip", "uninstall"), "not installed")
}
