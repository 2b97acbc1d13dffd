package limits

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/hermes/cron"
	"herma/internal/record/eventlog"
	"herma/internal/record/ledger"
	"herma/internal/settings"
)

// The checks behind the findings of a Status. Check says that a limit may not hold, and the others that one does.
const (
	Check      = "limits"
	SpendCheck = "limit-used"
	PauseCheck = "pause"
)

const (
	// warnAt is the part of a limit from which the owner is told.
	warnAt = 0.8
	// forgottenAfter is how long a pause without an end may last before the owner is reminded.
	forgottenAfter = 12 * time.Hour
)

// findings lists what the owner should know. The ID of each tells it from the others of its check, in parts that colons
// divide. Anonymous is set where the Problem has text that the agent may have chosen, and no Fix has any.
func (v view) findings(s Status) []finding.Finding {
	all := slices.Concat(v.faults(), v.unknownNames(), v.uncounted(), v.nearOrReached(s), v.stoppedRuns(s), v.pauses(s))
	finding.Sort(all, finding.Serious, finding.Warning, finding.Note)
	return all
}

func (v view) faults() (all []finding.Finding) {
	add := func(id string, err error, severity finding.Severity, problem, fix string) {
		if err != nil {
			all = append(all, finding.Finding{
				ID: id, Check: Check, Severity: severity, Problem: problem, Detail: err.Error(), Fix: fix,
			})
		}
	}
	inForce := "only the limits that could be read are in force"
	if v.config.stale {
		inForce = "the last good limits stay in force"
	} else if !v.config.isOn() {
		inForce = "no limit is in force"
	}
	add("mistake", v.config.mistake, finding.Serious, "herma's config.yaml has a mistake, so "+inForce, "mend the file")
	const makeRoom = "make room on the disk, and let Hermes's account write to herma's folder"
	add("marks", v.marksErr, finding.Serious, "herma cannot tell whether a pause or a lift is set", makeRoom)
	if !v.config.isOn() {
		return all
	}
	if marks := ofKind(v.brakes.marks, unwritable); len(marks) > 0 {
		v.ledgerErr = cmp.Or(v.ledgerErr, fmt.Errorf("a write failed at %s", v.brakes.minute(marks[0].Since)))
	}
	add("ledger", v.ledgerErr, finding.Serious,
		"the ledger cannot be written, so each Hermes counts in memory and sees the others' calls late", makeRoom)
	add("marker", v.config.markerErr, finding.Warning, "model calls would go on if herma did not answer", makeRoom)
	add("database", v.catchUpErr, finding.Warning,
		"Hermes's sessions cannot be read, so side calls and earlier spending may not be counted", "run 'herma health'")
	if v.totals.Unreadable > 0 {
		all = append(all, finding.Finding{
			ID: "unreadable", Check: Check, Severity: finding.Note,
			Problem: words.Plural(v.totals.Unreadable, "line") + " of the ledger cannot be read",
			Fix:     "state.db makes up for such lines; upgrade herma if a newer one writes here",
		})
	}
	return all
}

// unknownNames finds the limits whose job or profile does not exist.
func (v view) unknownNames() (all []finding.Finding) {
	seen := map[string]bool{}
	for _, limit := range v.config.limits {
		exists := func(home hermes.Home) bool { return home.Profile == limit.Profile }
		what := "profile " + limit.Profile
		if limit.Job != "" {
			exists = func(home hermes.Home) bool { return slices.ContainsFunc(v.brakes.jobsOf(home), isModelJob(limit.Job)) }
			what = "cron job " + limit.Job + " that calls a model"
		}
		if limit.Job+limit.Profile == "" || seen[what] || slices.ContainsFunc(v.homes, exists) {
			continue
		}
		seen[what] = true
		all = append(all, finding.Finding{
			ID: "name:" + limit.Job + limit.Profile, Check: Check, Severity: finding.Warning,
			Problem: "there is no " + what + ", so its limits stop nothing", Fix: "mend the name in herma's config.yaml",
		})
	}
	return all
}

func isModelJob(name string) func(cron.Job) bool {
	return func(job cron.Job) bool { return !job.Script && (job.ID == name || strings.EqualFold(job.Name, name)) }
}

