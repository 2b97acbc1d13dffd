package audit

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes"
)

const strong = "f3a9c1e07b5d48269e1c7a3b5d0f8e64"

func noEnv(string) string { return "" }

func homeWith(t *testing.T, files map[string]string) hermes.Home {
	dir := filepath.Join(t.TempDir(), "home")
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return hermes.At(dir)
}

func TestWeakWebhookSecrets(t *testing.T) {
	const generic = "platforms:\n  webhook:\n    enabled: true\n    extra:\n"
	for _, c := range []struct{ env, config, subscriptions, want string }{
		{"TELEGRAM_BOT_TOKEN=x\nWEBHOOK_SECRET=x\nWECOM_BOT_ID=1\nFEISHU_APP_ID=1", "", "", ""},
		{"TELEGRAM_WEBHOOK_URL=https://example.com", "", "", "TELEGRAM_WEBHOOK_SECRET is missing"},
		{"\ufeffTELEGRAM_WEBHOOK_URL=u\r\nexport TELEGRAM_WEBHOOK_SECRET='" + strong + "'\r\n", "", "", ""},
		{"BLUEBUBBLES_SERVER_URL=u\nBLUEBUBBLES_PASSWORD=aaaaaaaaaaaaaaaaaaaa", "", "", "BLUEBUBBLES_PASSWORD is weak"},
		{"WECOM_CALLBACK_CORP_ID=1\nWECOM_CALLBACK_CORP_SECRET=2\nWECOM_CALLBACK_TOKEN=" + strong, "", "", "WECOM_CALLBACK_ENCODING_AES_KEY is missing"},
		{"FEISHU_CONNECTION_MODE=webhook\nFEISHU_ENCRYPT_KEY=" + strong, "", "", ""},
		{"FEISHU_CONNECTION_MODE=webhook", "", "", "FEISHU_VERIFICATION_TOKEN is missing"},
		{"WEBHOOK_ENABLED=1\nWEBHOOK_SECRET=$(openssl rand -hex 32)", "", "", "WEBHOOK_SECRET is weak"},
		{"WEIXIN_ACCOUNT_ID=1", "", "", "WEIXIN_TOKEN is missing"},
		{"WEBHOOK_ENABLED=1\nWEBHOOK_SECRET=your-webhook-secret-here", "", "", "WEBHOOK_SECRET is weak"},
		{"S=" + strong, generic + "      secret: ${S}\n      routes: {a: {}}", "", ""},
		{"", generic + "      secret: ${UNSET_BUT_WITH_A_LONG_NAME}", "", "platforms.webhook.extra.secret is missing"},
		{"WEBHOOK_SECRET=" + strong, generic + "      routes: {a.b: {secret: x}}", "", "platforms.webhook.extra.routes.a.b.secret is weak"},
		{"", generic + "      secret: INSECURE_NO_AUTH", "", "platforms.webhook.extra.secret is weak"},
		{"", generic + "      secret: INSECURE_NO_AUTH\n      host: 127.0.0.1", "", ""},
		{"WEBHOOK_SECRET=" + strong, generic, `{"r": {"secret": "x"}}`, "webhook_subscriptions.json: r.secret is weak"},
	} {
		got := weakWebhookSecrets(
			homeWith(t, map[string]string{".env": c.env, "config.yaml": c.config, "webhook_subscriptions.json": c.subscriptions}),
			noEnv,
		)
		if len(got) != min(1, len(c.want)) || !strings.HasPrefix(cmp.Or(got...).Problem, c.want) {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestAudit(t *testing.T) {
	now := time.Now()
	audit := Audit{Getenv: noEnv, Now: now, LastBackup: now, Guard: func(hermes.Home) error { return nil }}
	for want, files := range map[string]map[string]string{
		"":                        {".env": "KEY_TOKEN=" + strong, "skills/a/SKILL.md": "Use sk-ant-xxxxxxxxxxxxxxxxxxxxxxxx"},
		"approvals warning":       {"config.yaml": "approvals:\n  mode: off"},
		"config serious":          {"config.yaml": "a: [\n"},
		"allowlist serious":       {".env": "TELEGRAM_ALLOWED_USERS=1, *"},
		"redaction warning":       {"config.yaml": "security: {redact_secrets: no}"},
		"private-urls warning":    {".env": "HERMES_ALLOW_PRIVATE_URLS=true"},
		"ignored-setting warning": {"config.yaml": "approvals: {mode: deny}"},
		"ignored-setting warningignored-setting warning": {"config.yaml": "context_engine: herma", ".env": "\ufeffA=b\n"},
		"stray-secret serious":                           {".env": "KEY_TOKEN=" + strong, "skills/a/run.sh": strong},
		"stray-secret warning":                           {"memories/MEMORY.md": "AKIAFAKEFAKEFAKE0000"},
	} {
		r, got := audit.Run([]hermes.Home{homeWith(t, files)}), ""
		for _, f := range r.Findings {
			got += f.Check + " " + string(f.Severity)
		}
		if got != want || r.OK == strings.Contains(want, "serious") {
			t.Errorf("want %q: %+v", want, r)
		}
	}
	home := homeWith(t, map[string]string{".env": ""})
	_, _ = os.Chmod(home.Dir, 0o755), os.Chmod(filepath.Join(home.Dir, ".env"), 0o644)
	audit.LastBackup = now.AddDate(0, 0, -9)
	if r := audit.Run(
		[]hermes.Home{home},
	); runtime.GOOS != "windows" &&
		(r.OK || len(r.Findings) != 3 || !strings.Contains(r.Findings[2].Problem, "9 days")) {
		t.Errorf("%+v", r)
	}
}
