package dbcopy

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"herma/internal/hermes/sqlite"
)

// A Table describes the rows of a table by short hashes, so that a later look can tell what became of them.
type Table struct {
	Rows int `json:"rows"`
	// Key names the columns that identify a row, and Columns the others.
	Key     []string `json:"key"`
	Columns []string `json:"columns"`
	// Sample maps the hash of a row's key to two bytes for each of its Columns, for about sampleSize rows.
	Sample map[string]string `json:"sample"`
	// Filled counts the values in each of the Columns, in all rows.
	Filled []int `json:"filled,omitempty"`
	// Owners maps the keys in Sample to the sessions that their rows belong to, and go with when Hermes prunes them.
	Owners map[string]string `json:"owners,omitempty"`
	// Referenced has, for promptsTable only, the keys of the earlier Sample to which a session still points.
	Referenced map[string]bool `json:"referenced,omitempty"`
}

const (
	sampleSize = 5000
	// promptsTable holds the system prompts, from Hermes 0.20. Hermes deletes those that no session points to.
	promptsTable = "system_prompts"
	// emptyCell stands for NULL and for empty text, and cellDigits is the length of any cell's hash.
	emptyCell  = "0000"
	cellDigits = len(emptyCell)
)

// The tables of state.db that need rules of their own.
var (
	// uncomparedTables hold nothing of the user's, or are covered by Marks.
	uncomparedTables = []string{
		"sessions", "messages", "schema_version", "compression_locks", "session_turn_leases", "gateway_heartbeats",
	}
	// queueTables are emptied by a running Hermes.
	queueTables = []string{"async_delegations", "delivery_obligations", "gateway_hygiene_state"}
	// progressTables keep their rows, but a running Hermes rewrites those.
	progressTables = []string{"gateway_routing", "conversation_generations", "state_meta", "session_model_usage"}
)

// claimColumns are those of a kanban board that a running Hermes clears when a worker has finished.
var claimColumns = []string{
	"claim_lock", "claim_expires", "worker_pid", "current_run_id", "last_heartbeat_at", "last_failure_error",
}

// lastingRows is the condition on the rows of a table of state.db that outlive a migration.
func lastingRows(table string) string {
	if table == "state_meta" {
		return "key NOT GLOB 'fts_*' AND key NOT GLOB 'last_*' AND key NOT GLOB '*backfill*' AND key NOT GLOB 'db_file_*'"
	}
	return "1"
}

// Tables describes each table of a database. Given an earlier description, it describes the same columns and rows.
func Tables(path string, isSessions bool, earlier map[string]Table) (map[string]Table, error) {
	return look(path, func(s schema) map[string]Table {
		tables := map[string]Table{}
		for name := range s.tables {
			if !isSessions {
				tables[name] = s.describe(name, "1", "NULL", earlier[name])
			} else if !slices.Contains(uncomparedTables, name) {
				tables[name] = s.describe(name, lastingRows(name), s.ownerColumn(name), earlier[name])
			}
		}
		if was, ok := earlier[promptsTable]; ok && isSessions {
			prompts := tables[promptsTable] // which may be gone
			prompts.Referenced = s.referencedPrompts(was)
			tables[promptsTable] = prompts
		}
		return tables
	})
}

// ownerColumn is the SQL for the session that a row of a table of state.db belongs to.
func (s schema) ownerColumn(table string) string {
	switch {
	case table == "state_meta": // such as goal:ID
		return "iif(instr(key, ':'), substr(key, instr(key, ':') + 1), NULL)"
	case s.has(table, "session_id"):
		return "session_id"
	}
	return "NULL"
}

func (s schema) referencedPrompts(earlier Table) map[string]bool {
	referenced := map[string]bool{}
	if s.has("sessions", "system_prompt_hash") {
		s.Each("SELECT DISTINCT system_prompt_hash FROM sessions", func(row *sqlite.Row) {
			if key := rowKey(row, 1); earlier.Sample[key] != "" {
				referenced[key] = true
			}
		})
	}
	return referenced
}

// rowKey is a short hash of the first columns of a row.
func rowKey(row *sqlite.Row, columns int) string {
	sum := fnv.New64a()
	sqlite.HashColumns(sum, row, columns)
	return hex.EncodeToString(sum.Sum(nil))
}

