package health

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"herma/internal/base/finding"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/summary"
	"herma/internal/view/report"
)

func TestLimitsAndPauses(t *testing.T) {
	r := newRig(t)
	configure := func(text string) {
		r.must(os.WriteFile(filepath.Join(r.Store.Dir(), "config.yaml"), []byte(text), 0o600))
	}
	configure("limits: {day: {tokens: 1000}}")
	r.expect("limits:plugin")
	self, _ := os.Executable()
	r.must(plugin.Install(hermes.At(r.Root), self, r.Store.Dir()))
	r.expect("")

	r.db.Turn("hello", "hi")
	for _, step := range []struct {
		tokens int
		want   finding.Severity
	}{{800, finding.Warning}, {1000, finding.Serious}} {
		r.db.Set("input_tokens = ?", step.tokens)
		if f := r.expect("limit-used:day.tokens")[0]; f.Severity != step.want {
			t.Errorf("%+v", f)
		}
	}
	configure("limits: {day: {tokens: lots}}")
	r.expect("limit-used:day.tokens limits:mistake settings")
	configure("limits: {day: {usd: 5}}")
	r.expect("limits:model:m")

	configure("# none")
	_, err := limits.Open(r.Store.Dir(), r.Now, time.Local).Set(limits.Pause, "", 0)
	r.must(err)
	r.expect("")
	r.later(13 * time.Hour)
	r.expect("pause:all")
}

func TestARunThatABrakeEndedIsNoSuccess(t *testing.T) {
	r := newRig(t)
	r.jobs(r.job("a", nil))
	r.db.Start("cron_a_20260320_115900")
	r.db.Turn("the brief", summary.SilentPrefix+summary.StopPrefix+"the limit day.usd is reached.")
	r.record()
	jobs, err := r.Jobs()
	isStopped := func(s report.Session) bool { return s.Outcome == report.Stopped }
	if err != nil || jobs[0].Runs[0].Outcome != RunStopped || !slices.ContainsFunc(r.Sessions(), isStopped) {
		t.Errorf("%+v, %v", jobs, err)
	}
}
