package main

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/health"
	"herma/internal/view/index"
	"herma/internal/view/report"
	"herma/internal/view/search"
)

type searchOptions struct {
	view
	tool, session string
	errors        bool
	limit         uint
}

func (a *app) newSearch() *cobra.Command {
	var o searchOptions
	cmd := &cobra.Command{
		Use:   "search WORD...",
		Short: "Find the messages, calls and results that hold some words, the newest first",
		Long: `Find the events that hold all the words, in any order and any case. Words in quotes stay together.
A reply matches as the page shows it, and as it was written. It exits 1 if nothing matches.
To list a job's runs without a word to look for, use 'herma ls --job NAME'.`,
		Example: `  herma search invoice overdue
  herma search 'connection refused' --tool terminal --errors --since 7d
  herma search weather --job morning-brief`,
		Args: takes(1, math.MaxInt, "a word"),
		RunE: func(_ *cobra.Command, args []string) error { return a.runSearch(args, &o) },
	}
	a.filterFlags(cmd, &o.filter)
	cmd.Flags().Lookup("since").Usage = "only events since then: 7d, 12h or 2026-03-01"
	cmd.Flags().Lookup("until").Usage = "only events before then"
	cmd.Flags().StringVar(&o.filter.Job, "job", "", "only the runs of the cron job with this `NAME` or id")
	cmd.Flags().BoolVar(&o.filter.Failed, "failed", false, "only sessions whose last turn died on an error or got no reply")
	cmd.Flags().StringVar(&o.tool, "tool", "", "only the calls and results of the tool with this `NAME`")
	cmd.Flags().BoolVar(&o.errors, "errors", false, "only results of tools that failed")
	cmd.Flags().StringVar(&o.session, "session", "", "every match of the session with this `ID`")
	cmd.Flags().UintVarP(&o.limit, "limit", "n", 20, "give at most `N` sessions; 0 gives all")
	return a.withJSON(cmd)
}

// sessionMatches is one session in the JSON of "search".
type sessionMatches struct {
	Session string         `json:"session"`
	Name    string         `json:"name"`
	Matches []search.Match `json:"matches"`
}

func (a *app) runSearch(args []string, o *searchOptions) error {
	for i, arg := range args {
		if len(strings.Fields(arg)) > 1 && !strings.Contains(arg, `"`) { // the shell has taken the quotes
			args[i] = `"` + arg + `"`
		}
	}
	q, err := search.Words(strings.Join(args, " "))
	if err != nil {
		return usagef("%w", err)
	}
	q.Tool, q.Errors, q.Since, q.Until = o.tool, o.errors, o.filter.Since, o.filter.Until
	o.filter.Job = a.jobID(o.filter.Job)
	l, err := a.list(&o.view)
	if err != nil {
		return err
	}
	if o.session != "" {
		id, err := a.resolve(o.session)
		if err != nil {
			return err
		}
		l.sessions = []report.Session{report.Named(l.sessions, id)}
	}
	defer a.indexALittle()
	q = index.Of(a.store).Narrow(q, l.sessions)
	count := cmp.Or(int(o.limit), len(l.sessions))
	groups, hasMore, problems := search.Groups(context.Background(), a.store, l.sessions, q, count)
	sayEach(a.err, "herma: %s", problems)
	outcome := cmp.Or(failIf(len(groups) == 0 || len(problems) > 0), l.incomplete)
	if a.json {
		var found []sessionMatches
		for _, group := range groups {
			found = append(found, sessionMatches{group.Session.ID, group.Session.Name(), group.Matches})
		}
		return cmp.Or(a.out.json(found), outcome)
	}
	for _, group := range groups {
		a.out.group(group, o.session != "")
	}
	_ = a.out.flush()
	switch {
	case len(l.sessions) == 0:
		a.sayEmpty(l)
	case len(groups) == 0 && (q.Tool != "" || q.Errors || o.filter != (report.Filter{}) || o.session != ""):
		a.err.say("Nothing that passes these filters holds all of these words.")
	case len(groups) == 0:
		a.err.say("No message, call or result holds all of these words.")
	case hasMore:
		a.err.say("More sessions match: add --limit 0")
	}
	return outcome
}

// jobID returns the id of the cron job with a name, or else the name, which may be the id of a job that is gone.
func (a *app) jobID(name string) string {
	if name == "" {
		return ""
	}
	if checker, _, err := a.checker(nil); err == nil {
		jobs, _ := checker.Jobs() // 'herma jobs' tells what cannot be read
		if named := health.JobsNamed(jobs, name); len(named) > 0 {
			return named[0].ID
		}
	}
	return name
}

func (p *printer) group(group search.Group, isWhole bool) {
	const most = 3
	shown := group.Matches
	if !isWhole {
		shown = shown[:min(most, len(shown))]
	}
	p.line("%s %s", p.paint(bold, words.Clip(group.Session.Name(), 80)), p.paint(dim, minute(group.Latest)))
	for _, m := range shown {
		p.match(m)
	}
	if more := len(group.Matches) - len(shown); more > 0 {
		p.lineIn(dim, "and "+words.Grouped(more)+" more: add --session "+group.Session.ID)
	}
	p.line("")
}
