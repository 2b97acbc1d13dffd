package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/undo"
	"herma/internal/view/report"
)

// removal holds the flags that rm and gc share.
type removal struct {
	yes, dryRun bool
	// idleSince is set by gc; see store.Removal.
	idleSince time.Time
}

func (r *removal) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "only list what would be removed")
}

func (a *app) newRm() *cobra.Command {
	var r removal
	cmd := &cobra.Command{
		Use:   "rm ID...",
		Short: "Remove sessions from the record",
		Long: `Remove sessions, with their revisions and undos, from the record. Hermes's own copy stays.
An undo holds the files that it removed or replaced, and may be their last copy.
A removed session is imported again only by 'herma import --thread ID'.`,
		Example: "  herma rm 22726f",
		Args:    takes(1, math.MaxInt, "the id of a session"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.runRm(args, r) },
	}
	r.flags(cmd)
	return a.withJSON(cmd)
}

func (a *app) runRm(names []string, r removal) error {
	a.catchUp(ingest.Unsigned)
	l, err := a.listStored()
	if err != nil {
		return err
	}
	var chosen []report.Session
	for _, name := range names {
		id, err := a.resolve(name)
		if err != nil {
			return err
		}
		if store.IsRevision(id) {
			return usagef("%s is a revision, and those are removed only with their session", id)
		}
		named := func(s report.Session) bool { return s.ID == id }
		session := report.Session{ID: id} // one that cannot be read can still be removed
		if i := slices.IndexFunc(l.sessions, named); i >= 0 {
			session = l.sessions[i]
		}
		if !slices.ContainsFunc(chosen, named) {
			chosen = append(chosen, session)
		}
	}
	l.sessions = chosen
	return a.remove(l, r)
}

// remove asks about the listed sessions, and removes them.
func (a *app) remove(l *listing, r removal) error {
	ids := lists.Map(l.sessions, func(s report.Session) string { return s.ID })
	for _, id := range ids {
		if copies := undo.KeptIn(a.store.UndoDir(id)); copies > 0 {
			a.err.say("herma: %s goes with its session. It may hold the last copy of %s that undo removed or replaced",
				a.store.UndoDir(id), words.Plural(copies, "file"))
		}
	}
	if len(ids) > 0 && !r.dryRun {
		if !r.yes {
			if err := a.confirmRemoval(l.sessions); err != nil {
				return err
			}
		}
		w, err := a.store.Lock(interruptible())
		if err != nil {
			return err
		}
		defer w.Unlock()
		if err := w.Remove(ids, r.idleSince); err != nil {
			return fmt.Errorf("cannot remove: %w", err)
		}
		if err := a.tracker().Prune(context.Background()); err != nil {
			a.warn("the copies of tracked files were not freed: " + err.Error())
		}
		tickets, _ := a.tickets().List()
		for _, t := range tickets {
			if slices.Contains(ids, t.Session) {
				a.err.say("herma: %s is still shared; 'herma share --revoke %s' ends that", t.Session, t.Link)
			}
		}
	}
	switch {
	case a.json:
		return a.out.json(struct {
			Removed []string `json:"removed"`
			DryRun  bool     `json:"dryRun"`
		}{ids, r.dryRun})
	case len(ids) == 0:
		a.out.line("Nothing to remove.")
	case r.dryRun:
		a.out.sessions(l.sessions)
		a.out.line("Would remove %s.", words.Plural(len(ids), "session"))
	default:
		a.out.line("Removed %s.", words.Plural(len(ids), "session"))
	}
	return nil
}

func (a *app) confirmRemoval(sessions []report.Session) error {
	const most = 20
	a.err.sessions(sessions[:min(most, len(sessions))])
	if len(sessions) > most {
		a.err.line("and %s more", words.Grouped(len(sessions)-most))
	}
	for _, s := range sessions {
		if tokens := s.LostTokens(); tokens > 0 {
			a.err.line("%s also has lost turns of %s tokens, which only the record holds.", s.ID, compact(tokens))
		}
	}
	a.err.line("If Hermes has pruned a session, the record is its only copy.")
	return a.confirm(context.Background(), "remove "+words.Plural(len(sessions), "session")+" for good", "nothing was removed")
}
