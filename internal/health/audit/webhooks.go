package audit

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

// adapters reads the settings of a home's gateway.
type adapters struct {
	env     conf.Env
	configs []conf.Setting // config.yaml, then the older gateway.json
	faults  []string
}

func readJSON(home hermes.Home, name string) conf.Setting {
	text, _ := os.ReadFile(filepath.Join(home.Dir, name))
	setting, _ := conf.ParseConfig(strings.ReplaceAll(string(text), "\t", " ")) // Hermes ignores one that does not parse
	return setting
}

// setting is a platform's key, from wherever Hermes takes it.
func (a *adapters) setting(platform, key string) (setting conf.Setting, name string) {
	for _, config := range a.configs {
		for _, name := range []string{"platforms.P.extra.", "platforms.P.", "gateway.platforms.P.extra.", "gateway.platforms.P."} {
			name = strings.Replace(name, "P", platform, 1) + key
			if config.Get(name).IsSet() {
				return config.Get(name), name
			}
		}
	}
	return conf.Setting{}, ""
}

// value is a variable, or else its key in the config, with the name of the one that counts.
func (a *adapters) value(variable, platform, key string) (value, name string) {
	if setting, name := a.setting(platform, key); a.env.Get(variable) == "" && name != "" {
		return a.env.Expand(setting.String()), name
	}
	return a.env.Get(variable), variable
}

func (a *adapters) has(variable, platform, key string) bool {
	value, _ := a.value(variable, platform, key)
	return value != ""
}

func (a *adapters) enabled(platform string) bool {
	setting, _ := a.setting(platform, "enabled")
	return setting.Bool(false)
}

// check notes a secret that anyone could guess.
func (a *adapters) check(secret, name string) {
	const shortest, fewest = 16, 6
	distinct := []rune(secret)
	slices.Sort(distinct)
	lower := strings.ToLower(secret)
	switch {
	case strings.TrimSpace(secret) == "" || strings.HasPrefix(secret, "${"):
		a.faults = append(a.faults, name+" is missing or empty")
	case strings.HasPrefix(secret, "$(") || strings.HasPrefix(secret, "`") || strings.Contains(secret, "openssl rand"):
		a.faults = append(a.faults, name+" is weak: it is a command, which Hermes does not run. Paste in its output")
	case len(secret) < shortest:
		a.faults = append(a.faults, fmt.Sprintf("%s is weak: it has fewer than %d characters", name, shortest))
	case len(slices.Compact(distinct)) < fewest, slices.ContainsFunc([]string{"changeme", "change-me", "change_me", "password", "your-", "your_", "example", "insecure", "0123456789", "1234567890"},
		func(word string) bool { return strings.Contains(lower, word) && len(secret) < 2*shortest }):
		a.faults = append(a.faults, name+" is weak: it is a placeholder or a simple pattern")
	}
}

// WeakWebhookSecrets names each missing or weak secret of an adapter that the gateway would start.
func WeakWebhookSecrets(home hermes.Home, getenv func(string) string) []string {
	config, _ := home.Config()
	a := &adapters{env: home.Env(getenv), configs: []conf.Setting{config, readJSON(home, "gateway.json")}}
	if a.env.Get("TELEGRAM_WEBHOOK_URL") != "" { // otherwise it polls
		a.check(a.env.Get("TELEGRAM_WEBHOOK_SECRET"), "TELEGRAM_WEBHOOK_SECRET")
	}
	if a.env.Get("BLUEBUBBLES_SERVER_URL") != "" || a.enabled("bluebubbles") {
		a.check(a.value("BLUEBUBBLES_PASSWORD", "bluebubbles", "password"))
	}
	if a.env.Get("WECOM_CALLBACK_CORP_ID") != "" && a.env.Get("WECOM_CALLBACK_CORP_SECRET") != "" || a.enabled("wecom_callback") {
		a.wecom()
	}
	if mode, _ := a.value("FEISHU_CONNECTION_MODE", "feishu", "connection_mode"); strings.EqualFold(mode, "webhook") {
		// Either one will do, but each that is set lets requests in.
		key := a.has("FEISHU_ENCRYPT_KEY", "feishu", "encrypt_key")
		if key {
			a.check(a.value("FEISHU_ENCRYPT_KEY", "feishu", "encrypt_key"))
		}
		if !key || a.has("FEISHU_VERIFICATION_TOKEN", "feishu", "verification_token") {
			a.check(a.value("FEISHU_VERIFICATION_TOKEN", "feishu", "verification_token"))
		}
	}
	// WeChat polls, so it has no signing secret, and its token is not the user's to choose.
	if (a.env.Get("WEIXIN_ACCOUNT_ID") != "" || a.enabled("weixin")) && !a.has("WEIXIN_TOKEN", "weixin", "token") {
		if saved, _ := filepath.Glob(filepath.Join(home.Dir, "weixin", "accounts", "*.json")); len(saved) == 0 {
			a.check("", "WEIXIN_TOKEN")
		}
	}
	if conf.IsTrue(a.env.Get("WEBHOOK_ENABLED")) || a.enabled("webhook") {
		a.generic(readJSON(home, "webhook_subscriptions.json"))
	}
	return slices.Compact(a.faults)
}

func (a *adapters) wecom() {
	apps, name := a.setting("wecom_callback", "apps")
	for _, key := range []string{"token", "encoding_aes_key"} {
		if len(apps.Items()) == 0 {
			a.check(a.value("WECOM_CALLBACK_"+strings.ToUpper(key), "wecom_callback", key))
		}
		for i, app := range apps.Items() {
			a.check(a.env.Expand(app.Get(key).String()), fmt.Sprintf("%s[%d].%s", name, i, key))
		}
	}
}

func (a *adapters) generic(subscriptions conf.Setting) {
	shared, sharedName := a.value("WEBHOOK_SECRET", "webhook", "secret")
	host, _ := a.setting("webhook", "host")
	address, _ := netip.ParseAddr(host.String())
	check := func(secret, name string) {
		if secret != "INSECURE_NO_AUTH" || !address.IsLoopback() && host.String() != "localhost" { // which Hermes takes on loopback alone
			a.check(secret, name)
		}
	}
	routes, routesName := a.setting("webhook", "routes")
	if len(routes.Names())+len(subscriptions.Names()) == 0 {
		check(shared, sharedName)
	}
	for _, list := range []struct {
		routes conf.Setting
		name   string
	}{{routes, routesName + "."}, {subscriptions, "webhook_subscriptions.json: "}} {
		for _, route := range list.routes.Names() {
			secret, name := a.env.Expand(list.routes.Member(route).Get("secret").String()), list.name+route+".secret"
			if secret == "" && shared != "" {
				name = sharedName
			}
			check(cmp.Or(secret, shared), name)
		}
	}
}

// GatewayRefusal is why the gateway must not start, or empty.
func GatewayRefusal(home hermes.Home, getenv func(string) string) string {
	faults := WeakWebhookSecrets(home, getenv)
	if len(faults) == 0 {
		return ""
	}
	return "The herma guard does not let the gateway start, because anyone could send it a webhook:\n  " + strings.Join(faults, "\n  ") +
		"\nMake a secret with: openssl rand -hex 32"
}
