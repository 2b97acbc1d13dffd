//go:build unix

package update

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"herma/internal/backup"
	"herma/internal/hermes"
	"herma/internal/hermes/dbcopy"
	"herma/internal/hermes/hermestest"
)

// A site is a home with a stand-in for Hermes, installed as pip does it.
type site struct {
	*Updater
	t          *testing.T
	venv, code string
}

const (
	jobs   = `{"jobs": [{"id": "a", "name": "nightly", "prompt": "x", "enabled": true}, {"id": "b", "name": "hourly", "prompt": "y", "enabled": true}]}`
	config = "# mine\n_config_version: 33\nmodel: {default: large}\nterminal: {cwd: /srv}\n"
)

func homeFiles() map[string]string {
	return map[string]string{
		"config.yaml":                    config,
		".env":                           "A_KEY=one\nB_KEY=two\n",
		"cron/jobs.json":                 jobs,
		"memories/MEMORY.md":             "tea\n§\ncat",
		"SOUL.md":                        "kind",
		"skills/notes/SKILL.md":          "notes",
		"scripts/run.sh":                 "true",
		"auth.json":                      `{"access_token": "Zq8vT3kLw9Xb2NcR7yHd"}`,
		"profiles/work/memories/USER.md": "boss",
		"pairing/telegram-approved.json": `{"42": {"user_name": "a"}}`,
		"contacts.json":                  `["a"]`,
		"vault/vault.json.enc":           "sealed",
	}
}

func newSite(t *testing.T) *site {
	db, _ := hermestest.Corpus(t, "0.13.0")
	s := &site{t: t, venv: t.TempDir()}
	s.code = filepath.Join(s.venv, "lib/python3.11/site-packages")
	s.Updater = &Updater{Guard: func(hermes.Home) error { return nil }, Progress: func(string, int64, int64) {},
		Backups: &backup.Backups{Home: hermes.At(filepath.Dir(db)), Store: t.TempDir(), Now: time.Now,
			Getenv: func(name string) string { return map[string]string{"PATH": s.venv + "/bin", "HOME": s.venv}[name] }}}
	for name, text := range homeFiles() {
		s.write(name, text)
	}
	sum := sha256.Sum256([]byte("pass"))
	s.write(s.code+"/cli.py", "pass")
	s.write(s.code+"/hermes_agent-0.19.0.dist-info/RECORD", "cli.py,sha256="+base64.RawURLEncoding.EncodeToString(sum[:])+",4\n")
	s.write(s.code+"/hermes_cli/__init__.py", `__version__ = "0.19.0"`)
	s.write(s.venv+"/bin/python", "#!/bin/sh\necho 3.11.7 3.51.3")
	s.write(s.venv+"/bin/hermes", "#!/bin/sh\n")
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Home.Dir, name)
}

func (s *site) write(name, text string) {
	// A child of another test must not inherit a script while it is open for writing, or it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o700))
}

func (s *site) expectFiles(files map[string]string) {
	s.t.Helper()
	for name, want := range files {
		if got, _ := os.ReadFile(s.path(name)); string(got) != want {
			s.t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func (s *site) git(script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.code
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "EMAIL=a@example.org", "GIT_AUTHOR_NAME=a",
		"GIT_COMMITTER_NAME=a")
	if _, err := exec.LookPath("git"); err != nil {
		s.t.Skip(err)
	} else if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, out)
	}
}

const checkout = "git init -qb main; git add .; git commit -qm one; git update-ref refs/remotes/origin/main HEAD; "

// update runs a shell script in the home as Hermes's updater, and meanwhile a function.
func (s *site) update(script string, meanwhile func()) *Outcome {
	s.t.Helper()
	s.write(s.venv+"/bin/hermes", "#!/bin/sh\ncd \"$HERMES_HOME\"\n"+script)
	o, err := s.Run(
		s.t.Context(),
		Options{Environ: os.Environ(), Output: io.Discard, Checked: func(*Preflight) {}, BackedUp: func(string) {
			if meanwhile != nil {
				meanwhile()
			}
		}},
	)
	s.must(err)
	return o
}

