package dbcopy

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/ncruces/go-sqlite3"

	"herma/internal/base/blob"
	"herma/internal/hermes/sqlite"
)

// A Chunk stands for the rows of a table whose rowids lie above the Last of the chunk before it, up to its own.
//
// Its blob holds row after row. A row is its rowid and then each column, and each of those is a byte for its type and
// then the value: 1 and a varint, 2 and the 8 bytes of a float, 3 or 4 and the length and the bytes of a text or a
// blob, or 5 for NULL.
type Chunk struct {
	Last int64    `json:"last"`
	Rows int64    `json:"rows"`
	Size int      `json:"size"`
	Sum  blob.Sum `json:"sum"`
}

// A Value is one column of one row of a chunk.
type Value struct {
	kind  sqlite3.Datatype
	whole int64
	real  float64
	// Bytes are those of a text or a blob.
	Bytes []byte
}

// Number returns an integer or a float, and 0 for any other value.
func (v Value) Number() float64 { return float64(v.whole) + v.real }

var errBadChunk = errors.New("its stored rows are malformed")

// appendRow encodes the first columns of a statement's row.
func appendRow(data []byte, row *sqlite.Row, columns int) []byte {
	for i := range columns {
		kind := row.ColumnType(i)
		data = append(data, byte(kind))
		switch kind {
		case sqlite3.INTEGER:
			data = binary.AppendVarint(data, row.ColumnInt64(i))
		case sqlite3.FLOAT:
			data = binary.BigEndian.AppendUint64(data, math.Float64bits(row.ColumnFloat(i)))
		case sqlite3.TEXT, sqlite3.BLOB:
			value := row.ColumnRawBlob(i)
			data = append(binary.AppendUvarint(data, uint64(len(value))), value...)
		}
	}
	return data
}

// EachRow calls visit with the rowid and then the columns of each row in a chunk's blob. It reuses the slice.
func EachRow(data []byte, columns int, visit func([]Value) error) (err error) {
	row := make([]Value, 1+columns)
	for len(data) > 0 {
		for i := range row {
			if row[i], data, err = cutValue(data); err != nil {
				return err
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func cutValue(data []byte) (v Value, rest []byte, err error) {
	if len(data) == 0 {
		return v, nil, errBadChunk
	}
	v.kind, data = sqlite3.Datatype(data[0]), data[1:]
	switch v.kind {
	case sqlite3.NULL:
		return v, data, nil
	case sqlite3.INTEGER:
		if whole, n := binary.Varint(data); n > 0 {
			v.whole = whole
			return v, data[n:], nil
		}
	case sqlite3.FLOAT:
		if len(data) >= 8 {
			v.real = math.Float64frombits(binary.BigEndian.Uint64(data))
			return v, data[8:], nil
		}
	case sqlite3.TEXT, sqlite3.BLOB:
		if size, n := binary.Uvarint(data); n > 0 && size <= uint64(len(data)-n) {
			v.Bytes = data[n:][:size]
			return v, data[n:][size:], nil
		}
	}
	return v, nil, errBadChunk
}

func (v Value) bind(stmt *sqlite3.Stmt, parameter int) error {
	switch {
	case v.kind == sqlite3.INTEGER:
		return stmt.BindInt64(parameter, v.whole)
	case v.kind == sqlite3.FLOAT:
		return stmt.BindFloat(parameter, v.real)
	case v.kind == sqlite3.NULL:
		return stmt.BindNull(parameter)
	case v.kind == sqlite3.TEXT && len(v.Bytes) == 0:
		return stmt.BindText(parameter, "")
	case v.kind == sqlite3.TEXT:
		return stmt.BindRawText(parameter, v.Bytes)
	case len(v.Bytes) == 0:
		return stmt.BindZeroBlob(parameter, 0)
	}
	return stmt.BindBlob(parameter, v.Bytes)
}
