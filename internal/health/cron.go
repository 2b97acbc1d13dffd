package health

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/running"
)

const (
	// The scheduler looks for due jobs once a minute.
	overdueAfter, stalledAfter = 3 * time.Minute, 3 * time.Minute
	// A run hangs when it has taken hangFactor times its job's longest, and at least shortestHang.
	hangFactor, shortestHang = 3, 30 * time.Minute
	// firstRunHang is for a job that has never completed.
	firstRunHang = time.Hour
)

func (l *look) cron() error {
	jobs, err := cron.Jobs(l.home)
	if err != nil {
		l.keep()
		l.add("cron-unreadable", finding.Serious, "the list of cron jobs cannot be read, so none may run",
			"mend "+cron.JobsPath(l.home)+", or restore it from a backup").with(err.Error())
		return nil
	}
	// The jobs still tell of their last runs if the list of runs cannot be read.
	all, runsErr := cron.Runs(l.home)
	gateway, gatewayErr := running.GatewayOf(l.home)
	runs := cron.ByJob(withCutOff(all, gateway))
	for _, job := range jobs {
		if job.Active || job.State == "completed" {
			l.lastRun(job, runs[job.ID])
		} else {
			l.cannotTellOfRuns(job.ID)
		}
		if job.Active {
			l.nextRun(job, runs[job.ID], gateway)
		}
		delete(runs, job.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		if len(runs[id]) == 1 { // Hermes 0.19 removes a one-shot job as soon as it has run
			l.lastRun(cron.Job{ID: id}, runs[id])
		} else {
			l.cannotTellOfRuns(id)
		}
	}
	if gateway.Served && slices.ContainsFunc(jobs, func(job cron.Job) bool { return job.Active }) {
		l.scheduler(gateway)
	} else {
		l.cannotTell("cron-stalled")
	}
	return cmp.Or(runsErr, gatewayErr)
}

// cannotTellOfRuns is for a job that was paused or removed, which mends no failure.
func (l *look) cannotTellOfRuns(id string) {
	l.cannotTell("cron-failed:"+shortID(id), "cron-undelivered:"+shortID(id))
}

// holdWipedJobs keeps the problems that a check found with a job from being called over because a wipe took the job.
func (l *look) holdWipedJobs() {
	earlier := lists.Map(l.before.Findings, func(f finding.Finding) string { return f.ID })
	earlier = slices.DeleteFunc(append(earlier, l.before.Unknown...), func(id string) bool {
		return !strings.HasPrefix(id, idIn(l.home.Profile, "cron-"))
	})
	// The file counts apart, since the loss of jobs that end by themselves is no finding.
	hasFile := fsutil.Exists(cron.JobsPath(l.home))
	if len(earlier) == 0 || hasFile && !l.isWiped() {
		return
	}
	jobs, _ := cron.Jobs(l.home) // the check of cron reports the error
	for _, id := range earlier {
		_, subject, isOfJob := strings.Cut(id, ":")
		isThere := slices.ContainsFunc(jobs, func(job cron.Job) bool { return shortID(job.ID) == subject })
		if isOfJob && !isThere || !hasFile {
			l.unknown = append(l.unknown, id)
		}
	}
	l.unknown = lists.Distinct(l.unknown)
}

// withCutOff marks the open runs whose process is gone. Hermes does so only when its next scheduler starts.
func withCutOff(runs []cron.Run, gateway running.Gateway) []cron.Run {
	return lists.Map(runs, func(run cron.Run) cron.Run {
		if run.IsOpen() && gateway.HasEnded(run.PID, run.ProcessStart) {
			run.Status = cron.Lost
		}
		return run
	})
}

func (l *look) addForJob(job cron.Job, kind string, severity finding.Severity, problem, fix string) *sign {
	return l.add(kind, severity, "cron job "+shortID(job.ID)+" "+problem, fix).of(shortID(job.ID)).named(job.ID, quoted(job.Name))
}

// lastEnded is the latest run of a job that has ended, by jobs.json or by the list of runs. It is zero if there is none.
func lastEnded(job cron.Job, runs []cron.Run) cron.Run {
	// Hermes notes the end of a run in the two files a moment apart.
	const moment = time.Minute
	i := slices.IndexFunc(runs, func(run cron.Run) bool { return !run.IsOpen() })
	var listed cron.Run
	if i >= 0 {
		listed = runs[i]
		listed.End = cmp.Or(listed.End, listed.Start) // nobody noted the end of one that was cut off
	}
	isListed := i >= 0 && !listed.End.Before(job.LastRun.Add(-moment))
	switch {
	case isListed && listed.Status != cron.Completed && !listed.End.Before(job.LastRun):
		return listed
	case job.Failed:
		return cron.Run{Status: cron.Failed, End: job.LastRun, Error: job.Error}
	case !job.LastRun.IsZero() || isListed:
		return cron.Run{Status: cron.Completed, End: job.LastRun}
	}
	return cron.Run{}
}

func (l *look) lastRun(job cron.Job, runs []cron.Run) {
	run := lastEnded(job, runs)
	see := l.command("jobs "+shortID(job.ID)) + " shows its runs"
	at := cmp.Or(run.End, l.now)
	if run.Status != cron.Completed {
		l.cannotTell("cron-undelivered:" + shortID(job.ID))
	}
	switch {
	case run.Status == cron.Failed:
		l.addForJob(job, "cron-failed", finding.Serious, "failed", see).with(run.Error).happened(at)
	case run.Status == cron.Lost:
		l.addForJob(job, "cron-failed", finding.Warning, "was cut off when the Hermes that ran it ended", see).happened(at)
	case job.DeliveryError != "":
		l.addForJob(job, "cron-undelivered", finding.Serious, "ran, but its result was not delivered",
			"check where it delivers to; its result is in cron/output").with(job.DeliveryError).happened(at)
	}
}

func (l *look) nextRun(job cron.Job, runs []cron.Run, gateway running.Gateway) {
	open, isRunning := openRun(runs)
	fix := "restart the gateway: " + l.hermesCommand("gateway restart")
	switch {
	case isRunning && l.now.Sub(open.Start) > hangTime(runs):
		if !gateway.Served {
			fix = "stop process " + strconv.Itoa(open.PID)
		}
		l.addForJob(job, "cron-hanging", finding.Serious, "has been running for far longer than usual",
			l.command("jobs "+shortID(job.ID))+" shows the run; to end it, "+fix).since(open.Start).timed(0)
	case isRunning:
	case job.State == "error":
		l.addForJob(job, "cron-overdue", finding.Serious, "has no next run", "check its schedule").with(job.Error)
	case !job.NextRun.IsZero() && l.now.Sub(job.NextRun) > overdueAfter:
		if !gateway.Served {
			fix = "no gateway is running: start it with " + l.hermesCommand("gateway start") + ", or pause the job"
		}
		l.addForJob(job, "cron-overdue", finding.Serious, "is overdue", fix).since(job.NextRun).timed(0)
	}
}

// openRun returns the oldest run that is still going on and has not been overtaken by a later one.
func openRun(runs []cron.Run) (open cron.Run, found bool) {
	for _, run := range runs {
		if run.Status == cron.Completed {
			break
		}
		if run.IsOpen() {
			open, found = run, true
		}
	}
	return open, found
}

func hangTime(runs []cron.Run) time.Duration {
	var longest time.Duration
	for _, run := range runs {
		if run.Status == cron.Completed {
			longest = max(longest, hangFactor*run.End.Sub(run.Start), shortestHang)
		}
	}
	return cmp.Or(longest, firstRunHang)
}

func (l *look) scheduler(gateway running.Gateway) {
	last, lastGood := cron.Ticks(l.home)
	isStalled := func(tick time.Time) bool { return l.now.Sub(tick) > stalledAfter }
	if !isStalled(lastGood) && !isStalled(last) {
		return
	}
	// A gateway ticks for the first time near the end of its start.
	if last.IsZero() || l.now.Sub(gateway.StartedAt()) < time.Minute {
		l.cannotTell("cron-stalled")
		return
	}
	config, _ := l.home.Config() // the check of the guard reports a mistake in it
	if provider := config.Get("cron.provider").String(); provider != "" && provider != "builtin" {
		return // which leaves no heartbeat
	}
	fix := "look at logs/errors.log, and restart the gateway: " + l.hermesCommand("gateway restart")
	switch {
	case isStalled(last):
		l.add("cron-stalled", finding.Serious, "the scheduler has stopped ticking, so no cron job runs", fix).since(last).timed(0)
	case lastGood.IsZero():
		l.add("cron-stalled", finding.Serious, "the scheduler has not yet ticked without an error", fix).timed(stalledAfter)
	default:
		l.add("cron-stalled", finding.Serious, "the scheduler fails at each tick", fix).since(lastGood).timed(0)
	}
}
