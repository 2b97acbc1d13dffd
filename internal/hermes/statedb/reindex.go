package statedb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ncruces/go-sqlite3/ext/fts5"
)

var (
	// indexStatement has groups for the kind and the name. An archive may hold any text, so
	// nothing else is run.
	indexStatement = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^\s*CREATE\s+(VIRTUAL\s+TABLE|VIEW|TRIGGER|(?:UNIQUE\s+)?INDEX)\s+(?:IF\s+NOT\s+EXISTS\s+)?["'\x60\[]?(\w+)`)
	})
	externalContent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\bcontent\s*=`) })
)

// Reindex makes and fills a search index in a private copy of a database, which is worthless after
// an error. It returns the tables that it left out because only Hermes has their tokenizer.
func Reindex(ctx context.Context, path string, statements []string, wal bool) (skipped []string, err error) {
	l, err := dial(path, "mode=rw")
	if err != nil {
		return nil, err
	}
	l.conn.SetInterrupt(ctx)
	l.err = fts5.Register(l.conn)
	if len(statements) > 0 {
		l.run("PRAGMA journal_mode=OFF")
		l.run("PRAGMA synchronous=OFF")
		l.run("PRAGMA cache_size=-8000")
	}
	tables := map[string]string{}
	for _, statement := range statements {
		m := indexStatement().FindStringSubmatch(statement)
		if m == nil {
			l.err = errors.New("its search index is described by a statement that makes no index")
		}
		if l.err != nil || slices.ContainsFunc(skipped, func(table string) bool { return strings.Contains(statement, table) }) {
			continue
		}
		l.run(statement)
		switch {
		case !strings.HasPrefix(strings.ToUpper(m[1]), "VIRTUAL"):
		case l.err != nil && strings.Contains(l.err.Error(), "no such tokenizer"):
			l.err = nil
			skipped = append(skipped, m[2])
		default:
			tables[m[2]] = statement
		}
	}
	for table, statement := range tables {
		l.fill(table, statement)
	}
	// These mark a rebuild that Hermes had under way. The index is now complete.
	if len(tables) > 0 && slices.Contains(l.plainTables("main"), "state_meta") {
		l.run("DELETE FROM state_meta WHERE key IN ('fts_rebuild_high_water', 'fts_rebuild_progress')")
	}
	if wal {
		l.run("PRAGMA journal_mode=WAL")
	}
	err = l.close()
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return skipped, err
}

func (l *link) fill(table, statement string) {
	// Segments are then merged sixteen at a time and not four, so each is rewritten less often.
	l.run(fmt.Sprintf("INSERT INTO %s(%[1]s, rank) VALUES('automerge', 0)", table))
	if externalContent().MatchString(statement) {
		l.run(fmt.Sprintf("INSERT INTO %s(%[1]s) VALUES('rebuild')", table))
	} else {
		l.run("INSERT INTO " + table + "(rowid, content) SELECT id, " +
			"coalesce(content, '') || ' ' || coalesce(tool_name, '') || ' ' || coalesce(tool_calls, '') FROM messages ORDER BY id")
	}
	l.run("DELETE FROM " + table + "_config WHERE k = 'automerge'")
}

// MoveFolders changes the working folders of the sessions in a private copy of a database.
func MoveFolders(path string, move func(string) string) error {
	l, err := dial(path, "mode=rw")
	if err != nil {
		return err
	}
	l.run("BEGIN")
	for _, name := range l.run("SELECT name FROM pragma_table_info('sessions') WHERE name IN ('cwd', 'git_repo_root')") {
		for _, folder := range l.run("SELECT DISTINCT " + name + " FROM sessions") {
			if moved := move(folder); moved != folder {
				l.run("UPDATE sessions SET "+name+" = ? WHERE "+name+" = ?", moved, folder)
			}
		}
	}
	l.run("COMMIT")
	return l.close()
}
