package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"herma/internal/base/words"
	"herma/internal/hermes/hermestest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"herma": main}) }

// Each script in testdata is a terminal session, with an empty home at $WORK/.hermes.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("HERMES_HOME", filepath.Join(env.WorkDir, ".hermes"))
			env.Setenv("HERMA_HOME", filepath.Join(env.WorkDir, "store"))
			env.Setenv("HERMA_CORPUS", os.Getenv("HERMA_CORPUS"))
			env.Setenv("TZ", "UTC")
			return nil
		},
		Condition: func(string) (bool, error) { return os.Getenv("HERMA_CORPUS") != "", nil }, // [corpus]
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// hermes RELEASE DIR puts that release's database into a home.
			"hermes": func(ts *testscript.TestScript, _ bool, args []string) {
				path, _ := hermestest.Corpus(t, args[0])
				ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(filepath.Dir(path))))
			},
			// sql DATABASE STATEMENT
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				db := hermestest.Open(t, ts.MkAbs(args[0]))
				db.Exec(args[1])
				db.Close()
			},
			// exits CODE ARGS runs herma, which must end with the code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				var exit *exec.ExitError
				if err := ts.Exec("herma", args[1:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("ended with %v", err)
				}
			},
			// replace FILE OLD NEW
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(
					os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(ts.ReadFile(args[0]), args[1], args[2], 1)), 0o600),
				)
			},
		},
	})
}

func TestNumbers(t *testing.T) {
	t.Parallel()
	got := fmt.Sprintln(words.Grouped(0), words.Grouped(999), words.Grouped(-1000), words.Grouped(1234567), compact(999),
		compact(999_960), compact(1_250_000_000))
	if want := "0 999 -1,000 1,234,567 999 1.0M 1.2B\n"; got != want {
		t.Errorf("got %s", got)
	}
}
