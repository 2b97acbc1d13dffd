package conf

import (
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/redact"
)

// A Secret is a value found in a home.
type Secret struct {
	redact.Secret
	// SignIn says that it is from a token file that Hermes refreshes by itself.
	SignIn bool
}

var (
	passwordName = lazy.Regexp(`(?i)pass(?:word|wd|phrase)$`)
	switchValue  = lazy.Regexp(`(?i)^(?:|true|false|yes|no|on|off|auto|null|none|~|\d{1,3}|\$\{[^}:]*\})$`)
)

// HoldsSecret reports whether a setting is a secret or has one inside it, however short.
func HoldsSecret(name, value string) bool {
	return !switchValue().MatchString(value) && (len(collectSetting(name, value).all) > 0 || passwordName().MatchString(name))
}

// SecretsIn returns the secrets in a variable or a setting that are long enough to look for.
func SecretsIn(name, value string) []redact.Secret {
	return lists.Map(collectSetting(name, value).secrets, func(s Secret) redact.Secret { return s.Secret })
}

func collectSetting(name, value string) *collector {
	c := newCollector()
	c.setting(name, value)
	return c
}
