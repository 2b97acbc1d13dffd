package web

import (
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
)

// MetricsToken returns the token in the store's file metrics.token, and makes that file if need be.
func MetricsToken(dir string) (string, error) {
	path := filepath.Join(dir, "metrics.token")
	text, err := fsutil.ReadText(path)
	if token := strings.TrimSpace(text); token != "" || fsutil.IgnoreMissing(err) != nil {
		return token, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	token := rand.Text()
	return token, fsutil.Write(path, []byte(token+"\n"))
}

func (s *server) metrics(w http.ResponseWriter, r *http.Request) {
	switch {
	case !hasToken(r, s.MetricsToken) && !hasToken(r, s.Token):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "Send the token in the file metrics.token of herma's folder.", http.StatusUnauthorized)
	case s.Metrics == nil || s.Health() == nil:
		http.Error(w, "Health has not been checked.", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, s.Metrics()) // a client that has left needs no answer
	}
}
