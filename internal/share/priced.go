package share

import (
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/view/report"
)

// Price makes a log's label carry the cost that its owner sees, so that whoever receives it shows the same.
func Price(log *store.Log, prices settings.Prices) error {
	session, err := log.Session()
	if err == nil {
		log.SetMoney(report.OwnersMoney(session, prices))
	}
	return err
}
