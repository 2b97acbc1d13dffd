package audit

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
)

// adapters reads the settings of a home's gateway.
type adapters struct {
	env     conf.Env
	configs []conf.Setting // config.yaml, then the older gateway.json
	faults  []finding.Finding
}

func readJSON(home hermes.Home, name string) conf.Setting {
	text := fsutil.ReadOrEmpty(filepath.Join(home.Dir, name))
	setting, _ := conf.ParseConfig(strings.ReplaceAll(text, "\t", " ")) // Hermes ignores one that does not parse
	return setting
}

// setting is a platform's key, from wherever Hermes takes it.
func (a *adapters) setting(platform, key string) (setting conf.Setting, name string) {
	for _, config := range a.configs {
		for _, name := range []string{
			"platforms.%s.extra.%s", "platforms.%s.%s", "gateway.platforms.%s.extra.%s", "gateway.platforms.%s.%s",
		} {
			name = fmt.Sprintf(name, platform, key)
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
func (a *adapters) check(secret, name string) { a.checkAs(secret, name, name) }

// checkAs is check for a setting whose name holds a word of the user's. publicName is the name without that word.
func (a *adapters) checkAs(secret, name, publicName string) {
	if fault := weakness(secret); fault != "" {
		a.faults = append(a.faults, finding.Finding{
			Check: "webhook-secret", Severity: Serious, Problem: name + " " + fault, Anonymous: publicName + " " + fault,
			Fix: "set it to the output of: openssl rand -hex 32",
		})
	}
}

// placeholders are what people leave in a secret that they have not made up yet.
var placeholders = []string{
	"changeme", "change-me", "change_me", "password", "your-", "your_", "example", "insecure", "0123456789", "1234567890",
}

// weakness says why a secret could be guessed, or is empty.
func weakness(secret string) string {
	const shortest, fewestDistinct = 16, 6
	distinct := lists.Distinct([]rune(secret))
	isPlaceholder := len(secret) < 2*shortest &&
		slices.ContainsFunc(placeholders, func(word string) bool { return strings.Contains(strings.ToLower(secret), word) })
	switch {
	case strings.TrimSpace(secret) == "" || strings.HasPrefix(secret, "${"):
		return "is missing or empty"
	case strings.HasPrefix(secret, "$(") || strings.HasPrefix(secret, "`") || strings.Contains(secret, "openssl rand"):
		return "is weak: it is a command, which Hermes does not run. Paste in its output"
	case len(secret) < shortest:
		return fmt.Sprintf("is weak: it has fewer than %d characters", shortest)
	case len(distinct) < fewestDistinct, isPlaceholder:
		return "is weak: it is a placeholder or a simple pattern"
	}
	return ""
}

// weakWebhookSecrets names each missing or weak secret of an adapter that the gateway would start.
func weakWebhookSecrets(home hermes.Home, getenv func(string) string) []finding.Finding {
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
	isLoopback := address.IsLoopback() || host.String() == "localhost"
	check := func(secret, name, publicName string) {
		if secret != "INSECURE_NO_AUTH" || !isLoopback { // Hermes takes that value on loopback alone
			a.checkAs(secret, name, publicName)
		}
	}
	checkRoutes := func(routes conf.Setting, prefix string) {
		for _, route := range routes.Names() {
			if secret := a.env.Expand(routes.Member(route).Get("secret").String()); secret == "" && shared != "" {
				check(shared, sharedName, sharedName)
			} else {
				check(secret, prefix+route+".secret", prefix+"….secret")
			}
		}
	}
	routes, routesName := a.setting("webhook", "routes")
	if len(routes.Names())+len(subscriptions.Names()) == 0 {
		check(shared, sharedName, sharedName)
	}
	checkRoutes(routes, routesName+".")
	checkRoutes(subscriptions, "webhook_subscriptions.json: ")
}

// GatewayRefusal is why the gateway must not start, or empty.
func GatewayRefusal(home hermes.Home, getenv func(string) string) string {
	faults := lists.Map(weakWebhookSecrets(home, getenv), func(f finding.Finding) string { return f.Problem })
	if len(faults) == 0 {
		return ""
	}
	return "The herma guard does not let the gateway start, because anyone could send it a webhook:\n  " +
		strings.Join(faults, "\n  ") +
		"\nMake a secret with: openssl rand -hex 32"
}
