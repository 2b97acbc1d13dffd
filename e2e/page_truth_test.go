//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"herma/internal/backup"
	"herma/internal/record/eventlog"
	"herma/internal/view/viewtest"
	"herma/internal/web"
)

// openUnsteady opens a page whose server will go away, of which the console complains.
func openUnsteady(t *testing.T, url string) *Browser {
	t.Helper()
	b := openBrowser(t, url, func(message string) {
		if !regexp.MustCompile("Failed to|token is missing|was signed out").MatchString(message) {
			t.Errorf("console: %s", message)
		}
	})
	b.WaitFor("main[aria-busy=false]", "")
	return b
}

func wrote(path string) events {
	return events{
		&eventlog.Call{ToolUseID: path, Name: "write_file", Input: []byte("{}")},
		&eventlog.Result{ToolUseID: path},
		&eventlog.Diff{
			ToolUseID: path,
			Path:      path,
			Kind:      "create",
			Diff:      "@@ -0,0 +1 @@\n+first\n",
			AfterHash: eventlog.Sum([]byte("first\n")),
		},
	}
}

func TestPageClaimsNothingLiveOnceUpHasRestarted(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	viewtest.Session{ID: "s", At: time.Now(), Body: viewtest.Turns(200)}.Write(t, r.HermaHome)
	up := r.HermaCommand("up", "--no-backup", "--listen", "127.0.0.1:0")
	url := r.Start(up)
	b := openUnsteady(t, url+"#/session/s")
	b.Phone()
	b.Click(".jumps [title=End]")
	b.WaitOnScreen(".ending", "New steps appear here")
	_, _ = up.Process.Kill(), up.Wait()
	b.WaitOnScreen(".banner", "herma is not answering")
	b.Lacks("active", "New steps appear")
	r.Start(r.HermaCommand("up", "--no-backup", "--listen", strings.Split(url, "/")[2]))
	b.WaitOnScreen(".banner", "This browser is not signed in")
	b.Lacks("active", "New steps appear")
	b.Screenshot("restarted-phone")
	b.Do(chromedp.Reload())
	b.WaitOnScreen(".banner", "This browser is not signed in")
	b.Lacks("question")
}

func TestPageTakesUpNewPricesAndTellsOfAFailedUpload(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{"hello": {{Text: "hi"}}})
	r.Ask("hello")
	r.Env = append(r.Env, "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b", "AWS_MAX_ATTEMPTS=1",
		"AWS_ENDPOINT_URL="+refusingServer(t))
	config := filepath.Join(r.HermaHome, "config.yaml")
	const upload = "backup: {upload: 's3://bucket/folder', encrypt: false}\n"
	r.WriteFile(config, upload)
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--listen", "127.0.0.1:0")))
	defer b.leave()
	b.WaitFor(".figure.unknown", "Cost")
	b.WaitFor(".banner", "s3://bucket/folder")
	b.Screenshot("failed-upload")
	r.WriteFile(config, upload+"prices: {scripted-large: {input: 1000, output: 1000}}\n")
	b.WaitFor(".figure:not(.unknown)", "Cost$")
}

func TestPageFollowsAGatewayAndShowsWhatTheGuardStopped(t *testing.T) {
	t.Parallel()
	const blocked = "cd /tmp/../tmp/../tmp/../tmp && git --version && touch deploy-marker"
	var calls []Call
	for i := range 6 {
		calls = append(calls, shellCall(fmt.Sprint("echo ", i)))
	}
	r := newRig(
		t,
		Script{"nightly work": oneByOne(append(calls, shellCall(blocked))...), "hello": {{Text: "hi from the gateway"}}},
	)
	r.Configure("security:\n  approval:\n    denylist: ['touch deploy-marker']\n")
	r.Herma("guard", "install")
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--no-backup", "--listen", "127.0.0.1:0")))
	defer b.leave()
	b.Phone()
	r.WriteFile(filepath.Join(r.HermesHome, "cron/jobs.json"), dueJob("nightly work"))
	chat := r.NewIRC(r.HermesHome)
	r.Gateway()
	b.WaitFor(".figure", "Commands6run in a shell, and 1 refused")
	b.WaitFor(".backup-line", "makes no daily backup")
	chat.Say("ada", "hello")
	b.WaitFor(".session-row", "irc")
	b.WaitFor(".guard-row code", "touch deploy-marker")
	expect(
		t,
		"the guard's row",
		evaluate[string](b, "document.querySelector('.guard-row code').textContent"),
		"touch deploy-marker",
	)
	evaluate[bool](b, "document.querySelector('.guard-row').scrollIntoView({block: 'center'}), true")
	b.Screenshot("guard-row-phone")
	b.Click(".guard-row")
	b.WaitOnScreen(".target details[open]", "BLOCKED by the herma guard")
}

