// Package viewer is the session view that the private page and a share's public page have in common: the assets, the
// routes that page through a transcript, the search, and the headers of every answer.
//
// It knows nothing of tokens, backups or the guard, so a relay can use it without package web.
package viewer

import (
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/store"
	"herma/internal/view/transcript"
)

// ContentPolicy lets a page load nothing but its own assets.
const ContentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// NewToken returns a secret of at least 128 bits that needs no escaping in a URL.
func NewToken() string { return rand.Text() }

// securityHeaders go with every answer of herma's servers.
var securityHeaders = map[string]string{
	"Content-Security-Policy":      ContentPolicy,
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// Hardened adds the security headers to every answer of a handler.
func Hardened(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		next.ServeHTTP(w, r)
	})
}

// Assets are the scripts, styles and HTML of both pages.
//
//go:embed assets
var Assets embed.FS

// AsJSON serves a function's answer as JSON, and its error with the fitting status.
func AsJSON(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		value, err := answer(r)
		if err == nil {
			body, err = encode(value)
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // a client that has left needs no answer
	}
}

func encode(value any) ([]byte, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// ErrSignedOut is the answer to a request whose token was replaced while it waited.
var ErrSignedOut = errors.New("this browser was signed out")

func statusOf(err error) int {
	switch {
	case errors.Is(err, ErrSignedOut):
		return http.StatusUnauthorized
	case errors.Is(err, errParameter):
		return http.StatusBadRequest
	case errors.Is(err, store.ErrNoSession), errors.Is(err, fs.ErrNotExist), errors.Is(err, transcript.ErrNoItem):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
