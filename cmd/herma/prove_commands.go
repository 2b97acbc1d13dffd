package main

import (
	"github.com/spf13/cobra"

	"herma/internal/files"
	"herma/internal/store"
)

func (a *app) proveCommands() []*cobra.Command {
	return []*cobra.Command{a.newSign(), a.newExport(), a.newBlame(), a.newWhy(), a.newFork(), a.newDiff(), a.newUndo()}
}

// plainText is session text for a file that may well be shown in a terminal.
func plainText(text string) string { return string(block(text)) }

// history reads what the session that the user named did to files.
func history(st *store.Store, library *files.Library, name string) (*files.History, error) {
	id, err := resolve(st, name)
	if err != nil {
		return nil, err
	}
	return library.History(id)
}
