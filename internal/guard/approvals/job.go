package approvals

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/cron"
	"herma/internal/hermes/install"
)

// CronJob returns the request's job, if Hermes still has it.
func (r Request) CronJob() (job cron.Job, exists bool) {
	jobs, _ := cron.Jobs(hermes.At(r.Home)) // health tells of a list that cannot be read
	if i := slices.IndexFunc(jobs, func(job cron.Job) bool { return job.ID == r.Job }); i >= 0 && r.Job != "" {
		return jobs[i], true
	}
	return job, false
}

// RunJob has Hermes run an approved request's job now, waits for that, and reports whether the run made the call.
func (q Queue) RunJob(ctx context.Context, r Request, getenv func(string) string) (isUsed bool, err error) {
	installed, err := install.FindForService(hermes.At(r.Home), getenv)
	if err != nil {
		return false, err
	}
	cmd := exec.CommandContext(ctx, installed.Program, "cron", "run", "--", r.Job)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "HERMES_HOME="+r.Home), time.Second
	if !hermes.At(r.Home).IsProfile() { // Hermes would go by the active profile
		cmd.Args = slices.Insert(cmd.Args, 1, "-p", "default")
	}
	if fsutil.IsDir(r.Folder) { // a job without a folder of its own runs in that of the process
		cmd.Dir = r.Folder
	}
	if err := cmd.Run(); err != nil {
		return false, fmt.Errorf("'hermes cron run %s' failed: %w", r.Job, err)
	}
	all, err := q.List()
	i := indexOf(all, r.ID)
	return err == nil &&
		(i < 0 && q.now().Before(r.Until) || i >= 0 && all[i].State == Always && all[i].Attempts > r.Attempts), err
}
