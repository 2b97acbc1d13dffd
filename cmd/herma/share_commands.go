package main

import "github.com/spf13/cobra"

func (a *app) shareCommands() []*cobra.Command {
	return []*cobra.Command{a.newShare(), a.newRelay(), a.newPush(), a.newPull()}
}
