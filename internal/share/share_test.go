package share

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

// rig is a Hermes database, a store and a relay.
type rig struct {
	*Sharer
	t     *testing.T
	db    *hermestest.DB
	links chan Share

	mu       sync.Mutex
	warnings string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, db: hermestest.New(t, "0.19.0"), links: make(chan Share, 10)}
	r.db.Turn("first question", "first answer")
	r.db.Set("input_tokens = 1234")
	url := relaytest.Start(t, relay.Options{}).URL
	r.Sharer = &Sharer{
		Importer: &ingest.Importer{Store: store.New(t.TempDir()), Now: time.Now},
		Client:   relay.Client{URL: url},
		Base:     url,
		Homes:    func() ([]hermes.Home, error) { return nil, nil },
		Started:  func(s Share) { r.links <- s },
		Finished: func(Share, eventlog.Position) {},
		Heard:    func(relay.Message) {},
		Warn: func(text string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.warnings += text + "\n"
		},
	}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// running is a sharer at work.
type running struct {
	*Ticket
	link       string
	stop, kill context.CancelFunc
	wait       func() error
}

// start shares the database's latest session, or resumes a ticket.
func (r *rig) start(t *Ticket) running {
	r.t.Helper()
	if t == nil {
		source, err := r.Find(r.t.Context(), r.db.Path, "")
		r.must(err)
		t, err = r.Create(r.t.Context(), source, time.Hour)
		r.must(err)
	}
	ctx, kill := context.WithTimeout(r.t.Context(), time.Minute)
	stop, finish := context.WithCancel(r.t.Context())
	done := make(chan error, 1)
	run := running{t, t.Link, finish, kill, sync.OnceValue(func() error { return <-done })}
	go func() {
		_, err := r.Run(ctx, stop, t)
		done <- err
	}()
	r.t.Cleanup(func() { _ = run.wait() })
	return run
}

func (r *rig) await(link, text string) string {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if log := relaytest.Download(r.t, link); strings.Contains(log, text) {
			return log
		}
	}
	r.t.Fatalf("%q never arrived", text)
	return ""
}

func (r *rig) recorded(st *store.Store, folder string) string {
	log, err := os.ReadFile(filepath.Join(st.Dir(), folder, store.LogFile))
	r.must(err)
	return string(log)
}

func (r *rig) imported(id string) string {
	fresh := &ingest.Importer{Store: store.New(r.t.TempDir()), Now: time.Now}
	_, err := fresh.Import(r.t.Context(), []ingest.Database{ingest.DatabaseAt(r.db.Path)}, nil, ingest.Options{})
	r.must(err)
	return r.recorded(fresh.Store, "sessions/"+id)
}

