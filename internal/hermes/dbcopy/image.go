package dbcopy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sync/errgroup"

	"herma/internal/base/blob"
	"herma/internal/base/lists"
	"herma/internal/hermes/sqlite"
)

// An Image is a session database as its schema and the chunks of its rows, without the search index.
type Image struct {
	// Pragmas has the values of imagePragmas.
	Pragmas map[string]int64 `json:"pragmas"`
	Tables  []TableImage     `json:"tables"`
	// After has the statements that make the indexes, views and triggers.
	After []string `json:"after"`
	// Index and WAL are those of a Snapshot. The caller stores them.
	Index []string `json:"-"`
	WAL   bool     `json:"-"`
}

// A TableImage is one table of an Image.
type TableImage struct {
	Name    string   `json:"name"`
	SQL     string   `json:"sql"`
	Columns []string `json:"columns"`
	// WithoutRowid says that the table is one chunk, in which each rowid is 0.
	WithoutRowid bool `json:"withoutRowid,omitzero"`
	// Chunks are in the order of their rows. The caller stores them.
	Chunks []Chunk `json:"-"`
}

const sequenceTable = "sqlite_sequence"

// imagePragmas are in an order in which they can be set before the first table is made.
var imagePragmas = []string{"page_size", "auto_vacuum", "user_version", "application_id"}

// heartbeatTables are written by a Hermes that does nothing.
var heartbeatTables = []string{"gateway_heartbeats", "session_turn_leases", "compression_locks"}

// ErrNotMirrored says that a database has something that an Image cannot hold, so that it has to be copied by its pages.
var ErrNotMirrored = errors.New("it cannot be copied row by row")

// Table returns the table of that name, or an empty one.
func (im *Image) Table(name string) TableImage {
	if i := slices.IndexFunc(im.Tables, func(t TableImage) bool { return t.Name == name }); i >= 0 {
		return im.Tables[i]
	}
	return TableImage{}
}

// Totals returns the number of the table's rows, and their bytes.
func (t TableImage) Totals() (rows, size int64) {
	for _, chunk := range t.Chunks {
		rows, size = rows+chunk.Rows, size+int64(chunk.Size)
	}
	return rows, size
}

// Print is equal for two images that differ in nothing but heartbeats and locks.
func (im *Image) Print() blob.Sum {
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, im.Pragmas, im.After, im.Index, im.WAL)
	for _, t := range im.Tables {
		_, _ = fmt.Fprintln(sum, t.SQL)
		if slices.Contains(heartbeatTables, t.Name) {
			continue
		}
		for i := range t.Chunks {
			sum.Write(t.Chunks[i].Sum[:])
		}
	}
	return blob.Sum(sum.Sum(nil))
}

// readImage reads all of an image but its chunks.
func readImage(c *sqlite.Conn) Image {
	im := Image{Pragmas: map[string]int64{}}
	for _, name := range imagePragmas {
		im.Pragmas[name] = int64(c.Float("PRAGMA " + name))
	}
	c.Each("SELECT type, name, sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY type = 'trigger', type = 'index', rowid",
		func(object *sqlite.Row) {
			kind, name, sql := object.ColumnText(0), object.ColumnText(1), object.ColumnText(2)
			isVirtual := strings.HasPrefix(strings.ToUpper(sql), "CREATE VIRTUAL")
			inIndex := strings.HasPrefix(name, "messages_fts")
			switch {
			case inIndex && (isVirtual || kind == "view" || kind == "trigger"):
				im.Index = append(im.Index, sql)
			case inIndex && isShadow(name), strings.HasPrefix(name, "sqlite_stat"):
			case isVirtual:
				c.Fail(ErrNotMirrored)
			case kind == "table":
				im.Tables = append(im.Tables, TableImage{Name: name, SQL: sql})
			default:
				im.After = append(im.After, sql)
			}
		})
	for i := range im.Tables {
		t := &im.Tables[i]
		t.Columns = c.Run("SELECT name FROM pragma_table_info(?)", t.Name)
		t.WithoutRowid = c.Query("SELECT _rowid_ FROM "+sqlite.Ident(t.Name)+" LIMIT 0", nil) != nil
	}
	isUTF8 := slices.Equal(c.Run("PRAGMA encoding"), []string{"UTF-8"})
	if !isUTF8 || !slices.Contains(im.Table("messages").Columns, "session_id") ||
		!slices.Contains(im.Table("sessions").Columns, "id") {
		c.Fail(ErrNotMirrored)
	}
	return im
}

