//go:build e2e && linux

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"

	"herma/internal/health"
	"herma/internal/hermes/hermestest"
	"herma/internal/share/relay"
	"herma/internal/share/relay/relaytest"
)

func manual(t *testing.T) map[string]string {
	pages, _ := filepath.Glob("../docs/*.md")
	texts := map[string]string{}
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		texts[page] = string(text)
		if err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			headings := regexp.MustCompile(`[^-a-z0-9\n]`).
				ReplaceAllString(strings.ReplaceAll(strings.ToLower(pages[target]), " ", "-"), "")
			if _, err := os.Stat(target); err != nil || link[2] != "" && !strings.Contains(headings, "\n-"+link[2]+"\n") {
				t.Errorf("%s: %s", page, link[0])
			}
		}
	}
}

func TestTheManualListsEachCheckAndOnlyRealSettings(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	for _, kind := range health.Kinds() {
		expectIn(t, "health.md", pages["../docs/health.md"], "`"+kind+"`")
	}
	own, _, _ := strings.Cut(pages["../docs/settings.md"], "## In Hermes's")
	keys := regexp.MustCompile("(?m)^\\| `([a-z_.]+)`").FindAllStringSubmatch(own, -1)
	if len(keys) == 0 {
		t.Fatal("settings.md has no table")
	}
	r := newRig(t, nil)
	for _, key := range keys {
		r.Herma("config", "get", key[1])
	}
}

// examples gathers the lines that run herma, from each page and from each command's help.
func (r *Rig) examples() map[string][]string {
	found := map[string][]string{}
	runsHerma := regexp.MustCompile(`(?m)^ *((?:\S+=\S+ |[^|#\n]*\| )?herma [^#&\n]*?) *(?:[#&].*|  .*)?$`)
	add := func(name, text string) {
		for _, m := range runsHerma.FindAllStringSubmatch(text, -1) {
			if !slices.Contains(found[name], m[1]) || strings.HasSuffix(name, ".md") {
				found[name] = append(found[name], m[1])
			}
		}
	}
	for page, text := range manual(r.t) {
		for _, block := range regexp.MustCompile("(?s)```sh\n.*?```").FindAllString(text, -1) {
			add(filepath.Base(page), block)
		}
	}
	var visit func(words ...string)
	visit = func(words ...string) {
		help := r.Herma(append(slices.Clone(words), "--help")...)
		examples := regexp.MustCompile(`(?s)\nExamples:\n.*?\n\n`).FindString(help)
		if examples == "" {
			r.t.Errorf("herma %v has no example", words)
		}
		add(strings.Join(append(words, "--help"), " "), examples)
		_, commands, _ := strings.Cut(help, examples)
		for _, m := range regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(commands, -1) {
			if m[1] != "help" && m[1] != "completion" {
				visit(append(slices.Clone(words), m[1])...)
			}
		}
	}
	visit()
	return found
}

// These examples may rightly exit 1, with these words, on the home that they are given.
var mayFail = map[string]string{
	"audit":               "serious",
	"guard check":         "ask",
	"guard status":        "not installed",
	"health":              "problem",
	"jobs morning-brief":  "no cron job",
	"notify test":         "no route|hermes \\(route 1\\)",
	"open":                "not running",
	"setup .*--notify":    "alert +FAILED",
	"track status":        "tracking is off",
	"notify unmute":       "not muted",
	"grep":                "",
	"search":              "holds all of these words|None of the",
	"pause|stop":          "not installed",
	"limits$":             "not installed",
	"limits lift":         "no limits are set",
	"undo":                "left|no undo",
	"restore --undo":      "no restore",
	"share --re":          "no share",
	"update --rollback":   "no update",
	"paperclip verify":    "no run matches",
	"paperclip .*install": "cannot reach Paperclip",
}

