package ingest

import (
	"time"

	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
	"herma/internal/redact"
)

// Diagnosis is what a bug report needs to know about a database. It holds no content, path or id.
type Diagnosis struct {
	Schema   int                   `json:"schemaVersion"`
	Columns  map[string][]string   `json:"columns"`
	Sessions int                   `json:"sessions"`
	Rows     int                   `json:"rows"`
	Events   map[eventlog.Type]int `json:"events"`
	Skipped  map[string]int        `json:"skipped"`
	Unproven map[string]int        `json:"unproven"` // by reason
	Unmapped map[string]int        `json:"unmapped"` // by keys and shape
	Errors   map[string]int        `json:"errors"`
}

// Diagnose converts every session of a database, and keeps only the counts.
func Diagnose(path string) Diagnosis {
	d := Diagnosis{Events: map[eventlog.Type]int{}, Skipped: map[string]int{}, Unproven: map[string]int{},
		Unmapped: map[string]int{}, Errors: map[string]int{}}
	db, err := statedb.Open(path)
	if err != nil {
		d.Errors["cannot open the database"]++
		return d
	}
	defer db.Close()
	ids, err := db.SessionIDs()
	if err != nil {
		d.Errors[err.Error()]++
	}
	d.Schema = db.Schema
	d.Columns = db.Columns()
	d.Sessions = len(ids)
	count := func(_ time.Time, payload eventlog.Payload) error {
		d.Events[payload.Type()]++
		for _, edit := range eventlog.RowOf(payload).Unproven {
			d.Unproven[edit.Reason]++
		}
		return nil
	}
	redactor, _ := redact.New(redact.Rules{})
	for _, id := range ids {
		var outcome *convert.Outcome
		s, err := db.Session(id, statedb.WithRows)
		if err == nil {
			outcome, err = convert.Convert(db, s, convert.Progress{}, redactor, nil, count)
		}
		if err != nil {
			d.Errors[err.Error()]++
			continue
		}
		for _, payload := range outcome.Closing {
			d.Events[payload.Type()]++
		}
		d.Rows += outcome.Rows
		addCounts(d.Skipped, outcome.Skipped, 1)
		addCounts(d.Unmapped, outcome.Shapes, 1)
	}
	return d
}
