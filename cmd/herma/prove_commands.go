package main

import "github.com/spf13/cobra"

func (a *app) proveCommands() []*cobra.Command {
	return []*cobra.Command{}
}
