//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"herma/internal/share/relay/relaytest"
	"herma/internal/view/viewtest"
)

// leave closes the page before the test's end kills its server, of which the console would complain.
func (b *Browser) leave() { b.Do(chromedp.Navigate("about:blank")) }

// sharer starts "herma share" with its terminal in a file, and returns the link.
func (r *Rig) sharer(args ...string) (*exec.Cmd, string) {
	r.t.Helper()
	terminal, err := os.Create(r.Path("terminal"))
	r.must(err)
	defer func() { r.must(terminal.Close()) }()
	cmd := r.HermaCommand(append([]string{"share"}, args...)...)
	cmd.Stderr = terminal
	return cmd, r.Start(cmd)
}

// imported returns a session's log as an import into an empty store makes it.
func (r *Rig) imported(id string) string {
	fresh := *r
	fresh.HermaHome = r.t.TempDir()
	fresh.Herma("import")
	return r.ReadFile(filepath.Join(fresh.HermaHome, "sessions", id, "events.jsonl"))
}

// longChat starts Hermes, and returns a function that takes n more turns, long enough to compress.
func longChat(t *testing.T, config ...string) (*Rig, *Chat, func(n int)) {
	script := Script{}
	for i := range 10 {
		script[fmt.Sprintf("turn %d.", i)] = []Turn{
			{
				Calls: []Call{shellCall(fmt.Sprintf("seq %d 2500", i)), writeCall("notes.txt", fmt.Sprintln("note", i))},
			},
			{Text: fmt.Sprintf("answered %d!", i)},
		}
	}
	r := newRig(t, script)
	path := filepath.Join(r.HermesHome, "config.yaml")
	r.WriteFile(path, strings.NewReplacer(config...).Replace(r.ReadFile(path)))
	chat, turn := r.Chat(), 0
	return r, chat, func(n int) {
		for last := turn + n; turn < last; turn++ {
			chat.Send(fmt.Sprintf("turn %d.", turn), fmt.Sprintf("answered %d!", turn))
		}
	}
}

func TestShareFollowsRealHermesThroughACrash(t *testing.T) {
	t.Parallel()
	r, chat, turns := longChat(t)
	turns(1)
	url := r.Start(r.HermaCommand("relay", "--listen", "127.0.0.1:0"))
	sharer, link := r.sharer(filepath.Join(r.HermesHome, "state.db"), "--relay", url)
	b := newBrowser(t, link)
	defer b.leave()
	b.WaitFor(".prose", "answered 0!")
	b.WaitFor(".speaker", "User")
	b.WaitFor(".byline", "totals follow at the end")
	evaluate[bool](b, "window.neverReloaded = true")
	turns(1)
	b.WaitFor(".prose", "answered 1!")

	_, _ = sharer.Process.Kill(), sharer.Wait()
	b.Click(".messages [name=text]")
	b.Press("<b>are you</b> there?\r")
	b.WaitFor(".said", "<b>are you</b> there?")
	turns(3)
	chat.Send("/title Renamed on the way", "title set")
	chat.Send("/compress", "Compressed")
	sharer, again := r.sharer("--resume")
	r.Await("the message", func() bool { return strings.Contains(r.ReadFile("terminal"), "| <b>are you</b> there?") })
	turns(1)
	b.Press("\x1b")
	b.Click(".jumps [title=End]")
	b.WaitFor(".prose", "answered 5!")
	if live := relaytest.Download(t, link); again != link || strings.Contains(live, `"type":"cost"`) {
		t.Errorf("resumed at %s, and the live log is\n%s", again, live)
	}

	chat.Exit()
	r.must(sharer.Wait())
	b.WaitFor("#connection", "Finished")
	b.WaitFor("h1", "Renamed on the way")
	b.WaitFor(".byline", " tokens")
	b.WaitFor(".verdict", "Verified")
	got := evaluate[string](b, "fetch(document.querySelector('#download').href).then(response => response.text())")
	if got != r.imported(chat.ID) || !strings.Contains(got, "compressedSummary") ||
		strings.Contains(r.ReadFile("terminal"), "warning") {
		t.Errorf("the download differs from an import; the sharer said:\n%s", r.ReadFile("terminal"))
	}
	if !evaluate[bool](b, "window.neverReloaded === true") ||
		r.Query("SELECT id FROM messages WHERE content LIKE '%are you%'") != "" {
		t.Error("the page was reloaded, or the message reached the agent")
	}
}

func TestShareLeadsOnWhenRealHermesRotates(t *testing.T) {
	t.Parallel()
	r, chat, turns := longChat(t, "compression:\n", "compression:\n  in_place: false\n")
	turns(5)
	_, link := r.sharer(chat.ID)
	b := newBrowser(t, link)
	defer b.leave()
	chat.Send("/compress", "Compressed")
	turns(1)
	b.WaitFor("#banners", "goes on in another log")
	next := evaluate[string](b, "document.querySelector('#banners a').href")
	b.Do(chromedp.Navigate(next))
	b.WaitFor(".prose", "answered 5!")
	chat.Exit()
	b.WaitFor("#connection", "Finished")
	child := r.Query("SELECT id FROM sessions WHERE parent_session_id IS NOT NULL")
	if relaytest.Download(t, link) != r.imported(chat.ID) || relaytest.Download(t, next) != r.imported(child) {
		t.Errorf("the downloads differ from an import; the sharer said:\n%s", r.ReadFile("terminal"))
	}
}

func TestSharePageSearchesAndNoticesRevocation(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	viewtest.Session{ID: "s", At: time.Now().Add(-time.Hour), Body: viewtest.Turns(300)}.Write(t, r.HermaHome)
	url := r.Start(r.HermaCommand("relay", "--listen", "127.0.0.1:0"))
	link := strings.TrimSpace(r.Herma("share", "s", "--relay", url))
	b := newBrowser(t, link)
	defer b.leave()
	b.Press("/question 250.")
	b.WaitFor(".hit", "question 250.")
	b.Click(".hit")
	b.WaitOnScreen(".target", "question 250.")
	r.Herma("share", "--revoke", "s")
	b.WaitFor(".empty", "This link no longer works")
	if status, _ := relaytest.Do(t, "GET", relaytest.API(link)+"/view", "", ""); status != 404 {
		t.Errorf("the relay answers %d", status)
	}
}
