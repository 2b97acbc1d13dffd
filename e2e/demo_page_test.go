//go:build e2e && linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// visit opens a view of the sample, and waits for a text in it.
func (b *Browser) visit(view, selector, text string) {
	b.t.Helper()
	evaluate[string](b, "location.hash = "+strconv.Quote("#/"+view))
	b.WaitFor(selector, text)
}

// pressIn clicks the button or link with a label, in the first such element that holds the text.
func (b *Browser) pressIn(selector, text, label string) {
	b.t.Helper()
	target := "[...(" + matching(selector, text) + ")?.querySelectorAll('button, a, summary') ?? []]" +
		".find(e => e.textContent.includes(" + strconv.Quote(label) + "))"
	b.Wait(target)
	evaluate[bool](b, "("+target+".click(), true)")
}

// expectResult says yes if the dialog asks, and closes it once it has the text.
func (b *Browser) expectResult(heading, text string) {
	b.t.Helper()
	evaluate[bool](b, "(document.querySelector('#action .primary')?.click(), true)")
	b.WaitFor("#action .result", heading)
	b.WaitFor("#action .printed", text)
	b.pressIn("#action", "", "Close")
}

func TestTheDemoShowsABadNight(t *testing.T) {
	t.Parallel()
	// The user has a Hermes, a record, limits and a route for alerts. All are named in every way, and must stay as they are.
	r, temporary := newRig(t, Script{"*": {answer("hello")}}), t.TempDir()
	r.Ask("say hello")
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"),
		"limits: {day: {usd: 77}}\nnotify: {command: [touch, "+filepath.Join(r.Home, "alerted")+"]}\n")
	r.Herma("guard", "install")
	r.Herma("import")
	own := r.Query("SELECT id FROM sessions")
	before := r.stamps(r.Home, r.HermesHome, r.HermaHome)
	r.Env = append(r.Env, "TMPDIR="+temporary)
	up := r.HermaCommand("up", "--demo", "--listen", "127.0.0.1:0", "--home", r.HermesHome, "--profile", "default")
	var said strings.Builder
	up.Stderr = &said
	b := newBrowser(t, r.Start(up))
	b.Phone()
	b.WaitFor(".tile", "3 problems")
	b.WaitFor(".tile", "1 approval")
	b.WaitFor(".tile", "of $3")
	b.Lacks("say hello")
	b.pressIn(".glance", "", "Pause Hermes")
	b.expectResult("done", "Paused")
	b.pressIn("#banners", "for Hermes", "Resume")
	b.expectResult("done", "The pause is ended")

	b.visit("health", "h1", "Health")
	for _, problem := range []string{`"morning-brief" failed`, "watch-deploy was stopped", `"publish-blog" waits`} {
		b.WaitFor(".finding", problem)
	}
	b.Lacks(" note")
	b.pressIn(".finding", "morning-brief", "Mute")
	b.expectResult("done", "No alert about cron-failed")

	b.visit("jobs", ".card", "has expired")
	b.WaitFor(".card", "every day")
	b.WaitFor(".card:last-child .waits", "waits for your approval")
	b.WaitFor(".card:last-child .session-row", "The guard refused 1 call")
	b.pressIn(".card", "watch-deploy", "Pause")
	b.expectResult("done", "Paused")
	b.pressIn("#banners", "for the job watch-deploy", "Resume")
	b.expectResult("done", "The pause is ended")
	b.pressIn(".card", "morning-brief", "failed")
	b.WaitFor(".ending", "The last turn died")

	b.visit("spending", ".session-row", "8 times in a row")
	b.pressIn(".card", "repeats", "Lift")
	b.expectResult("done", "Lifted until")
	b.pressIn("main section", "Stopped runs", "watch-deploy")
	b.WaitOnScreen("main p", "Stopped by herma")

	b.visit("approvals", ".card", "git push --force")
	b.pressIn(".card", "git push", "Approve and run now")
	b.expectResult("not as you wanted", "the sample has no Hermes")
	b.pressIn(".card", "git push", "Approve once")
	b.expectResult("done", "for one attempt")
	b.pressIn(".card", "approved", "Deny")
	b.expectResult("done", "Denied")
	b.pressIn(".card", "git push", "See the step")
	b.WaitFor("h1", "publish-blog")

	b.visit("history?path=skills", ".version", "See the skill_manage call")
	b.visit("history", ".version", "MEMORY.md")
	for _, version := range []string{".version:nth-child(1)", ".version:nth-child(2)"} {
		b.pressIn(version, "", "MEMORY.md")
		b.WaitFor(version+" .diff", "whole cents")
	}
	b.pressIn(".version:nth-child(2)", "", "See the memory call")
	b.WaitFor("h1", "Tidy up the memory")

	// No session of the sample is open, so none has the button. The user's own is out of reach.
	stop := fmt.Sprintf("import('/assets/js/api.js').then((api) => api.postAction('stop', {target: %q})).then((done) => done.ok)",
		own)
	expect(t, "stopping the user's session works", evaluate[bool](b, stop), false)

	b.Do(chromedp.Navigate("about:blank"))
	stopGently(up)
	expectIn(t, "the terminal", said.String(), "publish-blog wants to force a push")
	expect(t, "the user's files", r.stamps(r.Home, r.HermesHome, r.HermaHome), before)
	left, err := os.ReadDir(temporary)
	r.must(err)
	expect(t, "the number of files left behind", len(left), 0)
}

