package redact

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// secretEndings make a word secret even when it is glued on, as in PGPASSWORD.
	secretEndings = []string{
		"password", "passwords", "passwd", "passphrase", "secret", "token", "apikey", "apikeys",
		"accesskey", "secretkey", "privatekey", "credential", "credentials", "authorization", "connectionstring",
	}
	secretWords = []string{"pass", "pw", "pat", "dsn", "auth", "cookie", "cookies", "secrets", "mnemonic", "bearer", "jwt"}
	// plainKeys are the words before "key" that make it no secret.
	plainKeys = []string{
		"public", "pub", "publishable", "sort", "primary", "foreign", "partition", "cache", "project",
		"record", "hot", "shortcut", "idempotency", "routing",
	}
	// descriptions are the last words of names that say something about a
	// secret without holding it, as in TOKEN_URL.
	descriptions = []string{
		"path", "file", "dir", "url", "uri", "endpoint", "host", "port", "server", "domain", "env", "var", "cmd", "command",
		"id", "ids", "name", "names", "label", "user", "username", "email", "type", "kind", "mode", "method", "methods",
		"scheme", "format", "header", "prefix", "source", "provider", "store", "backend", "strategy", "scope", "scopes",
		"count", "limit", "budget", "length", "size", "threshold", "ttl", "timeout", "seconds", "ms", "at", "in",
		"expiry", "expires", "enabled", "required", "fingerprint", "issuer", "audience", "algorithm", "version", "region",
	}
)

// SecretName reports whether a variable or key of this name holds a secret:
// OPENAI_API_KEY, clientSecret and DB_PASSWORD_OLD do, MAX_TOKENS and TOKEN_URL
// do not.
func SecretName(name string) bool {
	words := nameWords(name)
	if len(words) == 0 || slices.Contains(descriptions, words[len(words)-1]) {
		return false
	}
	for i, w := range words {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		switch {
		case (w == "key" || w == "keys") && !slices.Contains(plainKeys, before),
			w == "pwd" && i > 0, // alone, it is the working directory
			w == "string" && before == "connection",
			slices.Contains(secretWords, w),
			slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(w, end) }):
			return true
		}
	}
	return false
}

// nameWords splits snake_case, kebab-case and camelCase into small-letter words.
func nameWords(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
