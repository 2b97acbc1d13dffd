package statedb

import (
	"errors"
	"fmt"
	"iter"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/hermes/sqlite"
)

// ErrChanged says that Hermes removed or changed a row after its session was read. Read the session again.
var ErrChanged = errors.New("the session changed while it was read")

// Row is a row of the messages table. Its text may be invalid UTF-8.
type Row struct {
	ID                                            int64
	Role, Content, CallID, Calls, ToolName        string
	FinishReason                                  string
	Reasoning, ReasoningContent, ReasoningDetails string
	// UID is shared by a message and its copies, in releases after 0.20.
	UID                        string
	Time                       float64 // epoch seconds, or NaN
	Active, Compacted, Summary bool
	// HasAPIContent says that the model was sent another text than Content.
	HasAPIContent bool
	// Damage says why nothing but the ID could be read.
	Damage error
}

const rowColumns = "role content tool_call_id tool_calls tool_name finish_reason reasoning reasoning_content " +
	"reasoning_details message_uid timestamp active compacted _compressed_summary api_content"

// One transaction reads at most this many rows, and ends once it has this many bytes.
const batchRows, batchBytes = 256, 1 << 20

// Rows yields the rows with the ids. No lock is held while the caller works. An error ends the sequence.
func (db *DB) Rows(ids []int64) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		for rest := ids; len(rest) > 0; {
			var batch []*Row
			err := db.inTransaction(func() error {
				for size := 0; len(batch) < min(len(rest), batchRows) && size < batchBytes; {
					row, err := db.row(rest[len(batch)])
					if err != nil {
						return err
					}
					batch = append(batch, row)
					size += len(row.Content) + len(row.Calls) + len(row.Reasoning) +
						len(row.ReasoningContent) + len(row.ReasoningDetails)
				}
				return nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, row := range batch {
				if !yield(row, nil) {
					return
				}
			}
			rest = rest[len(batch):]
		}
	}
}

func (db *DB) row(id int64) (*Row, error) {
	var r *Row
	err := db.conn.Query(db.queries.row, func(s *sqlite.Row) {
		r = &Row{ID: id, Time: seconds(s, 10), Active: s.ColumnType(11) == sqlite3.NULL || s.ColumnBool(11),
			Compacted: s.ColumnBool(12), Summary: s.ColumnBool(13), HasAPIContent: s.ColumnType(14) != sqlite3.NULL}
		for i, field := range []*string{&r.Role, &r.Content, &r.CallID, &r.Calls, &r.ToolName, &r.FinishReason,
			&r.Reasoning, &r.ReasoningContent, &r.ReasoningDetails, &r.UID} {
			*field = s.ColumnText(i)
		}
	}, id)
	if errors.Is(err, sqlite3.TOOBIG) {
		err = fmt.Errorf("a value in it is over %d MB: %w", maxValue>>20, err)
	}
	if isUnreadable(err) {
		return &Row{ID: id, Damage: err}, nil
	}
	if err == nil && r == nil {
		err = ErrChanged
	}
	return r, err
}
