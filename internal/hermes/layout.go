package hermes

import (
	"path"
	"slices"
	"strings"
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

// layout has patterns from the top of a home. One that matches a folder covers all that is in it,
// and the first match wins.
var layout = []struct {
	class    Class
	patterns string
}{
	{Runtime, `gateway.pid gateway.lock gateway.sock gateway_state.json cron.pid processes.json runtime locks state/gateway.*
		cron/ticker_* .clean_shutdown .restart_* .update_* .install_method .managed .container-mode herma-manifest.json
		*.lock memories/*.lock cron/*.lock shared/*.lock skills/.*.lock skills/.hub/*.lock kanban/*.lock`},
	{SignIn, `auth.json auth.json.* shared/nous_auth.json auth .anthropic_oauth.json mcp-tokens google_token.json google_oauth*.json
		slack_tokens.json chrome-debug browser-profile browser-profiles`},
	{Credential, `vault.key platforms/whatsapp/session whatsapp/session platforms/matrix/store matrix/store weixin/accounts`},
	{Conversation, `state.db state.db.* sessions.db sessions.db.* response_store.db verification_evidence.db sessions session-exports
		.hermes_history pending_messages pastes spawn-trees moa-traces cron/output kanban/logs kanban/boards/*/logs interrupt_debug.log
		cache/images cache/audio cache/videos cache/documents cache/screenshots
		image_cache audio_cache video_cache document_cache browser_screenshots browser_recordings images`},
	{Log, `logs gateway-starts.log`},
	{Copy, `backups state-snapshots checkpoints debug`},
	{Regenerable, `hermes-agent node bin lsp lib sandboxes mcp-installs installs tools models runtimes cache/* *_cache.json
		context_length_cache.yaml .skills_prompt_snapshot.json channel_directory.json skills/.hub/index-cache`},
}

// toolCaches are folders that tools fill by themselves, wherever they are.
var toolCaches = []string{"__pycache__", "node_modules", ".mypy_cache", ".pytest_cache", ".ruff_cache"}

// Classify tells what a path is. The path has forward slashes and is relative to a home, or to a
// root with profiles.
func Classify(name string) Class {
	_, name = SplitProfile(name)
	for _, suffix := range []string{".db-wal", ".db-shm", ".db-journal"} {
		if strings.HasSuffix(name, suffix) {
			return Runtime
		}
	}
	parts := strings.Split(name, "/")
	for _, row := range layout {
		for pattern := range strings.FieldsSeq(row.patterns) {
			if depth := strings.Count(pattern, "/") + 1; depth <= len(parts) {
				if ok, _ := path.Match(pattern, strings.Join(parts[:depth], "/")); ok {
					return row.class
				}
			}
		}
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

// SplitProfile splits profiles/work/config.yaml into "profiles/work/" and "config.yaml". The prefix
// of a path that lies in no profile is empty.
func SplitProfile(name string) (prefix, rest string) {
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == profilesFolder {
		return name[:len(name)-len(parts[2])], parts[2]
	}
	return "", name
}

// IsSessionDatabase reports whether a path, as for Classify, is that of a home's sessions.
func IsSessionDatabase(name string) bool {
	_, name = SplitProfile(name)
	return name == "state.db" || name == "sessions.db"
}
