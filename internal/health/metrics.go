package health

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/record/store"
	"herma/internal/view/report"
)

// metrics is text in Prometheus's format. It is written by hand because the client library would add more to each
// start of herma than all else, for a format of three kinds of line.
type metrics struct {
	strings.Builder
	name string
}

// gauge begins a metric.
func (m *metrics) gauge(name, help string) {
	m.name = "herma_" + name
	m.WriteString("# HELP " + m.name + " " + help + "\n# TYPE " + m.name + " gauge\n")
}

// sample adds a value to the metric. The labels are names and values by turns.
func (m *metrics) sample(value float64, labels ...string) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escape.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	m.WriteString(m.name)
	if len(pairs) > 0 {
		m.WriteString("{" + strings.Join(pairs, ",") + "}")
	}
	m.WriteString(" " + strconv.FormatFloat(value, 'f', -1, 64) + "\n")
}

func oneIf(isSo bool) float64 {
	if isSo {
		return 1
	}
	return 0
}

// Metrics writes a report for Prometheus, with the spending, the jobs and the age of the backup.
func (c *Checker) Metrics(r Report) string {
	var m metrics
	m.findings(r)
	m.spending(c.Sessions(), c.Now())
	jobs, _ := c.Jobs() // what cannot be read is a finding
	m.jobs(jobs)
	m.gauge("backup_age_seconds", "Time since the home was last as in a good backup. Absent if there is none.")
	if status := c.Backups(); status != nil && status.Last != nil {
		m.sample(c.Now().Sub(status.CurrentAt).Round(time.Second).Seconds())
	}
	return m.String()
}

func (m *metrics) findings(r Report) {
	m.gauge("healthy", "1 if every finding is only a note.")
	m.sample(oneIf(r.OK))
	m.gauge("last_check_timestamp_seconds", "When the checks last ran.")
	m.sample(float64(r.CheckedAt.Unix()))
	m.gauge("findings", "How many findings there are of each severity.")
	for _, severity := range []finding.Severity{finding.Serious, finding.Warning, finding.Note} {
		others := func(f finding.Finding) bool { return f.Severity != severity }
		m.sample(float64(len(slices.DeleteFunc(slices.Clone(r.Findings), others))), "severity", string(severity))
	}
	m.gauge("finding", "1 for each finding.")
	for _, f := range r.Findings {
		_, isMuted := r.Muted[f.ID]
		m.sample(1, "id", f.ID, "check", f.Check, "profile", f.Profile, "severity", string(f.Severity),
			"muted", strconv.FormatBool(isMuted))
	}
}

// spending has no counters, since removing a session from the record would lower them.
func (m *metrics) spending(sessions []report.Session, now time.Time) {
	windows := []string{"24h", "30d"}
	var stats []report.Stats
	for _, span := range []time.Duration{day, 30 * day} {
		filter := report.Filter{Since: now.Add(-span), Host: store.LocalHost}
		stats = append(stats, report.StatsOf(sessions, filter, "profile", time.UTC))
	}
	each := func(name, help string, value func(report.Spend) *float64) {
		m.gauge(name, help)
		for i, window := range windows {
			for _, group := range stats[i].Groups {
				if v := value(group.Spend); v != nil {
					m.sample(*v, "profile", group.Key, "window", window)
				}
			}
		}
	}
	each("spent_tokens", "Tokens of all kinds in the window.", func(s report.Spend) *float64 { return new(float64(s.Tokens)) })
	each("spent_dollars", "Cost in the window of the tokens whose price is known.",
		func(s report.Spend) *float64 { return s.CostUSD })
	each("unpriced_tokens", "Tokens in the window whose price is not known.",
		func(s report.Spend) *float64 { return new(float64(s.UnpricedTokens)) })
}

func (m *metrics) jobs(jobs []Job) {
	each := func(name, help string, value func(Job, JobRun) (float64, bool)) {
		m.gauge(name, help)
		seen := map[[2]string]bool{} // a file that was edited by hand can have an id twice
		for _, job := range jobs {
			var last JobRun
			if i := slices.IndexFunc(job.Runs, func(run JobRun) bool { return run.Outcome != RunRunning }); i >= 0 {
				last = job.Runs[i]
			}
			key := [2]string{job.Profile, job.ID}
			if v, isKnown := value(job, last); isKnown && job.State != "removed" && !seen[key] {
				m.sample(v, "profile", job.Profile, "job_id", job.ID, "name", job.Name)
			}
			seen[key] = true
		}
	}
	each("job_last_run_ok", "1 if the last run of the cron job completed and was delivered.",
		func(_ Job, last JobRun) (float64, bool) {
			return oneIf(last.Outcome == RunOK), last.Outcome == RunOK || last.WentWrong()
		})
	each("job_last_run_timestamp_seconds", "When the last run ended.", func(_ Job, last JobRun) (float64, bool) {
		return float64(last.EndedAt.Unix()), !last.EndedAt.IsZero()
	})
	each("job_last_run_duration_seconds", "How long the last run took.", func(_ Job, last JobRun) (float64, bool) {
		return last.EndedAt.Sub(last.StartedAt).Seconds(), !last.StartedAt.IsZero() && !last.EndedAt.IsZero()
	})
	each("job_next_run_timestamp_seconds", "When the next run is due.", func(job Job, _ JobRun) (float64, bool) {
		return float64(job.NextAt.Unix()), !job.NextAt.IsZero() && job.State != "paused"
	})
}
