// Package homefiles is the one table of what each file in a Hermes home is. Backups, restores, the guard, the audit
// and debug bundles all ask it. It does no I/O.
//
// A name has forward slashes, and is relative to a home or to a root with profiles.
package homefiles

import (
	"path"
	"slices"
	"strings"
	"sync"
)

// A Class says what a path in a home is for.
type Class int

// The classes. Releases and plugins keep adding names, so whatever is unknown is UserData.
const (
	UserData     Class = iota
	Conversation       // holds what was said, or what users sent
	Log
	Credential  // a secret through and through, which signing in again does not bring back
	SignIn      // tokens and cookies that signing in again recreates
	Runtime     // means something only to a running Hermes, or to this installation
	Regenerable // code, downloads and caches
	Copy        // backups, snapshots and debug bundles
)

// A table gives classes by patterns. A pattern that matches a folder covers all that is in it, and the first match wins.
type table []struct {
	class    Class
	patterns string
}

// hermesFiles has patterns from the top of a home.
var hermesFiles = table{
	{Runtime, `gateway.pid gateway.lock gateway.sock gateway_state.json cron.pid processes.json spawn-ledger.json runtime
		locks state/gateway.* cron/ticker_* .clean_shutdown .restart_* .update_* .install_method .managed .container-mode
		herma-manifest.json .*.lock auth.lock active_sessions.lock hermes-*.lock *.db.lock *.db.*.lock *.json.lock
		*.yaml.lock memories/*.md.lock memories/.*.lock cron/.*.lock cron/*.json.lock shared/.*.lock shared/*auth*.lock
		skills/.*.lock skills/.hub/*.lock kanban/.*.lock kanban/*.db*.lock vault/.*.lock vault/vault*.lock`},
	{SignIn, `auth.json auth.json.* shared/nous_auth.json auth .anthropic_oauth.json .copilot_jwt.json mcp-tokens
		google_token.json google_oauth*.json google_chat_user_token* google_chat_user_oauth_pending* slack_tokens.json
		chrome-debug browser-profile browser-profiles browser_profiles browser_auth bot-desktop
		cache/bws_cache* cache/op_cache*`},
	{Credential, `vault.key vault.json* vault/vault.* vault/*.key vault/*.enc npmrc .envrc proxy teams_pipeline_store.json
		google_client_secret.json google_chat_user_client_secret.json workspace/meetings/node_token.json
		platforms/whatsapp/session whatsapp/session platforms/matrix/store matrix/store weixin/accounts`},
	{Conversation, `state.db state.db.* sessions.db sessions.db.* response_store.db response_store.db.*
		verification_evidence.db verification_evidence.db.* sessions session-exports .hermes_history pending_messages
		pastes spawn-trees moa-traces cron/output kanban/logs kanban/boards/*/logs interrupt_debug.log
		cache/images cache/audio cache/videos cache/documents cache/screenshots cache/generated cache/citations
		image_cache audio_cache video_cache document_cache browser_screenshots browser_recordings images`},
	{Log, `logs gateway-starts.log`},
	{Copy, `backups state-snapshots checkpoints debug`},
	// Users keep files of their own in bin/, lib/, tools/ and models/, so only Hermes's downloads are named there.
	{Regenerable, `hermes-agent node lsp mcp-installs installs runtimes cache/* *_cache.json context_length_cache.yaml
		.skills_prompt_snapshot.json channel_directory.json skills/.hub/index-cache lib/libfts5_cjk.so
		bin/uv bin/uvx bin/uv.exe bin/uvx.exe bin/tirith bin/bws bin/bws.exe bin/iron-proxy bin/lightpanda`},
}

// accountFiles has patterns from the top of a folder that programs use as $HOME.
var accountFiles = table{
	{Credential, `.ssh .gnupg .aws/credentials .aws/sso .aws/cli .azure .kube/config .docker/config.json .config/gcloud
		.config/gh/hosts.yml .config/hub .config/rclone/rclone.conf .config/op .config/sops .config/doctl .netrc
		.git-credentials .npmrc .pypirc .pgpass .my.cnf .s3cfg .boto .vault-token .password-store .cargo/credentials*
		.gem/credentials .terraform.d/credentials* .cache/huggingface/token .claude/.credentials.json .codex/auth.json
		.local/share/keyrings Library/Keychains`},
	{SignIn, `.config/google-chrome* .config/chromium .mozilla/firefox`},
	{Regenerable, `.cache/* .npm .bun/install/cache .yarn/berry/cache .pnpm-store .local/share/pnpm/store .nvm/versions
		.local/share/uv/python .cargo/registry .cargo/git .rustup/toolchains go/pkg/mod .gradle/caches Library/Caches`},
}

const (
	// accountFolders are the $HOME of the commands that the agent runs, on the host and in sandboxes.
	accountFolders = `home sandboxes/*/home sandboxes/*/*/home`
	// filesWithKeys hold keys beside other content, so a backup blanks them and does not leave them out.
	filesWithKeys = `.env .env.* .op.env honcho.json mem0.json supermemory.json hindsight/config.json
		webhook_subscriptions.json runtime/photon-sidecar.json`
)

