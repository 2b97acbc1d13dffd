package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

func TestSharingADebugBundle(t *testing.T) {
	t.Parallel()
	database, _ := hermestest.Corpus(t, "0.19.0")
	dir, server := t.TempDir(), relaytest.Start(t, relay.Options{})
	path := filepath.Join(t.TempDir(), "bug.tar.gz")
	succeed(t, herma(t, dir, database, "debug", "--output", path))
	succeed(t, herma(t, dir, database, "backup", "--output", path+".backup"))
	for want, args := range map[string][]string{
		"name a relay": {path, "--yes"}, "add --yes": {path, "--relay", server.URL}, "is not uploaded": {path + ".backup", "--relay", server.URL, "--yes"},
	} {
		out, err := herma(t, dir, database, append([]string{"debug", "share"}, args...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%v: %s", args, out)
		}
	}
	if left, _ := os.ReadDir(filepath.Join(server.Dir, "bundles")); len(left) > 0 {
		t.Fatal("something was uploaded")
	}
	link := strings.TrimSpace(printed(t, herma(t, dir, database, "debug", "share", path, "--relay", server.URL, "--yes")))
	want, _ := os.ReadFile(path)
	if _, got := relaytest.Do(t, http.MethodGet, link, "", ""); got != string(want) ||
		!strings.Contains(printed(t, herma(t, dir, database, "share", "--list")), "bug.tar.gz") {
		t.Errorf("%s gives %d bytes of %d, or is not listed", link, len(got), len(want))
	}
	succeed(t, herma(t, dir, database, "debug", "share", "--revoke", link))
	if status, _ := relaytest.Do(t, http.MethodGet, link, "", ""); status != http.StatusNotFound {
		t.Errorf("revoked, it answers %d", status)
	}
}