func (s *site) rollback() *Outcome {
	s.t.Helper()
	o, err := s.Rollback(s.t.Context())
	s.must(err)
	if !o.OK {
		s.t.Fatalf("%+v %+v", o, o.Restored)
	}
	return o
}

func (s *site) marks() map[string]dbcopy.Mark {
	marks, err := dbcopy.Marks(s.path("state.db"), nil)
	s.must(err)
	return marks
}

func TestEachHarmIsCaughtAndRolledBack(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"rm cron/jobs.json":                          "cron lost cron/jobs.json [hourly nightly] true",
		"echo '{' > cron/jobs.json":                  "cron damaged cron/jobs.json [] true",
		"edit s/true/false/ cron/jobs.json":          "cron changed cron/jobs.json [nightly] true",
		"printf tea > memories/MEMORY.md":            "memories lost memories/MEMORY.md [entry 2] true",
		"rm -r profiles":                             "memories lost profiles/work/memories/USER.md [entry 1] true",
		"echo stock > SOUL.md":                       "memories changed SOUL.md [] true",
		"rm -r skills":                               "skills lost skills/notes/SKILL.md [] true",
		"chmod -x scripts/run.sh":                    "files changed scripts/run.sh [] true",
		"edit s/one// .env":                          "keys lost .env [A_KEY] true",
		"edit s/one/other/ .env":                     "keys changed .env [A_KEY] true",
		"echo other > vault/vault.json.enc":          "keys changed vault/vault.json.enc [] true",
		"echo {} > auth.json":                        "keys lost auth.json [access_token] true",
		"edit /terminal/d config.yaml":               "config lost config.yaml [terminal.cwd] true",
		"edit 's/large/small/;s/33/34/' config.yaml": "config changed config.yaml [model.default] false",
		"echo ': [' > config.yaml":                   "config damaged config.yaml [] true",
		"echo this is no database at all > state.db": "sessions damaged state.db [] true",
		"chmod 644 .env":                             "keys changed .env [mode 0700 became 0644] true",
		"chmod 644 auth.json":                        "keys changed auth.json [mode 0700 became 0644] true",
		"echo {} > pairing/telegram-approved.json":   "files lost pairing/telegram-approved.json [42] true",
		"echo [] > contacts.json":                    "files lost contacts.json [] true",
		": > state.db":                               "sessions lost state.db",
		`cd /; rm -r "${HERMES_HOME:?}"`:             "sessions lost state.db",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			before := fmt.Sprint(s.marks())
			o := s.update(`edit() { sed "$1" "$2" > new; cat new > "$2"; rm new; }`+"\n"+script, nil)
			if got := fmt.Sprint(o.Differences); !strings.HasPrefix(got, "[{"+want) || o.OK != strings.HasSuffix(want, "false") {
				t.Errorf("ok: %v, with %s", o.OK, got)
			}
			o = s.rollback()
			if len(o.Differences) > 0 || fmt.Sprint(s.marks()) != before {
				t.Errorf("left: %v", o.Differences)
			}
			s.expectFiles(homeFiles())
		})
	}
}

