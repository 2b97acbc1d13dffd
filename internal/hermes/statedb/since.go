package statedb

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"herma/internal/hermes/sqlite"
)

// Up to this many rows, Since counts a session's earlier rows again. Beyond it, it looks only at their edges.
const recountedRows = 2500

// Since reads what a session has gained after a reading at depth WithRows, or by Since. The result's RowIDs are only
// the new ones, and its Stamp is that of the whole session. It fails with ErrChanged if earlier rows were undone,
// compacted or removed. It takes the same time however long the session is, and so misses a row that was edited in place.
func (db *DB) Since(earlier *Session) (*Session, error) {
	const lastAt, count, lastRow, active = 0, 1, 2, 3                                           // the places in quick
	if len(earlier.quick) != 4 || len(earlier.allLengths) < 2 || earlier.quick[lastRow] == "" { // it was damaged or empty
		return nil, ErrChanged
	}
	s := &Session{ID: earlier.ID, Missing: true, StartedAt: math.NaN(), EndedAt: math.NaN()}
	known, _ := strconv.ParseInt(earlier.quick[lastRow], 10, 64)
	err := db.inTransaction(func() (err error) {
		if s.revision, err = db.readSession(s); err != nil {
			return err
		}
		// Without the index, SQLite starts at the known row.
		const added = " NOT INDEXED WHERE rowid > ? AND session_id = ?"
		var gained []string
		err = cmp.Or(
			db.conn.Query("SELECT rowid FROM messages"+added, func(row *sqlite.Row) {
				s.RowIDs = append(s.RowIDs, row.ColumnInt64(0))
			}, known, s.ID),
			db.conn.Query(db.queries.quick+added, func(row *sqlite.Row) { gained = texts(row) }, known, s.ID),
			db.conn.Query(db.queries.thorough+added, func(row *sqlite.Row) { s.lengths = texts(row) }, known, s.ID),
		)
		if err != nil {
			return err
		}
		s.active = gained[active:]
		s.takeQuick([]string{
			later(earlier.quick[lastAt], gained[lastAt]), strings.TrimSuffix(sum(earlier.quick[count], gained[count]), ".0"),
			cmp.Or(gained[lastRow], earlier.quick[lastRow]), sum(earlier.quick[active], gained[active]),
		})
		if s.dataVersion, err = db.dataVersion(); err != nil {
			return err
		}
		return db.checkEarlierRows(earlier, s, known)
	})
	if isUnreadable(err) || err == nil && (s.Missing || s.Damage != nil) {
		return nil, ErrChanged
	}
	for i := range min(len(earlier.allLengths), len(s.lengths)) {
		s.allLengths = append(s.allLengths, sum(earlier.allLengths[i], s.lengths[i]))
	}
	s.Stamp += digest(s.allLengths)
	return s, err
}

// checkEarlierRows returns ErrChanged if the rows up to the known one are not as they were. It sets the new edges.
func (db *DB) checkEarlierRows(earlier, s *Session, known int64) (err error) {
	last, _ := strconv.ParseInt(s.quick[2], 10, 64)
	if s.edges, err = db.edges(s.ID, last); err != nil {
		return err
	}
	isSame := false
	if rows, _ := strconv.Atoi(s.quick[1]); rows <= recountedRows || earlier.edges == "" {
		var quick []string
		quick, err = db.measure(db.queries.quick, s.ID)
		isSame = slices.Equal(quick, s.quick)
	} else {
		var edges string
		edges, err = db.edges(s.ID, known)
		isSame = edges == earlier.edges
	}
	if err == nil && !isSame {
		return ErrChanged
	}
	return err
}

// edges describes a session's rows up to one of them: that row, and the first and last that are active. Each way in
// which Hermes takes rows back changes one of the three: an undo, a compression, and saving the rows anew.
func (db *DB) edges(id string, lastRow int64) (edges string, err error) {
	query := "SELECT (SELECT count(*) || ' ' || ifnull(" + db.selectList(
		"messages",
		"active",
	) + ", '') FROM messages WHERE rowid = ?2)"
	if db.has("messages", "active") {
		const active = ", (SELECT rowid FROM messages WHERE session_id = ?1 AND active = 1 AND +rowid <= ?2 " +
			"ORDER BY timestamp %s LIMIT 1)"
		query += fmt.Sprintf(active, "ASC") + fmt.Sprintf(active, "DESC")
	}
	err = db.conn.Query(query, func(row *sqlite.Row) { edges = strings.Join(texts(row), " ") }, id, lastRow)
	if isUnreadable(err) {
		return "", nil
	}
	return edges, err
}

func texts(row *sqlite.Row) (columns []string) {
	for i := range row.ColumnCount() {
		columns = append(columns, row.ColumnText(i))
	}
	return columns
}

// sum adds two whole numbers, and spells the result as SQLite spells a total.
func sum(a, b string) string {
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	return strconv.FormatFloat(x+y, 'f', 1, 64)
}

// later returns the later of two times in SQLite's spelling. Either may be empty.
func later(a, b string) string {
	x, _ := strconv.ParseFloat(a, 64)
	if y, err := strconv.ParseFloat(b, 64); err == nil && (y > x || a == "") {
		return b
	}
	return a
}

// Written returns the sessions that have rows after one, each with the id of its latest.
func (db *DB) Written(afterRow int64) (map[string]int64, error) {
	latest := map[string]int64{}
	err := db.conn.Query("SELECT session_id, rowid FROM messages NOT INDEXED WHERE rowid > ?", func(row *sqlite.Row) {
		latest[row.ColumnText(0)] = row.ColumnInt64(1)
	}, afterRow)
	return latest, err
}

// RowMark tells a row from one that another version of the database has under the same id.
func (db *DB) RowMark(rowID int64) string {
	const query = "SELECT session_id || ' ' || ifnull(timestamp, '') FROM messages WHERE rowid = ?"
	mark, _ := value(db, func(row *sqlite.Row, i int) string { return row.ColumnText(i) }, query, rowID) // damage changes it too
	return digest(mark)
}

// Newest lists the sessions that were made last.
func (db *DB) Newest(count int) (ids []string, err error) {
	err = db.conn.Query("SELECT id FROM sessions WHERE id IS NOT NULL ORDER BY rowid DESC LIMIT ?", func(row *sqlite.Row) {
		ids = append(ids, row.ColumnText(0))
	}, int64(count))
	return ids, err
}

// Mark changes with a session's title, usage and end, and when rows are undone. lastRow is the id of its latest, or 0.
func (db *DB) Mark(id string, lastRow int64) (string, error) {
	s := &Session{ID: id}
	revision, err := db.readSession(s)
	if err != nil {
		return "", err
	}
	edges, err := db.edges(id, cmp.Or(lastRow, math.MaxInt64))
	return digest(s.Title, s.EndReason, s.EndedAt, s.Usage, revision, lastRow, edges), err
}
