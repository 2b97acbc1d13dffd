//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/hermestest"
)

// withHermesOnPath lets herma send through Hermes, and run its jobs.
func (r *Rig) withHermesOnPath() {
	r.Env = append(r.Env, "PATH="+filepath.Dir(os.Getenv("HERMES_BIN"))+":"+os.Getenv("PATH"))
}

func TestSetupIsAllThatIsNeededToWalkAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, Script{
		"doomed": {{Status: 400}},
		"spin":   {{Calls: []Call{shellCall("cat missing")}}},
		"wreck":  oneByOne(shellCall("sed -i s/mine/lost/ notes && mv notes moved")),
	})
	r.withHermesOnPath()
	irc, phone := r.NewIRC(r.HermesHome), r.newNtfy()
	config := r.ReadFile(filepath.Join(r.HermesHome, "config.yaml"))
	r.says(
		`(?s)add hermes:irc to notify.to.*hermes \(route 1\) took a test.*ntfy \(route 2\) took a test.*refused a forbidden call`+
			`.*was restored into a scratch folder.*Keep 'herma up' running`,
		"setup",
		"--yes",
		"--no-service",
		"--notify",
		phone.route(),
	)
	irc.Hear("#home", "test")
	r.startUp()

	r.addDueJobs(hermestest.Fields{"name": "brief", "prompt": "doomed"})
	_, killGateway := r.Gateway()
	phone.await(`(?s)cron job "brief".*failed.*\nhttp://127.0.0.1:\d+/(\n|$)`)
	killGateway()

	r.expectRequests("a loop", 8, 10, func() { _ = r.hermes([]string{"-q", "spin"}).Run() })

	r.WriteFile("notes", "mine")
	session := r.Ask("wreck")
	r.Herma("undo", session, "--yes")
	expect(t, "the project", r.ReadFile("notes"), "mine")
	r.expectFiles(map[string]bool{"moved": false})

	r.Herma("config", "set", "backup.every", "1s")
	r.awaitPoint()
	messages := r.Query("SELECT count(*) FROM messages")
	r.must(os.Rename(r.HermesHome, filepath.Join(r.Home, "wiped")))
	r.Herma("restore", "latest")
	expect(t, "the messages after a wipe", r.Query("SELECT count(*) FROM messages"), messages)

	r.says("There is nothing to change", "setup", "--yes", "--no-service")
	r.Herma("setup", "--remove", "--yes")
	expect(t, "config.yaml without herma", r.ReadFile(filepath.Join(r.HermesHome, "config.yaml")), config)
}

// smallTargets lists what is on view for a finger to hit, and under 44 px. A link within a sentence is exempt.
const smallTargets = `[...document.querySelectorAll('a[href], button, summary, select')].filter(e => e.checkVisibility() &&
	getComputedStyle(e).display !== 'inline' && Math.min(e.offsetHeight, e.offsetWidth) < 44).map(e => e.outerHTML.slice(0, 90)).join('\n')`

// act presses a button, confirms if asked, and closes the result, which must have the text.
func (b *Browser) act(selector, result string) {
	b.t.Helper()
	b.Click(selector)
	b.Wait(`document.querySelector('#action[open] :is(.primary, .result)') !== null`)
	if evaluate[bool](b, `document.querySelector('#action .primary') !== null`) {
		b.Click("#action .primary")
	}
	b.WaitFor("#action", result)
	b.Screenshot("action")
	b.Press("\x1b")
}

func (b *Browser) view(name, selector, text string) {
	b.t.Helper()
	b.Click(`nav a[data-view=` + name + `]`)
	b.WaitFor(selector, text)
	b.Screenshot("control-" + name)
	if small := evaluate[string](b, smallTargets); small != "" {
		b.t.Errorf("%s has small targets:\n%s", name, small)
	}
	if evaluate[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
		b.t.Errorf("%s is wider than the screen", name)
	}
}

