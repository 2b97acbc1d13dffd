//go:build e2e && linux

package e2e

import (
	"fmt"
	"math"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"herma/internal/guard/approvals"
	"herma/internal/guard/limits"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/viewer"
	"herma/internal/view/viewtest"
	"herma/internal/web"
)

type events = []eventlog.Payload

// openPage serves a store, and opens the view that the fragment names.
func openPage(t *testing.T, dir, fragment string, problems ...string) *Browser {
	t.Helper()
	return newBrowser(t, servePage(t, dir, web.Options{Problems: func() []string { return problems }})+fragment)
}

// servePage completes the options, and returns the page's address.
func servePage(t *testing.T, dir string, o web.Options) string {
	server := httptest.NewUnstartedServer(nil)
	o.Store, o.Token, o.Addr, o.Now = store.New(dir), viewer.NewToken(), server.Listener.Addr(), time.Now
	if o.Homes = func() []string { return nil }; o.Problems == nil {
		o.Problems = o.Homes
	}
	o.Control = &web.Control{ // what the overview asks for
		Brakes: limits.Open(dir, time.Now, time.Local), Queue: approvals.Queue{Store: dir, Now: time.Now},
		Limits: func() (any, error) { return limits.Status{}, nil },
	}
	server.Config.Handler = web.New(o)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + "/?token=" + o.Token
}

func TestPageKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	const hostile = `"><img src=x onerror="window.ran=1"><script>window.ran=1</script><style>*{display:none}</style>`
	dir, cwd := t.TempDir(), hostile
	call, result := viewtest.Command("a", hostile+"\u202e\x1b[2J"), viewtest.Output("a", hostile, 1)
	call.Name, result.Native.Unproven = hostile, []eventlog.Unproven{{Path: hostile + "1", Kind: hostile, Reason: hostile}}
	viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), End: eventlog.EndNative{Title: hostile},
		Start: eventlog.Start{Cwd: &cwd, Native: eventlog.StartNative{Source: hostile, ParentSessionID: &cwd, Relation: hostile}},
		Costs: events{&eventlog.Cost{Model: hostile, Usage: eventlog.Usage{Input: 1}}},
		Body: events{
			viewtest.User(hostile),
			call,
			result,
			&eventlog.Diff{ToolUseID: "a", Path: hostile, AfterHash: hostile, Diff: "@@ -0,0 +1 @@\n+" + hostile},
			&eventlog.Assistant{Blocks: []eventlog.Block{{Type: "thinking", Text: hostile}}},
			viewtest.Reply(
				hostile + "\n\n[a](javascript:window.ran=1) [b](/api/state) ![c](https://example.invalid/c.png) <iframe src=x>",
			),
		},
	}.Write(t, dir)

	b := openPage(t, dir, "", hostile)
	for _, view := range []struct {
		fragment string
		places   []string
	}{
		{"#/", []string{".banner", ".legend", ".session-row", ".file-row"}},
		{"#/sessions?q=onerror", []string{".session-row", ".hit"}},
		{"#/session/s", []string{"h1", ".parent", ".verbatim", ".prose", ".reasoning", ".tool-name", ".field", ".diff", ".reason", ".model-use"}},
	} {
		evaluate[string](b, "location.hash = "+strconv.Quote(view.fragment))
		b.WaitFor(view.places[0], hostile)
		for _, place := range view.places {
			b.Wait("(document.querySelectorAll('details').forEach(d => d.open = true), " + matching(place, hostile) + ")")
		}
		if evaluate[bool](
			b,
			"Boolean(window.ran || document.querySelector('body :is(script, style, iframe, [onerror]), :is(main, #banners) img'))",
		) {
			t.Errorf("%s: session text became markup", view.fragment)
		}
	}
	b.WaitFor(".subject", "‹202E›‹1B›[2J")
	got := evaluate[string](b, "[...document.querySelectorAll('.prose a')].map(a => a.href + ' ' + a.rel).join()")
	if got != "https://example.invalid/c.png noreferrer" {
		t.Errorf("links: %s", got)
	}
}

func TestPageWindowsALongSession(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), Body: viewtest.Turns(5000)}.Write(t, dir)
	b := openPage(t, dir, "#/session/s")
	bounded := func(when string) {
		t.Helper()
		if n := evaluate[int](b, "document.querySelectorAll('*').length"); n > 3000 {
			t.Errorf("%s: %d elements", when, n)
		}
	}
	b.WaitOnScreen(".message", "question 0.")
	b.WaitFor(".aside", "20,002 events")
	b.WaitFor(".verdict.good", "Verified")
	b.Wait("document.documentElement.scrollHeight > 500_000")

	// Rows come and go at both ends, but the one being read moves only by what was scrolled.
	for _, step := range []int{400, -400} {
		if jolt := evaluate[float64](b, fmt.Sprintf(`(async () => {
			const frame = () => new Promise(requestAnimationFrame);
			let worst = 0;
			for (let i = 0; i < 60; i++) {
				const rows = document.querySelector('.rows');
				while (rows.getBoundingClientRect().bottom < innerHeight + 400 || (%[1]d < 0 && rows.getBoundingClientRect().top > -400)) await frame();
				const row = [...rows.children].find(row => row.getBoundingClientRect().top > 0), top = row.getBoundingClientRect().top;
				scrollBy(0, %[1]d);
				await frame(); await frame();
				worst = Math.max(worst, Math.abs(top - %[1]d - row.getBoundingClientRect().top));
			}
			return worst;
		})()`, step)); jolt > 1.5 {
			t.Errorf("scrolling by %d: a row jumped %.0f px", step, jolt)
		}
		bounded("after scrolling")
		evaluate[bool](b, "scrollTo(0, document.documentElement.scrollHeight / 2), true")
		b.Wait("Math.abs(document.elementFromPoint(300, 400).closest('.item')?.dataset.seq - 10000) < 500")
	}
	evaluate[bool](b, "scrollTo(0, document.documentElement.scrollHeight), true")
	b.WaitOnScreen(".message", "answer 4999.")
	bounded("at the end")
	b.Press(kb.Home)
	b.WaitOnScreen(".message", "question 0.")
	b.Press(kb.End)
	b.WaitOnScreen(".message", "answer 4999.")

	b.Press("/step-1234")
	b.WaitFor(".hit", "make step-1234")
	b.Click(".hit")
	b.WaitOnScreen(".target .call[open]", "make step-1234")
	b.Wait("document.querySelector('.target .output')?.textContent.split('\\n').length === 191")
	bounded("at a match")
	b.Do(chromedp.Reload())
	b.WaitOnScreen(".target", "make step-1234")
}

