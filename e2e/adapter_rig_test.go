//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

type object = map[string]any

// An Employee is an agent that runs through the adapter's package, with no Paperclip server.
type Employee struct {
	*Rig
	ID, Package string
	Config      object
	// Session is what Paperclip would keep: that of the latest run that succeeded.
	Session string
}

func (r *Rig) Employee(config object) *Employee {
	dir := filepath.Join(r.Home, "adapter")
	r.Herma("paperclip", "package", dir)
	e := &Employee{Rig: r, ID: rand.Text(), Package: dir, Config: object{"hermesCommand": os.Getenv("HERMES_BIN")}}
	maps.Copy(e.Config, config)
	return e
}

// Heartbeat is what the adapter gave Paperclip in one run.
type Heartbeat struct {
	ID      string
	Entries []struct {
		Kind, Name, Text, Content string
		IsError                   bool
		Input                     object
	}
	Meta struct {
		CommandArgs []string
		Prompt      string
	}
	Result struct {
		ExitCode                                          int
		TimedOut                                          bool
		ErrorMessage, ErrorCode, Summary, Provider, Model string
		SessionDisplayID                                  string
		Usage                                             Tokens
		CostUSD                                           *float64
		ResultJSON                                        struct {
			ExecutionCancellation struct{ State string }
			Herma                 struct {
				HeadHash                 string
				EndedProcesses, Warnings []string
			}
		}
	}
}

// Tokens are as Paperclip books them.
type Tokens struct{ InputTokens, CachedInputTokens, OutputTokens int }

func (t Tokens) plus(u Tokens) Tokens {
	return Tokens{t.InputTokens + u.InputTokens, t.CachedInputTokens + u.CachedInputTokens, t.OutputTokens + u.OutputTokens}
}

// TokensIn adds up what state.db has for the sessions that meet a condition.
func (r *Rig) TokensIn(where string) (t Tokens) {
	r.t.Helper()
	sums := r.Query(
		"SELECT sum(input_tokens) || ' ' || sum(cache_read_tokens) || ' ' || sum(output_tokens) FROM session_model_usage WHERE " + where,
	)
	if _, err := fmt.Sscan(sums, &t.InputTokens, &t.CachedInputTokens, &t.OutputTokens); err != nil || t.OutputTokens == 0 {
		r.t.Fatalf("state.db has no tokens where %s", where)
	}
	return t
}

const serverSecret, runToken = "signing-secret-of-the-server", "token-of-this-one-run-4f9a"

// Wake runs the agent on its issue. More is added to the context of the run.
func (e *Employee) Wake(task string, more object) *Heartbeat {
	e.t.Helper()
	run := object{"runId": rand.Text(), "authToken": runToken, "config": e.Config,
		"agent":   object{"id": e.ID, "companyId": "company", "name": "Ada"},
		"runtime": object{"sessionParams": object{"sessionId": e.Session}},
		"context": object{"taskId": "issue-" + e.ID, "paperclipWorkspace": object{"cwd": e.Work},
			"paperclipIssue":       object{"identifier": "ACM-1", "title": "A task", "description": task},
			"paperclipWakeComment": object{"id": "comment", "body": fmt.Sprintf("%.100s", task)}}}
	maps.Copy(run, more)
	input, err := json.Marshal(run)
	e.must(err)
	host, err := filepath.Abs("testdata/adapter_host.mjs")
	e.must(err)
	cmd := e.command("node", host, e.Package)
	cmd.Dir = e.Home
	cmd.Stdin = strings.NewReader(string(input))
	cmd.Env = append(cmd.Env, "PAPERCLIP_AGENT_JWT_SECRET="+serverSecret)
	stdout, _ := e.run(cmd)
	beat := &Heartbeat{ID: run["runId"].(string)}
	e.must(json.Unmarshal([]byte(stdout), beat, json.MatchCaseInsensitiveNames(true)))
	if beat.Result.ErrorMessage == "" {
		e.Session = beat.Result.SessionDisplayID
	}
	return beat
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func expectIn(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.2000s", what, part, text)
		}
	}
}