func TestAnAlertIsAnsweredFromAPhone(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.SetScript(Script{
		"doomed": {
			{Status: 400},
		},
		"nightly": turns(askCall(r.Path("emptied"))),
		"spin":    {{Calls: []Call{shellCall("cat missing")}}},
		"remember": turns(
			Call{"memory", map[string]string{"action": "add", "target": "memory", "content": "Ada takes <b>tea</b>."}},
		),
		"slow": {{Calls: []Call{shellCall("touch started; sleep 1; date +%N")}}},
	})
	r.withHermesOnPath()
	r.Herma("setup", "--yes", "--no-service", "--every", "1s")
	r.Herma("config", "set", "limits.day.calls", "1000")
	r.addDueJobs(
		hermestest.Fields{"name": "A brief with a very long name, <i>" + strings.Repeat("and", 20), "prompt": "doomed"},
		hermestest.Fields{"name": "tidy", "prompt": "nightly"})
	r.Gateway()
	up := r.HermaCommand("up")
	readOnly := r.Start(up)
	r.Ask("remember")
	_ = r.hermes([]string{"-q", "spin"}).Run()

	b := openUnsteady(t, readOnly)
	b.Phone()
	b.act(".glance [data-action=pause]", "this address only reads")
	b.Do(chromedp.Navigate(strings.TrimSpace(r.Herma("open"))))
	b.Wait(`location.search === '' && localStorage.getItem('sign-in') !== null`)
	b.WaitFor(".health", "failed")
	b.view("overview", ".tile", "1 approval")
	for _, answer := range []string{"problems", "day.", "1 approval", "the home was the same"} {
		b.WaitOnScreen(".tile", answer)
	}

	b.view("health", ".finding", "failed")
	b.act("[data-action=mute]", "No alert about")
	b.WaitFor("[data-action=unmute]", "Unmute")
	b.view("jobs", ".card", "failed")
	b.Click(".card a.session-row")
	b.WaitFor("main", "doomed")

	b.view("history", ".version", "MEMORY.md")
	b.Click(".version summary")
	b.WaitFor(".version ins", "Ada takes <b>tea</b>.")
	b.Screenshot("control-diff")
	b.Click(".version a")
	b.Wait(`/^#\/session\/.*\/\d+$/.test(location.hash)`)

	b.view("spending", ".session-row", "repeats")
	b.act("[data-action=lift]", "Lifted until")
	b.WaitFor(".card", "lifted")
	b.act("[data-action=pause]", "Paused Hermes")
	r.expectRequests("a paused Hermes", 0, 0, func() { _ = r.hermes([]string{"-q", "remember"}).Run() })
	b.act("#banners [data-action=resume]", "The pause is ended")

	b.view("approvals", ".card", "truncate")
	stopGently(up)
	b.WaitFor("#notice", "not answering")
	r.Start(r.HermaCommand("up"))
	b.Wait(`document.querySelector('#notice').textContent === '' && location.hash === '#/approvals'`)
	b.act("[data-action=deny]", "Denied")
	b.WaitFor(".card .tag", "denied")
	b.act("[data-action=approve]", "Approved")
	b.WaitFor(".card .tag", "approved")
	b.act("[data-action=approve]", "the guard let the call through")
	r.expectFiles(map[string]bool{"emptied": true})

	slow := r.hermes([]string{"-q", "slow"})
	r.must(slow.Start())
	r.Await("the run to start", func() bool { return fsutil.Exists(r.Path("started")) })
	b.view("sessions", ".session-row:first-of-type", "slow")
	b.Click("a.session-row")
	b.Wait(`document.querySelector('.stop-bar:not([hidden])') !== null`)
	b.act("[data-action=stop]", "ends at its next call")
	_ = slow.Wait()
	b.view("health", ".card", "stop ")

	r.Herma("open", "--new-token")
	b.WaitFor("#notice", "not signed in")
}
