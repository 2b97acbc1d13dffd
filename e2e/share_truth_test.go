//go:build e2e && linux

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"herma/internal/hermes/hermestest"
	"herma/internal/share/relay/relaytest"
)

// refusingServer answers every request with 403.
func refusingServer(t *testing.T) string {
	server := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }),
	)
	t.Cleanup(server.Close)
	return server.URL
}

// openSession makes the home's database, with a session "s" that Hermes has not closed.
func (r *Rig) openSession() {
	db := hermestest.New(r.t, "0.19.0")
	db.Now = float64(time.Now().Unix())
	db.Turn("a private question", "an answer")
	db.Set("input_tokens = 1000000, estimated_cost_usd = 0.43")
	db.Close()
	r.must(os.Rename(db.Path, filepath.Join(r.HermesHome, "state.db")))
}

func TestASharesPageSaysWhereItsSharerIs(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.openSession()
	r.WriteFile(filepath.Join(r.HermaHome, "config.yaml"), "prices: {m: {input: 1.44}}\n")
	url := r.Start(r.HermaCommand("relay", "--listen", "127.0.0.1:0"))
	sharer, link := r.sharer("s", "--relay", url)
	b := newBrowser(t, link)
	defer b.leave()
	b.Phone()
	b.WaitOnScreen("#connection span span", "Live")
	b.WaitFor("#footer", "herma verify --unfinished")
	r.WriteFile("events.jsonl", relaytest.Download(t, link))
	expectIn(t, "verify", r.Outcome("verify", "events.jsonl"), "FAILED", "verify --unfinished", "exit 1")
	expectIn(t, "verify --unfinished", r.Outcome("verify", "--unfinished", "events.jsonl"), "it has no end", "exit 0")
	r.WriteFile("forged.jsonl", strings.Replace(r.ReadFile("events.jsonl"), "an answer", "a forgery", 1))
	expectIn(t, "a forgery", r.Outcome("verify", "--unfinished", "forged.jsonl"), "FAILED", "exit 1")

	b.Click(".messages [name=text]")
	b.Press("first words\r")
	b.WaitFor(".messages", "Sent to the sharer")
	_, _ = sharer.Process.Kill(), sharer.Wait()
	b.WaitOnScreen("#connection", "The sharer is away")
	b.Lacks("Live", "active", "New steps")
	b.Press("second words\r")
	b.WaitFor(".messages", "Not delivered. The sharer is away")
	b.Screenshot("away-phone")
	b.Do(chromedp.Reload())
	b.WaitFor(".said", "viewer first wordsviewer second words")

	sharer, _ = r.sharer("--resume")
	b.WaitFor("#connection", "Live")
	r.must(sharer.Process.Signal(os.Interrupt))
	r.must(sharer.Wait())
	b.WaitOnScreen("#connection span span", "Finished")
	b.WaitFor(".byline", "$1.44")
	b.WaitFor(".messages", "nobody reads messages")
	b.Lacks("Live", "active", "New steps", "Send", "--unfinished")
	b.Screenshot("finished-phone")
	_, answer := relaytest.Do(t, "POST", relaytest.API(link)+"/message", "", `{"text": "late"}`)
	if strings.Contains(answer, "true") {
		t.Errorf("a message to a finished share: %s", answer)
	}
}

func TestAPeerThatHangsIsNotLive(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.openSession()
	server := r.HermaCommand("relay", "--listen", "127.0.0.1:0")
	sharer, link := r.sharer("s", "--relay", r.Start(server))
	b := newBrowser(t, link)
	defer b.leave()
	b.WaitFor("#connection", "Live")

	r.must(sharer.Process.Signal(syscall.SIGSTOP))
	b.Click(".messages [name=text]")
	b.Press("anyone there\r")
	b.WaitFor("#connection", "The sharer is away")
	b.Lacks("Sent to the sharer")
	r.must(sharer.Process.Signal(syscall.SIGCONT))
	b.WaitFor("#connection", "Live")
	r.Await("the message", func() bool { return strings.Contains(r.ReadFile("terminal"), "anyone there") })

	for _, peer := range []struct {
		process *os.Process
		words   string
	}{{sharer.Process, "The sharer is away"}, {server.Process, "The relay is not answering"}} {
		r.must(peer.process.Signal(syscall.SIGSTOP))
		time.Sleep(10 * time.Second) // half of the time that it may take
		b.WaitFor("#notice", peer.words)
		b.Lacks("Live")
		r.must(peer.process.Signal(syscall.SIGCONT))
		b.WaitFor("#connection", "Live")
	}

	r.must(os.Rename(r.HermesHome, r.HermesHome+".gone"))
	b.WaitFor("#connection", "The sharer is away")
	r.must(os.Rename(r.HermesHome+".gone", r.HermesHome))
	b.WaitFor("#connection", "Live")
}