func TestPageSearchGivesTheCountAndTheRest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), Body: viewtest.Turns(30)}.Write(t, dir)
	viewtest.Session{
		ID:   "t",
		At:   time.Now(),
		Body: events{viewtest.Reply("`split()` rounded each answer, one by one")},
	}.Write(
		t,
		dir,
	)
	b := openPage(t, dir, "#/sessions?q=split()+rounded+each")
	b.WaitFor(".hit mark", "split() rounded each")
	b = openPage(t, dir, "#/sessions?q=one+answer")
	b.WaitFor(".hits .more", "30 matches in this session")
	b.Screenshot("search")
	b.Click(".hits .more")
	b.Wait("document.querySelectorAll('.hit').length === 31")
}

func TestPageOpensALongChatAtItsEnd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	viewtest.Session{ID: "s", At: time.Now(), Body: viewtest.Turns(2500)}.Write(t, dir)
	b := openPage(t, dir, "#/session/s")
	b.WaitFor(".verdict.good", "Verified")
	b.Wait("document.documentElement.scrollHeight > 250_000")
	b.WaitOnScreen(".message", "answer 2499.")
}

func TestPageNoticesATamperedLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), Body: viewtest.Turns(30)}.Write(t, dir)
	b := openPage(t, dir, "#/session/s")
	b.WaitFor(".verdict.good", "Verified")

	viewtest.Tamper(t, path, "make step-25", "make stop-25")
	b.WaitFor(".verdict.bad", "Verification failed")
	b.WaitFor(".banner.bad", "event 102 (line 103): its content does not match its hash")
	b.Click(".banner.bad a")
	b.WaitOnScreen(".target.unverified", "make stop-25")
	if first := evaluate[string](b, "document.querySelector('.unverified').dataset.seq"); first != "102" {
		t.Errorf("the marks start at event %s", first)
	}
}

func TestPageUpdatesWithoutDisturbingTheReader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := viewtest.Session{
		ID:   "s",
		At:   time.Now().Add(-time.Hour),
		Body: append(viewtest.Turns(12), viewtest.Command("slow", "sleep 9")),
	}
	s.Write(t, dir)
	b := openPage(t, dir, "#/session/s")
	b.Click(".unanswered summary")
	b.WaitFor(".call[open]", "No result is recorded")
	evaluate[bool](b, "scrollTo(0, 700), true")
	b.Press("/half typed")

	s.Body = append(s.Body, viewtest.Output("slow", "woke up", 3), viewtest.Reply("first news"))
	s.Write(t, dir)
	b.WaitFor(".failed .call[open]", "woke up")
	b.WaitOnScreen(".jumps span:not([hidden])", "New activity")
	y, typed := evaluate[float64](b, "scrollY"), evaluate[string](b, "document.activeElement.value")
	if math.Abs(y-700) > 1 ||
		typed != "half typed" {
		t.Errorf("scrolled to %.0f with %q typed", y, typed)
	}

	b.Press(kb.Escape + kb.End)
	b.WaitOnScreen(".message", "first news")
	for i, turns := range []int{0, 13, 13, 13, 13, 13, 40} { // past what the window holds, by steps and by a leap
		s.Body = append(append(s.Body, viewtest.Turns(turns)...), viewtest.Reply(fmt.Sprint("news ", i)))
		s.Write(t, dir)
		b.WaitOnScreen(".message", fmt.Sprint("news ", i))
	}

	s.Body = events{viewtest.User("all rewritten")}
	s.Write(t, dir)
	b.WaitOnScreen(".message", "all rewritten")
}

func TestPageWorksByKeyboard(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, name := range []string{"apples", "pears", "plums"} {
		viewtest.Session{
			ID: name,
			At: time.Now().Add(-time.Duration(i+1) * time.Hour),
			Body: events{
				viewtest.User("count " + name),
				viewtest.Command("a", "wc "+name),
				viewtest.Output("a", "many "+name, 0),
			},
		}.Write(t, dir)
	}
	b := openPage(t, dir, "")
	b.WaitFor(".figure.unknown", "unknown")
	b.Press("?")
	b.WaitFor("dialog[open]", "Keyboard")
	b.Press(kb.Escape + "s")
	b.WaitFor(".windowed .session-row", "plums")
	b.Press("jjjk" + kb.Enter)
	b.WaitFor(".verbatim", "count pears")
	b.Press("jj" + kb.Enter)
	b.WaitFor(".call[open]", "many pears")
	b.Press(kb.Escape)
	b.WaitFor(".session-row:focus", "pears")
	b.Press("/many plums")
	b.WaitFor(".hit mark", "many plums")
	b.WaitFor(".heading", "0 of 3")
	b.Press(kb.Enter + kb.Enter)
	b.WaitOnScreen(".target .call[open]", "many plums")
}