// uncounted finds the models that a limit cannot count: those used this month, and each home's default.
func (v view) uncounted() (all []finding.Finding) {
	if !v.config.isOn() {
		return nil
	}
	found := map[string]finding.Finding{}
	add := func(e ledger.Entry, lack, fix string, units ...settings.Unit) {
		var affected []string
		for _, limit := range v.config.limits {
			mayCover := covers(limit, e.Scope, v.totals) || e.At.IsZero() && limit.Job != ""
			if slices.Contains(units, limit.Unit) && mayCover {
				affected = append(affected, limit.Name())
			}
		}
		if _, told := found[e.Model]; len(affected) > 0 && !told {
			found[e.Model] = finding.Finding{
				ID: "model:" + e.Model, Check: Check, Severity: finding.Warning, Fix: fix,
				Problem:   fmt.Sprintf("%s cannot hold for the model %s: %s", words.FirstOf(affected, 3), e.Model, lack),
				Anonymous: "a limit cannot hold for some model: " + lack,
			}
		}
	}
	const addPrice = "give all its rates under prices in herma's config.yaml, or add a limit on tokens"
	used := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(v.totals.Models)) {
		e := v.totals.Models[key]
		used[e.Model] = true
		switch {
		case !v.isCurrent(e):
			used[e.Model] = !e.Unpriced
		case e.Unmetered:
			add(e, "its provider reports no tokens", "add a limit on calls", v.unknownUnits(e)...)
		default:
			add(e, "some or all of its tokens have no price", addPrice, v.unknownUnits(e)...)
		}
	}
	for _, home := range v.homes {
		config, _ := home.Config() // audit tells of a broken one
		model := cmp.Or(config.Get("model.default").String(), config.Get("model.model").String(), config.Get("model").String())
		if model != "" && !used[model] && v.lacksPrice(model, eventlog.Usage{Input: 1, Output: 1}) {
			e := ledger.Entry{Scope: ledger.Scope{Profile: home.Profile}, Metering: ledger.Metering{Model: model}}
			add(e, "it has no price, unless Hermes gives one at its first call", addPrice, settings.USD)
		}
	}
	for _, model := range slices.Sorted(maps.Keys(found)) {
		all = append(all, found[model])
	}
	return all
}

func (v view) isCurrent(e ledger.Entry) bool { return v.totals.Month(e.At) == v.totals.Month(v.now) }

func (v view) lacksPrice(model string, usage eventlog.Usage) bool {
	_, metering := price(model, usage, nil, v.config.prices)
	return metering.Unpriced
}

// nearOrReached tells of the limits that are nearly used up, and of the days and months that are.
func (v view) nearOrReached(s Status) (all []finding.Finding) {
	for _, use := range s.Limits {
		// 80% and the stop have one id, so that the stop is told as worse news and not as the end of a warning.
		f := finding.Finding{ID: use.Name, Check: SpendCheck, Profile: use.Profile, Severity: finding.Warning, Until: use.Resets}
		lift := "run '" + liftCommand(use.Name) + "'"
		isRun := use.Period == settings.Run
		switch {
		case use.Used < warnAt*use.Max, isRun && (use.Session == "" || v.wasStopped(s, use)):
			continue
		case use.Reached && !use.LiftedUntil.IsZero():
			f.Severity = finding.Note
			f.Problem, f.Fix = "is reached, and lifted until "+v.brakes.minute(use.LiftedUntil), "run 'herma limits lift --end'"
		case use.Reached && isRun: // it has ended, or its stop will be told
			continue
		case use.Reached:
			f.Severity = finding.Serious
			f.Problem, f.Fix = "is reached, so model calls are stopped", "wait until "+v.brakes.minute(use.Resets)+", or "+lift
		default:
			f.Problem = fmt.Sprintf("is %.0f%% used", 100*use.Used/use.Max)
			f.Fix = "if that is expected, raise it or " + lift
		}
		if isRun { // it lapses as soon as it is not found, since the run may have been stopped
			f.Until = v.now.Add(time.Second)
		}
		f.Problem = fmt.Sprintf("the limit %s %s (%s)", use.Name, f.Problem, use.inWords())
		all = append(all, f)
	}
	return all
}

func (v view) wasStopped(s Status, use Use) bool {
	return slices.ContainsFunc(s.Stops, func(stop Stopped) bool {
		return stop.Brake == use.Name && v.now.Sub(stop.At) <= recentRun
	})
}

// stoppedRuns tells of the runs that a limit on runs, or the loop breaker, has ended.
func (v view) stoppedRuns(s Status) (all []finding.Finding) {
	for _, stop := range s.Stops {
		isBrake := func(l settings.Limit) bool { return l.Period == settings.Run && l.Name() == stop.Brake }
		if !slices.ContainsFunc(v.config.limits, isBrake) {
			continue
		}
		what := "a run of session " + stop.Session
		if stop.Job != "" {
			what = "a run of the job " + cmp.Or(stop.JobName, stop.Job)
		}
		all = append(all, finding.Finding{
			// A job that is stopped again and again is one finding. Any other session is news.
			ID: stop.Brake + ":" + cmp.Or(stop.Job, stop.Session), Check: SpendCheck, Profile: stop.Profile,
			Severity: finding.Warning, Since: stop.At, Until: stop.At.Add(recentStop),
			Problem: what + " was stopped: " + stop.Reason, Anonymous: "a run was stopped: " + stop.Reason,
			Fix: "'herma limits' lists the stops; if the run's work was sound, raise the limit",
		})
	}
	return all
}

func (v view) pauses(s Status) (all []finding.Finding) {
	for _, pause := range s.Pauses {
		f := finding.Finding{
			ID: cmp.Or(pause.Name, "all"), Check: PauseCheck, Severity: finding.Note, Since: pause.Since, Until: pause.Until,
			Problem: v.brakes.PauseInWords(pause, v.homes...), Fix: "run '" + ResumeCommand(pause) + "'",
		}
		if strings.HasPrefix(pause.Name, JobMark("")) {
			f.Anonymous, f.Fix = "a cron job is paused", "run 'herma resume --job' with the job's name"
		}
		if pause.Until.IsZero() && v.now.Sub(pause.Since) >= forgottenAfter {
			f.Severity = finding.Warning
		}
		all = append(all, f)
	}
	return all
}
