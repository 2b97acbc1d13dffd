package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/backup"
	"herma/internal/backup/restore"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/words"
)

func units(n int, unit string) string {
	if unit == "entry" && n != 1 {
		return words.Grouped(n) + " entries"
	}
	return words.Plural(n, unit)
}

// firstFew joins the start of a list. --json has all of it.
func firstFew(names []string) string { return words.FirstOf(names, 8) }

func (a *app) printRestored(r *restore.Report, chosen *backup.Choice) error {
	result := struct {
		*restore.Report
		Chosen *backup.Choice `json:"chosen,omitempty"`
	}{r, chosen}
	err := a.result(result, len(r.Problems) == 0, func() { a.out.restored(r) })
	_ = a.out.flush() // the problems come last, and the final flush reports a failure
	if slices.ContainsFunc(r.Changes, makesHome) && !a.json && !fsutil.Exists(filepath.Join(r.Home, "auth.json")) {
		a.err.say("Sign-ins, such as auth.json, are in no backup of herma's. If Hermes had any, sign in again.")
	}
	sayEach(a.err, "herma: %s", r.Problems)
	return err
}

func (p *printer) restored(r *restore.Report) {
	var rows [][]any
	for _, s := range r.Sections {
		actions := map[string]int{}
		for _, c := range r.Changes {
			if c.Section == s.Name {
				actions[c.Action]++
			}
		}
		result := cmp.Or(tally(actions), "nothing new")
		if s.Strategy == restore.Leave {
			result = "skipped"
		}
		rows = append(rows, []any{s.Name, words.Grouped(s.Here), units(s.Backup, s.Unit), result})
	}
	p.table([]string{"SECTION", ">HERE", "IN THE BACKUP", "FILES"}, rows)
	p.line("")
	whole := map[string][]string{}
	for _, c := range r.Changes {
		if c.Action == restore.ActionMerged || len(c.Kept) > 0 {
			p.merged(c)
		} else if c.Action != restore.ActionAdded || r.DryRun {
			whole[c.Action] = append(whole[c.Action], c.Path)
		}
	}
	p.field("added", firstFew(whole[restore.ActionAdded]))
	p.field("replaced", firstFew(whole[restore.ActionReplaced]))
	p.field("yours", firstFew(whole[restore.ActionKept]))
	for _, m := range r.Moved {
		p.field("moved", m.Old+" to "+m.New)
	}
	for _, s := range r.Stale {
		p.field("stale", s.Path+" ("+strings.TrimPrefix(s.Key+" in ", " in ")+s.File+")")
	}
	if len(r.Stale) > 0 {
		p.field("", "--map OLD=NEW or --rewrite-paths moves those in settings and jobs")
	}
	missing := map[string][]string{}
	for _, m := range r.Missing {
		missing[m.File] = append(missing[m.File], m.Name)
	}
	for _, file := range slices.Sorted(maps.Keys(missing)) {
		p.field("missing", p.paint(yellow, "secrets to fill in, in "+file+": "+strings.Join(missing[file], ", ")))
	}
	if own := r.Own; own != nil {
		p.field("herma", fmt.Sprintf("%s and %s of the ledger added to its own folder, which --undo leaves there",
			words.Plural(own.Sessions, "recorded session"), words.Plural(own.LedgerLines, "line")))
		if own.Settings != "" {
			p.field("", "its settings go to "+own.Settings)
		}
	}
	for _, note := range r.Notes {
		p.field("note", note)
	}
	switch {
	case len(r.Problems) > 0 && !r.Changed:
		p.lineIn(bold, "Nothing was changed in "+r.Home+".")
	case len(r.Problems) > 0 && !r.DryRun:
		p.line("%s 'herma restore --undo' takes this back.", p.paint(bold, "Restored into "+r.Home+", but not everything."))
	case !r.Changed && len(whole[restore.ActionKept]) > 0:
		p.lineIn(bold, "Nothing to change in "+r.Home+": where the two differ, yours stay.")
	case !r.Changed:
		p.lineIn(bold, "Nothing to change in "+r.Home+".")
	case r.DryRun:
		p.lineIn(bold, "Dry run: nothing was changed in "+r.Home+".")
	default:
		p.line("%s 'herma restore --undo' takes this back.", p.paint(bold, "Restored into "+r.Home+"."))
	}
}

func (p *printer) merged(c restore.Change) {
	say := func(label, text string) {
		if text != "" {
			p.field(label, c.Path+": "+text)
		}
	}
	say("added", firstFew(c.Added))
	say("yours win", firstFew(c.Kept))
	if c.Entries > 0 {
		say("added", units(c.Entries, "entry"))
	}
	m := c.Sessions
	if m == nil {
		return
	}
	say("merged", words.Plural(len(m.Added), "session")+" added, "+words.Grouped(len(m.Extended))+" extended")
	for _, id := range slices.Sorted(maps.Keys(m.Forked)) {
		say("both kept", id+" grew on both sides, and the backup's is now "+m.Forked[id])
	}
	titles := lists.Map(slices.Sorted(maps.Keys(m.Retitled)), func(id string) string { return `"` + m.Retitled[id] + `"` })
	say("retitled", firstFew(titles))
}

func (p *printer) undone(u *restore.Undone) {
	p.field("put back", firstFew(u.PutBack))
	p.field("removed", firstFew(u.Removed))
	for _, l := range u.Later {
		p.field("changed", l.Path+" changed after the restore; that version is kept in "+cmp.Or(l.Copy, "herma's folder"))
	}
	if u.Sessions > 0 {
		p.field("kept", words.Plural(u.Sessions, "session")+" that Hermes wrote after the restore")
	}
	verb := "Undid"
	if u.DryRun {
		verb = "Dry run: would undo"
	}
	p.lineIn(bold, verb+" the restore of "+u.Archive+" into "+u.Home+", made "+minute(u.Restored)+".")
}
