package remote

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestASilentServerIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	defer func(usual time.Duration) { answerWithin = usual }(answerWithin)
	answerWithin = time.Millisecond
	env := map[string]string{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_ENDPOINT_URL": server.URL}
	folder, err := OpenFolder("s3://bucket", func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	if _, err := folder.List(t.Context(), ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}
