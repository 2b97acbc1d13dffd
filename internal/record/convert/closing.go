package convert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"herma/internal/hermes/statedb"
	"herma/internal/record/eventlog"
	"herma/internal/record/scrub"
)

// close makes the costs and the end, which hold all that Hermes may still change.
func (c *converter) close(s *statedb.Session) {
	costs := map[string]*eventlog.Cost{}
	for _, u := range s.Usage {
		usage := tokens(u)
		if usage.Total() == 0 {
			continue
		}
		cost := costs[modelName(u)]
		if cost == nil {
			cost = &eventlog.Cost{
				Model:  modelName(u),
				Native: eventlog.CostNative{Aggregate: true, APICallCount: new(int64), Auxiliary: map[string]eventlog.Usage{}},
			}
			costs[cost.Model] = cost
		}
		cost.Usage = cost.Usage.Plus(usage)
		cost.Native.ReasoningTokens += count(u.Reasoning)
		if u.Calls <= 0 { // Hermes 0.9 counts none, nor does the upgrade from it
			cost.Native.APICallCount = nil
		} else if cost.Native.APICallCount != nil {
			*cost.Native.APICallCount += count(u.Calls)
		}
		if u.Task != "" {
			cost.Native.Auxiliary[word(u.Task)] = cost.Native.Auxiliary[word(u.Task)].Plus(usage)
		}
	}
	for _, model := range slices.Sorted(maps.Keys(costs)) {
		c.out.Closing = append(c.out.Closing, costs[model])
	}
	end := &eventlog.End{
		Reason:      "messages-end",
		Synthesized: true,
		Native:      eventlog.EndNative{Title: s.Title, Undone: c.copyFilter.undoneRanges()},
	}
	c.out.ClosedAt = c.now
	if at, ended := toTime(s.EndedAt); ended {
		c.out.ClosedAt = at
		end.Reason = cmp.Or(s.EndReason, "ended")
		end.Synthesized = false
	}
	c.out.Closing = append(c.out.Closing, end)
	for _, payload := range c.out.Closing {
		scrub.Payload(payload, c.redactor, nil)
	}
}

func modelName(u statedb.Usage) string { return cmp.Or(u.Model, "unknown") }

// count keeps a damaged number from spoiling every total.
func count(n int64) int64 {
	if n < 0 || n > 1<<48 {
		return 0
	}
	return n
}

func tokens(u statedb.Usage) eventlog.Usage {
	return eventlog.Usage{
		Input:      count(u.Input),
		Output:     count(u.Output),
		CacheRead:  count(u.CacheRead),
		CacheWrite: count(u.CacheWrite),
	}
}

// Price is Hermes's own figure for a model, and the tokens that it covers.
type Price struct {
	USD    float64
	Tokens int64
}

// Prices returns Hermes's figures by model. A model that it could not price is left out:
// its zero does not mean free.
func Prices(s *statedb.Session) map[string]Price {
	prices := map[string]Price{}
	for _, u := range s.Usage {
		if usd, known := u.USD(); known {
			sum := prices[modelName(u)]
			prices[modelName(u)] = Price{sum.USD + usd, sum.Tokens + tokens(u).Total()}
		}
	}
	return prices
}

// Span is tokens that a model used between two moments, which are zero if Hermes does not tell them.
type Span struct {
	Model    string
	Tokens   int64
	From, To time.Time
}

// Spans returns when the models were used, or nil if Hermes tells that of none.
func Spans(s *statedb.Session) (spans []Span) {
	dated := false
	for _, u := range s.Usage {
		span := Span{Model: modelName(u), Tokens: tokens(u).Total()}
		from, fromOK := toTime(u.FirstSeen)
		to, toOK := toTime(u.LastSeen)
		// An upgrade of Hermes fills both times in from the session's start, which says nothing of its calls.
		filledIn := u.FirstSeen == s.StartedAt && u.LastSeen == s.StartedAt
		if fromOK && toOK && u.FirstSeen > 0 && !to.Before(from) && !filledIn {
			span.From, span.To, dated = from, to, true
		}
		spans = append(spans, span)
	}
	if !dated {
		return nil
	}
	return spans
}
