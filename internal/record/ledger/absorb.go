package ledger

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
)

// Absorb appends to a store's ledger the lines that only that of another store has, and returns their number. So no
// total ever falls. With dryRun it only counts.
func Absorb(store, other string, dryRun bool) (added int, err error) {
	dir, otherDir := Open(store, nil).dir, Open(other, nil).dir
	months, err := os.ReadDir(otherDir)
	for _, month := range months {
		if !strings.HasSuffix(month.Name(), ".jsonl") {
			continue
		}
		path := filepath.Join(dir, month.Name())
		lines, err := lackedLines(path, filepath.Join(otherDir, month.Name()))
		if err == nil && len(lines) > 0 && !dryRun {
			err = appendLines(path, lines)
		}
		if err != nil {
			return added, err
		}
		added += len(lines)
	}
	return added, fsutil.IgnoreMissing(err)
}

func lackedLines(path, otherPath string) (lacked [][]byte, err error) {
	ours, err := os.ReadFile(path)
	theirs, otherErr := os.ReadFile(otherPath)
	have := map[string]int{}
	for line := range bytes.Lines(ours) {
		have[string(line)]++
	}
	for line := range bytes.Lines(theirs) {
		if have[string(line)]--; have[string(line)] < 0 && len(line) > 1 && bytes.HasSuffix(line, []byte("\n")) {
			lacked = append(lacked, line)
		}
	}
	return lacked, cmp.Or(fsutil.IgnoreMissing(err), otherErr)
}

// appendLines starts on a new line, in case the file ends inside one.
func appendLines(path string, lines [][]byte) error {
	if err := fsutil.Touch(path); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = out.Write(append([]byte("\n"), bytes.Join(lines, nil)...))
	return cmp.Or(err, out.Sync(), out.Close())
}
