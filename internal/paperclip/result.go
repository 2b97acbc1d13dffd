package paperclip

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
	"herma/internal/view/report"
)

// Result is the outcome of a run, in Paperclip's shape.
type Result struct {
	ExitCode     *int    `json:"exitCode"`
	Signal       *string `json:"signal"`
	TimedOut     bool    `json:"timedOut"`
	ErrorMessage string  `json:"errorMessage,omitempty"`
	ErrorCode    string  `json:"errorCode,omitempty"`
	ErrorFamily  string  `json:"errorFamily,omitempty"`
	Summary      string  `json:"summary,omitempty"`

	SessionParams    Object `json:"sessionParams,omitempty"`
	SessionDisplayID string `json:"sessionDisplayId,omitempty"`
	ClearSession     bool   `json:"clearSession,omitzero"`

	Provider    string   `json:"provider,omitempty"`
	Model       string   `json:"model,omitempty"`
	BillingType string   `json:"billingType,omitempty"`
	Usage       *Usage   `json:"usage,omitzero"`
	UsageBasis  string   `json:"usageBasis"`
	CostUSD     *float64 `json:"costUsd"`

	ResultJSON Object `json:"resultJson"`
	// Recovery tells Paperclip that nothing has run, so that it may simply try again.
	Recovery Object `json:"executionRecovery,omitempty"`
}

// Usage counts as Paperclip's own adapters do: tokens written to the cache are input.
type Usage struct {
	Input  int64 `json:"inputTokens"`
	Output int64 `json:"outputTokens"`
	Cached int64 `json:"cachedInputTokens"`
}

// perRun keeps Paperclip from subtracting the session's previous run.
const perRun = "per_run"

// refusal is the result of a run whose Hermes never started.
func (j *job) refusal(code string, err error) *Result {
	j.log(textLine(errorMark, err.Error()))
	return &Result{ExitCode: new(1), ErrorCode: code, ErrorMessage: err.Error(), UsageBasis: perRun, ResultJSON: Object{},
		Recovery: Object{"kind": "bootstrap", "providerWorkStarted": false}}
}

func (j *job) cancelled(result *Result) *Result {
	result.ResultJSON["executionCancellation"] = Object{"state": "acknowledged"}
	return result
}

// conclude books and records a run.
func (j *job) conclude(at *attempt, began time.Time) *Result {
	r := &Result{UsageBasis: perRun, TimedOut: at.timedOut}
	if signal := at.Signal(); signal != "" {
		r.Signal = &signal
	} else {
		r.ExitCode = new(at.State.ExitCode())
	}
	if len(at.Leftovers) > 0 {
		j.say("Ended what Hermes left running: %s.", strings.Join(lists.Distinct(at.Leftovers), ", "))
	}
	run := &Run{
		Version:    formatVersion,
		ID:         j.RunID,
		AgentID:    j.Agent.text("id"),
		Agent:      j.Agent.text("name"),
		CompanyID:  j.Agent.text("companyId"),
		IssueID:    j.taskID(),
		Issue:      j.Context.text("paperclipIssue.identifier", "paperclipWake.issue.identifier"),
		StartedAt:  began.UTC(),
		FinishedAt: j.Now().UTC(),
	}
	run.Outcome = j.judge(at, r)
	run.Spend = j.account(at, r)
	r.ResultJSON = Object{"result": r.Summary}
	if r.Summary != "" && run.Outcome == succeeded {
		// Without this, Paperclip withholds an answer that opens like "Let me".
		r.ResultJSON["finalResponse"] = Object{"final": true, "text": r.Summary}
	}
	if at.session != "" && j.config.persist {
		r.SessionParams, r.SessionDisplayID = Object{"sessionId": at.session}, at.session
	}
	// A session in which Hermes fails at once is not resumed. Otherwise a broken one would be resumed for ever.
	failedAtOnce := run.Outcome == failed && len(at.usage) == 0 && r.ErrorFamily == "" && r.ErrorCode != braked
	if run.Outcome == succeeded || failedAtOnce {
		j.dropResumePoint()
	}
	if err := j.record(run, at.sessions); err != nil {
		j.warn("the run is not in the record yet ('herma import' adds its session): %v", err)
	}
	// The first three are the built-in adapter's.
	r.ResultJSON["session_id"], r.ResultJSON["usage"], r.ResultJSON["cost_usd"] = at.session, r.Usage, r.CostUSD
	own := Object{
		"version":        formatVersion,
		"unpricedTokens": run.UnpricedTokens,
		"endedProcesses": at.Leftovers,
		"warnings":       j.warnings,
	}
	if len(run.Logs) > 0 {
		own["session"], own["headHash"], own["events"] = run.Logs[0].ID, run.Logs[0].Head, run.Logs[0].Events
		j.say("Recorded as %s, head %s. To check it: herma paperclip verify %s", run.Logs[0].ID, run.Logs[0].Head, run.ID)
	}
	r.ResultJSON["herma"] = own
	usage, cost := cmp.Or(r.Usage, &Usage{}), ""
	if r.CostUSD != nil {
		cost = strconv.FormatFloat(*r.CostUSD, 'f', -1, 64)
	}
	j.log(fieldsLine("result", run.Outcome, fmt.Sprint(usage.Input), fmt.Sprint(usage.Output), fmt.Sprint(usage.Cached),
		cost, r.ErrorMessage))
	return r
}

