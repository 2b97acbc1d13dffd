package report

import (
	"slices"

	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// usage is what totals count of a session: all of it, less what another log of the same session accounts for.
type usage struct {
	identity store.Identity
	slots    []summary.Slot
	models   []modelUsage
	// estimated says that the tokens which the other log accounts for are not known exactly.
	estimated bool
}

type modelUsage struct {
	ModelSpend
	// before[i] is the fraction of the spend that falls before slot i. The last one is 1.
	before []float64
}

// usageOf spreads each model's spend over the session's slots. There is no slot if nothing is left to count.
func usageOf(s Session) usage {
	stored := s.stored
	u := usage{identity: stored.Identity(), slots: stored.Summary.Activity}
	if len(u.slots) == 0 {
		u.slots = []summary.Slot{{At: s.StartedAt.Truncate(summary.SlotLength)}}
	}
	if stored.Overlap != nil {
		u.slots = summary.Without(u.slots, stored.Overlap.Activity)
	}
	for _, model := range s.Models {
		if stored.Overlap != nil {
			common := commonShare(stored, model.Model)
			model.Spend = model.share(common, 1)
			u.estimated = u.estimated || common < 1
		}
		if stored.Overlap == nil || model.Tokens > 0 {
			u.models = append(u.models, modelUsage{ModelSpend: model})
		}
	}
	if len(u.slots) == 0 && len(u.models) > 0 {
		u.slots = []summary.Slot{{At: s.LastActiveAt.Truncate(summary.SlotLength)}}
	}
	for i, model := range u.models {
		u.models[i].before = spread(u.slots, stored.Spans, model.Model)
	}
	return u
}

func compareSlots(a, b summary.Slot) int { return a.At.Compare(b.At) }

// commonShare is the fraction of a model's tokens that the overlapping log counts too. Hermes keeps only totals, so
// where both copies have used more since, it goes by their messages and calls.
func commonShare(s *store.Session, model string) float64 {
	other := s.Overlap.With
	own, theirs := tokensOf(s, model), tokensOf(other, model)
	if own == 0 || own == theirs {
		return 1
	}
	common := weightOf(s.Overlap.Activity...)
	ownPart := common / weightOf(s.Summary.Activity...)
	if ownPart == 1 || common == weightOf(other.Summary.Activity...) { // one of the two did not go on
		return min(1, theirs/own)
	}
	return min(ownPart, theirs/own*common/weightOf(other.Summary.Activity...))
}

func tokensOf(s *store.Session, model string) float64 {
	for _, m := range s.Summary.Models {
		if m.Name == model {
			return float64(m.Usage.Total())
		}
	}
	return 0
}

func weightOf(slots ...summary.Slot) (weight float64) {
	for _, slot := range slots {
		weight += float64(slot.Messages + slot.ToolCalls)
	}
	return weight
}

// spread returns modelUsage.before. The tokens of a span go to the slots between its first and last call, in
// proportion to their messages and calls.
func spread(slots []summary.Slot, spans []store.Span, model string) []float64 {
	before := make([]float64, len(slots)+1)
	spans = slices.DeleteFunc(slices.Clone(spans), func(span store.Span) bool { return span.Model != model || span.Tokens <= 0 })
	if len(spans) == 0 {
		spans = []store.Span{{Tokens: 1}}
	}
	for _, span := range spans {
		from, to := slotsOf(slots, span)
		all := weightOf(slots[from:to]...)
		for i := from; i < to; i++ {
			part := 1 / float64(to-from)
			if all > 0 {
				part = weightOf(slots[i]) / all
			}
			before[i+1] += part * float64(span.Tokens)
		}
	}
	for i := range slots {
		before[i+1] += before[i]
	}
	for i := range before {
		before[i] /= before[len(slots)]
	}
	return before
}

// slotsOf returns the run of slots in which a span lies, or else the last slot before it.
func slotsOf(slots []summary.Slot, span store.Span) (from, to int) {
	if span.From.IsZero() {
		return 0, len(slots)
	}
	from, _ = slices.BinarySearchFunc(slots, summary.Slot{At: span.From.Truncate(summary.SlotLength)}, compareSlots)
	end := span.To.Truncate(summary.SlotLength).Add(summary.SlotLength)
	to, _ = slices.BinarySearchFunc(slots, summary.Slot{At: end}, compareSlots)
	if from >= to {
		from = max(0, to-1)
		to = from + 1
	}
	return from, to
}
