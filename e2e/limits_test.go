//go:build e2e && linux

package e2e

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"herma/internal/hermes/hermestest"
)

// The caps catch a hang or a blow-up. They say nothing about speed.
const (
	cpuCap    = time.Minute
	memoryCap = 2 << 30
	mib       = 1 << 20
)

// A trial runs herma once, at one side of a limit.
type trial struct {
	name  string
	given func(*Rig)
	args  string // the file "input", if there is one, is also standard input
	code  int
	want  string // a pattern for the start of the output
}

func limitTrials() []trial {
	const manifest, members = `{"version":1,"entries":[`, `{"version":1,"members":[`
	const export = "export s --format jsonl"
	const first = "event 1 is missing" // the only event has passed
	trials := []trial{
		{"row/31 MB", withRow(31 * mib), "import", 0, "1 session imported"},
		{"row/100 MB", withRow(100 * mib), "import", 1, "32 MB"},
		{"row/millions of values", withRowOfValues, "import", 0, "1 session imported"},
		{"arguments/199 deep", withArguments(199), export, 0, `"input":\{"a":\[\[`},
		{"arguments/a million deep", withArguments(1e6), export, 0, `"input":\{"raw":`},
		{"event/250 MB", withEvent(`"`, "word ", 50*mib, `"`), "verify input", 1, first},
		{"event/1 GB", withFile("input", 1<<30), "verify input", 1, "256 MB"},
		{"event/250 deep", withEvent(nested(250), "", 0, ""), "verify input", 1, first},
		{"event/a million deep", withEvent(nested(1e6), "", 0, ""), "verify input", 1, "event 0.*depth"},
		{"event/millions of values", withEvent("[", "[],", 20*mib, "[]]"), "verify input", 1, first},

		{"guard/just under 1 MB", withCommand("echo " + strings.Repeat("x", mib-10)), "guard check --batch", 0, `"allow"`},
		{"guard/20 MB", withCommand("echo " + strings.Repeat("x", 20*mib)), "guard check --batch", 0, `"ask".*unparsed`},
		{"guard/9,900 commands", withCommand(strings.Repeat("true;", 9900)), "guard check --batch", 0, `"allow"`},
		{"guard/200,000 commands", withCommand(strings.Repeat("true;", 200_000)), "guard check --batch", 0, `"ask".*unparsed`},
		{"guard/7 evals", withCommand(strings.Repeat("eval ", 7) + "true"), "guard check --batch", 0, `"allow"`},
		{
			"guard/500,000 levels",
			withCommand(strings.Repeat("(", 500_000) + "true" + strings.Repeat(")", 500_000)),
			"guard check --batch",
			0,
			`"ask".*unparsed`,
		},

		{"backup/manifest of 255 MiB", withBackup(text{manifest, " ", 255 * mib, "]}"}), "backup verify input", 0, "ok input"},
		{"backup/manifest of 512 MiB", withBackup(text{manifest, " ", 512 * mib, "]}"}), "backup verify input", 1, "256 MiB"},
		{"backup/millions of entries", withBackup(text{manifest, "{},", 80 * mib, "{}]}"}), "backup verify input", 1, "too many"},
		{
			"backup/millions of placeholders",
			withBackup(text{manifest + `{"placeholders":[`, "{},", 80 * mib, "{}]}]}"}),
			"backup verify input",
			1,
			"too many",
		},
		{
			"backup/deep path",
			withBackup(text{manifest + `{"type":"dir","path":"`, "a/", mib, `a"}]}`}),
			"backup verify input",
			1,
			"too long",
		},
		{"backup/deep JSON", withBackup(text{`{"version":1,"a":`, "[", 50 * mib, ""}), "backup verify input", 1, "damaged"},
		{
			"backup/unlisted 512 MiB",
			withBackup(text{head: manifest + "]}"}, text{"", " ", 512 * mib, ""}),
			"backup verify input",
			1,
			"does not list",
		},
		{"backup/zip of a 512 MiB config", withZip("config.yaml", 512*mib), "restore input --dry-run", 0, "config.yaml"},
		{"backup/zip of a 15 MiB config", withZip("config.yaml", 15*mib), "restore input --dry-run", 1, "over 4 MiB"},
		{"backup/zip of a 512 MiB file", withZip("notes.txt", 512*mib), "restore input --dry-run", 0, "(?i)nothing"},

		{"bundle/255 MiB", withBundleOf(255 * mib), "debug show input", 0, "word word"},
		{"bundle/512 MiB", withBundleOf(512 * mib), "debug show input", 1, "256 MiB"},
		{
			"bundle/millions of members",
			withBundle(text{members, "{},", 80 * mib, "{}]}"}),
			"debug show input",
			1,
			"not a debug bundle",
		},
		{
			"bundle/deep JSON",
			withBundle(text{`{"version":1,"a":`, "[", mib / 2, ""}),
			"debug show input",
			1,
			"not a debug bundle",
		},
		{"debug/100,000 lines", withLog, "debug --lines 100000", 0, `debug-.*\.tar\.gz`},
		{"debug/a million lines", withLog, "debug --lines 1000000", 2, "100,?000"},
		{"debug/a line of 1 GB", withFile("../.hermes/logs/agent.log", 1<<30), "debug", 0, `debug-.*\.tar\.gz`},
		{"audit/a log of 1 GB", withFile("../.hermes/logs/agent.log", 1<<30), "audit", 1, "guard"},

		{"undo/63 MB", withEditedFile(63 * mib), "undo s --dry-run", 0, "changed"},
		{"undo/8 GB", withEditedFile(8 << 30), "undo s --dry-run", 0, "64 MB"},
		{"engine/endless answer", withEngine("exec yes"), "compress s --engine ./engine --budget 100", 1, "too long"},
		{
			"engine/deep answer",
			withEngine("echo '" + nested(100_000) + "'"),
			"compress s --engine ./engine --budget 100",
			1,
			"engine",
		},

		{"own config/alias bomb", withText("../herma/config.yaml", aliasBomb("x", 12)), "redact input", 0, "unknown key"},
	}
	var wide strings.Builder
	for i := range 95_000 {
		fmt.Fprintf(&wide, "key%d: 1\n", i)
	}
	for _, c := range []struct {
		name, yaml string
		parses     bool
	}{
		{"alias bomb", aliasBomb("x", 12), false},
		{"aliases of a long text", aliasBomb(strings.Repeat("word ", 4000), 5), false},
		{"alias of itself", "a: &a {<<: *a}\n", false},
		{"a million deep", "a: " + nested(1e6), false},
		{"60 deep", "a: " + nested(60), true},
		{"95,000 keys", wide.String(), true},
	} {
		given := withText("../.hermes/config.yaml", c.yaml)
		guard := trial{"config/" + c.name + "/guard", given, "guard check true", 1, `block\s+rule\s+config`}
		install := trial{"config/" + c.name + "/install", given, "guard install", 1, "YAML"}
		if c.parses {
			guard.code, guard.want, install.code, install.want = 0, "allow", 0, "installed"
		}
		trials = append(trials, guard, install,
			trial{"config/" + c.name + "/backup", given, "backup", 0, `\.tar\.zst`},
			trial{"config/" + c.name + "/debug", given, "debug", 0, `\.tar\.gz`},
			trial{"config/" + c.name + "/audit", given, "audit", 1, "not fit to run"})
	}
	return trials
}