func TestAHiddenTabLearnsThatItsLinkIsGone(t *testing.T) {
	t.Parallel()
	for name, ttl := range map[string]string{"revoked": "1h", "expired": "8s"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, nil)
			r.openSession()
			b := openBrowser(t, "about:blank", func(string) {})
			sharer, link := r.sharer("s", "--ttl", ttl)
			b.Do(chromedp.Navigate(link))
			b.WaitFor(".verbatim", "a private question")
			b.Hide(true)
			if name == "revoked" {
				r.Herma("share", "--revoke", "s")
			}
			r.must(sharer.Wait())
			b.Hide(false)
			b.WaitFor(".empty", "This link no longer works")
			b.Lacks("a private question")
			if name == "expired" {
				b.WaitFor(".empty", "It has expired")
			}
		})
	}
}

func TestCtrlCTellsOfARelayThatHangs(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.openSession()
	server := r.HermaCommand("relay", "--listen", "127.0.0.1:0")
	sharer, _ := r.sharer("s", "--relay", r.Start(server))
	r.must(server.Process.Signal(syscall.SIGSTOP))
	r.must(sharer.Process.Signal(os.Interrupt))
	r.Await("the first word", func() bool { return strings.Contains(r.ReadFile("terminal"), "Ctrl-C again") })
	r.must(sharer.Process.Signal(os.Interrupt))
	_ = sharer.Wait()
	expectIn(t, "the terminal", r.ReadFile("terminal"), "its link still works", "herma share --resume", "--revoke deletes it")
}

func TestARevokedSessionIsNotPushedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.openSession()
	url := r.Start(r.HermaCommand("relay", "--listen", "127.0.0.1:0"))
	r.Herma("up", "--once", "--no-backup", "--push", url)
	r.Herma("share", "--revoke", "s")
	r.Herma("up", "--once", "--no-backup", "--push", url)
	expectIn(t, "push", r.Herma("push", url), "revoked earlier")
	expectIn(t, "the list", r.Outcome("share", "--list"), "Nothing is shared")
	expectIn(t, "a push by its id", r.Herma("push", "s", url), "/s/")
}

func TestAnExportsEndingChoosesItsFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	db := hermestest.New(t, "0.19.0")
	db.Turn("fix it", "I will")
	db.Tool("", "patch", hermestest.Fields{"path": "/srv/a", "old_string": "old", "new_string": "new"},
		hermestest.Fields{"success": true, "diff": "--- a/srv/a\n+++ b/srv/a\n@@ -1 +1 @@\n-old\n+new\n"})
	r.Herma("import", db.Path)
	for name, start := range map[string]string{"x.htm": "<!doctype", "x.HTML": "<!doctype", "x.markdown": "# ", "x.jsonl": "{"} {
		if out := r.Outcome("export", "s", "--out", name); out != "exit 0" || !strings.HasPrefix(r.ReadFile(name), start) {
			t.Errorf("%s: %s, and it holds %.20s", name, out, r.ReadFile(name))
		}
	}
	expectIn(t, "another ending", r.Outcome("export", "s", "--out", "x.pdf"), "written as JSONL")
	b := openBrowser(t, "file://"+r.Path("x.htm"), func(message string) { t.Error(message) })
	b.WaitFor("details[open] ins", "+new")
	b.Screenshot("export-unproven")
}
