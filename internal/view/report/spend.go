package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
)

// Spend is tokens and what they cost.
type Spend struct {
	Usage  eventlog.Usage `json:"usage"`
	Tokens int64          `json:"tokens"` // of all kinds
	// CostUSD is null when no token has a known price. It leaves out UnpricedTokens.
	CostUSD        *float64 `json:"costUsd"`
	UnpricedTokens int64    `json:"unpricedTokens"`
}

// ModelSpend is one model's part.
type ModelSpend struct {
	Model string `json:"model"`
	Spend
}

// Plus adds two spends.
func (s Spend) Plus(t Spend) Spend {
	sum := Spend{
		Usage: s.Usage.Plus(t.Usage), Tokens: s.Tokens + t.Tokens,
		CostUSD: cmp.Or(s.CostUSD, t.CostUSD), UnpricedTokens: s.UnpricedTokens + t.UnpricedTokens,
	}
	if s.CostUSD != nil && t.CostUSD != nil {
		sum.CostUSD = dollars(*s.CostUSD + *t.CostUSD)
	}
	return sum
}

// KnownUSD is the cost of the tokens whose price is known.
func (s Spend) KnownUSD() float64 { return *cmp.Or(s.CostUSD, new(float64)) }

// dollars drops the noise that adding floats leaves.
func dollars(usd float64) *float64 { return new(math.Round(usd*1e10) / 1e10) }

// share is the part of s between two fractions of it. Shares that meet add up to s exactly.
func (s Spend) share(from, to float64) Spend {
	part := func(n int64) int64 { return int64(math.Round(float64(n)*to) - math.Round(float64(n)*from)) }
	usage := eventlog.Usage{Input: part(s.Usage.Input), Output: part(s.Usage.Output),
		CacheRead: part(s.Usage.CacheRead), CacheWrite: part(s.Usage.CacheWrite)}
	out := Spend{Usage: usage, Tokens: usage.Total(), UnpricedTokens: usage.Total()}
	if s.CostUSD != nil {
		out.CostUSD = dollars(*dollars(*s.CostUSD * to) - *dollars(*s.CostUSD * from))
		out.UnpricedTokens = part(s.UnpricedTokens)
	}
	return out
}

// price takes the sender's figure if there is one, else the user's table where it lists the model, else Hermes's figure.
func price(model summary.Model, hermes store.Money, prices settings.Prices) Spend {
	u := model.Usage
	spend := Spend{Usage: u, Tokens: u.Total(), UnpricedTokens: u.Total()}
	rates, listed := prices[model.Name]
	if !listed || hermes.ByOwner {
		if hermes.Tokens > 0 || hermes.USD > 0 {
			spend.CostUSD, spend.UnpricedTokens = dollars(hermes.USD), max(0, spend.Tokens-hermes.Tokens)
		}
		return spend
	}
	for _, kind := range []struct {
		tokens int64
		rate   *float64
	}{{u.Input, rates.Input}, {u.Output, rates.Output}, {u.CacheRead, rates.CacheRead}, {u.CacheWrite, rates.CacheWrite}} {
		if kind.rate != nil {
			spend = spend.Plus(Spend{CostUSD: dollars(float64(kind.tokens) * *kind.rate / 1e6), UnpricedTokens: -kind.tokens})
		}
	}
	return spend
}

// OwnersMoney is a session's Money with the figures of a price table in place of Hermes's.
func OwnersMoney(s *store.Session, prices settings.Prices) map[string]store.Money {
	money := maps.Clone(s.Money)
	for _, model := range s.Summary.Models {
		if _, listed := prices[model.Name]; !listed {
			continue
		}
		if money == nil {
			money = map[string]store.Money{}
		}
		spend := price(model, money[model.Name], prices)
		money[model.Name] = store.Money{USD: spend.KnownUSD(), Tokens: spend.Tokens - spend.UnpricedTokens, ByOwner: true}
	}
	return money
}

// addModel adds to a model's entry, and keeps the most used model first.
func addModel(models []ModelSpend, name string, spend Spend) []ModelSpend {
	if i := slices.IndexFunc(models, func(m ModelSpend) bool { return m.Model == name }); i >= 0 {
		models[i].Spend = models[i].Plus(spend)
	} else {
		models = append(models, ModelSpend{name, spend})
	}
	slices.SortFunc(models, func(a, b ModelSpend) int {
		return cmp.Or(cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Model, b.Model))
	})
	return models
}

// Priced prices tokens by model, as a session's are priced. The most used model comes first.
func Priced(tokens map[string]eventlog.Usage, hermes map[string]store.Money, prices settings.Prices,
) (total Spend, models []ModelSpend) {
	for name, usage := range tokens {
		spend := price(summary.Model{Name: name, Usage: usage}, hermes[name], prices)
		models = addModel(models, name, spend)
		total = total.Plus(spend)
	}
	return total, models
}
