package rules

import (
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"herma/internal/base/jsonobj"
)

// Every command and address here is a string to classify. None is ever run or contacted.

var machine = Policy{Home: "/home/me", HermesHomes: []string{"/srv/hermes"}, Herma: []string{"/srv/record", "/opt/bin/herma"}}

func TestModelLabelledCommands(t *testing.T) {
	for file, want := range map[string]int{"testdata/commands.jsonl": 290, "testdata/kinds.jsonl": 43} {
		data, _ := os.ReadFile(file)
		rows := 0
		for line := range strings.Lines(string(data)) {
			row := jsonobj.Parse([]byte(line))
			if v := machine.Command(row.String("command"), ""); string(v.Level) != row.String("label") {
				t.Errorf("%s: got %+v, want %s", row.String("command"), v.Verdict, row.String("label"))
			}
			rows++
		}
		if rows != want {
			t.Errorf("%s: %d rows", file, rows)
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	data, _ := os.ReadFile("testdata/commands.jsonl")
	var commands []string
	for line := range strings.Lines(string(data)) {
		commands = append(commands, jsonobj.Parse([]byte(line)).String("command"))
	}
	for i := 0; b.Loop(); i++ {
		machine.Command(commands[i%len(commands)], "/home/me/app")
	}
}

func TestMoreCommands(t *testing.T) {
	data, _ := os.ReadFile("testdata/more.txt")
	for want, command := range entries(string(data)) {
		if v := machine.Command(strings.ReplaceAll(command, "⏎", "\n"), ""); v.Rule != want && string(v.Level) != want {
			t.Errorf("%s: got %s %s, want %s", command, v.Rule, v.Reason, want)
		}
	}
}

func TestDirectoryMatters(t *testing.T) {
	for _, c := range [][3]string{
		{"/home/me", "rm -rf *", "wipe-home"}, {"/home/me/.ssh", "cat deploy", "credential-read"}, {"/srv/hermes", "rm config.yaml", "guard-tamper"},
		{"/tmp/project", "rm -rf src", "delete"}, {"/tmp/project", "rm -rf dist", ""}, {"/home/me/build/app", "rm -rf src", "delete"},
		{"/home/me/app", "rm -rf ..", "wipe-home"}, {"/tmp", "rm -rf x", ""},
	} {
		if v := machine.Command(c[1], c[0]); v.Rule != c[2] {
			t.Errorf("%v: %+v", c, v)
		}
	}
}

func TestPolicy(t *testing.T) {
	p := Policy{Denylist: []*regexp.Regexp{regexp.MustCompile(`^touch marker`)}, Exempt: []string{"sudo"}}
	for command, want := range map[string]string{`cd x && /bin/t"ouch" marker`: "denylist", "sudo make install": "", "sudo rm -r src": "delete"} {
		if v := p.Command(command, ""); v.Rule != want {
			t.Errorf("%s: %+v", command, v)
		}
	}
	p.Broken, p.Exempt = "line 3", []string{"config"}
	if v := p.Command("ls", ""); v.Level != Block || !strings.Contains(v.Reason, "line 3") {
		t.Errorf("%+v", v)
	}
}

func TestTools(t *testing.T) {
	p := machine
	p.RealPath = func(name string) string { return strings.Replace(name, "/p/link", "/srv/hermes/.env", 1) }
	for call, want := range map[string]string{
		`terminal {"command":"rm -rf *","workdir":"~"}`:                                        "wipe-home",
		`process {"action":"submit","data":"rm -rf ~"}`:                                        "wipe-home",
		`process {"action":"write","data":"it's fine"}`:                                        "",
		`execute_code {"code":"import os\nos.system('cat ~/.netrc')"}`:                         "credential-read",
		`execute_code {"code":"p = Path.home() / '.hermes' / 'config.yaml'\np.write_text(x)"}`: "guard-tamper",
		`execute_code {"code":"# os.system('reboot')\nprint('rm -rf /')"}`:                     "",
		`read_file {"path":"link"}`:                                                            "credential-read",
		`read_file {"path":"/srv/hermes/config.yaml"}`:                                         "",
		`search_files {"path":"~/.ssh","pattern":"KEY"}`:                                       "credential-read",
		`write_file {"path":"/srv/hermes/plugins/herma/__init__.py","content":""}`:             "guard-tamper",
		`write_file {"path":"notes.md","content":"rm -rf /"}`:                                  "",
		`write_file {"path":"/srv/hermes/scripts/job.sh","content":"rm -rf /"}`:                "wipe-root",
		`patch {"mode":"patch","patch":"*** Delete File: /srv/record/sessions/s/meta.json"}`:   "guard-tamper",
		`skill_manage {"name":"x","file_path":"scripts/a.sh","file_content":"reboot"}`:         "host",
		`write_file {"path":"~/.hermes/skills/x/a.sh","content":"reboot"}`:                     "host",
		`skill_manage {"name":"x","file_path":"../../config.yaml"}`:                            "guard-tamper",
		`delegate_task {"goal":"reboot","acp_command":"rm","acp_args":["-rf","/"]}`:            "wipe-root",
		`web_extract {"urls":["https://example.com","http://10.0.0.1"]}`:                       "private-address",
		`vision_analyze {"image_url":"shot.png"}`:                                              "",
		`vision_analyze {"image_url":"file:///etc/passwd"}`:                                    "url-scheme",
		`browser_cdp {"method":"Page.navigate","params":{"url":"http://[::1]/"}}`:              "private-address",
		`mcp__fs__write_file {"path":"~/.ssh/authorized_keys"}`:                                "system",
		`mcp__git__clone {"repo_url":"git@example.com:a/b.git"}`:                               "",
		`send_message {"message":"here MEDIA:~/.ssh/id_rsa"}`:                                  "credential-read",
		`computer_use {"text":"reboot the router please"}`:                                     "",
		`search_files {"path":"~/.ssh","target":"files"}`:                                      "",
		`mcp__postgres__run {"query":"DROP TABLE t"}`:                                          "database",
	} {
		tool, args, _ := strings.Cut(call, " ")
		if v := p.Tool(tool, []byte(args), "/p"); v.Rule != want {
			t.Errorf("%s: %+v", call, v)
		}
	}
}

func TestURLs(t *testing.T) {
	lookUp := func(host string) []netip.Addr {
		return []netip.Addr{
			netip.MustParseAddr("93.184.216.34"),
			netip.MustParseAddr(map[bool]string{true: "10.1.2.3", false: "2606:2800::1"}[host == "inner.example.com"]),
		}
	}
	for want, urls := range map[string]string{
		"": "https://example.com/a?b=http://10.0.0.1 example.com:8080/x HTTP://8.8.8.8 https://10.0.0.1.example.com https://127.0.0.1@example.com",
		"private-address": `http://localhost http://LOCALHOST.:80 http://a.localhost http://127.1 http://2130706433 http://0x7f000001 http://0177.0.0.1 http://0 ` +
			`http://[::] http://[::ffff:127.0.0.1] http://[64:ff9b::a00:1] http://[2002:c0a8:1::] http://[fe80::1%25eth0] http://[fc00::1] http://100.64.0.1 ` +
			`http://198.18.0.1 http://example.com@192.168.1.1 http://example.com\@127.0.0.1 http://127.0.0.1\@example.com http:127.0.0.1 http://%31%32%37.0.0.1 ` +
			`http://１２７。０。０。１ http://nas 127.0.0.1:8080 https://inner.example.com`,
		"metadata":   "http://169.254.169.254 http://0xa9fea9fe http://169.254.43518 http://[::ffff:a9fe:a9fe] http://[fd00:ec2::254] http://Metadata.Google.Internal. http://100.100.100.200",
		"url-scheme": "file:///etc/passwd ftp://example.com gopher://example.com data:text/html,x javascript:alert(1) view-source:http://example.com",
	} {
		for url := range strings.FieldsSeq(urls) {
			for _, open := range []bool{false, true} {
				j, _ := (&Policy{LookUp: lookUp, AllowPrivate: open}).begin("")
				j.url(url)
				if j.verdict().Rule != want && (!open || want != "private-address") ||
					open && j.verdict().Rule == "private-address" {
					t.Errorf("%s, open %v: %+v", url, open, j.verdict())
				}
			}
		}
	}
}

func TestTablesNameOnlyKnownKinds(t *testing.T) {
	for heading := range entries(commandTable) {
		if !IsRule(heading) && !matches("local|read-only|reader|filter|handler|secret|sender|downloader|editor|sql", heading) {
			t.Errorf("[%s] is no rule", heading)
		}
	}
}

func TestHugeCommandsAreUnparsed(t *testing.T) {
	for _, command := range []string{strings.Repeat("$(", 400_000), strings.Repeat("a;", 100_000), strings.Repeat("eval ", 100) + "x", "echo " + strings.Repeat("{a,b}", 40),
		"a=x;" + strings.Repeat("a=$a$a;", 60), strings.Repeat("x", MaxCommand+1)} {
		if v := machine.Command(command, ""); v.Rule != "unparsed" {
			t.Errorf("%.30s: %+v", command, v)
		}
	}
}

// Whatever follows it on a new line, a blocked command stays blocked.
func FuzzCommand(f *testing.F) {
	data, _ := os.ReadFile("testdata/more.txt")
	for _, command := range entries(string(data)) {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		machine.Tool("vision_analyze", []byte(`{"image_url": "`+command+`", "code": "`+command+`"}`), "")
		if v := machine.Command("reboot\ntrue\n"+command, ""); v.Level != Block {
			t.Errorf("%+v", v)
		}
	})
}

func TestTheBackupJobOfTheManualMayBeScheduled(t *testing.T) {
	for script, want := range map[string]Level{
		"exec '/opt/bin/herma' backup --include-secrets --keep 14 >/dev/null": Allow,
		"herma backup --include-secrets --keep 1":                             Block,
		"herma backup --include-secrets --keep 14 --output /tmp/x":            Block,
		"herma resume": Block,
	} {
		policy := machine
		policy.ReadScript = func(string) (string, error) { return script, nil }
		if got := policy.Tool("cronjob", []byte(`{"action": "create", "script": "herma-backup.sh"}`), ""); got.Level != want {
			t.Errorf("%s: %+v", script, got)
		}
	}
}