func TestStatedLimits(t *testing.T) {
	t.Parallel()
	for _, c := range limitTrials() {
		t.Run(c.name, func(t *testing.T) {
			r := bareRig(t)
			c.given(r)
			input, err := os.Open(r.Path("input"))
			r.must(err)
			defer input.Close()
			var out opening
			cmd := r.HermaCommand(strings.Fields(c.args)...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &out, &out
			r.runCapped(cmd, func() { r.must(cmd.Start()) })
			if code := cmd.ProcessState.ExitCode(); code != c.code || !regexp.MustCompile(c.want).Match(out) {
				t.Errorf("exit code %d, want %d and %q in: %.500s", code, c.code, c.want, out)
			}
		})
	}
}

func TestStatedLimitsOfServers(t *testing.T) {
	t.Parallel()
	const share, page, relay = `{"ttlMs":60000`, "up --no-backup", "relay"
	for _, c := range []struct {
		name, server, route string
		body                text // if there is one, it is posted
		status              int
		want                string
	}{
		{"366 days", page, "overview?days=366", text{}, 200, `"days":["`},
		{"a billion days", page, "overview?days=1000000000", text{}, 400, "to 366"},
		{"200 items", page, "sessions/s/items?limit=200", text{}, 200, `"clipped":true`},
		{"a billion items", page, "sessions/s/items?limit=1000000000", text{}, 400, "to 200"},
		{"an item of 20 MB", page, "sessions/s/items/2", text{}, 200, `"clipped":true`},
		{"a bundle of 24 MB", relay, "bundles", text{"\x1f\x8b", "x", 24 * mib, ""}, 201, "shareId"},
		{"a bundle of 26 MB", relay, "bundles", text{"\x1f\x8b", "x", 26 * mib, ""}, 413, "limit"},
		{"a request of 50 MB", relay, "shares", text{share, " ", 50 * mib, "}"}, 413, "limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := bareRig(t)
			if c.server == page {
				withRow(20 * mib)(r)
				r.Herma("import")
			}
			r.writeInput(func(w io.Writer) { r.pour(w, c.body) })
			cmd := r.HermaCommand(strings.Fields(c.server + " --listen 127.0.0.1:0")...)
			r.runCapped(cmd, func() {
				link := regexp.MustCompile(`(http://[\d.:]+)\S*?(?:token=(\S+))?(?:\s|$)`).FindStringSubmatch(r.Start(cmd))
				method := map[string]string{page: "GET", relay: "POST"}[c.server]
				request, err := http.NewRequestWithContext(t.Context(), method, link[1]+"/api/"+c.route,
					strings.NewReader(r.ReadFile("input")))
				r.must(err)
				request.Header.Set("Authorization", "Bearer "+link[2])
				response, err := (&http.Client{Timeout: patience}).Do(request)
				r.must(err)
				answer, err := io.ReadAll(response.Body)
				r.must(errors.Join(err, response.Body.Close(), cmd.Process.Signal(os.Interrupt)))
				expect(t, "the status", response.StatusCode, c.status)
				expectIn(t, "the answer", string(answer), c.want)
			})
		})
	}
}