// Rebuild writes the image into a new database file, without the search index. get returns the blob of a chunk.
func (im *Image) Rebuild(ctx context.Context, path string, get func(blob.Sum) ([]byte, error)) error {
	return withPrivate(ctx, path, func(c *sqlite.Conn) {
		create := func(sql string) {
			if !strings.HasPrefix(sql, "CREATE ") { // an image may come from a bucket
				c.Fail(errors.New("its schema has a statement that makes nothing"))
			}
			c.Run(sql)
		}
		for _, name := range imagePragmas {
			c.Run(fmt.Sprintf("PRAGMA %s=%d", name, im.Pragmas[name]))
		}
		c.Run("BEGIN")
		for _, t := range im.Tables {
			if t.Name != sequenceTable {
				create(t.SQL)
			}
		}
		var later []string
		for _, sql := range im.After {
			if strings.HasPrefix(sql, "CREATE INDEX") { // made now, it need not read the table again
				create(sql)
			} else {
				later = append(later, sql)
			}
		}
		for _, t := range im.Tables {
			if t.Name != sequenceTable {
				t.fill(c, get)
			}
		}
		if c.Any("SELECT 1 FROM sqlite_schema WHERE name = ?", sequenceTable) {
			c.Run("DELETE FROM " + sequenceTable)
			im.Table(sequenceTable).fill(c, get)
		}
		c.Run("COMMIT")
		c.Run("PRAGMA journal_mode=MEMORY") // so that a statement which fails leaves nothing
		for _, sql := range later {
			if c.Err != nil {
				return
			}
			create(sql)
			// A title that moved to another session is on both until the rolling pass has seen the first. Both
			// sessions matter more than the index, which Hermes makes again.
			if errors.Is(c.Err, sqlite3.CONSTRAINT) {
				c.Err = nil
			}
		}
	})
}

// nameMadeBy returns the name of the index, view, trigger or virtual table that a statement makes, or "".
func nameMadeBy(statement string) string {
	if m := indexStatement().FindStringSubmatch(statement); m != nil {
		return m[2]
	}
	return ""
}

func (t TableImage) fill(c *sqlite.Conn, get func(blob.Sum) ([]byte, error)) {
	if c.Err != nil || len(t.Chunks) == 0 {
		return
	}
	columns := lists.Map(t.Columns, sqlite.Ident)
	if !t.WithoutRowid {
		columns = slices.Insert(columns, 0, "_rowid_")
	}
	insert, _, err := c.Raw.Prepare(fmt.Sprintf("INSERT INTO %s(%s) VALUES(%s)", sqlite.Ident(t.Name),
		strings.Join(columns, ", "), strings.TrimSuffix(strings.Repeat("?,", len(columns)), ",")))
	if err != nil {
		c.Fail(err)
		return
	}
	defer insert.Close()
	add := func(row []Value) error {
		for i, value := range row[len(row)-len(columns):] {
			if err := value.bind(insert, i+1); err != nil {
				return err
			}
		}
		return insert.Exec()
	}
	// The next chunks are read while the rows of one go in.
	const ahead = 8
	read := make(chan []byte, ahead)
	group, ctx := errgroup.WithContext(context.Background())
	group.Go(func() error {
		defer close(read)
		for _, chunk := range t.Chunks {
			data, err := get(chunk.Sum)
			if err != nil {
				return err
			}
			select {
			case read <- data:
			case <-ctx.Done():
				return nil
			}
		}
		return nil
	})
	group.Go(func() error {
		for data := range read {
			if err := EachRow(data, len(t.Columns), add); err != nil {
				return err
			}
		}
		return nil
	})
	c.Fail(group.Wait())
}