func TestRollbackKeepsWhatWasMadeSince(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	before := s.marks()
	o := s.update(
		`rm memories/MEMORY.md; echo B_KEY=wrong > .env; echo '__version__ = "0.20.0"' > `+s.code+"/hermes_cli/__init__.py",
		func() {
			db := hermestest.Open(t, s.path("state.db"))
			db.Exec(
				"DELETE FROM messages WHERE id = (SELECT max(id) FROM messages) OR session_id = (SELECT min(id) FROM sessions)",
			)
			db.Close()
			s.write(
				"cron/jobs.json",
				`[{"id": "b", "name": "hourly", "prompt": "y", "enabled": true, "last_run_at": "today"}, {"id": "c", "name": "new"}]`,
			)
		},
	)
	if o.OK || o.Differences[0].Area != "sessions" || o.To != "0.20.0" {
		t.Fatalf("%+v", o)
	} else if again := s.update("", nil); again.OK || again.Backup != "" {
		t.Fatal("a second update took the place of the one to roll back")
	}
	db := hermestest.Open(t, s.path("state.db"))
	db.Start("since")
	db.Turn("hello", "hi")
	db.Close()
	s.write("memories/MEMORY.md", "dog")
	s.write(".env", "B_KEY=wrong\nC_KEY=three\n")
	later := map[string]string{
		"SOUL.md":             "kinder",
		"auth.json":           `{"access_token": "Vb5nM2xQe8Rt4KpW6zJf"}`,
		"skills/new/SKILL.md": "new",
	}
	for name, text := range later {
		s.write(name, text)
	}
	s.write("config.yaml", "_config_version: 34\nmodel: {default: migrated}\n")

	o = s.rollback()
	s.expectFiles(later)
	s.expectFiles(
		map[string]string{
			"memories/MEMORY.md": "tea\n§\ncat\n§\ndog",
			".env":               "A_KEY=one\nB_KEY=two\nC_KEY=three\n",
			"config.yaml":        config,
		},
	)
	table, _ := os.ReadFile(s.path("cron/jobs.json"))
	if !regexp.MustCompile(`(?s)nightly.*hourly.*today.*new`).Match(table) {
		t.Errorf("the jobs are %s", table)
	}
	after := s.marks()
	if after["since"].Messages != 2 {
		t.Error("the new session is gone")
	} else if delete(after, "since"); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("the sessions are %v, and were %v", after, before)
	}
	if !strings.Contains(o.WayBack[0], "pip install hermes-agent==0.19.0") || s.rollback().Restored.Changed {
		t.Errorf("the way back is %v, or a second rollback changed something", o.WayBack)
	}
}

func TestAHarmlessUpdateAndAFailedOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.git(checkout)
	s.write("skills/.bundled_manifest", "old")
	o := s.update("echo new > skills/.bundled_manifest; echo 'added: 1' >> config.yaml",
		func() { s.git("git commit -qm two --allow-empty; git branch kept") })
	if !o.OK || len(o.Differences) > 0 {
		t.Errorf("%+v", o)
	}
	if way := s.rollback().WayBack; !regexp.MustCompile(`^git -C .* checkout [0-9a-f]{40}$`).MatchString(way[0]) {
		t.Error(way)
	}
	o = s.update("exit 3", nil)
	if o.OK || o.Failure != "exit status 3" {
		t.Errorf("%+v", o)
	}
}

// The sample is the record of an update during which herma was killed.
func TestRollbackFromAVersion1Record(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	made := s.update("echo stock > SOUL.md", nil).Backup
	sample, err := os.ReadFile("testdata/update-v1.json")
	s.must(err)
	s.write(s.recordPath(), strings.Replace(string(sample), "BACKUP", made, 1))
	s.rollback()
	s.expectFiles(homeFiles())
}

