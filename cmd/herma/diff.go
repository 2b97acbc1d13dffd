package main

import (
	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/record/ingest"
	"herma/internal/undo/filehistory"
)

func (a *app) newDiff() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "diff A B",
		Short: "Compare what two sessions did to the files",
		Long: `Compare the files that either session edited, as each left them. Paths are taken relative to each
session's working directory, so two copies of a project compare.`,
		Example: "  herma diff 22726f 9091be",
		Args:    takes(2, 2, "the ids of two sessions"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.runDiff(args[0], args[1]) },
	})
}

func (a *app) runDiff(nameA, nameB string) error {
	a.catchUp(ingest.Unsigned)
	library := filehistory.NewLibrary(a.store)
	first, err := a.history(library, nameA)
	if err != nil {
		return err
	}
	second, err := a.history(library, nameB)
	if err != nil {
		return err
	}
	differences, p := filehistory.Compare(first, second), a.out
	if a.json {
		return p.json(struct {
			A     string                   `json:"a"`
			B     string                   `json:"b"`
			Files []filehistory.Difference `json:"files"`
		}{first.ID, second.ID, differences})
	}
	if len(differences) == 0 {
		p.line("Neither session edited a file.")
		return nil
	}
	rows := lists.Map(differences, func(d filehistory.Difference) []any {
		return []any{d.Status, fileState(d.A), fileState(d.B), d.Path}
	})
	p.table([]string{"STATUS", "A: " + first.ID, "B: " + second.ID, "FILE"}, rows)
	for _, d := range differences {
		for _, side := range []*filehistory.File{d.A, d.B} {
			if side != nil && side.Reason != "" && !side.Deleted {
				p.line("\n%s in %s: %s", d.Path, side.Session, side.Reason)
			}
		}
		if d.Diff != "" {
			p.line("")
		}
		p.diff(d.Diff)
	}
	return nil
}

func fileState(f *filehistory.File) string {
	switch {
	case f == nil:
		return "-"
	case f.Deleted:
		return "deleted"
	case f.Hash == "":
		return "unproven"
	}
	return f.Hash.Short()
}
