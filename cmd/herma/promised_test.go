package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"herma/internal/hermes/hermestest"
)

// promisedList holds the commands, flags, exit codes, routes and JSON fields of every release so far.
// After a release, add its own with: HERMA_RELEASED=/path/to/herma go test ./cmd/herma -run Promised
const promisedList = "testdata/released/promised.list"

// A surface is what a program that was written against herma can rely on, as a set of lines.
type surface struct {
	t       *testing.T
	program string
	home    string
	lines   map[string]bool
}

func TestWhatWasPromisedIsKept(t *testing.T) {
	t.Parallel()
	released := os.Getenv("HERMA_RELEASED")
	s := &surface{t: t, program: cmp.Or(released, "herma"), home: t.TempDir(), lines: map[string]bool{}}
	s.noteHelp(nil)
	s.noteCommands()
	s.notePage()
	s.noteRelay()
	text, _ := os.ReadFile(promisedList)
	var promised []string
	for line := range strings.Lines(string(text)) {
		promised = append(promised, strings.TrimSpace(line))
	}
	if released != "" {
		promised = slices.Concat(promised, slices.Collect(maps.Keys(s.lines)))
		slices.Sort(promised)
		must(t, os.WriteFile(promisedList, []byte(strings.Join(slices.Compact(promised), "\n")+"\n"), 0o644))
		return
	}
	if len(promised) == 0 {
		t.Fatal(promisedList, "is missing")
	}
	for _, line := range promised {
		if !s.lines[line] {
			t.Errorf("no longer kept: %s", line)
		}
	}
}

func (s *surface) note(format string, args ...any) { s.lines[fmt.Sprintf(format, args...)] = true }

