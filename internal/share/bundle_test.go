package share

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"herma/internal/record/store"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

func TestABundlesLinkLastsUntilItIsRevokedOrExpires(t *testing.T) {
	t.Parallel()
	var later atomic.Int64
	options := relay.Options{
		Dir:   t.TempDir(),
		Token: "key",
		Now:   func() time.Time { return time.Now().Add(time.Duration(later.Load())) },
	}
	server, tickets := relaytest.Start(t, options), Tickets{store.New(t.TempDir()), time.Now}
	const data = "\x1f\x8b bundle"
	for client, body := range map[relay.Client]string{{URL: server.URL}: data, {URL: server.URL, Token: "key"}: "<script>"} {
		if _, err := tickets.CreateBundle(t.Context(), client, "b", []byte(body)); err == nil {
			t.Errorf("%v: %q was taken", client, body)
		}
	}
	var made []*Ticket
	for range 2 {
		ticket, err := tickets.CreateBundle(t.Context(), relay.Client{URL: server.URL, Token: "key"}, "b", []byte(data))
		made = append(made, ticket)
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(ticket *Ticket, want int) {
		t.Helper()
		if status, body := relaytest.Do(
			t,
			"GET",
			server.URL+"/d/"+ticket.ID,
			"",
			"",
		); status != want ||
			(body == data) != (want == http.StatusOK) {
			t.Errorf("%d %s", status, body)
		}
	}
	relaytest.Do(t, "DELETE", strings.Replace(made[0].Link, "/d/", "/api/bundles/", 1), "key", "")
	expect(made[0], http.StatusOK)
	if found, _ := Named(made, made[0].Link); len(found) != 1 {
		t.Fatalf("the link names %v", found)
	} else if _, err := tickets.Revoke(t.Context(), found[0]); err != nil {
		t.Fatal(err)
	}
	expect(made[0], http.StatusNotFound)

	server.Stop()
	later.Store(int64(relay.BundleTTL - time.Minute))
	server = relaytest.Start(t, options)
	expect(made[1], http.StatusOK)
	later.Store(int64(relay.BundleTTL))
	expect(made[1], http.StatusNotFound)
	server.Stop()
	relaytest.Start(t, options)
	if left, _ := os.ReadDir(filepath.Join(options.Dir, "bundles")); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
