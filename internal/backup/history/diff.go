package history

import (
	"fmt"
	"strings"

	"herma/internal/backup/archive"
	"herma/internal/backup/points"
	"herma/internal/backup/restore"
	"herma/internal/base/words"
	"herma/internal/redact"
)

// maxShown is the size of the largest file whose lines are compared.
const maxShown = 1 << 20

// text returns the content of a file that is small and sound. Where there was no file, it is empty.
func (h *History) text(e *points.Entry) (text string, isRead bool) {
	switch {
	case e == nil:
		return "", true
	case e.Type == archive.Symlink:
		return "a link to " + e.Link + "\n", true
	case e.Size > maxShown:
		return "", false
	}
	var content strings.Builder
	err := h.folder.CopyBlocks(&content, e)
	return content.String(), err == nil
}

// AddDiff fills in the Diff of a version, without secrets.
func (h *History) AddDiff(v *Version, redactor *redact.Redactor) {
	if v.is != nil && v.is.Database != nil || v.was != nil && v.was.Database != nil {
		v.Diff = "a database" + counts(" that had", v.was) + counts(", now with", v.is) + "\n"
		return
	}
	was, wasRead := h.text(v.was)
	is, isRead := h.text(v.is)
	switch {
	case !wasRead || !isRead:
		v.Diff = fmt.Sprintf("not shown: it is over %s, or its stored copy is damaged\n", words.ByteSize(maxShown))
	case was == is && v.was != nil && v.is != nil:
		v.Diff = fmt.Sprintf("its mode changed from %04o to %04o\n", v.was.Mode, v.is.Mode)
	default:
		v.Diff = restore.DiffVersions(v.Path, was, is, redactor)
	}
}

func counts(lead string, e *points.Entry) string {
	if e == nil || e.Database == nil {
		return ""
	}
	if e.Database.Sessions > 0 {
		return fmt.Sprintf(
			"%s %s and %s",
			lead,
			words.Plural(e.Database.Sessions, "session"),
			words.Plural(e.Database.Messages, "message"),
		)
	}
	var rows int64
	for _, n := range e.Database.Rows {
		rows += n
	}
	return lead + " " + words.Plural(rows, "row")
}
