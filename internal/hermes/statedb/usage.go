package statedb

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"herma/internal/hermes/sqlite"
)

// Usage is what one model used for one task, which is empty for the conversation itself.
type Usage struct {
	Model, Task                                     string
	Calls                                           int64 // 0 if not counted
	Input, Output, CacheRead, CacheWrite, Reasoning int64
	EstimatedUSD, ActualUSD                         float64
	CostStatus                                      string
	// FirstSeen and LastSeen are the epoch seconds of its first and its last call, or 0.
	FirstSeen, LastSeen float64
}

// USD is Hermes's own figure for the usage, if it has one.
func (u Usage) USD() (usd float64, known bool) {
	usd = cmp.Or(u.ActualUSD, u.EstimatedUSD)
	isFree := usd == 0 && slices.Contains([]string{"actual", "estimated", "included"}, u.CostStatus)
	return usd, isFree || usd > 0 && !math.IsInf(usd, 0)
}

const usageColumns = "model task api_call_count input_tokens output_tokens cache_read_tokens cache_write_tokens " +
	"reasoning_tokens estimated_cost_usd actual_cost_usd cost_status first_seen last_seen "

func readUsage(row *sqlite.Row) Usage {
	return Usage{
		Model: strings.ToValidUTF8(row.ColumnText(0), "\ufffd"), Task: strings.ToValidUTF8(row.ColumnText(1), "\ufffd"),
		Calls: row.ColumnInt64(2), Input: row.ColumnInt64(3), Output: row.ColumnInt64(4),
		CacheRead: row.ColumnInt64(5), CacheWrite: row.ColumnInt64(6), Reasoning: row.ColumnInt64(7),
		EstimatedUSD: row.ColumnFloat(8), ActualUSD: row.ColumnFloat(9), CostStatus: row.ColumnText(10),
		FirstSeen: row.ColumnFloat(11), LastSeen: row.ColumnFloat(12),
	}
}

// withRemainder adds what a session's own totals hold beyond its per-model rows, such as its use before an upgrade.
// The totals leave out side tasks, so only the rows without a task are taken off them.
func withRemainder(rows []Usage, totals Usage) []Usage {
	first := slices.IndexFunc(rows, func(u Usage) bool { return u.Task == "" })
	if first < 0 {
		return append(rows, totals)
	}
	rest := Usage{Model: cmp.Or(totals.Model, rows[first].Model), Calls: totals.Calls, Input: totals.Input, Output: totals.Output,
		CacheRead: totals.CacheRead, CacheWrite: totals.CacheWrite, Reasoning: totals.Reasoning}
	usd := cmp.Or(totals.ActualUSD, totals.EstimatedUSD)
	for _, row := range rows {
		if row.Task != "" {
			continue
		}
		rest.Calls = max(0, rest.Calls-row.Calls)
		rest.Input = max(0, rest.Input-row.Input)
		rest.Output = max(0, rest.Output-row.Output)
		rest.CacheRead = max(0, rest.CacheRead-row.CacheRead)
		rest.CacheWrite = max(0, rest.CacheWrite-row.CacheWrite)
		rest.Reasoning = max(0, rest.Reasoning-row.Reasoning)
		usd -= cmp.Or(row.ActualUSD, row.EstimatedUSD)
	}
	const roundingError = 1e-9
	if usd > roundingError && !math.IsInf(usd, 0) {
		rest.EstimatedUSD = usd
	}
	if totals.CostStatus == "included" { // any other status does not make tokens without a figure free
		rest.CostStatus = totals.CostStatus
	}
	hasTokens := rest.Input+rest.Output+rest.CacheRead+rest.CacheWrite > 0
	if !hasTokens && rest.EstimatedUSD == 0 {
		return rows
	}
	if !hasTokens && !slices.ContainsFunc(rows, func(u Usage) bool { return u.Model == rest.Model }) {
		rest.Model = rows[first].Model // a model without tokens is in no list, and its money would be lost
	}
	return append(rows, rest)
}
