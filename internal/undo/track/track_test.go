//go:build unix

package track

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"herma/internal/base/blob"
	"herma/internal/base/jsonobj"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/witness"
)

type rig struct {
	testing.TB
	*Tracker
	user, project, backend string
	home                   hermes.Home
	ahead                  time.Duration
}

func newRig(t testing.TB) *rig {
	user, _ := filepath.EvalSymlinks(t.TempDir())
	r := &rig{TB: t, user: user, project: filepath.Join(user, "project"), home: hermes.At(filepath.Join(user, ".hermes"))}
	r.check(os.MkdirAll(r.project, 0o755))
	r.restart()
	r.check(r.Switch(r.home, true))
	return r
}

func (r *rig) restart() {
	getenv := func(name string) string { return map[string]string{"HOME": r.user}[name] }
	r.Tracker = Open(filepath.Join(r.user, "store"), getenv, func() time.Time { return time.Now().Add(r.ahead) })
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) sh(command string) {
	r.Helper()
	cmd := exec.Command("bash", "-ec", command)
	cmd.Dir, cmd.Env = r.project, []string{"HOME=" + r.user, "PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v: %s", command, err, out)
	}
}

func (r *rig) begin(callID, tool string, args map[string]string) string {
	r.Helper()
	id, err := r.Begin(r.Context(), r.home, Request{
		Tool: tool, Args: jsonobj.Encode(args), ID: callID, Sessions: []string{"s"}, Dir: r.project, Backend: r.backend,
	})
	r.check(err)
	return id
}

func (r *rig) run(command string) *witness.Call {
	r.Helper()
	id := r.begin("call", "terminal", map[string]string{"command": command})
	r.sh(command)
	r.check(r.End(r.Context(), id))
	calls := r.calls()
	return calls[len(calls)-1]
}

func (r *rig) calls() []*witness.Call {
	calls, err := witness.Files(r.dir).Read("s")
	r.check(err)
	return calls
}

func (r *rig) isKept(content string) bool {
	_, err := r.blobs.Get(blob.Of([]byte(content)))
	return err == nil
}

func names(call *witness.Call) (all string) {
	for _, c := range call.Changes {
		all += filepath.Base(string(c.Path)) + " "
	}
	return strings.TrimSpace(all)
}

func TestOnlyWhatIsCertainToReadIsNotTracked(t *testing.T) {
	for _, command := range []string{
		"ls -la", "cat a | grep x | wc -l 2>/dev/null", "cd src && git status && git diff HEAD~1 2>&1", "find . -name '*.go'",
		"sed -n 1,20p f", `for f in *.md; do head -1 "$f"; done`, "echo $(date)",
	} {
		if MayWrite("terminal", command) {
			t.Errorf("%q is tracked", command)
		}
	}
	for _, command := range []string{
		"echo x > f", "ls >&out", "ls > 1", "cat <(touch f)", "echo $(touch f)", "find . -delete", "find . -fprint f", "find . $X",
		"sort -o f g", "sort -ro f g", "sed -n 1p -i f", "sed -n 'w f' g", "git diff --output=f", "git checkout -b x", "./ls",
		"pytest", "awk '{print > \"f\"}' g", "$X", "ls (", "ls() { touch f; }; ls", "rg --pre ./x y",
	} {
		if !MayWrite("terminal", command) {
			t.Errorf("%q is not tracked", command)
		}
	}
	if MayWrite("read_file", "") || !MayWrite("mcp_files_write", "") {
		t.Error("tools are misjudged")
	}
}