func TestPreflight(t *testing.T) {
	t.Parallel()
	target := func(s *site) string {
		s.write(s.venv+"/next/hermes_cli/__init__.py", `__version__ = "0.21.0"`)
		s.write(s.venv+"/next/hermes_cli/config_defaults.py", `"_config_version": 35,`)
		s.write(s.venv+"/next/hermes_cli/plugins.py", "VALID_HOOKS = {\n  \"other\",\n}")
		s.write(s.venv+"/next/pyproject.toml", `requires-python = ">=3.12"`)
		s.write("config.yaml", config+"plugins: {enabled: [herma, mine]}")
		s.write("plugins/mine/__init__.py", "from agent.gone import x\nctx.register_hook('old', x)")
		return s.venv + "/next"
	}
	with := func(name, text string) func(*site) string {
		return func(s *site) string {
			s.write(strings.NewReplacer("VENV", s.venv, "CODE", s.code).Replace(name), strings.ReplaceAll(text, "CODE", s.code))
			return "0.20"
		}
	}
	for _, c := range []struct {
		prepare func(*site) string
		want    []string
	}{
		{func(*site) string { return "" }, []string{"unchecked target", "ok python", "ok sqlite", "ok database", "ok local-edits", "warning backup"}},
		{func(*site) string { return "v9.9" }, []string{"unchecked target", "unchecked python", "unchecked config"}},
		{func(*site) string { return "0.13.0" }, []string{"warning target", "blocker config"}},
		{target, []string{"blocker python", "warning config .*33 to 35", "blocker plugins .*agent.gone", "warning plugins .*old", "blocker plugins .*guard"}},
		{with("VENV/bin/python", "#!/bin/sh\necho 3.14.0 3.45.1"), []string{"blocker python", "warning sqlite"}},
		{with("VENV/bin/python", "#!/bin/sh\nexit 1"), []string{"blocker python", "unchecked sqlite"}},
		{with("CODE/cli.py", "patched"), []string{"blocker local-edits .*cli.py"}},
		{with("CODE/.install_method", "docker\n"), []string{"warning hermes", "unchecked local-edits"}},
		{with("state.db", "this is no database at all"), []string{"blocker database"}},
		{with("profiles/work/config.yaml", "a: [\n"), []string{"blocker config .*work"}},
		{with("config.yaml", "\ufeff_config_version: 11\r\n"), []string{"blocker config .*only from 12"}},
		{with("cron/jobs.json", "{"), []string{"blocker cron"}},
		{with("cron/jobs.json", `[{"id": "a", "model_snapshot": "m", "workdir": "CODE/x"}, {"id": "b", "script": "gone.sh"}]`),
			[]string{"warning cron .*model: a", "warning cron .*replaces: a", "warning cron .*missing already: b"}},
		{func(s *site) string { s.git(checkout + "echo x > cli.py"); return "" }, []string{"warning local-edits .*cli.py"}},
		{func(s *site) string { s.git(checkout + "git commit -qm mine --allow-empty"); return "" }, []string{"blocker local-edits .*nowhere else: 1"}},
		{func(s *site) string { s.Store = s.path("herma"); return "" }, []string{"blocker backup"}},
		{func(s *site) string {
			lock := flock.New(s.path("gateway.lock"))
			s.must(lock.Lock())
			s.t.Cleanup(func() { _ = lock.Close() })
			return ""
		}, []string{"warning gateway"}},
	} {
		t.Run(c.want[0], func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			p, err := s.Check(t.Context(), c.prepare(s))
			s.must(err)
			got := ""
			for _, f := range p.Findings {
				got += fmt.Sprintln(f.Severity, f.Check, f.Problem)
				if (f.Fix == "") != (f.Severity == Passed) {
					t.Errorf("%+v", f)
				}
			}
			for _, want := range c.want {
				if !regexp.MustCompile("(?m)^"+want).MatchString(got) ||
					p.OK == slices.ContainsFunc(c.want, func(w string) bool { return w[0] == 'b' }) {
					t.Errorf("want %s; ok is %v, with:\n%s", want, p.OK, got)
				}
			}
		})
	}
}

func TestWALBug(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]bool{"3.44.5": true, "3.44.6": false, "3.45.9": true, "3.50.7": false, "3.51.2": true, "3.51.3": false, "3.100.0": false} {
		if hasWALBug(version) != want {
			t.Error(version)
		}
	}
}

func FuzzSatisfies(f *testing.F) {
	f.Add("3.11.7", "3.11")
	f.Add("3", "3.*")
	f.Fuzz(func(t *testing.T, version, bound string) {
		below, understood := satisfies(version, "<"+bound)
		above, isBound := satisfies(version, ">="+bound) // not if it starts with "=", which makes "<=" of the other
		if understood && isBound && !strings.Contains(bound, ",") && above == below {
			t.Errorf("%s is both or neither", version)
		}
		satisfies(version, bound)
	})
}
