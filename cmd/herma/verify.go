package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/keys"
	"herma/internal/record/store"
)

// verified is the verdict on one log.
type verified struct {
	ID string `json:"id"` // or the path
	eventlog.Verdict
	// SetAside marks a revision that is kept because it was found damaged. It fails no check of the store.
	SetAside bool `json:"setAside,omitzero"`
	// TrustedBy names the keys of --signers that signed it.
	TrustedBy []string `json:"trustedBy,omitempty"`
	untrusted bool
}

// require fails a log that none of the keys has signed.
func (r *verified) require(trusted keys.Trusted) {
	var others []string
	for _, signed := range r.Signatures {
		if name, ok := trusted[signed.Fingerprint]; ok {
			r.TrustedBy = append(r.TrustedBy, cmp.Or(name, signed.Fingerprint))
		} else {
			others = append(others, signed.Fingerprint)
		}
	}
	r.untrusted = r.OK && len(r.TrustedBy) == 0
	switch {
	case !r.untrusted:
	case len(others) == 0 && strings.HasSuffix(r.ID, ".jsonl"):
		r.OK, r.Problem = false, "it is not signed, or came without its meta.json, which 'herma pull LINK' fetches too"
	case len(others) == 0:
		r.OK, r.Problem = false, "it is not signed"
	default:
		r.OK = false
		r.Problem = "no trusted key signed it, only " + strings.Join(others, " and ")
	}
}

func (a *app) newVerify() *cobra.Command {
	var all, asJSON bool
	var signers string
	cmd := &cobra.Command{
		Use:   "verify ID|FILE... | --all",
		Short: "Check that logs are whole and unchanged",
		Long: `Recompute every hash of a session, a log file or a session folder, and compare the count and
the head with its meta.json, whose signatures are checked too. It names the first bad event, and
exits 1 if there is one. Only --signers tells a good signature from a forger's own.`,
		Example: "  herma verify --all\n  herma verify 22726f\n  herma verify ./events.jsonl\n  herma verify 22726f --signers ~/.ssh/id_ed25519.pub",
		Args:    takes(0, math.MaxInt, ""),
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usagef("verify needs either ids and files, or --all")
			}
			var trusted keys.Trusted
			if cmd.Flags().Changed("signers") { // an unset shell variable must not switch the check off
				var err error
				if trusted, err = keys.ReadTrusted(signers); err != nil {
					return fmt.Errorf("--signers: %w", err)
				}
			}
			return a.runVerify(args, trusted, asJSON)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every session in the store, and its earlier revisions")
	cmd.Flags().StringVar(&signers, "signers", "", "require a signature by one of the SSH public keys in this `FILE`")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func verdictOn(name string, log *store.Log, err error) verified {
	if err != nil {
		return verified{ID: name, Verdict: eventlog.Verdict{Problem: err.Error()}}
	}
	defer log.Close()
	return verified{ID: name, Verdict: log.Verify()}
}

func verifyNamed(st *store.Store, name string) (verified, error) {
	id, err := resolve(st, name)
	if _, statErr := os.Stat(name); id != name && (statErr == nil || strings.ContainsAny(name, `/\`)) {
		log, err := store.OpenPath(name)
		return verdictOn(name, log, err), nil
	}
	if err != nil {
		return verified{}, err
	}
	log, err := st.Open(id)
	return verdictOn(id, log, err), nil
}

func isStored(st *store.Store, name string) bool {
	_, err := st.Resolve(name)
	return err == nil
}

func verifyStore(st *store.Store) (results []verified, err error) {
	setAside := map[string]bool{}
	sessions, _ := st.List() // what cannot be listed fails below
	for _, session := range sessions {
		for _, note := range session.Notes {
			setAside[note.Damaged] = true
		}
	}
	ids, err := st.IDs()
	for _, session := range ids {
		for _, id := range append([]string{session}, st.Revisions(session)...) {
			log, err := st.Open(id)
			result := verdictOn(id, log, err)
			result.SetAside = id != session && setAside[id] && !result.OK
			results = append(results, result)
		}
	}
	return results, err
}

func (a *app) runVerify(names []string, trusted keys.Trusted, asJSON bool) error {
	st, err := a.store()
	if err != nil {
		return err
	}
	// A check must not change what it checks.
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return isStored(st, name) }) {
		a.catchUp(st, ingest.LookOnly)
	}
	var results []verified
	if len(names) == 0 {
		if results, err = verifyStore(st); err != nil {
			return err
		}
	}
	for _, name := range names {
		result, err := verifyNamed(st, name)
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	for i := range results {
		// --all asks it of the sessions: a revision may date from before there was a key.
		if trusted != nil && (len(names) > 0 || !strings.Contains(results[i].ID, "@")) {
			results[i].require(trusted)
		}
	}
	failed := len(slices.DeleteFunc(slices.Clone(results), func(r verified) bool { return r.OK || r.SetAside }))
	if asJSON {
		err = a.out.json(struct {
			OK   bool       `json:"ok"`
			Logs []verified `json:"logs"`
		}{failed == 0, results})
	} else {
		a.out.verdicts(results, len(names) == 0, failed)
	}
	if err == nil && failed > 0 {
		return errReported
	}
	return err
}

func (p *printer) verdicts(results []verified, all bool, failed int) {
	sound, events := 0, 0
	for _, r := range results {
		switch {
		case r.SetAside:
			p.line("%s %s: found damaged earlier: %s", p.paint(yellow, "set aside"), r.ID, r.Problem)
		case !r.OK:
			p.line("%s %s: %s", p.paint(red, "FAILED"), r.ID, r.Problem)
		case all:
			sound, events = sound+1, events+r.Events
		default:
			p.line("%s %s: %s, head %s", p.paint(green, "ok"), r.ID, words.Plural(r.Events, "event"), r.Head)
			p.signatures(r.Signatures)
			p.field("trusted", strings.Join(r.TrustedBy, ", "))
		}
	}
	damaged := slices.ContainsFunc(results, func(r verified) bool { return !r.OK && !r.SetAside && !r.untrusted })
	switch {
	case !all:
	case failed > 0 && !damaged:
		p.line("%s of %s failed for want of a trusted signature.", words.Grouped(failed), words.Plural(len(results), "log"))
	case failed > 0:
		p.line("%s of %s failed. Where Hermes still has the session, 'herma import --thread ID' records it anew.", words.Grouped(failed), words.Plural(len(results), "log"))
	default:
		p.line("%s %s verified, %s", p.paint(green, "ok"), words.Plural(sound, "log"), words.Plural(events, "event"))
	}
}

func (p *printer) signatures(signatures []eventlog.Signed) {
	for _, signed := range signatures {
		p.field("signed", signed.Fingerprint+", which gives the time as "+signed.At)
	}
}
