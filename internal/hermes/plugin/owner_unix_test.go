//go:build unix

package plugin

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes"
)

func TestTheHomesOwnerMustBeAbleToUseTheGuard(t *testing.T) {
	const owner = 61001
	top := t.TempDir()
	home, program, store := hermes.At(top+"/home"), top+"/herma", top+"/store"
	err := cmp.Or(os.Chmod(filepath.Dir(top), 0o711), os.Chmod(top, 0o755), os.Mkdir(home.Dir, 0o700), os.Mkdir(store, 0o700),
		os.WriteFile(program, nil, 0o700), os.Chown(home.Dir, owner, owner))
	if err != nil {
		t.Skip("only root can act for other accounts:", err)
	}
	expect := func(want string, errs ...error) {
		t.Helper()
		if got := fmt.Sprint(cmp.Or(errs...)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("cannot run", Install(home, program, store))
	expect("set HERMA_HOME", os.Chmod(program, 0o755), Install(home, program, store))
	expect("set HERMA_HOME", Install(home, program, top+"/new/store"))
	expect("not installed", Inspect(home))
	expect("<nil>", os.Chown(store, owner, owner), Install(home, program, store), Inspect(home))
	expect("guard.jsonl", os.WriteFile(store+"/guard.jsonl", nil, 0o600), Inspect(home))
}
