package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"herma/internal/base/lists"
	"herma/internal/base/s3"
	"herma/internal/base/words"
	"herma/internal/record/ingest"
	"herma/internal/record/secrets"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/share/fleet"
	"herma/internal/share/relay"
)

const remoteHelp = `REMOTE is s3://BUCKET/FOLDER, with the keys in $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, or the
address of a relay, with its token in $` + relay.TokenVariable + `.`

type pushOptions struct {
	host    string
	since   time.Time
	ttl     time.Duration
	recheck bool
}

func (a *app) newPush() *cobra.Command {
	var o pushOptions
	cmd := &cobra.Command{
		Use:   "push [ID] REMOTE",
		Short: "Send the record, or one session, to a bucket or a relay",
		Long: `Send what the remote lacks of one recorded session, or of all that were not pulled.
A log that does not verify is not sent. On a relay, each session gets a link.

` + remoteHelp,
		Example: `  herma push s3://BUCKET/fleet
  herma push 22726f https://relay.example.com`,
		Args: takes(1, 2, "a REMOTE, such as s3://BUCKET/fleet"),
		RunE: func(_ *cobra.Command, args []string) error { return a.runPush(&o, args) },
	}
	hostFlag(cmd, &o.host)
	cmd.Flags().Var(moment{&o.since, a.now}, "since", "only sessions active since then: 7d, 12h or 2026-03-01")
	cmd.Flags().BoolVar(&o.recheck, "recheck", false, "read back what the bucket holds, and send again what is lost or damaged")
	ttlFlag(cmd, &o.ttl, relay.MaxTTL)
	return a.withJSON(cmd)
}

func hostFlag(cmd *cobra.Command, host *string) {
	cmd.Flags().StringVar(host, "host", "", "push under this `NAME` (default: the machine's host name)")
}

// hostName checks the name that was given, or finds the machine's.
func hostName(given string) (string, error) {
	own, _ := os.Hostname()
	host := cmp.Or(given, own)
	if !store.ValidHost(host) {
		return "", usagef("%q cannot name a host: give --host up to 100 letters, digits, dots, dashes and underscores, "+
			"other than %q", host, store.LocalHost)
	}
	return host, nil
}

func (a *app) remote(address string, ttl time.Duration) (*fleet.Remote, error) {
	r, err := fleet.Open(address, a.importer(), a.getenv, ttl)
	if err != nil && !s3.IsURL(address) {
		err = usageError{err}
	}
	return r, err
}

func (a *app) runPush(o *pushOptions, args []string) error {
	host, err := hostName(o.host)
	if err != nil {
		return err
	}
	to, err := a.remote(args[len(args)-1], o.ttl)
	if err != nil {
		return err
	}
	ctx := interruptible()
	a.catchUp(ingest.Unsigned)
	// The catch-up above gives up on a busy store. This import of no database waits for it, and takes new secrets out.
	homes, err := a.homes()
	if err != nil {
		return err
	}
	if _, _, err := secrets.ForPublishing(a.store, homes); err != nil {
		return err
	}
	stored, _ := a.store.List()
	swept, err := a.importer().Import(ctx, nil, secrets.Homes(homes, stored), ingest.Options{})
	if err != nil {
		return err
	}
	if swept.Unswept {
		return a.sayProblems(swept)
	}
	sayEach(a.err, "herma: warning: %s", swept.Warnings)
	var ids []string
	var unreadable []error
	if len(args) == 2 {
		id, err := a.resolve(args[0])
		if err != nil {
			return err
		}
		if store.IsRevision(id) {
			return usagef("an earlier revision cannot be pushed: 'herma share %s' gives it a link", id)
		}
		ids = []string{id}
	} else {
		var own []*store.Session
		own, unreadable = fleet.Own(a.store)
		for _, session := range own {
			if !session.Summary.LastAt.Before(o.since) {
				ids = append(ids, session.ID)
			}
		}
	}
	to.Recheck, to.IsAsked = o.recheck, len(args) == 2
	if len(ids) == 0 {
		a.err.say("herma: nothing to push: 'herma import' records sessions, and a pulled one is pushed only by its id")
	}
	report, err := to.Push(ctx, host, ids)
	if err != nil {
		return err
	}
	report.Problems = append(report.Problems, lists.Map(unreadable, error.Error)...)
	// A push of one session is for showing it, and says nothing of this host.
	if len(args) == 1 {
		if err := a.pushHealth(ctx, to, host); err != nil {
			a.warn("this host's health was not pushed: " + err.Error())
		}
	}
	return a.printMoved(report)
}

