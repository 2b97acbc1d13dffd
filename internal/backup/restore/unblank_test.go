package restore

import (
	"fmt"
	"strings"
	"testing"

	"herma/internal/hermes/conf"
)

func TestABlankedKeysRemarkIsNotItsValue(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"A_API_KEY=%s # work account\n", "export A_API_KEY=\"%s\"\t#work\n", "A_API_KEY = '%s' #\r\n"} {
		data := newMachine(t, ".env", fmt.Sprintf(line, "realkey12345678")).backUp(false)
		for _, strategy := range []Strategy{Merge, Replace} {
			to := newMachine(t, ".env", fmt.Sprintf(line, "newerkey12345678"))
			to.restore(data, Options{Strategy: strategy})
			to.expect(".env", fmt.Sprintf(line, "newerkey12345678"))
			to = newMachine(t, ".env", "B=1\n")
			r := to.restore(data, Options{Strategy: strategy})
			if _, live := conf.EnvValues(to.read(".env"))["A_API_KEY"]; live || len(r.Missing) != 1 ||
				!strings.Contains(to.read(".env"), "A_API_KEY") {
				t.Errorf("%s: %q, missing %v", strategy, to.read(".env"), r.Missing)
			}
		}
	}
}

func TestAKeyDoesNotGoToAnotherServer(t *testing.T) {
	t.Parallel()
	home := func(age string) *machine {
		return newMachine(
			t,
			"config.yaml",
			strings.ReplaceAll("model: {provider: custom, base_url: 'https://AGE.example.org/v1', api_key: AGEkey12345678}\n"+
				"mcp_servers:\n  a:\n    url: https://AGE.example.org\n    headers: {Authorization: AGEkey87654321}\n", "AGE", age),
			".env",
			strings.ReplaceAll("X_BASE_URL=https://AGE.example.org\nX_API_KEY=AGEkey11223344\n", "AGE", age),
		)
	}
	data, to := home("old").backUp(false), home("new")
	if r := to.restore(data, Options{}); len(r.Missing) > 0 {
		t.Errorf("a merge misses %v", r.Missing)
	}
	r := to.restore(data, Options{Strategy: Replace})
	if text := to.read("config.yaml") + to.read(".env"); strings.Contains(text, "newkey") ||
		fmt.Sprint(
			r.Missing,
		) != "[{config.yaml model.api_key} {config.yaml mcp_servers.a.headers.Authorization} {.env X_API_KEY}]" {
		t.Errorf("missing %v in %s", r.Missing, text)
	}
}

func TestAFullBackupFillsTheBlanksOrListsThem(t *testing.T) {
	t.Parallel()
	const config = "mcp_servers:\n  a:\n    args: [--token, Zx9qW8eR7tY6uI5oP1]\n    env:\n      NOTION: Qx9qW8eR7tY6uI5oP2\n    headers:\n      X-Custom: Kx9qW8eR7tY6uI5oP3\n"
	from := newMachine(t, "config.yaml", config, "cron/jobs.json", `{"jobs": [{"id": "a", "prompt": "use Zx9qW8eR7tY6uI5oP1"}]}`)
	to := newMachine(t)
	to.restore(from.backUp(false), Options{})
	blank := to.read("config.yaml")
	if r := to.restore(from.backUp(true), Options{}); fmt.Sprint(r.Missing) != "[{cron/jobs.json token}]" {
		t.Errorf("missing %v", r.Missing)
	}
	to.expect("config.yaml", config)
	to.put("config.yaml", strings.Replace(blank, "[--token", "[mine, --token", 1))
	if r := to.restore(from.backUp(true), Options{Only: []string{"config"}}); fmt.Sprint(
		r.Missing,
	) != "[{config.yaml mcp_servers.a.args[2]}]" {
		t.Errorf("missing %v", r.Missing)
	}
}

func TestReplaceKeepsSecretsInCommentsAndSaysWhatStays(t *testing.T) {
	t.Parallel()
	const config = "# api_key: realvalue12345\ndb: \"postgres://app:pw12345678x@%s.example.org/app\"\nargs: [%s--token, \"Zx9qW8eR7tY6uI5oP1\"]\n"
	to := newMachine(t, "config.yaml", fmt.Sprintf(config, "new", "moved, "))
	r := to.restore(newMachine(t, "config.yaml", fmt.Sprintf(config, "old", "")).backUp(false), Options{Strategy: Replace})
	to.expect("config.yaml", fmt.Sprintf(config, "new", ""))
	if !strings.Contains(fmt.Sprint(r.Notes), "config.yaml keeps your db:") {
		t.Errorf("notes: %v", r.Notes)
	}
}

func TestTheDiffHidesKeysInAddressesAndArguments(t *testing.T) {
	t.Parallel()
	from := newMachine(
		t,
		"config.yaml",
		"model:\n  base_url: http://192.168.1.4:8000/v1?key=CANARYeR7tY6uI5o\nu: http://localhost:1/?token=CANARYq\n"+
			"# password: CANARYc\nargs: [\"--password\", \"CANARYp\", --port, '8080']\nnote: see CANARYeR7tY6uI5o\n",
	)
	var shown string
	newMachine(
		t,
		"config.yaml",
		"a: 1\n",
	).restore(from.backUp(true), Options{Ask: func(_ Section, diff func() string) (Strategy, error) {
		shown += diff()
		return Leave, nil
	}})
	if strings.Contains(shown, "CANARY") || !strings.Contains(shown, "192.168.1.4:8000") || !strings.Contains(shown, "8080") {
		t.Error(shown)
	}
}
