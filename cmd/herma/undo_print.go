package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/words"
	"herma/internal/record/witness"
	"herma/internal/undo"
)

func (p *printer) undo(r undoReport) {
	const mostLines = 20
	colours := map[string]style{undo.Leave: yellow, undo.Already: dim, undo.Remove: red}
	for _, c := range r.Files {
		text := c.Path
		if c.Kind == witness.Folder {
			text += string(filepath.Separator)
		}
		if c.Uncertain {
			text += ": uncertain"
		}
		if c.Reason != "" {
			text += ": " + c.Reason
		}
		p.line("  %s  %s", p.paint(cmp.Or(colours[c.Action], green), fmt.Sprintf("%-8s", c.Action)), text)
	}
	if len(r.Commands) > 0 {
		p.line("Not reverted, because the log does not show what these changed, if anything:")
	}
	p.firstOf(len(r.Commands), mostLines, func(i int) string {
		c, of := r.Commands[i], ""
		if c.Session != r.Session {
			of = " of " + c.Session
		}
		return fmt.Sprintf("event %d%s  %s  %s", c.Seq, of, c.Tool, c.Text)
	})
	if len(r.Unseen) > 0 {
		p.line("Not reverted, because tracking did not look there:")
	}
	p.firstOf(len(r.Unseen), mostLines, func(i int) string { return placeAndReason(r.Unseen[i].Path, r.Unseen[i].Reason) })
	for _, child := range r.Children {
		p.line("Not reverted: the edits of its child session %s, which has its own undo.", child)
	}
	for _, problem := range r.Problems {
		p.line("%s", p.paint(yellow, "The plan may lack changes: "+problem))
	}
	for _, warning := range r.Warnings {
		p.line("%s", p.paint(yellow, "Warning: "+warning+"."))
	}
	if r.Tracked > 0 {
		p.line("No undo reaches pushes, messages, remote systems, background processes, or files outside the watched places.")
	}
	if len(r.Beyond) > 0 {
		p.line("Of these, the calls used: %s.", strings.Join(r.Beyond, ", "))
	}
}

func (p *printer) undoOutcome(r undoReport) {
	if slices.ContainsFunc(r.Files, func(c *undo.Change) bool { return c.Uncertain }) {
		p.line("To undo an uncertain change, name its path with --only, or run undo in a terminal without --yes.")
	}
	switch changed, left := words.Plural(r.Changed, "file"), words.Grouped(r.Left); {
	case len(r.Files) == 0 && r.Missed > 0:
		p.line("Nothing can be undone.")
	case len(r.Files) == 0:
		p.line("There is no file edit to undo.")
	case r.DryRun:
		p.line("Would change %s, and leave %s.", changed, left)
	case r.Changed > 0 && !r.Redo:
		p.line("Changed %s, and left %s. '%s --redo' takes this back.", changed, left, strings.TrimSpace("herma undo "+r.Session))
	default:
		p.line("Changed %s, and left %s.", changed, left)
	}
	if r.Missed > 0 {
		p.line("%s", p.paint(yellow, "The undo is not complete: see what is listed as not reverted."))
	} else if len(r.Unseen) > 0 {
		p.line("That leaves out %s where tracking did not look.", words.Plural(len(r.Unseen), "place"))
	}
	if r.Tracked > 0 && r.Kept != "" && undo.KeptIn(filepath.Dir(r.Kept)) > 0 {
		p.line("What undo removed or replaced is kept in %s, which may be its last copy.", filepath.Dir(r.Kept))
	}
}
