package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup"
	"herma/internal/backup/restore"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/health"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/record/verify"
	"herma/internal/view/report"
)

func (a *app) newStatus() *cobra.Command {
	var v view
	since := a.now().Add(-24 * time.Hour)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "The morning view: what is wrong, and what happened since yesterday",
		Long:  "Show what the record holds of the last 24 hours. 'herma up' keeps the record current.",
		Example: `  herma status
  herma status --since 7d --json`,
		Args: takes(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return a.runStatus(&v, since) },
	}
	cmd.Flags().Var(moment{&since, a.now}, "since", "since then instead: 12h, 7d or 2026-03-01")
	v.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runStatus(v *view, since time.Time) error {
	const most = 10
	v.window.Since = since.Truncate(summary.SlotLength)
	l, err := a.list(v)
	if err != nil {
		return err
	}
	s, p := report.StatusOf(l.sessions, since), a.out
	var backups backup.Status
	if b, err := a.backups(); err == nil { // the record outlives its home
		backups = b.Status()
		if gone := b.Gone(); gone != nil {
			a.err.say("herma: warning: %s", gone)
		}
	}
	guarded, err := guard.ReadLog(a.store, s.Since, a.selection.Profile)
	if err != nil {
		return err
	}
	checked := a.glanceAtHealth(l.prices, func() []string { return l.lag })
	if !a.json {
		s.Files = s.Files[:min(most, len(s.Files))]
	}
	if damaged := a.withdrawProofs(s.Files); len(damaged) > 0 && checked != nil {
		checked.NoteDamagedLogs(damaged)
	}
	indexing := restore.Unindexed(a.store.Dir())
	pauses := a.brakes().Marks(limits.Pause)
	if a.json {
		return cmp.Or(p.json(struct {
			Health *health.Report `json:"health"`
			report.Status
			Backup backup.Status  `json:"backup"`
			Guard  guard.Activity `json:"guard"`
			Pauses []limits.Mark  `json:"pauses"`
			// Indexing has the restored databases whose search index is not yet complete.
			Indexing []restore.Indexing `json:"indexing,omitempty"`
		}{checked, s, backups, guarded, pauses, indexing}), l.incomplete)
	}
	for _, pause := range a.pausesInWords(pauses) {
		p.field("paused", p.paint(yellow, pause))
	}
	p.indexing(indexing)
	if checked != nil {
		p.findings(checked.Problems(), checked.Muted)
		p.healthVerdict(*checked)
		p.line("")
	}
	if l.stored == 0 {
		a.sayEmpty(l)
		if backups != (backup.Status{}) {
			p.backupStatus(backups, a.now())
		}
		p.guardStatus(guarded)
		return l.incomplete
	}
	p.lineIn(bold, "Since "+minute(s.Since))
	p.field("sessions", words.Grouped(s.Sessions))
	p.field("commands", fmt.Sprintf("%s, of %s", words.Grouped(s.Commands), words.Plural(s.ToolCalls, "tool call")))
	if s.Failures > 0 {
		p.field("failures", p.paint(red, words.Grouped(s.Failures)))
	} else {
		p.field("failures", 0)
	}
	p.field("files", fmt.Sprintf("%s changed (%s)", words.Grouped(s.FilesChanged), editsInWords(s.Counts)))
	p.field("tokens", tokensInWords(s.Spend))
	p.field("cost", moneyInWords(s.Spend))
	if s.Apportioned {
		p.field("", p.paint(dim, apportionedRemark))
	}
	p.backupStatus(backups, a.now())
	p.guardStatus(guarded)
	if len(s.Active) > 0 {
		p.line("")
		p.sessions(withHosts(s.Active[:min(most, len(s.Active))]))
	}
	if len(s.Active) > most {
		p.lineIn(dim, fmt.Sprintf("and %s more: herma ls --since %s", words.Grouped(len(s.Active)-most),
			s.Since.Local().Format("2006-01-02T15:04")))
	}
	var files []summary.File
	for _, file := range s.Files {
		if file.Host != store.LocalHost {
			file.Path = file.Host + ":" + file.Path
		}
		files = append(files, file.File)
	}
	if len(files) > 0 {
		p.line("\n%s", p.paint(dim, "FILES CHANGED LAST"))
		p.files(files)
	}
	p.line("\n%s", p.paint(dim, "The record last changed "+minute(a.store.ChangedAt())+". 'herma up' keeps it current."))
	return l.incomplete
}

// withdrawProofs takes the proof from the files whose logs do not verify now, and returns those sessions.
func (a *app) withdrawProofs(files []report.ChangedFile) (damaged []string) {
	checker, failed := verify.Checker{Store: a.store}, map[string]bool{}
	for i, file := range files {
		if _, isKnown := failed[file.Session]; !isKnown && file.Proven {
			failed[file.Session] = checker.Stored(file.Session).Failed()
		}
		if failed[file.Session] {
			files[i].File, damaged = file.Unverified(), lists.AppendNew(damaged, file.Session)
		}
	}
	return damaged
}

func (p *printer) backupStatus(s backup.Status, now time.Time) {
	switch {
	case s.Last != nil:
		p.field("backup", sprintf("%s, %s  %s", minute(s.Last.Created), words.ByteSize(s.Last.Size), p.paint(dim, s.Last.Path)))
	case s.Damaged != "":
		p.field("backup", "none is good: run 'herma backup'")
	default:
		p.field("backup", "none yet: run 'herma backup', or 'herma up' for one a day")
	}
	if s.Damaged != "" {
		p.field("", p.paint(red, s.Damaged))
	}
	if s.Failure != nil {
		p.field("", p.paint(red, "failed "+minute(s.Failure.At)+": "+s.Failure.Message))
	}
	if s.Warning != "" {
		p.field("", p.paint(yellow, s.Warning))
	}
	if s.Points != nil {
		p.pointsStatus(s.Points, now)
	}
}
