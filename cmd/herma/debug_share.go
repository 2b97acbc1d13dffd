package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"herma/internal/health/debugbundle"
	"herma/internal/share"
	"herma/internal/share/relay"
)

func (a *app) newDebugShare() *cobra.Command {
	var address string
	var yes, revoke bool
	cmd := &cobra.Command{
		Use:   "share BUNDLE",
		Short: "Upload a bundle to a herma relay, and print a link that lasts 14 days",
		Long: `Ask, and then upload a bundle. Whoever has the link can download it. There is no default relay: name
yours with --relay or $` + relayVariable + `. One that needs a token gets it from $` + relay.TokenVariable + `.`,
		Example: `  herma debug share bug.tar.gz --relay https://relay.example.com
  herma debug share --revoke LINK`,
		Args: takes(1, 1, "a bundle, or with --revoke its link"),
		RunE: func(_ *cobra.Command, args []string) error {
			if revoke {
				return a.revokeShares(args[0])
			}
			address = cmp.Or(address, a.getenv(relayVariable))
			if address == "" {
				return usagef("herma has no server of its own: name a relay with --relay URL ('herma relay' runs one)")
			}
			client, err := a.relayClient(address)
			if err != nil {
				return err
			}
			ticket, err := a.shareBundle(client, args[0], yes)
			if err != nil {
				return err
			}
			return a.result(ticket.Share, true, func() {
				a.out.say("%s", ticket.Link)
				a.err.say("It works until %s. To end it sooner: herma debug share --revoke %s",
					minute(ticket.ExpiresAt), ticket.ID)
			})
		},
	}
	cmd.Flags().StringVar(&address, "relay", "", "upload to the relay at this `URL`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "delete an uploaded bundle, named by its link or its id")
	return a.withJSON(cmd)
}

const relayVariable = "HERMA_RELAY"

// shareBundle uploads the very bytes that it has checked and listed.
func (a *app) shareBundle(client relay.Client, path string, yes bool) (*share.Ticket, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, relay.MaxPush+1))
	if err != nil {
		return nil, err
	}
	if len(data) > relay.MaxPush {
		return nil, fmt.Errorf("%s is over a relay's limit of %d MB: make one with fewer --lines", path, relay.MaxPush>>20)
	}
	b, err := debugbundle.Read(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is not uploaded: %w", path, err)
	}
	ctx := interruptible()
	if !yes {
		a.err.checklist(savedBundle{Path: path, Bundle: b})
		if err := a.confirm(ctx, "upload it to "+client.URL, "nothing was uploaded"); err != nil {
			return nil, err
		}
	}
	return a.tickets().CreateBundle(ctx, client, filepath.Base(path), data)
}