func TestOverviewDropsTheMarksOfALogThatDoesNotVerify(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	viewtest.Session{ID: "good", At: time.Now(), Body: wrote("/srv/good")}.Write(t, dir)
	path := viewtest.Session{ID: "bad", At: time.Now(), Body: wrote("/srv/bad")}.Write(t, dir)
	b := openPage(t, dir, "")
	b.Wait("document.querySelectorAll('.file-row .hash').length === 2")
	b.WaitFor(".figure", "all proven")
	viewtest.Tamper(t, path, "+first", "+forge")
	b.Do(chromedp.Reload())
	b.WaitFor(".file-row", "badnot verified")
	b.WaitFor(".session-row", "does not verify")
	b.WaitFor(".file-row:has(.hash)", "good")
	b.Lacks("all proven")
}

func TestOverviewSaysHowTheBackupStands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	viewtest.Session{ID: "s", At: time.Now()}.Write(t, dir)
	var status atomic.Pointer[backup.Status]
	status.Store(&backup.Status{})
	b := newBrowser(t, servePage(t, dir, web.Options{Backup: status.Load}))
	b.WaitFor(".backup-line.warn", "no good backup yet")
	ago := func(days int) time.Time { return time.Now().Add(-time.Duration(days)*24*time.Hour - time.Minute) }
	status.Store(&backup.Status{Last: &backup.Info{Created: ago(6)}, CurrentAt: ago(0)})
	b.WaitFor(".backup-line.quiet", "Nothing had changed when herma last looked")
	status.Store(&backup.Status{Last: &backup.Info{Created: ago(5)}, CurrentAt: ago(5)})
	b.WaitFor(".backup-line.warn", "It may lack the last 5 days")
	status.Store(&backup.Status{Last: &backup.Info{Created: ago(0)}, CurrentAt: ago(0)})
	b.WaitFor(".backup-line.quiet", "Last good backup")
}

func TestOverviewKeepsTheFilesOfTwoHostsApart(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.Env = append(r.Env, "HERMA_RELAY_TOKEN=token")
	url := r.Start(r.HermaCommand("relay", "--listen", "127.0.0.1:0", "--max-per-host", "1"))
	for _, host := range []string{"alpha", "beta"} {
		member := *r
		member.HermaHome = t.TempDir()
		viewtest.Session{ID: host, At: time.Now(), Body: wrote("/srv/app/config.ini")}.Write(t, member.HermaHome)
		member.Herma("push", url, "--host", host)
		if host == "beta" {
			for _, id := range []string{"two", "three", "four"} {
				viewtest.Session{ID: id, At: time.Now()}.Write(t, member.HermaHome)
			}
			out := member.Outcome("push", url, "--host", host)
			expectIn(t, "a push to a full relay", out, "3 sessions of beta", "--max-per-host", "exit 1")
			expect(t, "how often the error is told", strings.Count(out, "is full"), 1)
		}
	}
	expectIn(t, "pull", r.Outcome("pull", url), "beta could not push 3 sessions")
	expectIn(t, "status", r.Outcome("status"), "alpha:/srv/app/config.ini", "beta:/srv/app/config.ini")
	b := openPage(t, r.HermaHome, "")
	b.WaitFor(".file-row", "config.inialpha")
	b.WaitFor(".file-row", "config.inibeta")
	b.WaitFor(".host", "could not push 3 sessions")
}
