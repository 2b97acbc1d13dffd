package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"herma/internal/base/words"
	"herma/internal/view/report"
)

// Digest tells of the last day in a few lines, which hold nothing that the agent wrote.
func (c *Checker) Digest() []string {
	since := c.Now().Add(-day)
	status := report.StatusOf(c.sessionsOfLast(c.Now().Sub(since)+time.Hour), since)
	died := report.Filter{Failed: true}.Apply(status.Active)
	spent := "at an unknown price"
	if status.CostUSD != nil || status.Tokens == 0 {
		spent = fmt.Sprintf("for $%.2f", status.KnownUSD())
	}
	if status.CostUSD != nil && status.UnpricedTokens > 0 {
		spent += " and some of unknown price"
	}
	lines := []string{
		fmt.Sprintf("%s, of which %d died. %s, %s changed.", words.Plural(status.Sessions, "session"), len(died),
			words.Plural(status.ToolCalls, "tool call"), words.Plural(status.FilesChanged, "file")),
		fmt.Sprintf("%s, %s.", words.Plural(status.Tokens, "token"), spent),
	}
	var runs []JobRun
	jobs, _ := c.Jobs() // what cannot be read is a finding
	for _, job := range jobs {
		runs = append(runs, job.Runs...)
	}
	runs = slices.DeleteFunc(runs, func(run JobRun) bool {
		return run.Outcome == RunRunning || cmp.Or(run.EndedAt, run.StartedAt).Before(since)
	})
	if len(jobs) > 0 {
		all := words.Plural(len(runs), "cron run")
		wentWrong := slices.DeleteFunc(runs, func(run JobRun) bool { return !run.WentWrong() })
		lines = append(lines, fmt.Sprintf("%s, of which %d went wrong.", all, len(wentWrong)))
	}
	if backups := c.Backups(); backups != nil && backups.Last != nil {
		return append(lines, "The last good backup is of "+backups.Last.Created.Local().Format(time.DateTime)+".")
	}
	return append(lines, "There is no good backup.")
}
