package rules

import (
	"slices"
	"strings"

	"herma/internal/base/lazy"
)

var (
	sqlNoise    = lazy.Regexp(`(?s)'(?:''|[^'])*'|--[^\n]*|/\*.*?\*/`)
	sqlDestroys = lazy.Regexp(`(?is)^\s*(drop\s+(table|database|schema|keyspace|user|role|owned|measurement)|` +
		`truncate\b|alter\s+table\s.*\sdrop\s+column)|` +
		`\.(dropDatabase|drop)\(|\.(deleteMany|remove)\(\s*(\{\s*\})?\s*\)`)
	sqlChanges  = lazy.Regexp(`(?is)^\s*(delete\s+from|update\s+\S+\s+set)\b`)
	sqlNarrowed = lazy.Regexp(`(?is)\swhere\s`)
	sqlAlways   = lazy.Regexp(`(?is)\swhere\s+(1\s*=\s*1|true|1)\s*$`)
)

// query judges what a database client is given.
func (sh *shell) query(c *call) {
	for _, arg := range slices.Concat(c.operands(""), c.values(sqlFlags), []word{{text: c.stdin.text}}) {
		sh.statementsOf(arg.text)
	}
}

func (sh *shell) statementsOf(sql string) {
	for statement := range strings.SplitSeq(sqlNoise().ReplaceAllString(sql, " "), ";") {
		hitsEveryRow := !sqlNarrowed().MatchString(statement) || sqlAlways().MatchString(statement)
		if sqlDestroys().MatchString(statement) || sqlChanges().MatchString(statement) && hitsEveryRow {
			sh.report("database", strings.TrimSpace(statement))
		}
	}
}
