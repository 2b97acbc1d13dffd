package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/record/eventlog"
	"herma/internal/view/index"
	"herma/internal/view/search"
)

type grepOptions struct {
	view
	types                    []string
	session                  string
	paths, ignoreCase, fixed bool
}

func (a *app) newGrep() *cobra.Command {
	var o grepOptions
	cmd := &cobra.Command{
		Use:   "grep PATTERN",
		Short: "Search every session for a regular expression",
		Long: `Search messages, reasoning, tool calls, results and diffs for a regular expression (RE2).
It prints the first matching line of each event, and exits 1 if there is none.
What only an earlier revision holds is listed under ID@N.`,
		Example: "  herma grep -i timeout\n  herma grep 'git push' --type tool.call\n  herma grep 'app\\.ini$' --path",
		Args:    takes(1, 1, "a pattern"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.runGrep(args[0], &o) },
	}
	cmd.Flags().StringSliceVar(&o.types, "type", nil,
		"only events of this `TYPE`, such as tool.call, or tool for both of its types")
	cmd.Flags().BoolVar(&o.paths, "path", false, "match the paths of files that were read or changed")
	cmd.Flags().BoolVarP(&o.ignoreCase, "ignore-case", "i", false, "match in any case")
	cmd.Flags().BoolVarP(&o.fixed, "fixed-strings", "F", false, "take the pattern as plain text")
	cmd.Flags().StringVar(&o.session, "session", "", "only the session with this `ID`")
	a.filterFlags(cmd, &o.filter)
	return a.withJSON(cmd)
}

func (o *grepOptions) query(pattern string) (q search.Query, err error) {
	q.Paths = o.paths
	if o.fixed {
		pattern = regexp.QuoteMeta(pattern)
	}
	if o.ignoreCase {
		pattern = "(?i)" + pattern
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return q, usagef("%w (-F searches for plain text)", err)
	}
	q.Patterns = []*regexp.Regexp{compiled}
	for _, name := range o.types {
		named := slices.DeleteFunc(slices.Clone(eventlog.Types), func(t eventlog.Type) bool {
			return string(t) != name && !slices.Contains(strings.Split(string(t), "."), name)
		})
		if len(named) == 0 {
			return q, usagef("--type takes one of %v, not %q", eventlog.Types, name)
		}
		q.Types = append(q.Types, named...)
	}
	return q, nil
}

func (a *app) runGrep(pattern string, o *grepOptions) error {
	q, err := o.query(pattern)
	if err != nil {
		return err
	}
	l, err := a.list(&o.view)
	if err != nil {
		return err
	}
	var ids []string
	revised := a.store.Revised()
	for _, s := range l.sessions {
		if !s.Lost {
			ids = append(ids, s.ID)
		}
		if revised[s.ID] {
			ids = append(ids, a.store.Revisions(s.ID)...)
		}
	}
	if o.session != "" {
		id, err := a.resolve(o.session)
		if err != nil {
			return err
		}
		ids = []string{id}
	}
	q = index.Of(a.store).Narrow(q, l.sessions)
	defer a.indexALittle()
	var matches []search.Match
	outcome := errReported // until something matches
	for m, err := range search.WithoutRepeats(search.Search(a.store, ids, q)) {
		if err != nil {
			a.err.say("herma: %s", err)
			l.incomplete = errReported
			continue
		}
		outcome = nil
		if a.json {
			matches = append(matches, m)
		} else {
			a.out.match(m)
		}
	}
	if a.json {
		return cmp.Or(a.out.json(matches), outcome, l.incomplete)
	}
	if l.stored == 0 {
		a.sayEmpty(l)
	}
	return cmp.Or(outcome, l.incomplete)
}

func (p *printer) match(m search.Match) {
	before, found, after := strings.TrimLeft(m.Text[:m.Start], " \t"), m.Text[m.Start:m.End], m.Text[m.End:]
	p.line("%s %s %s %s%s%s", p.paint(cyan, m.Session), p.paint(dim, sprintf("#%-4d", m.Seq)),
		p.paint(dim, sprintf("%-17s", m.Type)), before, p.paint(bold+";"+red, found), after)
}