// The outcomes of a run.
const (
	succeeded = "succeeded"
	failed    = "failed"
	timedOut  = "timedOut"
	cancelled = "cancelled"
	limited   = "turnLimit"
)

// braked is the error code of a run that a limit, a pause or a stop has ended.
const braked = "herma_stopped"

// judge says how a run ended, and fills in its answer or its error.
func (j *job) judge(at *attempt, r *Result) (outcome string) {
	switch {
	case at.timedOut:
		r.ErrorCode = "timeout"
		r.ErrorMessage = fmt.Sprintf("Hermes was stopped after %s (timeoutSec)", j.config.timeout)
		return timedOut
	case at.Stopped:
		r.ErrorCode, r.ErrorMessage = "cancelled", "The run was cancelled"
		return cancelled
	case at.limited:
		r.Summary = j.known.Masker().Replace(at.answer)
		r.ErrorCode, r.ErrorMessage = "max_turns_exhausted",
			"Hermes reached its limit of steps (maxIterations) before it finished"
		return limited
	case !at.State.Success(), at.session == "" && at.named == "": // it exits 0 when it refuses --worktree
		reason := j.redactor.Text(reasonIn(at.stdout, at.stderr), nil)
		how := "with " + at.State.String()
		if at.State.Success() {
			how = "before it began to work"
		}
		r.ErrorCode = "hermes_failed"
		r.ErrorMessage = strings.TrimSuffix("Hermes ended "+how+": "+reason, ": ")
		r.ErrorFamily = familyOf(reason)
		return failed
	case at.session == "":
		j.warn("Hermes saved no session in %s, so the answer is what it printed, and no tokens are booked. "+
			"If it uses another home, name that in env.HERMES_HOME", j.home.Database())
		at.answer = at.stdout
	}
	r.Summary = j.known.Masker().Replace(at.answer)
	if summary.IsStop(at.answer) { // Hermes takes a brake's reply for the model's, and exits 0
		r.ErrorCode, r.ErrorMessage = braked, r.Summary
		return failed
	}
	return succeeded
}

var (
	chatter = lazy.Regexp(`(?m)^\s*(?:session_id: |↻ ).*$|^usage: .*(?:\n +.*)*`)
	quota   = lazy.Regexp(`(?i)(?:HTTP|error code:?|status(?: code)?:?) 402\b|insufficient[_ ](?:quota|credits)|` +
		`credits? exhausted|exceeded your current quota`)
	transient = lazy.Regexp(
		`(?i)(?:HTTP|error code:?|status(?: code)?:?) (?:429|50[0234]|529)\b|rate.?limit|overloaded|connection error`)
)

// reasonIn takes the last lines of both streams, for Hermes's releases differ on which gets the reason.
func reasonIn(streams ...string) string {
	const mostLines, mostBytes = 4, 1000
	var kept []string
	for _, text := range streams {
		lines := strings.FieldsFunc(chatter().ReplaceAllString(text, ""), func(r rune) bool { return r == '\n' })
		last := strings.TrimSpace(strings.Join(lines[max(0, len(lines)-mostLines):], "\n"))
		kept = append(kept, strings.ToValidUTF8(last[:min(len(last), mostBytes)], ""))
	}
	return strings.TrimSpace(strings.Join(kept, "\n"))
}

// familyOf tells Paperclip whether waiting may help.
func familyOf(reason string) string {
	switch {
	case quota().MatchString(reason):
		return "provider_quota"
	case transient().MatchString(reason):
		return "transient_upstream"
	}
	return ""
}

// account fills in the tokens and the cost. A cost that leaves tokens out is not the cost.
func (j *job) account(at *attempt, r *Result) report.Spend {
	config := settings.Load(j.Store.Dir())
	for _, fault := range config.Faults {
		j.warn("a setting is not applied: %v", fault)
	}
	money := map[string]store.Money{}
	for model, price := range convert.Prices(&statedb.Session{Usage: at.usage}) {
		money[model] = store.Money{USD: price.USD, Tokens: price.Tokens}
	}
	spend, _ := report.Priced(convert.TokensOf(at.usage), money, config.Prices)
	r.Provider, r.Model = at.provider, j.config.model
	if r.Provider == "" && j.route.Provider != auto {
		r.Provider = j.route.Provider
	}
	if at.session == "" {
		return spend
	}
	u := spend.Usage
	r.Usage, r.BillingType = &Usage{Input: u.Input + u.CacheWrite, Output: u.Output, Cached: u.CacheRead}, "unknown"
	if i := slices.IndexFunc(at.usage, func(u statedb.Usage) bool { return u.Task == "" }); i >= 0 {
		r.Model = cmp.Or(r.Model, at.usage[i].Model)
	}
	if spend.UnpricedTokens == 0 && spend.CostUSD != nil {
		r.CostUSD, r.BillingType = spend.CostUSD, "metered_api"
		if *r.CostUSD == 0 && slices.ContainsFunc(at.usage, func(u statedb.Usage) bool { return u.CostStatus == "included" }) {
			r.BillingType = "subscription_included"
		}
	}
	return spend
}
