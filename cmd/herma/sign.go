package main

import (
	"cmp"
	"math"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/keys"
)

func keyFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "key", "",
		"sign with this Ed25519 SSH key `FILE`, or the agent's key for this .pub (default: ~/.ssh/id_ed25519, or the agent's)")
}

func (a *app) signingKey(file string) (ssh.Signer, error) {
	ask := func(file string) (string, error) { return a.passphrase(string(sprintf("Passphrase for %s: ", file))) }
	return keys.Source{File: file, Home: hermes.UserHome(a.getenv), Agent: a.getenv("SSH_AUTH_SOCK"), Passphrase: ask}.Open()
}

func (a *app) newSign() *cobra.Command {
	var file string
	var all bool
	cmd := &cobra.Command{
		Use:   "sign ID... | --all",
		Short: "Sign sessions with an SSH key",
		Long: `Verify a session and sign its head hash, as agit does. If the session grows, the signed log is
kept as a revision. 'herma verify --signers FILE' requires a signature by a key that you trust.`,
		Example: `  herma sign 22726f
  herma sign --all --key ~/.ssh/work_ed25519`,
		Args: takes(0, math.MaxInt, ""),
		RunE: func(_ *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usagef("sign needs either ids, or --all")
			}
			return a.runSign(args, file)
		},
	}
	keyFlag(cmd, &file)
	cmd.Flags().BoolVar(&all, "all", false, "every session in the store")
	return a.withJSON(cmd)
}

// signed is the outcome for one log.
type signed struct {
	ID    string `json:"id"`
	Added bool   `json:"added"`
	eventlog.Verdict
}

func (a *app) runSign(names []string, file string) error {
	a.catchUp(ingest.SignedToo)
	ids := make([]string, len(names))
	var err error
	for i, name := range names {
		if ids[i], err = a.resolve(name); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		if ids, err = a.store.IDs(); err != nil {
			return err
		}
	}
	key, err := a.signingKey(file)
	if err != nil {
		return err
	}
	ctx := interruptible()
	w, err := a.store.Lock(ctx)
	if err != nil {
		return err
	}
	defer w.Unlock()
	fingerprint := ssh.FingerprintSHA256(key.PublicKey())
	var results []signed
	var failure error
	for _, id := range ids {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		verdict, added, err := w.Sign(id, key, a.now())
		switch {
		case err != nil:
			a.err.say("herma: %s is not signed: %s", id, err)
			verdict.OK = false
			verdict.Problem = err.Error()
			failure = errReported
		case a.json:
		case added:
			a.out.line("%s %s with %s: %s, head %s", a.out.paint(green, "signed"), id, fingerprint,
				words.Plural(verdict.Events, "event"), verdict.Head.Short())
		default:
			a.out.line("%s is already signed with %s", id, fingerprint)
		}
		results = append(results, signed{id, added, verdict})
	}
	if a.json {
		return cmp.Or(a.out.json(struct {
			Fingerprint string   `json:"keyFingerprint"`
			Logs        []signed `json:"logs"`
		}{fingerprint, results}), failure)
	}
	if len(ids) == 0 {
		a.sayEmpty(&listing{})
	}
	return failure
}
