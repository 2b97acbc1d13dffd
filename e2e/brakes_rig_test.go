//go:build e2e && linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"herma/internal/guard/limits"
	"herma/internal/record/ledger"
)

// endless is a turn that never ends by itself, and whose results never repeat. Each call has about 1,000 tokens.
var endless = []Turn{{Calls: []Call{shellCall("date +%N")}, PromptTokens: 1000}}

// SetLimits replaces herma's settings. A token costs a thousandth of a cent.
func (r *Rig) SetLimits(section string) {
	r.t.Helper()
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "owners: [irc:ada]\n"+
		"prices: {scripted-large: {input: 10, output: 10, cacheRead: 10, cacheWrite: 10}}\nlimits: "+section+"\n")
}

// Requests adds up the model's request log, without the side calls, which offer no tools.
func (r *Rig) Requests() (sum ledger.Spend) {
	r.t.Helper()
	data, _ := os.ReadFile(r.scriptPath + ".requests") // there is none before the first request
	for line := range strings.Lines(string(data)) {
		var request struct {
			Tools      []any `json:"tools"`
			ToolConfig any   `json:"toolConfig"`
			Tokens     int64 `json:"scripted_tokens"`
		}
		if json.Unmarshal([]byte(line), &request) == nil && (len(request.Tools) > 0 || request.ToolConfig != nil) {
			sum = sum.Plus(ledger.Spend{Calls: 1, Tokens: request.Tokens})
		}
	}
	return sum
}

// expectRequests checks how many requests reach the model during a step.
func (r *Rig) expectRequests(what string, least, most int64, step func()) {
	r.t.Helper()
	before := r.Requests().Calls
	step()
	if got := r.Requests().Calls - before; got < least || got > most {
		r.t.Errorf("%s: %d requests, want %d to %d", what, got, least, most)
	}
}

// Ledger adds up the calls that passed the plugin.
func (r *Rig) Ledger() (sum ledger.Spend) {
	r.t.Helper()
	files, _ := filepath.Glob(filepath.Join(r.HermaHome, "ledger/*.jsonl"))
	for _, file := range files {
		for line := range strings.Lines(r.ReadFile(file)) {
			var entry ledger.Entry
			r.must(json.Unmarshal([]byte(line), &entry))
			if entry.Kind == ledger.Call {
				sum = sum.Plus(ledger.Spend{Calls: entry.Spend.Calls, Tokens: entry.Spend.Tokens})
			}
		}
	}
	return sum
}

func (r *Rig) LimitsStatus() (status limits.Status) {
	r.t.Helper()
	r.must(json.Unmarshal([]byte(r.Herma("limits", "--json")), &status))
	return status
}

// expectTotalsOfDatabase checks that today's total is just what state.db has, side calls included.
func (r *Rig) expectTotalsOfDatabase() {
	r.t.Helper()
	got := fmt.Sprint(r.LimitsStatus().Today.Tokens)
	if want := r.Query("SELECT sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens) " +
		"FROM session_model_usage"); got != want {
		r.t.Errorf("the ledger has %s tokens, and state.db %s", got, want)
	}
}

// childrenOf lists the herma processes that a Hermes keeps.
func childrenOf(parent int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(data)) {
			if pid, _ := strconv.Atoi(field); isChild(pid) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func isChild(pid int) bool {
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.HasSuffix(string(command), "guard\x00hook\x00serve\x00")
}

// Agents is one Python process that runs Hermes's agents on order.
type Agents struct {
	rig     *Rig
	cmd     *exec.Cmd
	orders  io.Writer
	answers *bufio.Reader
}

// An Order is a line for testdata/agents.py.
type Order struct {
	Prompt string `json:"prompt"`
	Mode   string `json:"mode"`
	Count  int    `json:"count"`
	Stream bool   `json:"stream"`
}

// An Answer is how one agent's turn ended.
type Answer struct {
	Session  string `json:"session"`
	Reply    string `json:"reply"`
	Streamed string `json:"streamed"`
}

func (r *Rig) Agents() *Agents {
	r.t.Helper()
	url := regexp.MustCompile(`http://\S+`).FindString(r.ReadFile(filepath.Join(r.HermesHome, "config.yaml")))
	script, err := filepath.Abs("testdata/agents.py")
	r.must(err)
	cmd := r.command(filepath.Join(filepath.Dir(os.Getenv("HERMES_BIN")), "python"), script, url)
	cmd.Env = append(cmd.Env, "HERMES_YOLO_MODE=1", "PYTHONPATH="+os.Getenv("HERMES_SDKS"), "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL="+strings.TrimSuffix(url, "/v1"), "AWS_ACCESS_KEY_ID=none", "AWS_SECRET_ACCESS_KEY=none")
	orders, err := cmd.StdinPipe()
	r.must(err)
	answers, theirs, err := os.Pipe()
	r.must(err)
	defer theirs.Close()
	cmd.ExtraFiles, cmd.Stderr = []*os.File{theirs}, r.t.Output()
	r.must(cmd.Start())
	r.t.Cleanup(func() { _, _ = cmd.Wait(), answers.Close() })
	return &Agents{rig: r, cmd: cmd, orders: orders, answers: bufio.NewReader(answers)}
}

// Run waits for the agents of one order.
func (a *Agents) Run(order Order) (answers []Answer) {
	a.rig.t.Helper()
	line, err := json.Marshal(order)
	a.rig.must(err)
	_, err = a.orders.Write(append(line, '\n'))
	a.rig.must(err)
	line, err = a.answers.ReadBytes('\n')
	a.rig.must(err)
	a.rig.must(json.Unmarshal(line, &answers))
	return answers
}

// Expect runs one agent, which must make just so many requests and end with a reply that holds the text.
func (a *Agents) Expect(order Order, requests int64, text string) (answer Answer) {
	a.rig.t.Helper()
	what := fmt.Sprint(order)
	a.rig.expectRequests(what, requests, requests, func() { answer = a.Run(order)[0] })
	expectIn(a.rig.t, what, answer.Reply, text)
	return answer
}
