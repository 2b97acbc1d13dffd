package main

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/share/export"
	"herma/internal/undo/filehistory"
)

func (a *app) newFork() *cobra.Command {
	var at int
	var out string
	cmd := &cobra.Command{
		Use:   "fork ID --out DIR",
		Short: "Write a session's files as they were at an event",
		Long: `Rebuild from the log the files that a session edited, as they stood after an event, and check each
against its hash. They go to DIR/files, and DIR/BRIEF.md says what was asked and what is missing.`,
		Example: "  herma fork 22726f --at 12 --out retry",
		Args:    takes(1, 1, "the id of a session"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if out == "" {
				return usagef("fork needs --out, a new or empty folder")
			}
			a.catchUp(ingest.Unsigned)
			h, err := a.history(filehistory.NewLibrary(a.store), args[0])
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("at") {
				at = h.Events - 1
			}
			redactor, err := a.publishingRedactor()
			if err != nil {
				return err
			}
			redacted := func(text string) string { return redactor.Text(text, nil) }
			fork, err := h.Fork(at, out, redacted, func(fork *filehistory.Fork) string {
				return export.Brief(fork, func(text string) string { return plainText(redacted(text)) })
			})
			if err != nil {
				return err
			}
			return a.result(fork, true, func() { a.out.fork(fork, out) })
		},
	}
	cmd.Flags().IntVar(&at, "at", 0, "after event `N`, as 'herma replay --timeline' counts them (default: the last)")
	cmd.Flags().StringVarP(&out, "out", "o", "", "the new or empty `DIR` to write to")
	return a.withJSON(cmd)
}

func (p *printer) fork(fork *filehistory.Fork, dir string) {
	written, missing := 0, 0
	for _, f := range fork.Files {
		switch name := cmp.Or(f.Written, f.Path); {
		case f.Written != "":
			written++
			p.line("  %s  %s", p.paint(green, f.Hash.Short()), name)
		case f.Deleted:
			p.line("  %s  %s", p.paint(dim, "deleted     "), name)
		default:
			missing++
			p.line("  %s  %s: %s", p.paint(yellow, "missing     "), name, f.Reason)
		}
	}
	p.line("Wrote %s as of event %d; %s missing. Go on from %s.", words.Plural(written, "file"), fork.At,
		words.Grouped(missing), filepath.Join(dir, filehistory.BriefFile))
}

// history reads what the session that the user named did to files.
func (a *app) history(library *filehistory.Library, name string) (*filehistory.History, error) {
	id, err := a.resolve(name)
	if err != nil {
		return nil, err
	}
	return library.History(id)
}
