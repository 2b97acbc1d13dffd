package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/share"
	"herma/internal/share/relay"
)

type shareOptions struct {
	exposure
	thread, relay                  string
	ttl                            time.Duration
	finished, resume, revoke, list bool
}

func (a *app) newShare() *cobra.Command {
	var o shareOptions
	cmd := &cobra.Command{
		Use:   "share ID|state.db",
		Short: "Print a link at which others can watch a session",
		Long: `Share a recorded session, or the latest one of a database. One that Hermes has not closed is shared
live, with its totals held back, until Hermes closes it or you press Ctrl-C. Whoever has the link can
read the session and leave messages, which are printed here and never reach the agent.

With no --relay, herma serves the link itself for as long as it runs.
A relay that needs a token gets it from $` + relay.TokenVariable + `.`,
		Example: `  herma share 22726f
  herma share ~/.hermes/state.db --relay https://relay.example.com --ttl 2h
  herma share --resume
  herma share --revoke 22726f`,
		Args: takes(0, 1, ""),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.Join(args, "")
			if err := o.check(cmd, name); err != nil {
				return err
			}
			switch {
			case o.list:
				return a.listShares()
			case o.revoke:
				return a.revokeShares(name)
			}
			return a.runShare(&o, name)
		},
	}
	cmd.Flags().StringVar(&o.thread, "thread", "", "share the database's session with this `ID`")
	cmd.Flags().StringVar(&o.relay, "relay", "", "share on the relay at this `URL`")
	ttlFlag(cmd, &o.ttl, relay.DefaultTTL)
	cmd.Flags().BoolVar(&o.finished, "finished", false, "share the session as it stands, even if Hermes has not closed it")
	cmd.Flags().BoolVar(&o.resume, "resume", false, "go on with a share that was cut off, under the same link")
	cmd.Flags().BoolVar(&o.revoke, "revoke", false, "delete a share, named by its link, its id or its session")
	cmd.Flags().BoolVar(&o.list, "list", false, "list the shares that have not expired")
	o.flags(cmd, "127.0.0.1:0")
	return a.withJSON(cmd)
}

func (o *shareOptions) check(cmd *cobra.Command, name string) error {
	given := func(names ...string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !cmd.Flags().Changed(name) })
	}
	modes, own := given("resume", "revoke", "list"), given(exposureFlagNames...)
	all := slices.Concat(modes, given("thread", "relay", "ttl", "finished"), own)
	switch {
	case len(modes) > 0 && len(all) > 1:
		return usagef("--%s does not go with --%s", all[0], all[1])
	case o.relay != "" && len(own) > 0:
		return usagef("--%s is for serving the link from here, so it does not go with --relay", own[0])
	case o.list && name != "":
		return usagef("--list does not take the argument %q", name)
	case name == "" && o.revoke:
		return usagef("--revoke needs a link, or the id of a share or a session")
	case name == "" && len(modes) == 0 && o.thread == "":
		return usagef("share needs the id of a session, or a state.db")
	}
	return nil
}

func (a *app) runShare(o *shareOptions, name string) error {
	stop := interruptible()
	s := a.sharer()
	var ticket *share.Ticket
	var source share.Source
	var err error
	switch {
	case o.resume:
		ticket, err = s.Tickets().Resumable(name)
		if err == nil {
			s.Own, o.relay = ticket.Own, ticket.Relay
		}
	case name == "":
		source, err = s.Find(stop, o.thread, "")
	default:
		source, err = s.Find(stop, name, o.thread)
	}
	if err != nil {
		return err
	}
	if o.finished {
		source.Thread = nil
	}
	if o.relay == "" || s.Own != nil {
		return a.shareFromHere(stop, o, s, source, ticket)
	}
	if s.Client, err = a.relayClient(o.relay); err != nil {
		return err
	}
	s.Base = s.Client.URL
	if ticket == nil {
		if ticket, err = s.Create(stop, source, o.ttl); err != nil {
			return err
		}
	}
	ctx, done := a.whileFinishing(s.Client.URL)
	ticket, err = s.Run(ctx, stop, ticket)
	done()
	if errors.Is(err, context.Canceled) {
		err = errors.New("the share was not finished, and its link still works")
	}
	return a.shareEnded(s, ticket, err)
}

// whileFinishing says, after Ctrl-C, what herma is waiting for. The context ends at a second Ctrl-C.
func (a *app) whileFinishing(relay string) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		for _, then := range []func(){
			func() { a.sayLocked("Finishing the share on %s. Ctrl-C again leaves it unfinished.", relay) }, cancel,
		} {
			select {
			case <-signals:
				then()
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel()
	}
}

// shareEnded tells the user how a share's run ended.
func (a *app) shareEnded(s *share.Sharer, t *share.Ticket, err error) error {
	if errors.Is(err, share.ErrGone) {
		a.err.say("The share was revoked or has expired.")
		return nil
	}
	if err != nil && s.Tickets().Has(t) {
		return fmt.Errorf("%w\n'herma share --resume %s' goes on with the share, and --revoke deletes it", err, t.ID)
	}
	return err
}

// shareLine is a line of "share --json".
type shareLine struct {
	Type string `json:"type"`
	*share.Share
	*relay.Message
	Events   int           `json:"events,omitzero"`
	HeadHash eventlog.Hash `json:"headHash,omitempty"`
}

func (a *app) sharer() *share.Sharer {
	tell := func(line shareLine, inWords func()) {
		a.logging.Lock()
		defer a.logging.Unlock()
		if a.json {
			_ = a.out.jsonLine(line) // the last flush reports a failure
		} else {
			inWords()
		}
	}
	return &share.Sharer{Importer: a.importer(), Homes: a.homes,
		Started: func(s share.Share) {
			tell(shareLine{Type: "link", Share: &s}, func() {
				a.out.say("%s", s.Link)
				a.err.say("Whoever has that link can read session %s until %s.", s.Session, minute(s.ExpiresAt))
				if s.Live {
					a.err.say("It is live, and viewers' messages appear here. Ctrl-C sends the totals and finishes it.")
				}
			})
		},
		Finished: func(s share.Share, at eventlog.Position) {
			tell(shareLine{Type: "finished", Share: &s, Events: at.Events, HeadHash: at.Head}, func() {
				a.err.say("The share is finished: %s, head %s.", words.Plural(at.Events, "event"), at.Head.Short())
			})
		},
		// Every line of a message is marked, so that none can pass for herma's own.
		Heard: func(m relay.Message) {
			tell(shareLine{Type: "message", Message: &m}, func() {
				a.err.line("%s viewer %s writes:", a.err.paint(dim, a.now().Format(time.TimeOnly)),
					a.err.paint(cyan, fmt.Sprintf("%q", m.Name)))
				for _, line := range messageLines(m.Text, a.err.width()) {
					a.err.line("  | %s", line)
				}
				_ = a.err.flush()
			})
		},
		Warn: a.warn,
	}
}

// messageLines wraps a message so that the terminal never does, even if every character is a wide one.
func messageLines(text string, width int) (lines []safe) {
	room := math.MaxInt
	if width > 0 {
		room = max(10, width-5)
	}
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		var line []rune
		used := 0
		for _, r := range sprintf("%s", paragraph) {
			columns := 1
			if r >= 0x1100 {
				columns = 2
			}
			used += columns
			if used > room {
				lines = append(lines, safe(line))
				line = nil
				used = columns
			}
			line = append(line, r)
		}
		if len(line) > 0 { // blank ones could push what came before off the screen
			lines = append(lines, safe(line))
		}
	}
	return lines
}
