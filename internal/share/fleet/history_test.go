package fleet

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"herma/internal/record/ingest"
)

// startBucket serves as much of S3 as a push and a pull use, and returns a way to open it.
func startBucket(t *testing.T) func(*ingest.Importer) (*Remote, error) {
	var mu sync.Mutex
	objects := map[string][]byte{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		key := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/b"), "/")
		data, there := objects[key]
		switch {
		case r.Method == http.MethodPut:
			objects[key], _ = io.ReadAll(r.Body)
		case r.Method == http.MethodDelete:
			delete(objects, key)
		case key == "":
			list := "<ListBucketResult>"
			for _, name := range slices.Sorted(maps.Keys(objects)) {
				if strings.HasPrefix(name, r.URL.Query().Get("prefix")) {
					list += fmt.Sprintf("<Contents><Key>%s</Key></Contents>", name)
				}
			}
			_, _ = io.WriteString(w, list+"</ListBucketResult>")
		case there:
			_, _ = w.Write(data)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	env := map[string]string{"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_ENDPOINT_URL": server.URL}
	for name, value := range env {
		t.Setenv(name, value)
	}
	return func(importer *ingest.Importer) (*Remote, error) {
		return Open("s3://b/fleet", importer, func(name string) string { return env[name] }, time.Hour)
	}
}

// stored is the text of the session and all its revisions.
func (m *machine) stored() (text string) {
	st := m.importer.Store
	for _, id := range append(st.Revisions("s"), "s") {
		log, err := st.Open(id)
		must(m.t, err)
		must(m.t, log.Verify().Err())
		data, _ := io.ReadAll(log.Reader())
		log.Close()
		text += string(data)
	}
	return text
}

func TestAPushFromARestoredMachineKeepsBoth(t *testing.T) {
	const secret = "plain-looking-4711-value"
	for _, kind := range []string{"relay", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			url, openBucket := startRelay(t), startBucket(t)
			join := func(host string) *machine {
				m := newMachine(t, host, url)
				if kind == "bucket" {
					remote, err := openBucket(m.importer)
					must(t, err)
					m.Remote = remote
				}
				return m
			}
			pulled := func(m *machine) string {
				report, err := m.Pull(t.Context(), "")
				must(t, err)
				if len(report.Problems) > 0 {
					t.Fatal(report.Problems)
				}
				return m.stored()
			}
			lost, restored := join("a"), join("a")
			lost.db.Turn("before the backup", "answer")
			lost.db.Turn("before the loss, with "+secret, "answer")
			lost.record()
			lost.pushes(Pushed)
			if kind == "relay" {
				must(
					t,
					os.CopyFS(
						filepath.Join(restored.importer.Store.Dir(), "shares"),
						os.DirFS(filepath.Join(lost.importer.Store.Dir(), "shares")),
					),
				)
			}
			restored.db.Turn("before the backup", "answer")
			restored.record()
			restored.pushes(ingest.Kept)

			restored.db.Turn("afterwards", "answer")
			restored.record()
			if o := restored.pushes(Pushed); o.Note != noteKeptBoth {
				t.Errorf("%+v", o)
			}
			restored.pushes(ingest.Unchanged)
			watcher := join("b")
			for _, text := range []string{pulled(watcher), pulled(restored)} {
				if !strings.Contains(text, "before the loss") || !strings.Contains(text, "afterwards") {
					t.Errorf("a version is missing from %s", text)
				}
			}
			watcher.mirrors(restored)

			must(
				t,
				os.WriteFile(
					filepath.Join(filepath.Dir(restored.db.Path), ".env"),
					[]byte("SERVICE_API_KEY="+secret+"\n"),
					0o600,
				),
			)
			restored.record()
			restored.pushes(ingest.Unchanged)
			if text := pulled(join("c")); strings.Contains(text, secret) || !strings.Contains(text, "before the loss") {
				t.Errorf("the earlier version kept its secret, or was lost: %s", text)
			}
		})
	}
}

func bucketMachines(t *testing.T) func() *machine {
	open := startBucket(t)
	return func() *machine {
		m := newMachine(t, "a", "http://127.0.0.1:1")
		remote, err := open(m.importer)
		must(t, err)
		m.Remote = remote
		return m
	}
}

func TestAPushKeepsPartsWhoseManifestIsLost(t *testing.T) {
	for _, damage := range []string{"missing", "unreadable"} {
		join := bucketMachines(t)
		full, restored := join(), join()
		for _, m := range []*machine{full, restored} {
			m.db.Turn("in common", "answer")
		}
		full.db.Turn("only in the bucket", "answer")
		full.record()
		restored.record()
		full.pushes(Pushed)
		folder := full.backend.(bucket).folder
		heads, _ := folder.List(t.Context(), "heads/")
		if damage == "missing" {
			must(t, folder.Delete(t.Context(), "heads/"+heads[0]))
		} else {
			must(t, folder.Write(t.Context(), "heads/"+heads[0], []byte("{")))
		}
		before, _ := folder.List(t.Context(), "parts/")
		restored.pushes(ingest.Failed)
		if after, _ := folder.List(t.Context(), "parts/"); !slices.Equal(before, after) {
			t.Errorf("%s: the parts were %v, and are %v", damage, before, after)
		}
		full.db.Turn("more", "answer")
		full.record()
		full.pushes(Pushed) // it has every event
	}
}

func TestAPushKeepsASignedVersion(t *testing.T) {
	_, private, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewSignerFromKey(private)
	url := startRelay(t)
	for _, join := range []func() *machine{bucketMachines(t), func() *machine { return newMachine(t, "a", url) }} {
		a, b := join(), join()
		a.db.Turn("signed", "answer")
		a.record()
		w, err := a.importer.Store.Lock(t.Context())
		must(t, err)
		_, _, err = w.Sign("s", key, time.Now())
		w.Unlock()
		must(t, err)
		a.pushes(Pushed)
		a.db.Turn("unsigned", "answer")
		a.record()
		if o := a.pushes(Pushed); o.Note != noteKeptSigned {
			t.Errorf("%+v", o)
		}
		a.pushes(ingest.Unchanged)
		offers, err := b.backend.offers(t.Context())
		must(t, err)
		signed := 0
		for _, o := range offers {
			label, _, err := b.backend.fetch(t.Context(), o, nil, io.Discard)
			must(t, err)
			signed += strings.Count(label.Meta, `"sig"`)
		}
		if len(offers) != 2 || signed != 1 {
			t.Errorf("the remote holds %d versions, with %d signatures", len(offers), signed)
		}
	}
}
