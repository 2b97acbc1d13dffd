package hermes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/lazy"
	"herma/internal/redact"
)

// A Secret is a value found in a home.
type Secret struct {
	redact.Secret
	// SignIn says that it is from a token file that Hermes refreshes by itself.
	SignIn bool
}

// A source is a kind of file that holds secrets.
type source struct {
	pattern string // relative to the home; only its last part may hold a *
	read    func(*collector, string)
	signIn  bool
	shared  bool // a profile falls back on the root's file
}

// sources are in the order in which they give a value its name.
var sources = []source{
	{pattern: ".env", read: (*collector).env},
	{pattern: ".op.env", read: (*collector).env},
	{pattern: "config.yaml", read: (*collector).yaml},
	{pattern: ".env.ba*", read: (*collector).env}, // .bak and .backup, perhaps with a date
	{pattern: ".env.old", read: (*collector).env},
	{pattern: ".env.local", read: (*collector).env},
	{pattern: "webhook_subscriptions.json", read: (*collector).json},
	{pattern: "honcho.json", read: (*collector).json},
	{pattern: "mem0.json", read: (*collector).json},
	{pattern: "supermemory.json", read: (*collector).json},
	{pattern: "hindsight/config.json", read: (*collector).json},
	{pattern: "google_client_secret.json", read: (*collector).json},
	{pattern: "cache/bws_cache*.json", read: (*collector).json},
	{pattern: "cache/op_cache.json", read: (*collector).json},
	{pattern: "auth.json", read: (*collector).json, signIn: true, shared: true},
	{pattern: "shared/nous_auth.json", read: (*collector).json, signIn: true, shared: true},
	{pattern: "auth/*.json", read: (*collector).json, signIn: true},
	{pattern: ".anthropic_oauth.json", read: (*collector).json, signIn: true},
	{pattern: "mcp-tokens/*.json", read: (*collector).json, signIn: true},
	{pattern: "google_token.json", read: (*collector).json, signIn: true},
	{pattern: "google_oauth*.json", read: (*collector).json, signIn: true},
	{pattern: "slack_tokens.json", read: (*collector).json, signIn: true},
	{pattern: "weixin/accounts/*.json", read: (*collector).json, signIn: true},
	{pattern: "platforms/whatsapp/session/creds.json", read: (*collector).json, signIn: true},
	{pattern: "whatsapp/session/creds.json", read: (*collector).json, signIn: true},
}

// SecretFiles returns the existing files that Secrets reads.
func (h Home) SecretFiles() []string {
	var paths []string
	h.eachSecretFile(func(file string, _ source) { paths = append(paths, file) }, func(error) {})
	return paths
}

// Secrets returns each secret value of the home once, in a fixed order. A file
// that cannot be read or parsed adds an error, and whatever can be told from
// the rest of it is still returned.
func (h Home) Secrets() ([]Secret, []error) {
	c := collector{seen: map[string]bool{}}
	fail := func(err error) { c.errs = append(c.errs, fmt.Errorf("look for secrets: %w", err)) }
	h.eachSecretFile(func(file string, s source) {
		text, err := readText(file)
		if err != nil {
			fail(err)
			return
		}
		c.file, c.signIn = file, s.signIn
		s.read(&c, text)
	}, fail)
	return c.secrets, c.errs
}

// eachSecretFile visits regular files only: a password manager can make .env a
// named pipe, and reading that would block.
func (h Home) eachSecretFile(visit func(string, source), fail func(error)) {
	listed := map[string][]string{}
	list := func(dir string) []string {
		names, ok := listed[dir]
		if !ok {
			entries, err := os.ReadDir(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !isFile(dir) {
				fail(err)
			}
			for _, e := range entries {
				names = append(names, e.Name())
			}
			listed[dir] = names
		}
		return names
	}
	in := func(home string, s source) {
		folder, pattern := path.Split(s.pattern)
		if top, _, nested := strings.Cut(folder, "/"); nested && !slices.Contains(list(home), top) {
			return
		}
		dir := filepath.Join(home, folder)
		for _, name := range list(dir) {
			if ok, _ := path.Match(pattern, name); ok && isFile(filepath.Join(dir, name)) {
				visit(filepath.Join(dir, name), s)
			}
		}
	}
	for _, s := range sources {
		in(filepath.Clean(h.Dir), s)
		if s.shared && h.isProfile() {
			in(h.Root(), s)
		}
	}
}

var (
	passwordName = lazy.Regexp(`(?i)pass(?:word|wd|phrase)$`)
	switchValue  = lazy.Regexp(`(?i)^(?:|true|false|yes|no|on|off|auto|null|none|~|\d{1,3}|\$\{[^}:]*\})$`)
)

// HoldsSecret reports whether a setting is a secret or has one inside it, however short.
func HoldsSecret(name, value string) bool {
	c := collector{seen: map[string]bool{}}
	c.setting(name, value)
	return !switchValue().MatchString(value) && (len(c.all) > 0 || passwordName().MatchString(name))
}

// SecretsIn returns the secrets in a variable or a setting that are long enough to look for.
func SecretsIn(name, value string) (found []redact.Secret) {
	c := collector{seen: map[string]bool{}}
	c.setting(name, value)
	for _, secret := range c.secrets {
		found = append(found, secret.Secret)
	}
	return found
}
