package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"herma/internal/base/fsutil"
	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/view/index"
)

func (a *app) newIndex() *cobra.Command {
	return &cobra.Command{
		Use:   "index",
		Short: "Bring the search index up to date",
		Long: `Index the record, which makes searches of a large one quick. 'herma up' does that by itself.
The index is a cache: answers are the same without it, and its folder may be deleted at any time.`,
		Example: "  herma index",
		Args:    takes(0, 0, ""),
		RunE:    func(*cobra.Command, []string) error { return a.runIndex() },
	}
}

func (a *app) runIndex() error {
	a.catchUp(ingest.Unsigned)
	x, bar := index.Of(a.store), a.newBar()
	err := x.Update(interruptible(), index.Options{Progress: func(done, total int64) { bar.show("indexing", done, total) }})
	bar.clear()
	switch {
	case errors.Is(err, fsutil.ErrLocked):
		return errors.New("another herma is writing the index")
	case err != nil:
		return err
	case x.Size() == 0:
		a.out.line("The record is too small to need an index.")
	default:
		a.out.line("The index is up to date, and takes %s.", words.ByteSize(x.Size()))
	}
	return nil
}

// indexALittle brings the index up to date if that takes only a moment.
func (a *app) indexALittle() {
	_ = a.out.flush()
	_ = index.Of(a.store).Update(context.Background(), index.Options{Most: 1 << 20, SpareActive: true}) // it only saves time
}
