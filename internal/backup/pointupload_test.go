package backup

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"herma/internal/backup/archive"
)

// A bucket is as much of S3 as points use. The end-to-end tests use a real server.
type bucket struct {
	mu      sync.Mutex
	objects map[string][]byte
	isDown  bool
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch key := strings.TrimPrefix(r.URL.Path, "/bucket/"); {
	case b.isDown:
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
	case r.Method == http.MethodPut:
		b.objects[key] = must(io.ReadAll(r.Body))
	case r.URL.Query().Has("prefix"):
		listing := ""
		for key := range b.objects {
			if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
				listing += "<Contents><Key>" + key + "</Key></Contents>"
			}
		}
		_, _ = fmt.Fprint(w, "<ListBucketResult>", listing, "</ListBucketResult>")
	case b.objects[key] == nil:
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	default:
		_, _ = w.Write(b.objects[key])
	}
}

func TestEachWeeksUploadsStandAlone(t *testing.T) {
	s, b, key := newSaving(t), &bucket{objects: map[string][]byte{}}, must(age.GenerateX25519Identity())
	server := httptest.NewServer(b)
	defer server.Close()
	env := map[string]string{"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_ENDPOINT_URL": server.URL}
	s.Getenv = func(name string) string { return env[name] }
	s.config.UploadPoints, s.config.Recipients = "s3://bucket/h", []age.Recipient{key.Recipient()}
	uploader := &PointUploader{Backups: s.Backups}
	remember := func(text string) error {
		s.put("memories/USER.md", text)
		s.save()
		return uploader.Upload(t.Context(), s.config)
	}
	expect := func(at time.Time, want string) {
		t.Helper()
		from := Uploads{"s3://bucket/h/", s.Getenv, archive.Keys{Identities: []age.Identity{key}}, func(_, _ int64) {}}
		held := s.unpack(must(ChooseUploaded(t.Context(), from, at, t.TempDir())).Point)
		if !strings.HasSuffix(held["memories/USER.md"], want) || held["state.db"] == "" {
			t.Fatalf("restored %q", held["memories/USER.md"])
		}
	}
	s.check(remember("one"))
	first := s.now
	if b.isDown = true; remember("two") == nil || s.loadPoints().Upload.Failure == nil {
		t.Fatal("a failed upload is not told")
	}
	b.isDown = false
	s.check(remember("two"))
	expect(time.Time{}, "two")

	// Points and archives compete by age.
	s.now = s.now.Add(time.Minute)
	uploaded := must(s.Create(t.Context(), Options{Output: "s3://bucket/h/", Secrets: true})).Path
	from := Uploads{"s3://bucket/h", s.Getenv, archive.Keys{Identities: []age.Identity{key}}, func(_, _ int64) {}}
	if c := must(ChooseUploaded(t.Context(), from, time.Time{}, t.TempDir())); c.Name != uploaded || len(c.Notes) > 0 {
		t.Errorf("chose %+v", c)
	}
	expect(first, "one")
	s.check(remember("after the archive"))
	expect(time.Time{}, "after the archive")
	delete(b.objects, strings.TrimPrefix(uploaded, "s3://bucket/"))
	s.check(remember("two"))

	// A pack that has rotted costs only the points that need it.
	s.check(remember("three"))
	names := slices.Sorted(maps.Keys(b.objects))
	b.objects[names[len(names)-2]][300]++
	expect(time.Time{}, "two")

	// The next week begins with a whole point although nothing has changed, and with the one from before a wipe.
	s.check(os.Remove(s.path("state.db")))
	s.check(remember("wiped"))
	lastWeek := slices.Collect(maps.Keys(b.objects))
	s.now = s.now.Add(2 * day) // from a Sunday
	s.check(remember("wiped"))
	expect(first, "one")
	for _, name := range lastWeek {
		delete(b.objects, name)
	}
	expect(time.Time{}, "three")

	// Another machine's points are never taken unasked.
	b.objects["h/points/v1/default-other/2030-01-01-000000.000Z/00000001-0.pack"] = []byte("x")
	if _, err := ChooseUploaded(
		t.Context(),
		Uploads{URL: "s3://bucket/h", Getenv: s.Getenv},
		time.Time{},
		t.TempDir(),
	); err == nil ||
		!strings.Contains(err.Error(), "s3://bucket/h/points/v1/default-other/") {
		t.Error(err)
	}
}
