package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/record/summary"
	"herma/internal/view/report"
)

func (a *app) newShow() *cobra.Command {
	var v view
	var byModel bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show one session: what it did, changed and cost",
		Long:  "Show one session. ID is any unique start or end of its id; ID@1 is its first earlier revision.",
		Example: `  herma show 22726f
  herma show 22726f --by-model --price prices.yaml`,
		Args: takes(1, 1, "the id of a session"),
		RunE: func(_ *cobra.Command, args []string) error { return a.runShow(args[0], &v, byModel) },
	}
	cmd.Flags().BoolVar(&byModel, "by-model", false, "break tokens and cost down by model")
	v.priceFlag(cmd)
	return a.withJSON(cmd)
}

func (a *app) runShow(name string, v *view, byModel bool) error {
	log, err := a.open(name)
	if err != nil {
		return err
	}
	defer log.Close()
	prices, err := v.prices(a.settings())
	if err != nil {
		return err
	}
	d, err := report.Describe(a.store, log, summary.Of(log.Reader()), log.Verify(), prices)
	if err != nil {
		return err
	}
	if !d.Verification.OK {
		d.Files, d.Unproven = lists.Map(d.Files, summary.File.Unverified), d.Edits
	}
	return a.result(d, d.Verification.OK, func() { a.out.detail(d, byModel) })
}

func (p *printer) detail(d report.Detail, byModel bool) {
	p.lineIn(bold, d.Name())
	p.field("id", d.ID)
	if d.Verification.OK {
		events := words.Plural(d.Verification.Events, "event")
		p.field("record", sprintf("%s, %s, head %s", p.paint(green, "verified"), events, d.Verification.Head))
	} else {
		p.field("record", p.paint(red, "DOES NOT VERIFY: "+d.Verification.Problem))
	}
	p.signatures(d.Verification.Signatures)
	p.field("time", fmt.Sprintf("%s to %s (%s)", minute(d.StartedAt), minute(d.LastActiveAt), cmp.Or(d.EndReason, "not closed")))
	p.outcome(d.Session)
	p.field("source", d.Source)
	p.field("job", d.Job)
	p.field("profile", d.Profile)
	p.field("project", d.Project)
	if d.Parent != "" {
		p.field("parent", fmt.Sprintf("%s (this is its %s)", d.Parent, cmp.Or(d.Relation, "child")))
	}
	if d.Overlaps != "" {
		p.field("overlaps", d.Overlaps+", a copy of this session; totals count what they have in common once")
	}
	for _, child := range d.Children {
		p.field("child", fmt.Sprintf("%s (%s) %s", child.ID, cmp.Or(child.Relation, "child"), child.Name()))
	}
	p.field("activity", fmt.Sprintf("%s, %s (%s), %s failed", words.Plural(d.Messages, "message"),
		words.Plural(d.ToolCalls, "tool call"), words.Plural(d.Commands, "command"), words.Grouped(d.Failures)))
	undone := 0
	for _, pair := range d.Undone {
		undone += pair[1] - pair[0] + 1
	}
	if undone > 0 {
		p.field("undone", words.Plural(undone, "row")+", still in the record; Hermes's /undo does not revert files")
	}
	p.field("models", strings.Join(lists.Map(d.Models, func(m report.ModelSpend) string { return m.Model }), ", "))
	p.field("tokens", tokensInWords(d.Spend))
	p.field("cost", moneyInWords(d.Spend))
	p.skipped(d.Skipped)
	p.field("redacted", tally(d.Redactions))
	p.field("revisions", strings.Join(d.Revisions, ", "))
	for _, note := range d.Notes {
		p.field("note", minute(note.At)+" "+note.Text)
	}
	if byModel {
		rows := lists.Map(d.Models, func(m report.ModelSpend) []any { return append([]any{m.Model}, spendCells(m.Spend)...) })
		p.line("")
		p.table(append([]string{"MODEL"}, spendHeadings...), rows)
	}
	if len(d.Files) > 0 {
		p.line("\n%s %s", p.paint(bold, words.Plural(len(d.Files), "file")+" changed"),
			p.paint(dim, "("+editsInWords(d.Counts)+")"))
		p.files(d.Files)
	}
}

var spendHeadings = []string{">IN", ">OUT", ">CACHE READ", ">CACHE WRITE", ">COST"}

func spendCells(s report.Spend) []any {
	return []any{
		words.Grouped(s.Usage.Input), words.Grouped(s.Usage.Output),
		words.Grouped(s.Usage.CacheRead), words.Grouped(s.Usage.CacheWrite), money(s),
	}
}
