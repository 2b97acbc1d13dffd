package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// NewToken returns a secret of at least 128 bits that needs no escaping in a URL.
func NewToken() string { return rand.Text() }

// Hardened sets the headers that every answer of herma's servers carries.
func Hardened(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// guard refuses a Host that another site could point here.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.expectsHost(r.Host) {
			http.Error(w, "herma does not answer to this host name. Open the address that `herma up` printed.", http.StatusForbidden)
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

func (s *server) needToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token, inHeader := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !inHeader {
			token = r.URL.Query().Get("token")
		}
		if token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "The token is missing or out of date. Open the whole address that `herma up` printed, with its ?token=.", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}
