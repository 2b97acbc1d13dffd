package rules

import "testing"

func TestTheHomesCredentialStoresAreCredentials(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bool{
		"vault": true, "vault/vault.key": true, "browser_profiles/a/Cookies": true, "proxy/ca.key": true, "npmrc": true,
		"home/.ssh/deploy": true, "home/.aws": true, "sandboxes/docker/a/home/.netrc": true, "honcho.json": true,
		"home": false, "home/notes.md": false, "home/.ssh/known_hosts": false, "pairing/telegram-approved.json": false,
	} {
		if got := placeOf("~/.hermes/" + name); (got == "credential") != want {
			t.Errorf("%s is of the kind %q", name, got)
		}
	}
}
