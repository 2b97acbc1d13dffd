package main

import (
	"math"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/record/ingest"
	"herma/internal/record/store"
)

func (a *app) newTag() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "tag ID [NAME...]",
		Short: "Tag a session, so that it is easy to find and gc spares it",
		Long:  "Give a session tags, or with no name list those that it has. Tags stay on this machine, and change no log.",
		Example: `  herma tag 22726f keep
  herma tag 22726f keep --remove
  herma ls --tag keep`,
		Args: takes(1, math.MaxInt, "the id of a session"),
		RunE: func(_ *cobra.Command, args []string) error { return a.runTag(args[0], args[1:], remove) },
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take the tags off instead")
	return a.withJSON(cmd)
}

func (a *app) runTag(name string, tags []string, remove bool) error {
	if remove && len(tags) == 0 {
		return usagef("--remove needs the name of a tag")
	}
	for _, tag := range tags {
		if err := store.CheckTag(tag); err != nil {
			return usagef("%w", err)
		}
	}
	a.catchUp(ingest.Unsigned)
	id, err := a.resolve(name)
	if err != nil {
		return err
	}
	if store.IsRevision(id) {
		return usagef("%s is a revision: tag its session, whose revisions stay with it", id)
	}
	w, err := a.store.Lock(interruptible())
	if err != nil {
		return err
	}
	defer w.Unlock()
	add, taken := tags, []string(nil)
	if remove {
		add, taken = nil, tags
	}
	if tags, err = w.SetTags(id, add, taken); err != nil {
		return err
	}
	return a.result(struct {
		ID   string   `json:"id"`
		Tags []string `json:"tags"`
	}{id, tags}, true, func() {
		if len(tags) == 0 {
			a.out.line("%s has no tag.", id)
		} else {
			a.out.line("%s is tagged %s.", id, strings.Join(tags, ", "))
		}
	})
}
