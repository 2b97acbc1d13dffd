package markdown

import (
	"strings"
	"time"
)

const (
	// maxTime is what one Renderer may spend. A parse cannot be interrupted, so affordable bounds each.
	maxTime = time.Second

	maxSource  = 128 << 10
	maxWork    = 60_000_000
	maxCells   = 20_000
	maxNesting = 16

	// A tree weighs its bytes and nodeWeight for each node. References can repeat a long target.
	maxWeight  = 1 << 20
	nodeWeight = 48
	maxDepth   = 48
)

// affordable rules out the shapes on which the parser takes more than linear time: each mark may
// rescan its paragraph, each table row is padded to the widest, and each line visits every open
// list and quote.
func affordable(source string) bool {
	if len(source) > maxSource {
		return false
	}
	var work, marks, size, rows, columns int64
	for line := range strings.Lines(source) {
		if strings.Trim(line, " \t\n") == "" {
			work += marks * size
			marks, size, rows, columns = 0, 0, 0, 0
			continue
		}
		marks += 1 + count(line, "[]*_~`<@\\")
		size += int64(len(line))
		rows++
		columns = max(columns, count(line, "|"))
		if rows*columns > maxCells || nesting(line) > maxNesting {
			return false
		}
	}
	return work+marks*size <= maxWork
}

func count(line, marks string) (n int64) {
	for i := range len(line) {
		if strings.IndexByte(marks, line[i]) >= 0 {
			n++
		}
	}
	return n
}

// nesting is at least the number of lists and quotes that a line opens.
func nesting(line string) int {
	prefix := line[:len(line)-len(strings.TrimLeft(line, " \t>-+*.)0123456789"))]
	n := strings.Count(prefix, ">")
	for word := range strings.FieldsSeq(prefix) {
		if strings.ContainsAny(word[len(word)-1:], "-+*.)") {
			n++
		}
	}
	return n
}
