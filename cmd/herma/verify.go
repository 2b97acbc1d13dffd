package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/keys"
	"herma/internal/record/verify"
)

func (a *app) newVerify() *cobra.Command {
	var all, unfinished bool
	var signers string
	cmd := &cobra.Command{
		Use:   "verify ID|FILE... | --all",
		Short: "Check that logs are whole and unchanged",
		Long: `Recompute every hash of a session, a log file or a session folder, and compare the count and
the head with its meta.json, whose signatures are checked too. It names the first bad event, and
exits 1 if there is one. Only --signers tells a good signature from a forger's own.`,
		Example: `  herma verify --all
  herma verify 22726f
  herma verify ./events.jsonl
  herma verify 22726f --signers ~/.ssh/id_ed25519.pub`,
		Args: takes(0, math.MaxInt, ""),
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
			return a.runVerify(args, verify.Checker{Store: a.store, Trusted: trusted, Unfinished: unfinished})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every session in the store, and its earlier revisions")
	cmd.Flags().BoolVar(&unfinished, "unfinished", false, "accept a log file that has no end yet, as that of a live share")
	cmd.Flags().StringVar(&signers, "signers", "", "require a signature by one of the SSH public keys in this `FILE`")
	return a.withJSON(cmd)
}

func (a *app) isStored(name string) bool {
	_, err := a.store.Resolve(name)
	return err == nil
}

func (a *app) runVerify(names []string, checker verify.Checker) error {
	// A check must not change what it checks.
	if len(names) == 0 || slices.ContainsFunc(names, a.isStored) {
		a.catchUp(ingest.LookOnly)
	}
	var results []verify.Result
	if len(names) == 0 {
		var err error
		if results, err = checker.All(); err != nil {
			return err
		}
	}
	for _, name := range names {
		result, err := checker.Named(name)
		if err != nil {
			return a.explainNoSession(err)
		}
		results = append(results, result)
	}
	report := struct {
		OK   bool            `json:"ok"`
		Logs []verify.Result `json:"logs"`
	}{!slices.ContainsFunc(results, verify.Result.Failed), results}
	return a.result(report, report.OK, func() { a.out.verdicts(results, len(names) == 0) })
}

func (p *printer) verdicts(results []verify.Result, all bool) {
	var sound, events, failed int
	for _, r := range results {
		switch {
		case r.SetAside:
			p.line("%s %s: found damaged earlier: %s", p.paint(yellow, "set aside"), r.ID, r.Problem)
		case !r.OK:
			failed++
			p.line("%s %s: %s", p.paint(red, "FAILED"), r.ID, r.Problem)
			if r.Unfinished && !r.Untrusted {
				p.line(
					"  If it is the log of a share that is still live, 'herma verify --unfinished' checks the events that it has.",
				)
			}
		case all:
			sound, events = sound+1, events+r.Events
		default:
			p.line("%s %s: %s, head %s", p.paint(green, "ok"), r.ID, words.Plural(r.Events, "event"), r.Head)
			if r.Unfinished {
				p.field("unfinished", "it has no end, so later events may be missing")
			}
			p.signatures(r.Signatures)
			p.field("trusted", strings.Join(r.TrustedBy, ", "))
		}
	}
	damaged := slices.ContainsFunc(results, func(r verify.Result) bool { return r.Failed() && !r.Untrusted })
	switch {
	case !all:
	case failed > 0 && !damaged:
		p.line("%s of %s failed for want of a trusted signature.", words.Grouped(failed), words.Plural(len(results), "log"))
	case failed > 0:
		p.line("%s of %s failed. Where Hermes still has the session, 'herma import --thread ID' records it anew.",
			words.Grouped(failed), words.Plural(len(results), "log"))
	default:
		p.line("%s %s verified, %s", p.paint(green, "ok"), words.Plural(sound, "log"), words.Plural(events, "event"))
	}
}

func (p *printer) signatures(signatures []eventlog.Signed) {
	for _, signed := range signatures {
		p.field("signed", signed.Fingerprint+", which gives the time as "+signed.At)
	}
}
