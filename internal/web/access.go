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
			http.Error(w, "herma does not answer to this host name. Open the address that `herma open` prints, or set page.url.",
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
	if s.isPageURL(func(u *url.URL) bool { return strings.EqualFold(u.Hostname(), name) }) {
		return true
	}
	if addr, ok := s.Addr.(*net.TCPAddr); !ok || addr.IP.IsLoopback() {
		return false
	}
	return err == nil || slices.ContainsFunc(s.Hosts, func(known string) bool { return strings.EqualFold(known, name) })
}

// isPageURL reports whether the setting page.url is given, and fits.
func (s *server) isPageURL(fits func(*url.URL) bool) bool {
	if s.URL == nil {
		return false
	}
	u, err := url.Parse(s.URL())
	return err == nil && u.Host != "" && fits(u)
}

// isToken compares in constant time. No request has an empty token.
func isToken(given, wanted string) bool {
	return given != "" && subtle.ConstantTimeCompare([]byte(given), []byte(wanted)) == 1
}

// hasToken reports whether a request carries a token, in its Authorization header or its address.
func hasToken(r *http.Request, wanted string) bool {
	token, inHeader := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !inHeader {
		token = r.URL.Query().Get("token")
	}
	return isToken(token, wanted)
}

// signInToken is read for each request, so that a new one holds at once. One that cannot be read lets nobody in.
func (s *server) signInToken() string {
	token, _ := readToken(s.Store.Dir(), signInFile)
	return token
}

// isSignedIn asks for a header of its own, which no link, form or other site can send.
func (s *server) isSignedIn(r *http.Request) bool {
	return isToken(r.Header.Get("Herma-Sign-In"), s.signInToken())
}

// mayRead takes either token. A new sign-in token also ends the one that this run has printed.
func (s *server) mayRead(r *http.Request) bool {
	signIn := s.signInToken()
	return s.isSignedIn(r) || hasToken(r, signIn) || signIn == s.firstSignIn && hasToken(r, s.Token)
}

func (s *server) needToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.mayRead(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "The token is missing or out of date. Run `herma open`, or open the whole address that `herma up` "+
				"printed, with its ?token=.", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// needSignIn lets only the page itself act, in a browser that is signed in.
func (s *server) needSignIn(next http.HandlerFunc) http.HandlerFunc {
	return s.needToken(func(w http.ResponseWriter, r *http.Request) {
		origin, err := url.Parse(r.Header.Get("Origin"))
		// A tunnel may put its own name in Host.
		isOwn := err == nil && origin.Host != "" && (strings.EqualFold(origin.Host, r.Host) ||
			s.isPageURL(func(u *url.URL) bool { return strings.EqualFold(u.String(), origin.String()) }))
		switch {
		case !isOwn:
			http.Error(w, "Nothing was done: only herma's own page may act.", http.StatusForbidden)
		case !s.isSignedIn(r):
			http.Error(w, "Nothing was done: this address only reads. Run `herma open` to sign in.", http.StatusForbidden)
		default:
			next(w, r)
		}
	})
}

// page serves the page itself, which holds no data. Without the token it comes with the status 401, and says how to get in.
func (s *server) page(w http.ResponseWriter, r *http.Request) {
	text, _ := fs.ReadFile(viewer.Assets, "assets/page.html") // it is embedded
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !s.mayRead(r) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = w.Write(text) // a client that has left needs no answer
}
