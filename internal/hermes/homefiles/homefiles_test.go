package homefiles

import (
	"strings"
	"testing"
)

func TestClassify(t *testing.T) {
	t.Parallel()
	for class, names := range map[Class]string{
		UserData: `config.yaml new-thing/x skills/backups/SKILL.md skills/a/checkpoints/x skills/venv/SKILL.md
			skills/node_modules/SKILL.md skills/a/uv.lock skills/a/auth.json plugins/p/.git/HEAD plugins/p/lib/x.py cache
			profiles/logs profiles/logs/SOUL.md sandboxes/docker/default/workspace/thesis.md bin/my-script lib/mine.py
			tools/mine.py models/tuned.gguf home home/notes.md pairing/telegram-approved.json vault/notes.md
			uv.lock cron/uv.lock memories/yarn.lock shared/uv.lock kanban/uv.lock poetry.lock profiles/w/flake.lock`,
		Conversation: `state.db profiles/w/sessions.db sessions/a.json cron/output/j/a.md cache/images/a.png state.db.bak
			cache/generated/a.png cache/citations/a.json`,
		Log: `logs profiles/w/logs/agent.log`,
		Credential: `platforms/whatsapp/session/creds.json vault/vault.key profiles/w/vault/vault.json.enc npmrc proxy/ca.key
			home/.ssh/id_ed25519 profiles/w/home/.aws/credentials sandboxes/docker/default/home/.netrc .ssh/id_rsa
			home/.cache/huggingface/token`,
		SignIn: `auth.json profiles/w/mcp-tokens/a.json google_oauth_pending.json browser_profiles/a/Cookies browser_auth/a
			bot-desktop/a google_chat_user_tokens/a.json .copilot_jwt.json cache/bws_cache.json`,
		Runtime: `gateway.pid memories/USER.md.lock cron/.tick.lock state.db-wal kanban/boards/b/kanban.db-shm
			spawn-ledger.json vault/.vault.lock auth.lock .backup.lock kanban.db.init.lock state.db.repair.lock`,
		Regenerable: `hermes-agent/x plugins/p/__pycache__/a.pyc models_dev_cache.json bin/uv profiles/w/home/.npm/_npx/a
			home/.cache/uv/a sandboxes/docker/default/home/.bun/install/cache/a`,
		Copy: `backups/a.zip profiles/w/checkpoints`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := Classify(name); got != class {
				t.Errorf("%s is of class %d, want %d", name, got, class)
			}
		}
	}
}
