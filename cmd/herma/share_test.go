package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

// started starts a command, and returns a function that reads what it prints up to a line with a text.
func started(t *testing.T, cmd *exec.Cmd) func(until string) string {
	if runtime.GOOS == "windows" {
		t.Skip("it cannot be sent Ctrl-C")
	}
	output, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(output)
	return func(until string) string {
		t.Helper()
		var seen []string
		for lines.Scan() {
			seen = append(seen, lines.Text())
			if strings.Contains(lines.Text(), until) {
				return lines.Text()
			}
		}
		t.Fatalf("%s ended without printing %q: %q", cmd, until, seen)
		return ""
	}
}

func printed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return string(out)
}

func TestASharerIsItsOwnRelay(t *testing.T) {
	db, dir := hermestest.New(t, "0.19.0"), t.TempDir()
	db.Turn("question", "answer")
	sharer := herma(t, dir, db.Path, "share", db.Path)
	link := started(t, sharer)("http://")
	status, _ := relaytest.Do(t, "POST", strings.Split(link, "/s/")[0]+"/api/shares", "", "")
	if status != http.StatusUnauthorized {
		t.Errorf("a stranger creating a share got %d", status)
	}
	if out, err := herma(t, dir, db.Path, "share", "--resume").CombinedOutput(); err == nil ||
		!strings.Contains(string(out), "still sharing") {
		t.Errorf("a second sharer: %v: %s", err, out)
	}
	if out, err := herma(t, t.TempDir(), db.Path, "pull", link).CombinedOutput(); err == nil ||
		!strings.Contains(string(out), "still live") {
		t.Errorf("pulling a live share: %v: %s", err, out)
	}
	_, _ = sharer.Process.Kill(), sharer.Wait()

	db.Turn("second question", "second answer")
	sharer = herma(t, dir, db.Path, "share", "--resume")
	read := started(t, sharer)
	read(link)
	relaytest.Do(t, "POST", relaytest.API(link)+"/message", "",
		`{"name":"e\u001b[2Jve\n","text":"\u001b]0;x\u0007hi\r\nherma: warning: \u202e\u009b"}`)
	got := read("viewer \"") + read("|") + read("|")
	if !strings.HasSuffix(got, `viewer "e\x1b[2Jve" writes:  | \x1b]0;x\ahi  | herma: warning: \u202e\u009b`) {
		t.Errorf("the message reads %q", got)
	}
	_ = sharer.Process.Signal(os.Interrupt)
	read("The link works for as long")
	puller := t.TempDir()
	succeed(t, herma(t, puller, db.Path, "pull", link))
	if logs(t, puller) != logs(t, dir) {
		t.Error("the pulled log is not the recorded one")
	}
	succeed(t, herma(t, dir, db.Path, "share", "--revoke", link))
	read("revoked")
	err := sharer.Wait()
	if left, _ := os.ReadDir(filepath.Join(dir, "shares")); err != nil || len(left) > 0 {
		t.Errorf("the sharer ended with %v, and left %v", sharer.ProcessState, left)
	}
}

func TestSharingPushingAndRevokingOnARelayWithTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux takes its roots from SSL_CERT_FILE")
	}
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	pair := filepath.Join(t.TempDir(), "pair.pem")
	if err := errors.Join(
		err,
		os.WriteFile(pair, slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", pair)
	t.Setenv("HERMA_RELAY_TOKEN", "made-up\r")
	path, truths := hermestest.Corpus(t, "0.20.0")
	dir, puller := t.TempDir(), t.TempDir()
	url := started(t, herma(t, t.TempDir(), path, "relay", "--listen", "127.0.0.1:0", "--cert", pair, "--key", pair))("https://")

	link := strings.TrimSpace(printed(t, herma(t, dir, path, "share", path, "--finished", "--relay", url, "--ttl", "1h")))
	if list := printed(t, herma(t, dir, path, "share", "--list", "--json")); !strings.Contains(list, link) ||
		strings.Contains(list, "writerToken") {
		t.Errorf("the list is %s", list)
	}
	succeed(t, herma(t, dir, path, "share", "--revoke", link))
	response, err := lender.Client().Get(link)
	if err != nil {
		t.Fatal(err)
	}
	if page, _ := io.ReadAll(response.Body); response.Body.Close() != nil || !strings.Contains(string(page), "revoked") {
		t.Errorf("the link answers %s", page)
	}

	succeed(t, herma(t, dir, path, "up", "--once", "--no-backup", "--push", url, "--host", "web-1"))
	succeed(t, herma(t, puller, filepath.Join(puller, "no-hermes", "state.db"), "up", "--once", "--pull", url))
	if list := printed(t, herma(t, puller, path, "ls", "--host", "web-1")); logs(t, puller) != logs(t, dir) ||
		strings.Count(list, "[web-1]") != len(truths) {
		t.Errorf("the stores differ: %s", list)
	}
}

func TestMessagesBreakBeforeTheTerminalWould(t *testing.T) {
	if got := fmt.Sprint(messageLines("0123456789abc\n\n\n字字字字字字", 15)); got != "[0123456789 abc 字字字字字 字]" {
		t.Error(got)
	}
}

func TestExportFollowsTheEndingAndRmNamesALinkThatStays(t *testing.T) {
	path, _ := hermestest.Corpus(t, "0.20.0")
	dir := t.TempDir()
	succeed(t, herma(t, dir, path, "import"))
	for name, start := range map[string]string{"a.HTML": "<!doctype", "a.md": "# ", "a.txt": `{"v":2,`} {
		succeed(t, herma(t, dir, path, "export", "22726f", "--out", filepath.Join(dir, name)))
		if text, _ := os.ReadFile(filepath.Join(dir, name)); !strings.HasPrefix(string(text), start) {
			t.Errorf("%s begins %.20s", name, text)
		}
	}
	link := printed(t, herma(t, dir, path, "share", "22726f", "--finished", "--relay", relaytest.Start(t, relay.Options{}).URL))
	if said, err := herma(t, dir, path, "rm", "22726f", "--yes").CombinedOutput(); err != nil ||
		!strings.Contains(string(said), "--revoke "+strings.TrimSpace(link)) {
		t.Errorf("%v: %s", err, said)
	}
}