// describe samples the rows that meet a condition. owner is the SQL for a row's session.
func (s schema) describe(name, where, owner string, earlier Table) Table {
	const ofTable = "SELECT name FROM pragma_table_info(?) "
	t := Table{Key: earlier.Key, Columns: earlier.Columns, Sample: map[string]string{}, Owners: map[string]string{}}
	if t.Key == nil {
		t.Key = s.Run(ofTable+"WHERE pk > 0", name)
		t.Columns = s.Run(ofTable+"WHERE pk = 0", name)
	}
	if len(t.Key) == 0 { // without a primary key, a row is known by all that it holds
		t.Key = s.Run(ofTable, name)
		t.Columns = nil
	}
	var selected []string
	for _, column := range slices.Concat(t.Key, t.Columns) {
		if s.has(name, column) {
			selected = append(selected, sqlite.Ident(column))
		} else {
			selected = append(selected, "NULL")
		}
	}
	from := " FROM " + sqlite.Ident(name) + " WHERE " + where
	t.Rows = int(s.Float("SELECT count(*)" + from))
	t.Filled = make([]int, len(t.Columns))
	s.Each("SELECT "+strings.Join(selected, ", ")+", "+owner+from, func(row *sqlite.Row) {
		for i := range t.Filled {
			if len(row.ColumnRawBlob(len(t.Key)+i)) > 0 {
				t.Filled[i]++
			}
		}
		key := rowKey(row, len(t.Key))
		_, wasSampled := earlier.Sample[key]
		if wasSampled || earlier.Sample == nil && isPicked(key, t.Rows) {
			t.Sample[key] = cellHashes(row, len(t.Key), len(selected))
			if session := row.ColumnText(len(selected)); session != "" {
				t.Owners[key] = session
			}
		}
	})
	return t
}

// isPicked spreads the sample over the whole of a table with so many rows.
func isPicked(key string, rows int) bool {
	return rows <= sampleSize || int64(crc32.ChecksumIEEE([]byte(key)))%int64(rows) < sampleSize
}

func cellHashes(row *sqlite.Row, from, to int) string {
	var cells strings.Builder
	for i := from; i < to; i++ {
		value := row.ColumnRawBlob(i)
		if len(value) == 0 {
			cells.WriteString(emptyCell)
			continue
		}
		sum := fnv.New32a()
		_, _ = sum.Write(value)
		_, _ = fmt.Fprintf(&cells, "%04x", 1+sum.Sum32()%0xffff)
	}
	return cells.String()
}

// isSpoilt reports whether a value of a row was cleared, or most of them differ. A running program changes less.
func (m Meanwhile) isSpoilt(columns []string, before, after string) bool {
	held, different := 0, 0
	for i, column := range columns[:min(len(columns), len(before)/cellDigits, len(after)/cellDigits)] {
		was, is := before[i*cellDigits:][:cellDigits], after[i*cellDigits:][:cellDigits]
		if was == emptyCell || m.mayClear(column) {
			continue
		}
		if is == emptyCell {
			return true
		}
		held++
		if is != was {
			different++
		}
	}
	return 2*different > held
}

func (m Meanwhile) mayClear(column string) bool {
	return m.Ran && slices.Contains(claimColumns, column)
}

// A TableLoss counts the earlier rows of a table that are gone, were replaced, or have lost a value.
type TableLoss struct {
	Table    string
	Lost, Of int
}

// Meanwhile is what Hermes did to a session database between two looks.
type Meanwhile struct {
	// Ran says that it was running.
	Ran bool
	// Pruned has the ids of the old sessions that it deleted.
	Pruned map[string]bool
}

// TableLosses compares two descriptions. What Hermes does to its own tables is no loss.
func TableLosses(before, after map[string]Table, hermes Meanwhile) (losses []TableLoss) {
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if lost := hermes.lostRows(name, before[name], after[name]); lost > 0 {
			losses = append(losses, TableLoss{Table: name, Lost: lost, Of: before[name].Rows})
		}
	}
	return losses
}

func (m Meanwhile) lostRows(table string, was, is Table) (lost int) {
	hasPruned := len(m.Pruned) > 0
	if (m.Ran || hasPruned) && slices.Contains(queueTables, table) {
		return 0
	}
	isPrompts := table == promptsTable && is.Referenced != nil
	mayBeRewritten := m.Ran && slices.Contains(progressTables, table)
	for key, cells := range was.Sample {
		if m.Pruned[was.Owners[key]] || isPrompts && !is.Referenced[key] {
			continue
		}
		if now, ok := is.Sample[key]; !ok || !mayBeRewritten && m.isSpoilt(was.Columns, cells, now) {
			lost++
		}
	}
	if isPrompts || hasPruned && len(was.Owners) > 0 {
		return lost // rows outside the sample may have gone for the same reasons
	}
	for i, column := range was.Columns[:min(len(was.Columns), len(was.Filled), len(is.Filled))] {
		if !mayBeRewritten && !m.mayClear(column) {
			lost = max(lost, was.Filled[i]-is.Filled[i])
		}
	}
	return max(lost, was.Rows-is.Rows)
}