// bareRig is a rig without a model.
func bareRig(t *testing.T) *Rig {
	home := t.TempDir()
	r := &Rig{
		t:          t,
		Home:       home,
		HermesHome: filepath.Join(home, ".hermes"),
		HermaHome:  filepath.Join(home, "herma"),
		Work:       filepath.Join(home, "work"),
	}
	r.WriteFile("input", "")
	r.WriteFile("../.hermes/config.yaml", "model: m\n")
	return r
}

// runCapped starts a command with start and waits for it. It ends one that is over the cap on memory.
func (r *Rig) runCapped(cmd *exec.Cmd, start func()) {
	r.t.Helper()
	// A child's peak starts at its parent's, so ours is reset first.
	debug.FreeOSMemory()
	r.must(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	start()
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for began := time.Now(); len(done) == 0; time.Sleep(10 * time.Millisecond) {
		var size, resident int
		pages, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", cmd.Process.Pid)) // it may just have ended
		_, _ = fmt.Sscan(string(pages), &size, &resident)
		if resident*os.Getpagesize() > memoryCap || time.Since(began) > patience {
			_ = cmd.Cancel()
		}
	}
	cpu, peak := cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10
	r.t.Logf("%.1f s of CPU, %d MiB", cpu.Seconds(), peak/mib)
	if cpu > cpuCap || peak > memoryCap || !cmd.ProcessState.Exited() {
		r.t.Fatalf("it went over a cap: %s", cmd.ProcessState)
	}
}

// An opening keeps the start of what is written to it.
type opening []byte

func (o *opening) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), 64<<10-len(*o))]...)
	return len(p), nil
}

// A text repeats a unit between a head and a tail. It is written without being held in memory.
type text struct {
	head, unit string
	count      int
	tail       string
}

func (x text) size() int { return len(x.head) + x.count*len(x.unit) + len(x.tail) }

func (r *Rig) pour(w io.Writer, x text) {
	write := func(p []byte) {
		_, err := w.Write(p)
		r.must(err)
	}
	const step = 1 << 16
	block := []byte(strings.Repeat(x.unit, step))
	write([]byte(x.head))
	for left := x.count; left > 0; left -= step {
		write(block[:min(left, step)*len(x.unit)])
	}
	write([]byte(x.tail))
}