func TestTheNamedPathsOfACall(t *testing.T) {
	r := newRig(t)
	r.sh("mkdir sub; touch a.md b.md; echo 'rm ~/in-script' > run.sh")
	for call, want := range map[[2]string]string{
		{"terminal", "cat a.md > out; cd sub; rm -r x ../*.md"}:        "project/a.md/ project/b.md/ project/out project/sub/x/",
		{"terminal", "(cd sub; touch in); touch out"}:                  "project/out project/sub/in",
		{"terminal", "mv a.md sub; cp ~/x y"}:                          "project/a.md/ project/sub/a.md/ project/y/",
		{"terminal", `sudo timeout 5s sh -c 'rm "$HOME/x y"'`}:         "x y/",
		{"terminal", "rm $UNSET/x $(pwd)/y; cd $UNSET; rm z"}:          "",
		{"terminal", "sh run.sh --out=~/o"}:                            "o",
		{"execute_code", "import os\nos.remove('../f')\ns.split('/')"}: "f",
		{"mcp_fs_move", "~/a"}:                                         "a",
		{"patch", "*** Begin Patch\n*** Move File: a.md -> ~/c\n"}:     "c project/a.md",
	} {
		args := jsonobj.Parse(jsonobj.Encode(map[string]any{"command": call[1], "code": call[1], "patch": call[1]}))
		named := reachOf(r.home, call[0], args, r.project, r.getenv).named
		var got []string
		for _, path := range slices.Sorted(maps.Keys(named)) {
			got = append(got, strings.TrimPrefix(path, r.user+"/")+map[bool]string{true: "/"}[named[path]])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q names %q, not %q", call, got, want)
		}
	}
}

func FuzzReach(f *testing.F) {
	for _, command := range []string{
		"for f in a{1..3}; do mv $f ${f%1}~; done", "cp -t d a", "sh -c", "eval", "x=$((1/0)) rm ${y:?} <(ls)", "cat <<E\n'/a'\nE",
	} {
		f.Add(command)
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, command string) {
		if strings.ContainsAny(command, "*?[") && strings.Contains(command, "/") {
			t.Skip("it would list this machine's folders")
		}
		args := jsonobj.Parse(jsonobj.Encode(map[string]string{"command": command}))
		reach := reachOf(r.home, "terminal", args, r.project, r.getenv)
		for path := range reach.named {
			if !filepath.IsAbs(path) || path != filepath.Clean(path) {
				t.Errorf("it names %q", path)
			}
		}
		_ = onlyReads(command)
	})
}

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	r := newRig(t)
	r.sh("echo one > f; touch -r f ~/time; sleep 0.05")
	r.run("true > /dev/null; mkdir -p .")
	for _, text := range []string{"two", "six", "ten"} {
		if call := r.run("echo " + text + " > f; touch -r ~/time f"); names(call) != "f" {
			t.Errorf("%s: %v", text, call.Changes)
		}
	}
}

func TestALargeProjectIsFollowedFromOneProcessToTheNext(t *testing.T) {
	r := newRig(t)
	r.sh("for i in {1..300}; do echo $i > f$i; done; sleep 0.05")
	for command, want := range map[string]string{"rm f1": "f1", "echo x > f2": "f2", "mv f3 g": "f3 g", "touch f4": ""} {
		r.restart()
		r.check(r.Prune(r.Context()))
		if got := names(r.run(command)); got != want {
			t.Errorf("%s changes %q", command, got)
		}
	}
	if call := r.run("rm f*"); len(call.Changes) != 298 || !r.isKept("300\n") || names(r.run("mkdir f1")) != "f1" {
		t.Errorf("%d changes", len(call.Changes))
	}
}