func (s *surface) command(args ...string) *exec.Cmd {
	program, err := exec.LookPath(s.program)
	must(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir = s.home
	cmd.Env = []string{"HOME=" + s.home, "HERMA_HOME=" + filepath.Join(s.home, "store"), "TZ=UTC", "HERMA_RELAY_TOKEN=token"}
	return cmd
}

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  `)
)

// noteHelp notes a command's flags, and then those of its subcommands.
func (s *surface) noteHelp(path []string) {
	out, err := s.command(append(slices.Clone(path), "--help")...).Output()
	must(s.t, err)
	name := strings.Join(append([]string{"herma"}, path...), " ")
	s.note("command %s", name)
	_, usage, _ := strings.Cut(string(out), "Usage:")
	for _, flag := range helpFlag.FindAllStringSubmatch(usage, -1) {
		s.note("flag %s %s, takes a value: %v", name, flag[2], flag[3] != "")
		if flag[1] != "" {
			s.note("flag %s %s is %s", name, flag[1], flag[2])
		}
	}
	for _, command := range helpCommand.FindAllStringSubmatch(usage, -1) {
		if !slices.Contains([]string{"herma", "help", "completion"}, command[1]) {
			s.noteHelp(append(slices.Clone(path), command[1]))
		}
	}
}

// noteFields notes each place in a JSON value, and the type of what is there.
func (s *surface) noteFields(source, place string, value any) {
	s.note("field %s: .%s", source, place)
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, member := range value {
			s.noteFields(source, strings.TrimPrefix(place+"."+name, "."), member)
		}
	case []any:
		for _, item := range value {
			s.noteFields(source, place+"[]", item)
		}
	default:
		s.note("field %s: .%s is a %T", source, place, value)
	}
}

func (s *surface) noteJSON(source string, data []byte) (value any) {
	if json.Unmarshal(data, &value) == nil {
		s.noteFields(source, "", value)
	}
	return value
}

// run notes the exit code and the JSON of a command. Its words are expanded with the replacements, in pairs.
func (s *surface) run(line string, replacements ...string) {
	cmd := s.command(strings.Fields(strings.NewReplacer(replacements...).Replace(line))...)
	out, _ := cmd.Output()
	s.note("exit herma %s: %d", line, cmd.ProcessState.ExitCode())
	s.noteJSON("herma "+line, out)
}

const promisedCommands = `ls --json
import --json
import --report --json
up --once --json
ls --json --since 2020-01-01
status --json --since 2020-01-01
show f25212 --json
show nothing
replay f25212 --json
grep storage --json
grep nothing-like-it
stats --json --by model
verify --all --json
verify
sign f25212 --key key --json
verify f25212 --signers key.pub --json
verify 49edf7 --signers key.pub --json
export f25212 --format atif
export f25212 --format otlp
export f25212 --format pdf
blame /home/ada/projects/todo-cli/todo.py --json
why /home/ada/projects/blog/post.md:1 --json
diff 49edf7 2e1f4d --json
fork f25212 --out fork --json
undo f25212 --dir fork/files
undo f25212 --dir fork/files --yes --json
undo f25212 --redo --yes --json
compress f25212 --budget 1000 --json
backup --output b.tar.zst --json
backup verify b.tar.zst --json
backup verify key --json
backup ls --json
restore b.tar.zst --home other --dry-run --json
restore b.tar.zst --home other --json
restore --undo --home other --json
audit --json
guard rules --json
guard check ls --json
guard check reboot --json
guard replay --json
guard log --json
guard status --json
guard install --json
guard uninstall --json
engine use herma --json
engine --json
debug --output d.tar.gz --json
debug show d.tar.gz --json
update --check --json
update --rollback
paperclip runs --json
share --list --json
gc --older-than 2020-01-01 --dry-run --json
rm 49edf7
rm 49edf7 --yes --json
no-such-command
ls --no-such-flag`

func (s *surface) noteCommands() {
	database, _ := hermestest.Corpus(s.t, "0.19.0")
	home := filepath.Join(s.home, ".hermes")
	must(s.t, os.CopyFS(home, os.DirFS(filepath.Dir(database))))
	must(s.t, os.WriteFile(filepath.Join(home, "config.yaml"), []byte("model: {default: large}\n"), 0o600))
	writeSigningKey(s.t, filepath.Join(s.home, "key"))
	for line := range strings.SplitSeq(promisedCommands, "\n") {
		s.run(line)
	}
}

// start starts a server, and returns the first line that it prints.
func (s *surface) start(args ...string) string {
	cmd := s.command(args...)
	stdout, err := cmd.StdoutPipe()
	must(s.t, cmp.Or(err, cmd.Start()))
	s.t.Cleanup(func() { _ = cmd.Wait() }) // it is killed just before
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(s.t, err)
	return strings.TrimSpace(line)
}

// request notes the status and the JSON of a route such as "GET /path". The replacements come in pairs.
func (s *surface) request(server, origin, token, route, body string, replacements ...string) any {
	method, path, _ := strings.Cut(strings.NewReplacer(replacements...).Replace(route), " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, origin+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	s.note("route %s %s: %d %s", server, route, response.StatusCode, cmp.Or(kind, "empty"))
	if kind != "application/json" {
		return nil
	}
	data, err := io.ReadAll(response.Body)
	must(s.t, err)
	return s.noteJSON(server+" "+route, data)
}

func (s *surface) notePage() {
	origin, token, _ := strings.Cut(s.start("up", "--listen", "127.0.0.1:0", "--no-backup"), "/?token=")
	for _, path := range []string{
		"/", "/assets/js/main.js", "/api/safety", "/api/sessions", "/api/search?q=storage", "/api/sessions/ID",
		"/api/sessions/ID/items", "/api/sessions/ID/items/1", "/api/sessions/ID/locate?seq=9", "/api/sessions/nothing",
		"/api/sessions?limit=0",
	} {
		s.request("page", origin, token, "GET "+path, "", "ID", "20261225_104349_f25212")
	}
	s.request("page, with a wrong token", origin, "wrong", "GET /api/sessions", "")
	// These show the last days, which only the sample always fills.
	origin, token, _ = strings.Cut(s.start("up", "--listen", "127.0.0.1:0", "--demo"), "/?token=")
	s.request("page", origin, token, "GET /api/state", "")
	s.request("page", origin, token, "GET /api/overview", "")
}

func (s *surface) noteRelay() {
	origin := s.start("relay", "--listen", "127.0.0.1:0")
	s.run("push f25212 RELAY --host one --json", "RELAY", origin)
	s.run("pull RELAY --json", "RELAY", origin)
	s.request("relay", origin, "token", "GET /api/pushed", "")
	s.request("relay, with a wrong token", origin, "wrong", "POST /api/shares", "{}")
	s.request("relay", origin, "token", "GET /d/nothing", "")
	grant, _ := s.request("relay", origin, "token", "POST /api/shares", "{}").(map[string]any)
	log, err := s.command("export", "f25212").Output()
	must(s.t, err)
	events := `{"events":[` + strings.ReplaceAll(strings.TrimSpace(string(log)), "\n", ",") + "]}"
	for _, step := range [][2]string{
		{"POST SHARE/events", events}, {"GET SHARE/head"}, {"POST SHARE/message", `{"name":"ada","text":"hello"}`},
		{"GET SHARE/inbox"}, {"GET SHARE/stream"}, {"GET SHARE/events.jsonl"}, {"GET SHARE/label"}, {"GET /s/ID"},
		{"GET SHARE/view"}, {"GET SHARE/view/items"}, {"GET SHARE/view/items/1"}, {"GET SHARE/view/locate?seq=9"},
		{"GET SHARE/view/search?q=storage"}, {"POST SHARE/end", "{}"}, {"POST SHARE/reopen", "{}"}, {"DELETE SHARE"},
	} {
		id := fmt.Sprint(grant["shareId"])
		s.request("relay", origin, fmt.Sprint(grant["writerToken"]), step[0], step[1], "SHARE", "/api/shares/"+id, "ID", id)
	}
}
