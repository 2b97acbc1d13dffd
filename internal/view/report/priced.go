package report

import (
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/settings"
)

// Priced prices tokens by model, as a session's are priced. The most used model comes first.
func Priced(
	tokens map[string]eventlog.Usage,
	hermes map[string]store.Money,
	prices settings.Prices,
) (total Spend, models []ModelSpend) {
	for name, usage := range tokens {
		spend := price(summary.Model{Name: name, Usage: usage}, hermes[name], prices)
		models = addModel(models, name, spend)
		total = total.plus(spend)
	}
	return total, models
}
