package s3

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestASilentServerIsGivenUp(t *testing.T) {
	ended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/half") {
			w.Header().Set("Content-Length", "8")
			_, _ = io.WriteString(w, "half")
			_ = http.NewResponseController(w).Flush()
		}
		<-ended
	}))
	defer server.Close()
	defer close(ended)
	defer func(usual time.Duration) { maxSilence = usual }(maxSilence)
	maxSilence = 100 * time.Millisecond
	env := map[string]string{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_ENDPOINT_URL": server.URL}
	getenv := func(name string) string { return env[name] }
	folder, err := OpenFolder("s3://bucket", getenv)
	if err != nil {
		t.Fatal(err)
	}
	upload := func(size int64) error {
		return Upload(t.Context(), "s3://bucket/key", getenv, bytes.NewReader(make([]byte, size)), size)
	}
	var calls sync.WaitGroup
	for name, call := range map[string]func() error{
		"list":                  func() error { _, err := folder.List(t.Context(), ""); return err },
		"download":              func() error { _, err := Open(t.Context(), "s3://bucket/key", getenv); return err },
		"download that stops":   func() error { _, err := folder.Read(t.Context(), "half", 8); return err },
		"upload":                func() error { return upload(1) },
		"upload that is unread": func() error { return upload(partSize) },
		"upload in parts":       func() error { return upload(partSize + 1) },
	} {
		calls.Go(func() {
			if err := call(); err == nil || !strings.Contains(err.Error(), "the server was silent") {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	calls.Wait()
}
