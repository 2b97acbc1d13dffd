package ledger

import (
	"time"

	"herma/internal/record/eventlog"
)

// version is that of an entry.
const version = 1

// A Kind is what an entry tells of.
type Kind string

// The kinds.
const (
	// Call is a model call that passed the plugin.
	Call Kind = "call"
	// CatchUp is spending that state.db showed and the ledger lacked.
	CatchUp Kind = "catch-up"
	// Reprice gives an account's tokens the average price of Total, because the user's prices have changed.
	Reprice Kind = "reprice"
	// Stop is a model call that was refused.
	Stop Kind = "stop"
)

// Spend is an amount of what limits count. USD leaves out the tokens that have no price.
type Spend struct {
	Calls  int64   `json:"calls"`
	Tokens int64   `json:"tokens"`
	USD    float64 `json:"usd"`
}

// Plus adds two amounts.
func (s Spend) Plus(t Spend) Spend {
	return Spend{s.Calls + t.Calls, s.Tokens + t.Tokens, s.USD + t.USD}
}

// Beyond is what s has more than t, in each unit.
func (s Spend) Beyond(t Spend) Spend {
	const roundingError = 1e-7
	more := Spend{Calls: max(0, s.Calls-t.Calls), Tokens: max(0, s.Tokens-t.Tokens)}
	if s.USD-t.USD > roundingError {
		more.USD = s.USD - t.USD
	}
	return more
}

// AtRateOf is s with the dollars that its tokens cost at the average price of t, which must have tokens.
func (s Spend) AtRateOf(t Spend) Spend {
	s.USD = t.USD * float64(s.Tokens) / float64(t.Tokens)
	return s
}

// Times is a fraction of an amount.
func (s Spend) Times(share float64) Spend {
	return Spend{int64(float64(s.Calls) * share), int64(float64(s.Tokens) * share), s.USD * share}
}

// A Scope is who spends.
type Scope struct {
	Profile string `json:"profile"`
	// Job is the id of a cron job, or empty.
	Job string `json:"job,omitempty"`
}

// An Entry is a line of the ledger.
type Entry struct {
	Version int       `json:"version"`
	Kind    Kind      `json:"kind"`
	At      time.Time `json:"at"`
	// Writer names the open ledger that wrote the line, which has counted it already.
	Writer string `json:"writer"`
	Scope
	JobName string `json:"jobName,omitempty"`
	Session string `json:"session"`
	// Run names the run of a call or a stop, and Began is when that run made its first call.
	Run   string    `json:"run,omitempty"`
	Began time.Time `json:"began,omitzero"`

	Spend Spend `json:"spend,omitzero"`
	Metering
	// Prices identifies the user's table of prices by which the dollars were reckoned.
	Prices string `json:"prices,omitempty"`

	// Side says that a catch-up or a reprice is of side calls, and Total is what state.db showed of them, or of the others.
	Side  bool  `json:"side,omitzero"`
	Total Spend `json:"total,omitzero"`

	// Brake names what made a stop: a limit, "pause" or "stop". Stops with the same Cause are repeats.
	Brake string `json:"brake,omitempty"`
	Cause string `json:"cause,omitempty"`
	// Reason is the stop in words.
	Reason   string `json:"reason,omitempty"`
	Subagent bool   `json:"subagent,omitzero"`
}

// Metering says how well a model's use could be counted.
type Metering struct {
	Model string         `json:"model,omitempty"`
	Usage eventlog.Usage `json:"usage,omitzero"`
	// Unpriced says that some of the tokens have no price, and Unmetered that the provider reported no tokens.
	Unpriced  bool `json:"unpriced,omitzero"`
	Unmetered bool `json:"unmetered,omitzero"`
}
