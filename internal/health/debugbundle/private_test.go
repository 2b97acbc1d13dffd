package debugbundle

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/health/audit"
	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/record/store"
)

func TestNamesAndAccountsStayOut(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	write(t, home, map[string]string{"config.yaml": `dashboard: {passcode: 918273, door: 445566, port: 9119}
model: arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/acme
a: {model: "ft:gpt-4o:acme-corp::abc"}
b: {model: projects/acme/models/x}
`})
	write(t, home, map[string]string{
		".env": "WEBHOOK_ENABLED=true\nA_KEY=" + key, "skills/my divorce/maria notes.md": key,
		"webhook_subscriptions.json": `{"maria": {}}`,
	})
	_ = os.Chmod(home+"/.env", 0o644)
	checker := audit.Audit{Getenv: func(string) string { return "" }, Guard: func(hermes.Home) error { return io.EOF }}
	report := checker.Run([]hermes.Home{hermes.At(home), {Dir: t.TempDir(), Profile: "acme"}})
	_, text := made(t, home, Options{Audit: report})
	expect(t, text, []string{"webhook_subscriptions.json: ….secret is missing"}, nil)
	expect(
		t,
		text,
		[]string{
			"port: 9119",
			"arn:aws:bedrock:us-east-1:…",
			"ft:gpt-4o:…",
			"skills/… holds the value of A_KEY",
			"chmod 600 $HERMES_HOME/.env",
		},
		[]string{"918273", "445566", "123456789012", "acme", "divorce", "maria"},
	)
}

func TestPasswordsStayOutOfAFullBundle(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("-", 49) + key))
	for _, command := range []string{"curl -s -u bob:sesame1 x", "curl --user 'bob:open sesame2' x", "mysql -u root -psesame3 db", "sshpass -p sesame4 ssh x", "mkdir -p kept"} {
		db.Tool("", "terminal", hermestest.Fields{"command": command},
			hermestest.Fields{"output": "BANK_PIN=771234\nSTREET=Elm\n" + encoded[:76] + "\n" + encoded[76:]})
	}
	db.Turn("the pin is 771234", "noted")
	db.Close()
	write(t, filepath.Dir(db.Path), map[string]string{".env": "BANK_PIN=771234\nSTREET=Elm\nHOUSE_KEY=" + key})
	_, text := made(t, filepath.Dir(db.Path), Options{Full: true})
	expect(t, text, []string{"mkdir -p kept", "BANK_PIN=", "mysql -u root -p"},
		[]string{"sesame", "771234", "Elm", encoded[66:76], encoded[76:88], `"tool": ""`})
}

func TestCopiesAreTakenOnce(t *testing.T) {
	t.Parallel()
	db := hermestest.New(t, "0.19.0")
	db.Turn("first question", "first answer")
	db.Turn("second question", "second answer")
	db.Turn("third question", "third answer")
	db.Exec("UPDATE messages SET active = 0, compacted = 1")
	db.Step = 1e-6
	db.Turn("first question", "first answer")
	db.Row("user", "[CONTEXT COMPACTION] so far", "", "")
	db.Row("assistant", "third answer", "", "")
	db.Close()
	_, text := made(t, filepath.Dir(db.Path), Options{Full: true})
	expect(t, text, []string{`"messages": 7`}, nil)
	if strings.Count(text, "first question") != 1 || strings.Count(text, "third answer") != 1 {
		t.Error(text)
	}
}

func TestCommonCausesStay(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, map[string]string{"cli.py": `logger.warning("Could not store it for chat %s: %s", a, b)`})
	s := newAllowlist(readSource(dir))
	for _, cause := range []string{"database is locked", "credit balance is too low", "Improper token has been passed"} {
		for _, form := range []string{"CAUSE", "write failed: CAUSE", "Could not store it for chat Marguerite: CAUSE.",
			"x\n  File \"/home/Marguerite/a.py\", line 1, in f\nsome.Failure: CAUSE"} {
			expect(t, s.log(strings.Split(stamp+"ERROR a: "+strings.Replace(form, "CAUSE", cause, 1), "\n")),
				[]string{cause}, []string{"Marguerite"})
		}
	}
	const own = "herma did not answer, so tool calls will be refused until it does"
	expect(t, newAllowlist(readSource("")).log([]string{stamp + "ERROR a: " + own}), []string{own}, nil)
}

func TestAFullBundleIsNotMadeWithoutTheUsersPatterns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, map[string]string{"config.yaml": "redakt: {patterns: [{label: a, regexp: b}]}\n"})
	_, err := Make(t.Context(),
		Options{Full: true, Home: hermes.At(t.TempDir()), Store: store.New(dir), Getenv: func(string) string { return "" }})
	expect(t, fmt.Sprint(err), []string{"redakt"}, nil)
}
