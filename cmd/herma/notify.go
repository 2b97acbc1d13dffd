package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/finding"
	"herma/internal/base/words"
	"herma/internal/health"
	"herma/internal/health/notify"
)

func (a *app) newNotify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notify",
		Short: "Test, list and mute the alerts that 'herma up' sends",
		Long: `'herma up' sends an alert when 'herma health' would find a problem, and another when that is over.
Nothing is sent until config.yaml in herma's own folder says where to:

  notify:
    to: ['hermes:telegram', 'ntfy://ntfy.example.org/my-topic', 'https://example.org/hook', '${ALERT_URL}']
    command: /path/to/program            # gets the alert as JSON on stdin
    heartbeat: https://example.org/ping  # for a dead-man's switch
    digest: '08:00'                      # the last day, in a few lines`,
		Example: `  herma notify test
  herma notify log
  herma notify mute cron-failed:724f045ebc18 --for 2d`,
		Args: takes(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.newNotifyTest(), a.newNotifyLog(), a.newNotifyMute(), a.newNotifyUnmute())
	return cmd
}

// withNotifier is a command's RunE.
func (a *app) withNotifier(run func(*notify.Notifier, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		_, notifier, err := a.checker(a.settings().Prices)
		if err != nil {
			return err
		}
		return run(notifier, args)
	}
}

func (a *app) newNotifyTest() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "test",
		Short:   "Send a test to each route, and one heartbeat",
		Example: "  herma notify test",
		Args:    takes(0, 0, ""),
		RunE: a.withNotifier(func(n *notify.Notifier, _ []string) error {
			entry, err := n.Test(interruptible())
			if errors.Is(err, notify.ErrNoRoute) {
				return fmt.Errorf("%w in %s: see 'herma notify --help'", notify.ErrNoRoute, a.configPath())
			}
			if err != nil {
				return err
			}
			hasFailed := slices.ContainsFunc(entry.Deliveries, func(d notify.Delivery) bool { return d.State != notify.Sent })
			return a.result(entry, !hasFailed && a.settings().Notify.Err == nil, func() { a.out.deliveries(entry) })
		}),
	})
}

func (a *app) newNotifyLog() *cobra.Command {
	var limit uint
	cmd := a.withJSON(&cobra.Command{
		Use:     "log",
		Short:   "List the latest alerts, and whether they got out",
		Example: "  herma notify log\n  herma notify log --limit 0 --json",
		Args:    takes(0, 0, ""),
		RunE: a.withNotifier(func(n *notify.Notifier, _ []string) error {
			entries, err := n.Log()
			if err != nil {
				return err
			}
			entries = entries[:min(len(entries), cmp.Or(int(limit), len(entries)))]
			return a.result(entries, true, func() { a.alertLog(entries) })
		}),
	})
	cmd.Flags().UintVarP(&limit, "limit", "n", 20, "list at most `N`; 0 lists all that are kept")
	return cmd
}

func (a *app) alertLog(entries []notify.Entry) {
	if len(entries) == 0 {
		a.err.say("No alert has been sent.")
	}
	for _, entry := range entries {
		a.out.line("%s %s", a.out.paint(dim, minute(entry.Alert.At)), a.out.paint(bold, entry.Alert.Title))
		for _, f := range entry.Alert.Problems {
			a.out.field(string(f.Severity), f.Problem+" ("+f.ID+")")
		}
		for _, f := range entry.Alert.Resolved {
			a.out.field("over", f.Problem)
		}
		a.out.deliveries(entry)
	}
}

func (p *printer) deliveries(entry notify.Entry) {
	for _, d := range entry.Deliveries {
		switch {
		case d.State == notify.Sent:
			p.field("sent", p.paint(green, d.Name))
		case d.State == notify.Waiting && d.Attempts > 0:
			p.field("waiting", p.paint(red, d.Name+", after "+words.Plural(d.Attempts, "attempt")+": "+d.Error))
		case d.State == notify.Waiting:
			p.field("waiting", d.Name)
		default:
			p.field("FAILED", p.paint(red, d.Name+": "+d.Error))
		}
	}
}

// muteResult is the JSON of mute and unmute.
type muteResult struct {
	Finding string    `json:"finding"`
	Until   time.Time `json:"until,omitzero"`
}

func (a *app) newNotifyMute() *cobra.Command {
	var length string
	cmd := a.withJSON(&cobra.Command{
		Use:   "mute FINDING",
		Short: "Send no alert about one finding for a while",
		Long: `FINDING is an id from 'herma health', or the name of a check, such as cron-failed, for all its findings.
'herma health' goes on showing it.`,
		Example: "  herma notify mute platform:telegram --for 2d",
		Args:    takes(1, 1, "the id of a finding, from 'herma health'"),
		RunE: a.withNotifier(func(n *notify.Notifier, args []string) error {
			span, ok := parseSpan(length)
			if !ok || span <= 0 {
				return usagef("--for takes a time such as 30m, 12h or 2d, not %q", length)
			}
			if err := a.checkFindingName(args[0]); err != nil {
				return err
			}
			until := a.now().Add(span).Truncate(time.Second)
			if _, err := n.Mute(args[0], until); err != nil {
				return err
			}
			return a.result(muteResult{args[0], until.UTC()}, true, func() {
				a.out.line("No alert about %s is sent until %s.", args[0], minute(until))
			})
		}),
	})
	cmd.Flags().StringVar(&length, "for", "1d", "for this `TIME`, such as 30m, 12h or 2d")
	return cmd
}

// checkFindingName refuses a name that would mute nothing, and warns of one that is not found just now.
func (a *app) checkFindingName(name string) error {
	kind, _, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if !slices.Contains(health.Kinds(), kind) {
		return fmt.Errorf("%q names no finding: give an id from 'herma health', or one of %s",
			name, strings.Join(health.Kinds(), ", "))
	}
	r := cmp.Or(a.glanceAtHealth(a.settings().Prices, nil), &health.Report{})
	if name != kind && !slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return finding.Covers(name, f.ID) }) {
		a.warn("there is no finding " + name + " just now")
	}
	return nil
}

func (a *app) newNotifyUnmute() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "unmute FINDING",
		Short:   "End a mute",
		Example: "  herma notify unmute platform:telegram",
		Args:    takes(1, 1, "the name that was muted"),
		RunE: a.withNotifier(func(n *notify.Notifier, args []string) error {
			wasMuted, err := n.Mute(args[0], time.Time{})
			if err == nil && !wasMuted {
				err = fmt.Errorf("%s is not muted", args[0])
			}
			if err != nil {
				return err
			}
			return a.result(muteResult{Finding: args[0]}, true, func() { a.out.line("Alerts about %s are sent again.", args[0]) })
		}),
	})
}
