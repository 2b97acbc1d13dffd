package web

import (
	"crypto/subtle"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"herma/internal/view/viewer"
)

// checkHost refuses a Host that another site could point here.
func (s *server) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.expectsHost(r.Host) {
			http.Error(w, "herma does not answer to this host name. Open the address that `herma up` printed.",
				http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// expectsHost ignores the port, which a tunnel may change.
func (s *server) expectsHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	ip, err := netip.ParseAddr(name)
	if ip.IsLoopback() || strings.EqualFold(name, "localhost") {
		return true
	}
	if addr, ok := s.Addr.(*net.TCPAddr); !ok || addr.IP.IsLoopback() {
		return false
	}
	return err == nil || slices.ContainsFunc(s.Hosts, func(known string) bool { return strings.EqualFold(known, name) })
}

// hasToken reports whether a request carries a token, in its header or its address. No request has an empty one.
func hasToken(r *http.Request, wanted string) bool {
	token, inHeader := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !inHeader {
		token = r.URL.Query().Get("token")
	}
	return token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(wanted)) == 1
}

func (s *server) needToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !hasToken(r, s.Token) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "The token is missing or out of date. Open the whole address that `herma up` printed, "+
				"with its ?token=.", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// page serves the page itself, which holds no data. Without the token it comes with the status 401, and says how to get in.
func (s *server) page(w http.ResponseWriter, r *http.Request) {
	text, _ := fs.ReadFile(viewer.Assets, "assets/page.html") // it is embedded
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !hasToken(r, s.Token) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(text) // a client that has left needs no answer
}
