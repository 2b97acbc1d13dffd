package statedb

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

// measure runs an aggregate over a session's messages. Damage is one more result: it is reported
// when the rows are read.
func (db *DB) measure(query, id string) (result []string, err error) {
	err = db.conn.Query(query+" WHERE session_id = ?", func(row *sqlite.Row) { result = texts(row) }, id)
	if isUnreadable(err) {
		return []string{"damaged"}, nil
	}
	return result, err
}

// measureRows is measure for a query of totals, over the rows with the ids. It takes the lock anew for each batch,
// because the rows of a long session take seconds to visit.
func (db *DB) measureRows(query string, ids []int64) ([]string, error) {
	var totals []int64
	for batch := range slices.Chunk(ids, batchRows) {
		list, _ := json.Marshal(batch) // numbers always encode
		err := db.conn.Query(query+" WHERE rowid IN (SELECT value FROM json_each(?))", func(s *sqlite.Row) {
			if totals == nil {
				totals = make([]int64, s.ColumnCount())
			}
			for i := range totals {
				totals[i] += s.ColumnInt64(i)
			}
		}, string(list))
		if isUnreadable(err) {
			return []string{"damaged"}, nil
		}
		if err != nil {
			return nil, err
		}
	}
	// SQLite spells a total with ".0".
	return lists.Map(totals, func(total int64) string { return strconv.FormatInt(total, 10) + ".0" }), nil
}

// dataVersion moves whenever another connection commits.
func (db *DB) dataVersion() (int64, error) {
	return value(db, (*sqlite.Row).ColumnInt64, "PRAGMA data_version")
}

// Confirm returns ErrChanged if Hermes has edited, undone or removed any row of a session since it was read at depth
// WithRows. Rows are read in many short transactions, and this check makes them one state. Added rows do not matter.
func (db *DB) Confirm(s *Session) error {
	version, err := db.dataVersion()
	if err != nil || version == s.dataVersion || len(s.RowIDs) == 0 {
		return err
	}
	active, err := db.measureRows(db.queries.active, s.RowIDs)
	if err != nil {
		return err
	}
	lengths, err := db.measureRows(db.queries.thorough, s.RowIDs)
	if err != nil {
		return err
	}
	if slices.Contains(slices.Concat(active, lengths, s.active, s.lengths), "damaged") {
		return nil
	}
	if !slices.Equal(active, s.active) || !slices.Equal(lengths, s.lengths) {
		return ErrChanged
	}
	return nil
}
