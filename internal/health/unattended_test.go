package health

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/finding"
	"herma/internal/guard"
	"herma/internal/guard/approvals"
	"herma/internal/guard/rules"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

const runOfA = "cron_a_20260320_115900"

func (r *rig) guard() guard.Guard {
	self, _ := os.Executable()
	r.must(plugin.Install(hermes.At(r.Root), self, r.Store.Dir()))
	return guard.Guard{Home: hermes.At(r.Root), Store: r.Store, Getenv: r.Getenv, Now: r.Now}
}

func TestARequestIsAProblemUntilItIsAnswered(t *testing.T) {
	r := newRig(t)
	g := r.guard()
	r.jobs(r.job("a", nil))
	_, err := g.Judge(guard.Call{Tool: "terminal", Args: []byte(`{"command": "git reset --hard"}`), Session: runOfA})
	r.must(err)
	waiting, _ := g.Approvals().List()
	f := r.expect("approval:" + waiting[0].ID)[0]
	if f.Anonymous != "cron job a waits for your approval of request "+waiting[0].ID || f.Detail != "git reset --hard" {
		t.Errorf("%+v", f)
	}
	_, err = g.Approvals().Answer(waiting[0].ID, approvals.Denied, time.Time{})
	r.must(err)
	r.expect("")
}

func TestARunKeepsItsRefusedCallAfterTheAnswer(t *testing.T) {
	r := newRig(t)
	g := r.guard()
	r.jobs(r.job("a", nil))
	r.db.Start(runOfA)
	r.db.Turn("the brief", "I was not allowed to.")
	r.record()
	for _, session := range []string{runOfA, "cron_a_20260319_115900"} {
		_, err := g.Judge(guard.Call{Tool: "terminal", Args: []byte(`{"command": "git reset --hard"}`), Session: session})
		r.must(err)
	}
	waiting, _ := g.Approvals().List()
	_, err := g.Approvals().Answer(waiting[0].ID, approvals.Denied, time.Time{})
	r.must(err)
	jobs, err := r.Jobs()
	r.must(err)
	i := slices.IndexFunc(jobs[0].Runs, func(run JobRun) bool { return len(run.Sessions) > 0 })
	if i < 0 || jobs[0].Runs[i].RefusedCalls != 1 {
		t.Errorf("%+v", jobs)
	}
}

func TestACronScriptIsReadAgain(t *testing.T) {
	r := newRig(t)
	g, id := r.guard(), "cron-script:a:"+hashOf("job.sh")
	r.jobs(r.job("a", fields{"script": "job.sh"}))
	r.write("scripts/job.sh", ". ~/.hermes/.env\necho fine\n")
	r.expect("")
	r.write("scripts/job.sh", "git reset --hard\n")
	if f := r.expect(id)[0]; f.Severity != finding.Warning {
		t.Errorf("%+v", f)
	}
	_, err := g.Exceptions().Add(rules.Exception{Job: "a", Rule: "git"}, "", 0)
	r.must(err)
	r.expect("")
	r.write("scripts/job.sh", "git reset --hard; herma resume\n")
	if f := r.expect(id)[0]; f.Severity != finding.Serious {
		t.Errorf("%+v", f)
	}
}

func TestCallsThatNewRulesWouldRefuseAreNamed(t *testing.T) {
	r := newRig(t)
	g := r.guard()
	r.jobs(r.job("a", nil))
	r.db.Start(runOfA)
	r.db.Tool("", "terminal", fields{"command": "acmectl queue purge"}, fields{"output": "done"})
	r.db.Turn("the brief", "done")
	r.record()
	if f := r.expect("cron-refused:a")[0]; !strings.Contains(f.Detail, "acmectl queue purge") {
		t.Errorf("%+v", f)
	}
	var replayed guard.Replayed
	for _, s := range r.Sessions() {
		r.must(replayed.Add(guard.Rules{}, r.Store, s, time.Time{}))
	}
	if replayed.Propose(); len(replayed.Proposals) != 1 ||
		!strings.Contains(replayed.Proposals[0].Line, " --job a --rule cloud") {
		t.Errorf("%+v", replayed)
	}
	_, err := g.Exceptions().Add(rules.Exception{Command: "acmectl queue purge"}, "", 0)
	r.must(err)
	r.expect("")
}