func (a *app) pushHealth(ctx context.Context, to *fleet.Remote, host string) error {
	checked := a.glanceAtHealth(settings.Load(a.store.Dir()).Prices, nil)
	if checked == nil {
		return nil
	}
	return to.SendPulse(ctx, host, checked.Pulse(), 0)
}

func (a *app) newPull() *cobra.Command {
	var session string
	cmd := &cobra.Command{
		Use:   "pull LINK|REMOTE",
		Short: "Take in a shared session, or what other machines have pushed",
		Long: `Fetch what is new, verify it, and only then store it, byte for byte and with its signatures.
A session that is recorded on this machine is never replaced.

` + remoteHelp,
		Example: `  herma pull https://relay.example.com/s/LINK
  herma pull s3://BUCKET/fleet`,
		Args: takes(1, 1, "a link, or a REMOTE such as s3://BUCKET/fleet"),
		RunE: func(_ *cobra.Command, args []string) error {
			from, err := a.remote(args[0], 0)
			if err != nil {
				return err
			}
			ctx := interruptible()
			report, err := from.Pull(ctx, session)
			if err != nil {
				return err
			}
			if err := from.FetchPulses(ctx); err != nil {
				a.warn("the health of the hosts was not pulled: " + err.Error())
			}
			a.warnOfUnsent()
			if len(report.Statuses) == 0 {
				a.err.say("herma: nothing has been pushed to %s", from.Name)
			}
			return a.printMoved(report)
		},
	}
	cmd.Flags().StringVar(&session, "thread", "", "only the session with this `ID`, even if it was removed")
	return a.withJSON(cmd)
}

func (a *app) warnOfUnsent() {
	hosts, _ := a.store.Hosts() // health reports the error
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if unsent := hosts[name].Unsent; unsent > 0 {
			a.warn(name + " could not push " + words.Plural(unsent, "session") + ", which the totals here lack")
		}
	}
}

var syncStatuses = []statusName{
	{fleet.Pushed, "pushed"},
	{fleet.Pulled, "verified and pulled"},
	{ingest.Extended, "brought up to date"},
	{ingest.Revised, "revised, with the earlier revision kept"},
	{ingest.Kept, "kept as it was"},
	{ingest.Unchanged, "up to date already"},
	{ingest.Removed, "removed earlier (--thread ID brings one back)"},
	{fleet.Withheld, "revoked earlier (a push by its id publishes one again)"},
	{ingest.Failed, "failed"},
}

// moved says what a push or a pull did to how many sessions.
func moved(r *fleet.Report) string {
	if r.Bytes > 0 && len(r.Statuses) > 0 {
		return countStatuses(r.Statuses, syncStatuses) + " (" + words.ByteSize(r.Bytes) + ")"
	}
	return countStatuses(r.Statuses, syncStatuses)
}

func (a *app) printMoved(r *fleet.Report) error {
	const most = 9
	problems := &ingest.Report{Problems: r.Problems}
	if more := len(r.Problems) - most; more > 1 {
		problems.Problems = append(slices.Clone(r.Problems[:most]),
			"and "+words.Plural(more, "more problem")+"; --json lists them all")
	}
	if a.json {
		return cmp.Or(a.out.json(r), a.sayProblems(problems))
	}
	a.out.lineIn(bold, moved(r))
	for _, session := range r.Sessions {
		if session.Link != "" {
			a.out.line("  %s  %s", session.ID, session.Link)
		} else if len(r.Sessions) == 1 && session.Status != ingest.Failed {
			a.out.field("session", session.ID)
		}
		if session.Note != "" && session.Status != ingest.Failed {
			a.out.field("note", session.ID+": "+session.Note)
		}
	}
	_ = a.out.flush()
	return a.sayProblems(problems)
}
