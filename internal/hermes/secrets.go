package hermes

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes/conf"
)

// A source is a kind of file that holds secrets.
type source struct {
	pattern string // relative to the home; only its last part may hold a *
	format  conf.Format
	signIn  bool
	shared  bool // a profile falls back on the root's file
}

// sources are in the order in which they give a value its name.
var sources = []source{
	{pattern: ".env", format: conf.DotEnv},
	{pattern: ".op.env", format: conf.DotEnv},
	{pattern: "config.yaml", format: conf.YAML},
	{pattern: ".env.ba*", format: conf.DotEnv}, // .bak and .backup, perhaps with a date
	{pattern: ".env.old", format: conf.DotEnv},
	{pattern: ".env.local", format: conf.DotEnv},
	{pattern: "webhook_subscriptions.json", format: conf.JSON},
	{pattern: "honcho.json", format: conf.JSON},
	{pattern: "mem0.json", format: conf.JSON},
	{pattern: "supermemory.json", format: conf.JSON},
	{pattern: "hindsight/config.json", format: conf.JSON},
	{pattern: "google_client_secret.json", format: conf.JSON},
	{pattern: "cache/bws_cache*.json", format: conf.JSON},
	{pattern: "cache/op_cache.json", format: conf.JSON},
	{pattern: "npmrc", format: conf.Loose},
	{pattern: "google_chat_user_client_secret.json", format: conf.JSON},
	{pattern: "teams_pipeline_store.json", format: conf.JSON},
	{pattern: "workspace/meetings/node_token.json", format: conf.JSON},
	{pattern: "auth.json", format: conf.JSON, signIn: true, shared: true},
	{pattern: "shared/nous_auth.json", format: conf.JSON, signIn: true, shared: true},
	{pattern: "auth/*.json", format: conf.JSON, signIn: true},
	{pattern: ".anthropic_oauth.json", format: conf.JSON, signIn: true},
	{pattern: "mcp-tokens/*.json", format: conf.JSON, signIn: true},
	{pattern: "google_token.json", format: conf.JSON, signIn: true},
	{pattern: "google_oauth*.json", format: conf.JSON, signIn: true},
	{pattern: ".copilot_jwt.json", format: conf.JSON, signIn: true},
	{pattern: "google_chat_user_token.json", format: conf.JSON, signIn: true},
	{pattern: "google_chat_user_tokens/*.json", format: conf.JSON, signIn: true},
	{pattern: "google_chat_user_oauth_pending*.json", format: conf.JSON, signIn: true},
	{pattern: "google_chat_user_oauth_pending/*.json", format: conf.JSON, signIn: true},
	{pattern: "slack_tokens.json", format: conf.JSON, signIn: true},
	{pattern: "weixin/accounts/*.json", format: conf.JSON, signIn: true},
	{pattern: "platforms/whatsapp/session/creds.json", format: conf.JSON, signIn: true},
	{pattern: "whatsapp/session/creds.json", format: conf.JSON, signIn: true},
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
	var files []conf.SecretFile
	var unread []error
	fail := func(err error) { unread = append(unread, fmt.Errorf("look for secrets: %w", err)) }
	h.eachSecretFile(func(path string, s source) {
		if text, err := fsutil.ReadText(path); err != nil {
			fail(&conf.FileError{Path: path, Err: err})
		} else {
			files = append(files, conf.SecretFile{Path: path, Text: text, Format: s.format, SignIn: s.signIn})
		}
	}, fail)
	secrets, faults := conf.CollectSecrets(files)
	return secrets, append(unread, faults...)
}

// eachSecretFile visits regular files only: a password manager can make .env a
// named pipe, and reading that would block.
func (h Home) eachSecretFile(visit func(string, source), fail func(error)) {
	listed := map[string][]string{}
	list := func(dir string) []string {
		if _, ok := listed[dir]; !ok {
			entries, err := os.ReadDir(dir)
			if fsutil.IgnoreMissing(err) != nil && !fsutil.IsFile(dir) {
				fail(err)
			}
			listed[dir] = lists.Map(entries, fs.DirEntry.Name)
		}
		return listed[dir]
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
