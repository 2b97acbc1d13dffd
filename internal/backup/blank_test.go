package backup

import (
	"fmt"
	"strings"
	"testing"
)

func TestSecretsInOddPlacesAreBlankedAndNamed(t *testing.T) {
	t.Parallel()
	const plainEnv = "# Token: ask an admin\n# Get a key at: https://example.org/keys\nBYPASS=cache1\nREPO=ssh://git@example.org/a\nMODEL=m # or gpt-4o-mini\n"
	const plainConfig = "# api_key: your-key-here\ncompass: north1\nargs: [--port, '8080', --token-file, t.txt, --no-auth, --verbose, --auth, oauth]\n"
	f := newFixture(t, "0.19.0")
	files := map[string]string{
		".env": plainEnv + "# old key: OPENAI_API_KEY=CANARYprose123456\nNEW_API_KEY=CANARYnew12345 # was CANARYinlinecomment99\n" +
			"SENTRY_DSN=https://CANARYsentry123456@example.org/1\n",
		"config.yaml": plainConfig + "a:\n  env: {PGPASS: CANARYpg123456}\n  args: [\"--password\", \"CANARYp\"]\n  # password: CANARYc\n" +
			"  api_key: CANARYkey1234567 # was CANARYformerkey99\n  u: http://192.168.1.4:8000/v1?key=CANARYeR7tY6uI5o&token=CANARYq\n",
		"config.yaml.corrupt.1.bak": "model:\n  api_key: CANARYoldcfg12345\n bad: [\n",
		"plugins/p/.git/config": "url = https://bob:CANARYgit123456@example.org/p.git\nurl = https://CANARYtoken123456@example.org/p.git\n" +
			"extraheader = Authorization: Basic CANARYh\nurl = https://bob@example.org/q.git\n",
	}
	for name, content := range files {
		f.put(name, content)
	}
	u := f.backUp(Options{})
	for name := range files {
		if strings.Contains(u.files[name]+fmt.Sprint(u.entries[name]), "CANARY") || len(u.Blanked[name]) == 0 {
			t.Errorf("%s, with %v, is %s", name, u.entries[name], u.files[name])
		}
	}
	for name, plain := range map[string]string{".env": plainEnv, "config.yaml": plainConfig, "plugins/p/.git/config": "https://bob@example.org/q.git"} {
		if !strings.Contains(u.files[name], plain) {
			t.Errorf("%s lost a plain setting: %s", name, u.files[name])
		}
	}
}