// stamps lists all that lies in the folders, with sizes and times.
func (r *Rig) stamps(folders ...string) string {
	var list strings.Builder
	for _, folder := range folders {
		r.must(filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				fmt.Fprintln(&list, path, info.Size(), info.Mode(), info.ModTime())
			}
			return err
		}))
	}
	return list.String()
}

// tooSmall names what a finger must hit and is lower or narrower than 44 px. A link within a sentence may be.
const tooSmall = `[...document.querySelectorAll('a[href], button, summary, select')]
	.filter((e) => e.checkVisibility() && !e.closest('p'))
	.filter((e) => (({width, height}) => Math.min(width, height) < 43.5)(e.getBoundingClientRect()))
	.map((e) => e.textContent.slice(0, 30) || e.ariaLabel).join(', ')`

func TestEachViewOfTheDemoFitsAPhoneAndTheKeyboard(t *testing.T) {
	t.Parallel()
	user := t.TempDir()
	r := &Rig{t: t, Home: user, Work: user}
	b := newBrowser(t, r.Start(r.HermaCommand("up", "--demo", "--listen", "127.0.0.1:0")))
	look := func(name string) {
		t.Helper()
		for _, width := range []int64{1280, 390} {
			b.Do(chromedp.EmulateViewport(width, 900))
			for _, theme := range []string{"dark", "light"} {
				evaluate[string](b, "document.documentElement.dataset.theme = "+strconv.Quote(theme))
				b.Screenshot(fmt.Sprintf("demo-%s-%d-%s", name, width, theme))
			}
			expect(t, name+" scrolls sideways", evaluate[bool](b, "document.documentElement.scrollWidth > innerWidth"), false)
		}
		expect(t, "too small for a finger in "+name, evaluate[string](b, tooSmall), "")
	}
	b.WaitFor(".tile", "3 problems")
	b.WaitFor(".tile.good", "Last restore point")
	look("overview")
	for i, view := range [][2]string{
		{"health", "has expired"}, {"jobs", "1 earlier run"}, {"spending", "8 times in a row"}, {"approvals", "Approve once"},
	} {
		b.Press(strconv.Itoa(i + 3))
		b.WaitFor("nav [aria-current][data-view="+view[0]+"]", "")
		b.WaitFor("main", view[1])
		look(view[0])
	}

	b.Press("j\t\t\r")
	b.WaitFor("#action[open]", "Let this call run once")
	b.WaitFor("#action", "git push --force")
	look("question")
	b.Press("\t\r")
	b.WaitFor("#action .result", "done")
	look("result")
	b.WaitFor(".card .tag", "approved")
	b.Press("\r")
	b.Wait("!document.querySelector('#action').open")

	b.Press("7")
	b.WaitFor(".version", "MEMORY.md")
	b.Press("j\rj\r")
	b.WaitFor(".version:nth-child(2) .diff", "whole cents")
	look("history")
	expect(t, "a line of the diff is cut off",
		evaluate[bool](b, "[...document.querySelectorAll('.diff')].some((e) => e.scrollWidth > e.clientWidth)"), false)

	b.visit("jobs", ".card", "watch-deploy")
	b.pressIn(".card", "watch-deploy", "Pause")
	b.expectResult("done", "Paused")
	b.WaitFor("#banners", "watch-deploy")
	look("paused")
	b.pressIn(".card", "publish-blog", "ok")
	b.WaitFor("main .call", "git push")
	look("session")
}
