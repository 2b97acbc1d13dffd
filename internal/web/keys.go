package web

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"herma/internal/base/fsutil"
)

// The files in herma's folder that hold the tokens which outlast a restart.
const (
	metricsFile = "metrics.token"
	signInFile  = "page.token"
	// signInPrefix lets the page tell the sign-in token from the one that only reads.
	signInPrefix = "signin-"
)

// MetricsToken returns the token that opens /metrics alone, and makes one if need be.
func MetricsToken(dir string) (string, error) { return lastingToken(dir, metricsFile, "") }

// SignInToken returns the token with which a browser may read and act, and makes one if need be.
func SignInToken(dir string) (string, error) { return lastingToken(dir, signInFile, signInPrefix) }

// NewSignInToken replaces that token, which signs every browser out.
func NewSignInToken(dir string) (string, error) { return newToken(dir, signInFile, signInPrefix) }

func readToken(dir, name string) (string, error) {
	text, err := fsutil.ReadText(filepath.Join(dir, name))
	return strings.TrimSpace(text), fsutil.IgnoreMissing(err)
}

func lastingToken(dir, name, prefix string) (string, error) {
	if token, err := readToken(dir, name); token != "" || err != nil {
		return token, err
	}
	return newToken(dir, name, prefix)
}

func newToken(dir, name, prefix string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	token := prefix + rand.Text()
	return token, fsutil.Write(filepath.Join(dir, name), []byte(token+"\n"))
}
