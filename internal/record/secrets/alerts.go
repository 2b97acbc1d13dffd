package secrets

import (
	"cmp"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/redact"
	"herma/internal/settings"
)

// AlertEnv looks up the variables of alert addresses: in the store's service.env, and then in the environment.
// The file comes first, so that an edit of it needs no restart.
func AlertEnv(dir string, getenv func(string) string) func(string) string {
	return func(name string) string {
		text, _ := fsutil.ReadText(settings.EnvFile(dir)) // a variable that is missing is reported by its name
		return cmp.Or(conf.EnvValues(text)[name], getenv(name))
	}
}

// alertAddresses are secrets, since whoever has one can post there, and often read there too.
func alertAddresses(notify settings.Notify, getenv func(string) string) (known Known) {
	for _, address := range append(slices.Clip(notify.To), notify.Heartbeat) {
		if expanded, err := settings.Expand(address, getenv); err == nil && strings.Contains(expanded, "://") {
			known = append(known, redact.Secret{Name: "alert-address", Value: expanded})
		}
	}
	return known
}