func TestAFinishedShareIsAnImport(t *testing.T) {
	r := newRig(t)
	run := r.start(nil)
	r.await(run.link, "first answer")
	if _, err := r.Tickets().Hold(run.Ticket); err == nil {
		t.Error("two sharers can write one share")
	}
	r.db.Set("title = 'An early name'")
	r.db.Turn("second question", "second answer")
	if live := r.await(run.link, "second answer"); strings.Contains(live, `"cost"`) || strings.Contains(live, "session.end") {
		t.Errorf("the totals were not held back: %s", live)
	}
	run.kill()
	if err := run.wait(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	r.db.Turn("third question", "third answer")
	tickets, err := r.Tickets().List()
	r.must(err)
	run = r.start(tickets[0])
	r.await(run.link, "third answer")
	r.db.Set("title = 'The last name', input_tokens = 5678, ended_at = ?, end_reason = 'cli_close'", r.db.Now)
	r.must(run.wait())
	if got := relaytest.Download(
		t,
		run.link,
	); got != r.imported("s") || !strings.Contains(got, "The last name") ||
		r.warnings != "" {
		t.Errorf("%s\n%s", got, r.warnings)
	}
}

func TestStoppingSendsWhatHermesHasJustWritten(t *testing.T) {
	r := newRig(t)
	run := r.start(nil)
	<-r.links
	r.db.Turn("last question", "last answer")
	run.stop()
	r.must(run.wait())
	if relaytest.Download(t, run.link) != r.imported("s") {
		t.Error("the share differs from an import")
	}
}

func TestCompressionByRotationGoesOnInAnotherShare(t *testing.T) {
	r := newRig(t)
	run := r.start(nil)
	<-r.links
	r.db.Set("ended_at = ?, end_reason = 'compression'", r.db.Now)
	r.db.Start("child")
	r.db.Set("parent_session_id = 's'")
	r.db.Turn("[CONTEXT COMPACTION] so far", "carrying on")
	next := <-r.links
	run.stop()
	r.must(run.wait())
	if relaytest.Download(t, run.link) != r.imported("s") || relaytest.Download(t, next.Link) != r.imported("child") ||
		run.Next != next.ID {
		t.Errorf("the two shares differ from an import, or are not linked: %+v", run.Ticket)
	}
	if revoked, err := r.Tickets().Revoke(t.Context(), run.Ticket); len(revoked) != 2 || err != nil {
		t.Errorf("revoked %v, %v", revoked, err)
	}
}

func TestARewrittenSessionEndsAsItWas(t *testing.T) {
	r := newRig(t)
	run := r.start(nil)
	<-r.links
	before := r.imported("s")
	r.db.Exec("UPDATE messages SET content = 'a better answer' WHERE content = 'first answer'")
	next := <-r.links
	run.stop()
	r.must(run.wait())
	if relaytest.Download(t, run.link) != before || relaytest.Download(t, next.Link) != r.imported("s") ||
		!strings.Contains(r.warnings, "as it was, s@1") {
		t.Errorf("the shares are not the two revisions: %s", r.warnings)
	}
}

func TestADirectoryFilledInLaterIsOwnedUpTo(t *testing.T) {
	r := newRig(t)
	r.db.Set("cwd = NULL")
	run := r.start(nil)
	<-r.links
	r.db.Set("cwd = '/later'")
	run.stop()
	r.must(run.wait())
	got := relaytest.Download(t, run.link)
	if got != r.recorded(r.Importer.Store, "sessions/s") || got == r.imported("s") ||
		!strings.Contains(r.warnings, "would now differ") {
		t.Errorf("%s\n%s", got, r.warnings)
	}
}

func TestASecretLearntLaterRevokesTheShare(t *testing.T) {
	const secret = "plain-looking-4711-value"
	r := newRig(t)
	r.db.Turn("use "+secret, "done")
	run := r.start(nil)
	r.await(run.link, secret)
	r.must(os.WriteFile(filepath.Join(filepath.Dir(r.db.Path), ".env"), []byte("SERVICE_API_KEY="+secret+"\n"), 0o600))
	if err := run.wait(); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the sharer ended with %v", err)
	}
	if status, _ := relaytest.Do(t, "GET", run.link, "", ""); status != 404 || r.Tickets().Has(run.Ticket) {
		t.Errorf("the link answers %d", status)
	}
	if again := r.await(r.start(nil).link, "done"); strings.Contains(again, secret) {
		t.Error("a new share holds the secret")
	}
}

func TestARevokedSharerStops(t *testing.T) {
	r := newRig(t)
	run := r.start(nil)
	<-r.links
	_, err := r.Tickets().Revoke(t.Context(), run.Ticket)
	r.must(err)
	if !errors.Is(run.wait(), ErrGone) {
		t.Errorf("the sharer ended with %v", run.wait())
	}
}

func TestTicketsStayReadableUntilTheyExpire(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	tickets := Tickets{store.New(t.TempDir()), func() time.Time { return now }}
	if err := os.CopyFS(tickets.Path(""), os.DirFS("testdata/shares-v1")); err != nil {
		t.Fatal(err)
	}
	found, err := tickets.List()
	if err != nil || len(found) != 1 || found[0].WriterToken != "made-up" || found[0].Own.Listen != "127.0.0.1:7717" ||
		found[0].Thread != "s1" {
		t.Fatalf("%+v, %v", found, err)
	}
	for _, name := range []string{found[0].Link, "sam", "s1"} {
		if named, err := Named(found, name); len(named) != 1 {
			t.Errorf("%s: %v", name, err)
		}
	}
	now = now.AddDate(0, 0, 2)
	if found, err := tickets.List(); err != nil || len(found) > 0 || tickets.Has(&Ticket{Share: Share{ID: "sample"}}) {
		t.Errorf("%+v, %v", found, err)
	}
}