func TestTheLogGetsOnlyHashesOfPrivateFiles(t *testing.T) {
	r := newRig(t)
	r.sh(
		`git init -q; printf 'local.*\nbuild/\n' > .gitignore; mkdir -p build ~/.hermes/memories; echo k > .env; echo l > local.old
		for f in plain local.cfg build/out key.pem ~/.netrc ~/.hermes/memories/USER.md; do echo "$f" > $f; done`,
	)
	withheld := func(command string) (all string) {
		call := r.run(command)
		finder := witness.Finder{Files: witness.Files(r.dir)}
		seen, _ := finder.Find(witness.Result{Session: "s", ToolCallID: "call", Tool: "terminal", At: call.Ended})
		for _, event := range seen.Events {
			if p, isDiff := event.(*eventlog.Diff); isDiff && (p.Diff == "") == (p.Native.Withheld != "") {
				all += filepath.Base(p.Path) + "=" + p.Native.Withheld + " "
			}
		}
		return all
	}
	got := withheld(`for f in plain local.cfg build/out key.pem ~/.netrc ~/.hermes/memories/USER.md; do echo new >> $f; done
		cp .env copy; mv local.old moved; printf '\0' > zero; head -c 2000000 /dev/zero | tr '\0' x > big`)
	if want := "USER.md=hermes .netrc=secret big=large out=git-ignored copy=secret key.pem=secret local.cfg=git-ignored " +
		"moved=git-ignored plain= zero=binary "; got != want {
		t.Errorf("%s\nshould be\n%s", got, want)
	}
	if got := withheld("echo > .gitignore; echo x >> local.cfg"); got != ".gitignore= local.cfg=git-ignored " {
		t.Errorf("with new rules: %s", got)
	}
	r.sh(`mkdir -p sub/priv; echo private.md > .gitignore; echo priv/ > sub/.gitignore; echo p > private.md; echo n > sub/priv/n`)
	for _, step := range [][2]string{
		{"cp private.md 'a [copy]'", "a [copy]=git-ignored "},
		{"sed -i.orig s/p/q/ private.md", "private.md=git-ignored private.md.orig=git-ignored "},
		{"echo more >> 'a [copy]'", "a [copy]=git-ignored "},
		{"rm sub/.gitignore", ""},
		{"mv sub/priv/n pub", "pub=git-ignored "},
		{"echo more >> pub; cp plain plain2", "plain2= pub=git-ignored "},
	} {
		if got := withheld(step[0]); got != step[1] {
			t.Errorf("%s: %s", step[0], got)
		}
	}
}

func TestACallWhoseProcessWasKilledIsStillCompared(t *testing.T) {
	for _, isHermesAlive := range []bool{true, false} {
		r := newRig(t)
		r.sh("echo old > f")
		id := r.begin("call", "terminal", map[string]string{"command": "rm f"})
		r.sh("rm f")
		r.check(r.FinishAbandoned(r.Context()))
		if len(r.calls()) > 0 {
			t.Fatal("a call that still runs was taken over")
		}
		r.open[id].unlock()
		r.restart()
		r.ahead = 100 * day
		r.check(r.Prune(r.Context()))
		if isHermesAlive {
			r.check(r.End(r.Context(), id))
		}
		r.check(r.FinishAbandoned(r.Context()))
		calls := r.calls()
		if len(calls) != 1 || names(calls[0]) != "f" || !r.isKept("old\n") || calls[0].Unfinished == isHermesAlive {
			t.Errorf("%+v", calls)
		}
		if len(r.Running()) > 0 {
			t.Error("it is still open")
		}
	}
}

func TestACallWithinExecuteCodeAddsItsPaths(t *testing.T) {
	r := newRig(t)
	r.sh("echo old > ~/far; mkdir sub")
	outer := r.begin("call", "execute_code", nil)
	r.sh("touch sub/early")
	if id := r.begin("", "terminal", map[string]string{"command": "rm ~/far; cd sub"}); id != "" {
		t.Error("it is a call of its own")
	}
	r.sh("rm ~/far")
	r.check(r.End(r.Context(), outer))
	if got := names(r.calls()[0]); got != "far early" {
		t.Error(got)
	}
}

func TestARemoteBackEndIsNamed(t *testing.T) {
	r := newRig(t)
	r.backend = "ssh"
	if call := r.run("touch f"); len(call.Changes) > 0 || !strings.Contains(fmt.Sprint(call.Gaps), "the ssh back end") {
		t.Errorf("%+v", call)
	}
}

func TestNothingIsKeptWhileTrackingIsOff(t *testing.T) {
	r := newRig(t)
	r.check(r.Switch(r.home, false))
	r.sh("echo old > f")
	if id := r.begin("call", "terminal", map[string]string{"command": "rm f"}); id != "" || r.isKept("old\n") {
		t.Error("the call is tracked")
	}
	if err := r.Save(r.Context(), r.home, []string{r.project}); !errors.Is(err, ErrOff) {
		t.Error(err)
	}
}