// toolCaches are folders that tools fill by themselves, wherever they are.
var toolCaches = []string{"__pycache__", "node_modules", ".mypy_cache", ".pytest_cache", ".ruff_cache"}

// match returns how many leading parts of a path the first fitting pattern covers, or 0.
func match(patterns string, parts []string) (depth int) {
	for _, pattern := range parsed(patterns) {
		if len(pattern) <= len(parts) && slices.EqualFunc(pattern, parts[:len(pattern)], patternPart.fits) {
			return len(pattern)
		}
	}
	return 0
}

// A patternPart is what lies between two slashes of a pattern. Most are plain names, and the others have a plain
// beginning or end that tells at once that most names do not fit.
type patternPart struct{ text, prefix, suffix string }

func (p patternPart) fits(name string) bool {
	if len(p.prefix) == len(p.text) {
		return name == p.text
	}
	if !strings.HasPrefix(name, p.prefix) || !strings.HasSuffix(name, p.suffix) {
		return false
	}
	ok, _ := path.Match(p.text, name)
	return ok
}

// parsedPatterns remembers the results of parsed, since each restore point classifies every file again.
var parsedPatterns sync.Map

func parsed(patterns string) (all [][]patternPart) {
	if known, ok := parsedPatterns.Load(patterns); ok {
		return known.([][]patternPart)
	}
	for pattern := range strings.FieldsSeq(patterns) {
		var parts []patternPart
		for text := range strings.SplitSeq(pattern, "/") {
			prefix, _, _ := strings.Cut(text, "*")
			parts = append(parts, patternPart{text, prefix, text[strings.LastIndexByte(text, '*')+1:]})
		}
		all = append(all, parts)
	}
	parsedPatterns.Store(patterns, all)
	return all
}

func (t table) classify(parts []string) Class {
	for _, row := range t {
		if match(row.patterns, parts) > 0 {
			return row.class
		}
	}
	return UserData
}

// Classify tells what a path is.
func Classify(name string) Class {
	_, name = SplitProfile(name)
	if slices.Contains([]string{".db-wal", ".db-shm", ".db-journal"}, path.Ext(name)) {
		return Runtime
	}
	parts := strings.Split(name, "/")
	if class := hermesFiles.classify(parts); class != UserData {
		return class
	}
	// In a container the home itself is $HOME, so the table applies at its top too.
	if class := accountFiles.classify(parts[match(accountFolders, parts):]); class != UserData {
		return class
	}
	// Directly under skills/ or plugins/, any name is one that the user chose.
	if (parts[0] == "skills" || parts[0] == "plugins") && len(parts) > 1 {
		parts = parts[2:]
	}
	if slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(toolCaches, part) }) {
		return Regenerable
	}
	return UserData
}

// IsSecret reports whether the class is of files that are nothing but keys or logins.
func (c Class) IsSecret() bool { return c == Credential || c == SignIn }

// HoldsKeys reports whether reading a path would show keys or logins.
func HoldsKeys(name string) bool {
	_, rest := SplitProfile(name)
	return Classify(name).IsSecret() || match(filesWithKeys, strings.Split(rest, "/")) > 0
}

// IsAccountSecret reports whether a path, relative to any user's own folder, holds keys or logins.
func IsAccountSecret(name string) bool {
	return accountFiles.classify(strings.Split(name, "/")).IsSecret()
}

// InAccountFolder returns the rest of a path that lies in the $HOME of the agent's commands.
func InAccountFolder(name string) (rest string, ok bool) {
	_, name = SplitProfile(name)
	parts := strings.Split(name, "/")
	depth := match(accountFolders, parts)
	return strings.Join(parts[depth:], "/"), depth > 0
}

// SecretPatterns returns patterns, from the top of a home, for the files and folders of which IsSecret is true.
func SecretPatterns() (patterns []string) {
	for _, row := range hermesFiles {
		if row.class.IsSecret() {
			patterns = append(patterns, strings.Fields(row.patterns)...)
		}
	}
	for _, row := range accountFiles {
		if row.class.IsSecret() {
			for pattern := range strings.FieldsSeq(row.patterns) {
				patterns = append(patterns, pattern, "home/"+pattern)
			}
		}
	}
	return patterns
}

// IsQuarantined reports whether a path is that of a database which was set aside because it was damaged.
func IsQuarantined(name string) bool {
	_, mark, found := strings.Cut(name, ".db.")
	words := []string{"corrupt", "malformed", "damaged", "zeroed", "quarantine", "retired"}
	return found && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(mark, word) })
}

// SplitProfile splits profiles/work/config.yaml into "profiles/work/" and "config.yaml". The prefix
// of a path that lies in no profile is empty.
func SplitProfile(name string) (prefix, rest string) {
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "profiles" {
		return name[:len(name)-len(parts[2])], parts[2]
	}
	return "", name
}

// IsProfileFolder reports whether a path is that of a profile, or of the folder that holds them.
func IsProfileFolder(name string) bool { return name == "profiles" || path.Dir(name) == "profiles" }

// IsSessionDatabase reports whether a path is that of a home's sessions.
func IsSessionDatabase(name string) bool {
	_, name = SplitProfile(name)
	return name == "state.db" || name == "sessions.db"
}
