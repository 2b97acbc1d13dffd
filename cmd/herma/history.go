package main

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/backup/history"
	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/words"
	"herma/internal/record/secrets"
)

type historyOptions struct {
	diff  bool
	since time.Time
	most  int
}

func (a *app) newHistory() *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history PATH",
		Short: "List the versions of a file or a folder of the Hermes home",
		Long: `List each version that the restore points hold, oldest first, with the session that wrote it.
PATH counts from the top of the home, and may be of a file that was deleted. Diffs hide secrets.`,
		Example: `  herma history memories/MEMORY.md --diff
  herma history skills --since 7d`,
		Args: takes(1, 1, "a path in the Hermes home, such as memories/MEMORY.md"),
		RunE: func(_ *cobra.Command, args []string) error {
			if o.most < 0 {
				return usagef("-n takes a number from 0 up")
			}
			return a.runHistory(args[0], o)
		},
	}
	cmd.Flags().BoolVar(&o.diff, "diff", false, "show what each version changed")
	cmd.Flags().Var(moment{&o.since, a.now}, "since", "only the versions since then: 12h, 7d or 2026-03-01")
	cmd.Flags().IntVarP(&o.most, "limit", "n", 0, "only the last `N` versions")
	return a.withJSON(cmd)
}

func (a *app) runHistory(name string, o historyOptions) error {
	b, prefix, err := a.pointBackups()
	if err != nil {
		return err
	}
	if rel, isInside := fsutil.Within(b.Home.Dir, name); isInside {
		name, prefix = rel, ""
	}
	if name = path.Clean(filepath.ToSlash(name)); name != "." && !filepath.IsLocal(name) {
		return usagef("%s is not in the Hermes home %s: give a path such as memories/MEMORY.md", name, b.Home.Dir)
	}
	name = path.Join(prefix, name)
	h, err := history.Of(interruptible(), b.Points(), name)
	if err != nil {
		return err
	}
	if len(h.Damaged) > 0 {
		a.warn("left out as damaged: " + firstFew(h.Damaged))
	}
	switch {
	case h.Points == 0:
		return fmt.Errorf("there are no restore points of %s: %s", b.Home.Dir, turnOnPoints)
	case len(h.Versions) == 0:
		return fmt.Errorf(
			"no restore point has %s: paths count from the top of the home, and logs and caches are not saved",
			name,
		)
	}
	versions := slices.DeleteFunc(h.Versions, func(v history.Version) bool { return v.At.Before(o.since) })
	if o.most > 0 {
		versions = versions[max(0, len(versions)-o.most):]
	}
	h.AddWriters(versions)
	if o.diff {
		if err := a.addDiffs(h, versions); err != nil {
			return err
		}
	}
	return a.result(versions, len(h.Damaged) == 0, func() {
		a.out.versions(versions, o.diff)
		_ = a.out.flush()
		a.err.say("To put a version back: herma restore POINT --only PATH --strategy replace")
	})
}

func (a *app) addDiffs(h *history.History, versions []history.Version) error {
	homes, _ := a.homes()                                // a home that is gone has no secrets
	known, _ := secrets.Of(secrets.Homes(homes, nil)...) // shapes still apply to a file that cannot be read
	redactor, err := secrets.NewRedactor(a.store, secrets.Options{Values: append(known, h.Secrets()...)})
	if err != nil {
		return err
	}
	for i := range versions {
		h.AddDiff(&versions[i], redactor)
	}
	return nil
}

func (p *printer) versions(versions []history.Version, withDiffs bool) {
	var rows [][]any
	for _, v := range versions {
		writers := strings.Join(
			lists.Map(v.Writers, func(w history.Writer) string { return w.Session + " (" + w.Tool + ")" }),
			", ",
		)
		at, size, point := v.At.Local().Format(time.DateTime), words.ByteSize(v.Size), v.Point
		if v.Change == history.Deleted { // the point that can bring it back
			size, point = "-", v.Before
		}
		if !withDiffs { // an empty last column keeps the names from being cut to fit
			rows = append(rows, []any{at, v.Change, size, v.Path, cmp.Or(writers, "-"), point, ""})
			continue
		}
		p.lineIn(bold, at+"  "+v.Change+"  "+v.Path)
		p.field("session", writers)
		p.field("point", point)
		p.diff(v.Diff)
		p.line("")
	}
	if rows != nil {
		p.table([]string{"WHEN", "CHANGE", ">SIZE", "PATH", "SESSION", "POINT", ""}, rows)
	}
}
