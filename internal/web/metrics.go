package web

import (
	"io"
	"net/http"
)

func (s *server) metrics(w http.ResponseWriter, r *http.Request) {
	switch {
	case !hasToken(r, s.MetricsToken) && !s.mayRead(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "Send the token in the file metrics.token of herma's folder.", http.StatusUnauthorized)
	case s.Metrics == nil || s.Health() == nil:
		http.Error(w, "Health has not been checked.", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, s.Metrics()) // a client that has left needs no answer
	}
}