func (r *Rig) hashOf(x text) string {
	hash := sha256.New()
	r.pour(hash, x)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (r *Rig) writeInput(fill func(io.Writer)) {
	f, err := os.Create(r.Path("input"))
	r.must(err)
	fill(f)
	r.must(f.Close())
}

// writeTar names the first member, and calls the other one "member".
func (r *Rig) writeTar(packer io.WriteCloser, name string, members []text) {
	w := tar.NewWriter(packer)
	for _, m := range members {
		r.must(w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(m.size())}))
		r.pour(w, m)
		name = "member"
	}
	r.must(w.Close())
	r.must(packer.Close())
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// aliasBomb is YAML in which each level holds the one before it nine times.
func aliasBomb(value string, levels int) string {
	yaml := "a0: &a0 " + value + "\n"
	for i := range levels {
		yaml += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return yaml
}

func withText(path, content string) func(*Rig) { return func(r *Rig) { r.WriteFile(path, content) } }

// withFile makes a sparse file.
func withFile(path string, size int64) func(*Rig) {
	return func(r *Rig) {
		r.WriteFile(path, "")
		r.must(os.Truncate(r.Path(path), size))
	}
}

func withLog(r *Rig) {
	r.WriteFile("../.hermes/logs/agent.log",
		strings.Repeat("2026-01-02 03:04:05,678 INFO gateway.run: connection closed after 3 tries\n", 150_000))
}

func withCommand(command string) func(*Rig) {
	return withText("input", `{"command":"`+command+"\"}\n")
}

// withEvent makes a log of one event, with a value in its payload. It is written in canonical form.
func withEvent(head, unit string, count int, tail string) func(*Rig) {
	return func(r *Rig) {
		event := text{
			`{"payload":{"a":` + head,
			unit,
			count,
			tail + `},"prev":null,"seq":0,"session":"s","ts":"2026-01-02T03:04:05.000Z","type":"session.start","v":2}`,
		}
		event.head = `{"hash":"` + r.hashOf(event) + `",` + event.head[1:]
		event.tail += "\n"
		r.writeInput(func(w io.Writer) { r.pour(w, event) })
	}
}

func withBackup(members ...text) func(*Rig) {
	return func(r *Rig) {
		r.writeInput(func(w io.Writer) {
			packer, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
			r.must(err)
			r.writeTar(packer, "herma-manifest.json", members)
		})
	}
}

func withBundle(members ...text) func(*Rig) {
	return func(r *Rig) {
		r.writeInput(func(w io.Writer) {
			packer, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
			r.must(err)
			r.writeTar(packer, "manifest.json", members)
		})
	}
}

func withBundleOf(size int) func(*Rig) {
	return func(r *Rig) {
		member := text{unit: "word word word.\n", count: size / 16}
		withBundle(
			text{
				head: fmt.Sprintf(`{"version":1,"members":[{"name":"member","size":%d,"sha256":%q}]}`, member.size(),
					r.hashOf(member)),
			},
			member,
		)(r)
	}
}

// withZip makes a backup such as Hermes's own, in which one file unpacks to a list of this size.
func withZip(name string, size int) func(*Rig) {
	return func(r *Rig) {
		r.writeInput(func(w io.Writer) {
			packer := zip.NewWriter(w)
			_, err := packer.Create(".env")
			r.must(err)
			member, err := packer.Create(name)
			r.must(err)
			r.pour(member, text{"a:\n", "- 1\n", size / 4, ""})
			r.must(packer.Close())
		})
	}
}

func (r *Rig) makeSession(fill func(*hermestest.DB)) {
	db := hermestest.New(r.t, "0.19.0")
	db.Turn("begin", "begun")
	fill(db)
	db.Close()
	r.must(os.Rename(db.Path, filepath.Join(r.HermesHome, "state.db")))
}

func withRow(size int) func(*Rig) {
	return func(r *Rig) {
		r.makeSession(func(db *hermestest.DB) { db.Turn(strings.Repeat("word ", size/5), "done") })
	}
}

func withRowOfValues(r *Rig) {
	r.makeSession(func(db *hermestest.DB) {
		db.Tool("", "tool", object{"a": jsontext.Value("[" + strings.Repeat("[],", 4*mib) + "[]]")}, nil)
	})
}

func withArguments(depth int) func(*Rig) {
	return func(r *Rig) {
		r.makeSession(func(db *hermestest.DB) {
			call := object{"id": "c", "function": object{"name": "tool", "arguments": `{"a":` + nested(depth-1) + "}"}}
			db.Row("assistant", "", hermestest.JSON([]object{call}), "")
			db.Row("tool", nested(depth), "", "c")
		})
		r.Herma("import")
	}
}

// withEditedFile records the making of a file, which then grows.
func withEditedFile(size int64) func(*Rig) {
	return func(r *Rig) {
		r.makeSession(func(db *hermestest.DB) {
			db.Set("cwd = ?", r.Work)
			db.Tool("", "read_file", object{"path": r.Path("file")}, object{"error": "File not found: " + r.Path("file")})
			db.Tool("", "write_file", object{"path": r.Path("file"), "content": "a\n"},
				object{"bytes_written": 2, "resolved_path": r.Path("file")})
		})
		r.Herma("import")
		withFile("file", size)(r)
	}
}

func withEngine(script string) func(*Rig) {
	return func(r *Rig) {
		withRow(10_000)(r)
		r.Herma("import")
		r.WriteFile("engine", "#!/bin/sh\n"+script+"\n")
		r.must(os.Chmod(r.Path("engine"), 0o700))
	}
}
