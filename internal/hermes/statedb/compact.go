package statedb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// copier is a private file, with a database attached as "live" if one is being copied.
type copier struct{ *sqlite3.Conn }

func openCopy(ctx context.Context, path string) (copier, error) {
	conn, err := sqlite3.OpenFlags(fileURI(path, ""), sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE|sqlite3.OPEN_URI)
	if err != nil {
		return copier{}, err
	}
	conn.SetInterrupt(ctx)
	// A copy that is cut short is thrown away, so it needs neither journal nor sync.
	err = errors.Join(conn.BusyTimeout(30*time.Second),
		conn.Exec("PRAGMA main.journal_mode=OFF; PRAGMA main.synchronous=OFF; PRAGMA foreign_keys=OFF"),
		conn.Exec("PRAGMA ignore_check_constraints=ON")) // they are for the database's own program to judge
	if err != nil {
		return copier{}, errors.Join(err, conn.Close())
	}
	return copier{conn}, nil
}

// rows returns a query's answer as text.
func (c copier) rows(query string) (rows [][]string, err error) {
	stmt, _, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	for stmt.Step() {
		row := make([]string, stmt.ColumnCount())
		for i := range row {
			row[i] = stmt.ColumnText(i)
		}
		rows = append(rows, row)
	}
	return rows, stmt.Close() // which repeats the error of the last step
}

// A method is a way to copy a database's rows into a new file, without the deleted ones.
type method int

const (
	vacuum       method = iota // everything, by SQLite's own means
	withoutIndex               // all but Hermes's search index, if herma can build that again
	rowsOnly                   // no index of any kind is read, so damage to one does no harm
)

// errUnfit says that a method does not suit a database.
var errUnfit = errors.New("its tables cannot be copied one by one")

// compact copies the database that a URI names into the new file target, and checks the copy.
// It returns the statements of the search index that it left out.
func compact(ctx context.Context, uri, target string, how method) (index []string, err error) {
	c, err := openCopy(ctx, target)
	if err != nil {
		return nil, err
	}
	if how == rowsOnly { // which also gets past a search index whose definition is damaged
		err = c.Exec("PRAGMA writable_schema=ON")
	}
	if err == nil {
		err = c.Exec("ATTACH " + sqlite3.Quote(uri) + " AS live")
	}
	if err == nil && how == vacuum {
		err = c.Exec("VACUUM live INTO " + sqlite3.Quote(fileURI(target, "")))
	} else if err == nil {
		index, err = c.copyTables(how)
	}
	if err := cmp.Or(err, c.Close()); err != nil {
		return nil, err
	}
	_, err = CheckSnapshot(ctx, target)
	return index, err
}

// copyTables copies table by table in one read transaction, and so never reads the search index.
func (c copier) copyTables(how method) (index []string, err error) {
	for _, pragma := range []string{"page_size", "auto_vacuum"} { // which come before the first table
		if err := c.copyPragma(pragma); err != nil {
			return nil, err
		}
	}
	if err := c.Exec("BEGIN"); err != nil {
		return nil, err
	}
	objects, err := c.rows(`SELECT type, name, sql FROM live.sqlite_schema WHERE sql IS NOT NULL
		ORDER BY type = 'trigger', type = 'index', rowid`)
	if err != nil {
		return nil, err
	}
	var before, fill, after []string
	for _, object := range objects {
		kind, name, sql := object[0], object[1], object[2]
		virtual, quoted := strings.HasPrefix(strings.ToUpper(sql), "CREATE VIRTUAL"), sqlite3.QuoteIdentifier(name)
		inIndex := strings.HasPrefix(name, "messages_fts")
		switch {
		case virtual && !inIndex, virtual && !knownIndex(name) && how != rowsOnly:
			return nil, errUnfit
		case slices.Contains(index, sql): // a damaged schema may define the index twice
		case inIndex && (virtual || kind == "view" || kind == "trigger"):
			index = append(index, sql)
		case inIndex && isShadow(name), strings.HasPrefix(name, "sqlite_stat"):
		case name == "sqlite_sequence":
			after = append(after, "DELETE FROM main.sqlite_sequence; INSERT INTO main.sqlite_sequence SELECT * FROM live.sqlite_sequence")
		case kind == "table":
			before = append(before, sql)
			fill = append(fill, "INSERT INTO main."+quoted+" SELECT * FROM live."+quoted)
		case kind == "index" && how != rowsOnly: // made first, it is copied rather than sorted anew
			before = append(before, sql)
		default:
			after = append(after, sql)
		}
	}
	if index == nil && how != rowsOnly {
		return nil, errUnfit
	}
	for _, sql := range slices.Concat(before, fill, after) {
		if err := c.Exec(sql); err != nil {
			return nil, err
		}
	}
	return index, errors.Join(c.copyPragma("user_version"), c.copyPragma("application_id"), c.Exec("COMMIT"))
}

// knownIndex reports whether herma can build an index again. That for CJK needs Hermes's own tokenizer.
func knownIndex(name string) bool { return name == "messages_fts" || name == "messages_fts_trigram" }

// isShadow reports whether a name is one that FTS5 gives to the tables behind an index.
func isShadow(name string) bool {
	return slices.Contains([]string{"data", "idx", "content", "docsize", "config"}, name[strings.LastIndex(name, "_")+1:])
}

func (c copier) copyPragma(name string) error {
	value, err := c.rows("PRAGMA live." + name)
	if err != nil {
		return err
	}
	return c.Exec("PRAGMA main." + name + "=" + value[0][0])
}
