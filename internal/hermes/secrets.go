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

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
)

// A source is a kind of file that holds secrets.
type source struct {
	pattern string // relative to the home; only its last part may hold a *
	read    func(*conf.Collector, string)
	signIn  bool
	shared  bool // a profile falls back on the root's file
}

// sources are in the order in which they give a value its name.
var sources = []source{
	{pattern: ".env", read: (*conf.Collector).Env},
	{pattern: ".op.env", read: (*conf.Collector).Env},
	{pattern: "config.yaml", read: (*conf.Collector).Yaml},
	{pattern: ".env.ba*", read: (*conf.Collector).Env}, // .bak and .backup, perhaps with a date
	{pattern: ".env.old", read: (*conf.Collector).Env},
	{pattern: ".env.local", read: (*conf.Collector).Env},
	{pattern: "webhook_subscriptions.json", read: (*conf.Collector).Json},
	{pattern: "honcho.json", read: (*conf.Collector).Json},
	{pattern: "mem0.json", read: (*conf.Collector).Json},
	{pattern: "supermemory.json", read: (*conf.Collector).Json},
	{pattern: "hindsight/config.json", read: (*conf.Collector).Json},
	{pattern: "google_client_secret.json", read: (*conf.Collector).Json},
	{pattern: "cache/bws_cache*.json", read: (*conf.Collector).Json},
	{pattern: "cache/op_cache.json", read: (*conf.Collector).Json},
	{pattern: "auth.json", read: (*conf.Collector).Json, signIn: true, shared: true},
	{pattern: "shared/nous_auth.json", read: (*conf.Collector).Json, signIn: true, shared: true},
	{pattern: "auth/*.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: ".anthropic_oauth.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "mcp-tokens/*.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "google_token.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "google_oauth*.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "slack_tokens.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "weixin/accounts/*.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "platforms/whatsapp/session/creds.json", read: (*conf.Collector).Json, signIn: true},
	{pattern: "whatsapp/session/creds.json", read: (*conf.Collector).Json, signIn: true},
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
func (h Home) Secrets() ([]conf.Secret, []error) {
	c := conf.Collector{Seen: map[string]bool{}}
	fail := func(err error) { c.Errs = append(c.Errs, fmt.Errorf("look for secrets: %w", err)) }
	h.eachSecretFile(func(file string, s source) {
		text, err := fsutil.ReadText(file)
		if err != nil {
			fail(err)
			return
		}
		c.File, c.SignIn = file, s.signIn
		s.read(&c, text)
	}, fail)
	return c.Secrets, c.Errs
}

// eachSecretFile visits regular files only: a password manager can make .env a
// named pipe, and reading that would block.
func (h Home) eachSecretFile(visit func(string, source), fail func(error)) {
	listed := map[string][]string{}
	list := func(dir string) []string {
		names, ok := listed[dir]
		if !ok {
			entries, err := os.ReadDir(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !fsutil.IsFile(dir) {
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
			if ok, _ := path.Match(pattern, name); ok && fsutil.IsFile(filepath.Join(dir, name)) {
				visit(filepath.Join(dir, name), s)
			}
		}
	}
	for _, s := range sources {
		in(filepath.Clean(h.Dir), s)
		if s.shared && h.IsProfile() {
			in(h.Root(), s)
		}
	}
}