func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	server := relaytest.Start(t, relay.Options{Token: "..."})
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	identity, _ := age.GenerateX25519Identity()
	_, r.Env = r.serveBucket()
	program, err := buildHerma()
	r.must(err)
	r.Env = append(r.Env, relay.TokenVariable+"=...", "HERMA_PASSPHRASE=secret",
		"PATH="+r.Path("bin")+":"+filepath.Dir(program)+":"+os.Getenv("PATH"))
	for release, dir := range map[string]string{"0.20.0": r.HermesHome, "0.19.0": r.Path("copy")} {
		path, _ := hermestest.Corpus(t, release)
		db := hermestest.Open(t, path)
		db.Exec("UPDATE sessions SET cwd = replace(cwd, '/home/ada/projects/billing-api', ?)", r.Work)
		db.Exec(
			"UPDATE messages SET content = replace(content, '/home/ada/projects/billing-api', ?1), tool_calls = replace(tool_calls, '/home/ada/projects/billing-api', ?1)",
			r.Work,
		)
		db.Close()
		r.must(os.CopyFS(dir, os.DirFS(filepath.Dir(path))))
	}
	checkout, _ := filepath.Abs("..")
	r.WriteFile("bin/hermes", "#!/bin/sh\necho a stand-in\n")
	r.WriteFile("key.txt", identity.String())
	shell := func(line string) string {
		out, _ := r.run(r.command("bash", "-ec", line))
		return strings.TrimSpace(out)
	}
	shell(
		`chmod +x bin/hermes; cp -r ` + checkout + `/examples .; mkdir -p usb ~/.ssh ~/.hermes/{logs,memories,skills/notes,profiles/work}
		echo note | tee ~/.hermes/{logs/agent.log,memories/MEMORY.md,skills/notes/SKILL.md}; echo '{"command": "ls"}' > commands.jsonl; echo 'm: {input: 1}' > prices.yaml
		ssh-keygen -q -t ed25519 -N '' -f key; for k in id_ed25519 work work_ed25519 herma; do cp key ~/.ssh/$k; done; cp key.pub ada.pub; cp key.pub ~/.ssh/id_ed25519.pub
		openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem
		herma import; herma import copy/state.db; cp ~/.hermes/state.db copy/; herma sign 22726f; herma export 22726f --out events.jsonl
		herma blame config/app.ini --json | python3 -c 'import json, os, sys; os.mkdir("config"); open("config/app.ini", "w").writelines(l["text"] + "\n" for l in json.load(sys.stdin)["lines"])'
		herma debug -o bug.tar.gz; herma backup --output backup.tar.zst; herma backup --output s3://bucket/hermes.tar.zst.age --encrypt; herma push s3://bucket/fleet --host web-2
		echo 'backup: {daily: false, every: 1m, upload_points: s3://bucket/hermes, recipients: [` +
			identity.Recipient().
				String() +
			`]}' > $HERMA_HOME/config.yaml; herma up --once; rm $HERMA_HOME/config.yaml
		herma backup --output s3://bucket/to-a-key.tar.zst.age --recipient ` + identity.Recipient().
			String(),
	)
	standIns := strings.NewReplacer("https://relay.example.com/s/LINK",
		shell("herma share 9091be --finished --relay "+server.URL), "https://relay.example.com", server.URL, "LINK",
		shell("herma debug share bug.tar.gz --yes --relay "+server.URL), "http://localhost:4318", collector.URL, "0.0.0.0",
		"127.0.0.1", "s3://BUCKET", "s3://bucket", "REMOTE", "s3://bucket/fleet", "BUNDLE", "bug.tar.gz", "FILE",
		"backup.tar.zst", "BACKUP", "backup.tar.zst", "~/.hermes/backups/hermes-2026-03-01-030000.tar.zst", "backup.tar.zst",
		"hermes-2026-03-01-120000.tar.zst", "backup.tar.zst", "hermes.tar.zst.age --identity",
		"to-a-key.tar.zst.age --identity", "age1…", identity.Recipient().String(), "age1...", identity.Recipient().String(),
		"'2 hours ago'", "'0 seconds ago'", "/opt/", "", "/mnt/", "", "| less", "")
	pristine := filepath.Join(t.TempDir(), "home")
	shell("cp -a ~ " + pristine)
	for name, lines := range r.examples() {
		t.Run(name, func(t *testing.T) {
			r := *r
			r.t = t
			r.must(os.RemoveAll(r.Home))
			r.run(commandIn(t.Context(), "/", nil, "cp", "-a", pristine, r.Home))
			for _, line := range lines {
				r.runExample(standIns.Replace(line))
			}
		})
	}
}

func (r *Rig) runExample(line string) {
	is := func(pattern string) bool { return regexp.MustCompile("herma (" + pattern + ")").MatchString(line) }
	if is("rm|gc|undo|debug share") {
		line += " --yes" // there is no terminal
	}
	if is("setup") {
		line += " --yes --no-service" // no test may reach the service manager of whoever runs it
	}
	cmd := r.command("bash", "-c", line)
	if is("up( |$)|relay|guard proxy|share [^-]") && !is("up --(once|install)") { // it serves until it is stopped
		r.Start(cmd)
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if err := cmd.Wait(); err != nil && !strings.Contains(err.Error(), "terminated") {
			r.t.Errorf("%s: %v", line, err)
		}
		return
	}
	out, err := cmd.CombinedOutput()
	for command, words := range mayFail {
		if is(command) && cmd.ProcessState.ExitCode() == 1 && regexp.MustCompile("(?i)"+words).Match(out) {
			return
		}
	}
	if err != nil {
		r.t.Errorf("%s: %v\n%.600s", line, err, out)
	}
}