func TestOldCallsGoAndWhatIsNeededStays(t *testing.T) {
	r := newRig(t)
	r.sh("echo 'track: {keep_days: 2}' > ~/store/config.yaml; echo first > f; echo saved > g; echo same > h")
	r.run("echo second > f")
	r.check(r.Save(r.Context(), r.home, []string{filepath.Join(r.project, "g")}))
	r.run("rm g")
	r.ahead = 3 * day
	r.run("echo third > f")
	r.check(r.PruneIfDue(r.Context()))
	if r.isKept("first\n") || !r.isKept("second\n") || !r.isKept("saved\n") || !r.isKept("same\n") || len(r.calls()) != 2 {
		t.Errorf("after 3 days there are %d calls", len(r.calls()))
	}
	r.sh("echo 'track: {keep_day: 90}' > ~/store/config.yaml")
	r.ahead = 40 * day
	r.check(r.Prune(r.Context()))
	if !r.isKept("second\n") {
		t.Error("copies were dropped although the settings have a mistake")
	}
	r.sh("rm ~/store/config.yaml")
	r.check(r.Prune(r.Context()))
	if r.isKept("saved\n") || r.isKept("same\n") || len(r.calls()) > 0 || r.used().Bytes != 0 {
		t.Errorf("after 40 days %d bytes are left", r.used().Bytes)
	}
	if call := r.run("rm h"); !r.isKept("same\n") {
		t.Errorf("a folder that was forgotten is not copied again: %+v", call)
	}
}

func TestTheStoreStaysUnderItsCap(t *testing.T) {
	r := newRig(t)
	r.sh("echo 'track: {max_mb: 2}' > ~/store/config.yaml")
	for range 15 {
		call := r.run("head -c 150000 /dev/urandom > f")
		r.check(r.PruneIfDue(r.Context()))
		if why := call.Changes[0].Before.NotKept + call.Changes[0].After.NotKept; why != "" || r.used().Bytes > 2*megabyte {
			t.Fatalf("%d bytes are used: %s", r.used().Bytes, why)
		}
	}
	if calls := r.calls(); len(calls) < 5 || len(calls) > 13 || r.LastFailure() != nil {
		t.Errorf("%d calls are left, with the failure %v", len(calls), r.LastFailure())
	}
	r.sh("head -c 1500000 /dev/urandom > big")
	if call := r.run("rm big"); call.Changes[0].Before.NotKept != whyFull || r.LastFailure() == nil {
		t.Errorf("%+v", call)
	}
}

func TestSaveFailsUnlessEverythingIsKept(t *testing.T) {
	r := newRig(t)
	r.sh(`echo 'track: {max_file_mb: 1, exclude: [x.log]}' > ~/store/config.yaml; mkdir -p good big repo/.git logs
		echo x | tee good/f logs/x.log; head -c 1100000 /dev/zero > big/f; echo x | tee h open.db closed.db; ln h twin`)
	holder := exec.Command("sh", "-c", "exec 3< open.db; echo; read x")
	holder.Dir = r.project
	in, _ := holder.StdinPipe()
	out, _ := holder.StdoutPipe()
	r.check(holder.Start())
	defer func() { _, _ = in.Close(), holder.Wait() }()
	_, _ = out.Read(make([]byte, 1))
	for path, isSaved := range map[string]bool{
		"good": true, "good/f": true, "missing": true, "big": false, "repo": false, "repo/.git/HEAD": false, "logs": false,
		"logs/x.log": false, "..": false, "../store/config.yaml": false, "h": false, "open.db": false, "closed.db": true,
	} {
		if err := r.Save(r.Context(), r.home, []string{filepath.Join(r.project, path)}); (err == nil) != isSaved {
			t.Errorf("%s: %v", path, err)
		}
	}
}
