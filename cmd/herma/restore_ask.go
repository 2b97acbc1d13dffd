package main

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"herma/internal/backup/restore"
	"herma/internal/base/words"
)

func (q *questions) section(s restore.Section, diff func() string) (restore.Strategy, error) {
	q.bar.clear()
	p := q.a.err
	p.say("%s: %s here, %s in the backup; %s", p.paint(bold, s.Name), units(s.Here, s.Unit), words.Grouped(s.Backup),
		words.Plural(s.Conflicts, "file")+" different")
	for {
		answer, err := q.ask("  [m]erge, [r]eplace, [s]kip or [d]iff? [m] ")
		if errors.Is(err, io.EOF) {
			return "", context.Canceled
		}
		if err != nil {
			return "", err
		}
		answer = strings.ToLower(answer)
		if strategy, chosen := strategyAnswers[answer]; chosen {
			return strategy, nil
		}
		if answer == "d" || answer == "diff" {
			p.diff(strings.ReplaceAll(diff(), "\r\n", "\n"))
		}
	}
}

// path asks where a path has moved to. If nobody answers it stays, and the report lists it as stale.
func (q *questions) path(s restore.Stale) (string, error) {
	q.bar.clear()
	q.a.err.say("%s does not exist here (%s in %s).", q.a.err.paint(bold, s.Path), s.Key, s.File)
	answer, err := q.ask("  New path, or Enter to keep it: ")
	if errors.Is(err, io.EOF) {
		return "", nil
	}
	if rest, ok := strings.CutPrefix(answer, "~/"); ok {
		answer = filepath.Join(q.a.getenv("HOME"), rest)
	}
	return answer, err
}

// strategyAnswers are the answers that settle a section. To skip one there is to leave all of it out.
var strategyAnswers = map[string]restore.Strategy{
	"": restore.Merge, "m": restore.Merge, "merge": restore.Merge,
	"r": restore.Replace, "replace": restore.Replace,
	"s": restore.Leave, "skip": restore.Leave,
}
