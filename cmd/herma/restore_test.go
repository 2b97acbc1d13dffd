package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"herma/internal/backup/restore"
	"herma/internal/hermes/hermestest"
	"herma/internal/hermes/statedb"
)

// homeState has each file's bytes, and for the database its rows.
func homeState(t *testing.T, database string) map[string]string {
	t.Helper()
	contents, err := statedb.Survey(database)
	if err == nil {
		err = statedb.Sound(database)
	}
	if err != nil {
		t.Fatal(err)
	}
	state := map[string]string{"state.db": contents.Sum}
	names, _ := filepath.Glob(filepath.Join(filepath.Dir(database), "skills", "*"))
	for _, name := range names {
		data, _ := os.ReadFile(name)
		state[filepath.Base(name)] = string(data)
	}
	return state
}

func TestFault3AKilledRestoreLeavesTheOldOrTheNew(t *testing.T) {
	t.Parallel()
	newHome := func(release string, files int, at time.Time) string {
		database, _ := hermestest.Corpus(t, release)
		for i := range files {
			name := filepath.Join(filepath.Dir(database), "skills", fmt.Sprint(i))
			if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte(release), 0o600) != nil ||
				os.Chtimes(name, at, at) != nil {
				t.Fatal("cannot write", name)
			}
		}
		return database
	}
	archive := filepath.Join(t.TempDir(), "b.tar.zst")
	succeed(t, herma(t, t.TempDir(), newHome("0.9.0", 60, time.Now()), "backup", "--output", archive))
	for _, strategy := range []string{"merge", "replace"} {
		args := []string{"restore", archive, "--strategy", strategy}
		database := newHome("0.20.0", 30, time.Unix(1, 0))
		old, began := homeState(t, database), time.Now()
		succeed(t, herma(t, t.TempDir(), database, args...))
		whole, restored := time.Since(began), homeState(t, database)
		const rounds = 8
		for round := range rounds {
			database, store := newHome("0.20.0", 30, time.Unix(1, 0)), t.TempDir()
			cmd := herma(t, store, database, args...)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(whole * time.Duration(rounds+round) / (2 * rounds))
			_, _ = cmd.Process.Kill(), cmd.Wait()
			now := homeState(t, database)
			for name := range restored {
				if now[name] != old[name] && now[name] != restored[name] {
					t.Fatalf("%s, round %d: %s is neither old nor new", strategy, round, name)
				}
			}
			succeed(t, herma(t, store, database, args...))
			if !maps.Equal(homeState(t, database), restored) {
				t.Fatalf("%s, round %d: the second run did not finish the first", strategy, round)
			}
			succeed(t, herma(t, store, database, "restore", "--undo"))
			if !maps.Equal(homeState(t, database), old) {
				t.Fatalf("%s, round %d: the undo did not take both runs back", strategy, round)
			}
		}
	}
}

func TestSectionQuestion(t *testing.T) {
	t.Parallel()
	in, answers, _ := os.Pipe()
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = in.Close(), screen.Close() }()
	_, _ = answers.WriteString("d\nwhat\nR\r\n\ns\n")
	_ = answers.Close()
	a := &app{in: in, err: newPrinter(screen, os.Getenv), now: time.Now}
	q, got := newQuestions(t.Context(), a, a.newBar()), ""
	for range 4 {
		strategy, err := q.section(restore.Section{Name: "memories", Unit: "entry", Here: 2, Backup: 3, Conflicts: 1},
			func() string { return "+new\x1b\n" })
		got += fmt.Sprintln(strategy, err)
	}
	shown, _ := os.ReadFile(screen.Name())
	if got != "replace <nil>\nmerge <nil>\nleave <nil>\n context canceled\n" || !strings.Contains(string(shown), `+new\x1b`) ||
		!strings.Contains(string(shown), "memories: 2 entries here, 3 in the backup") {
		t.Errorf("got %s after %s", got, shown)
	}
}
