package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/base/s3"
	"herma/internal/base/words"
	"herma/internal/record/eventlog"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/share"
	"herma/internal/share/relay"
)

const (
	// maxLog is the size of the largest log that is pulled.
	maxLog = 8 << 30
	// timeout is how long one listing or one session may take.
	timeout = 30 * time.Minute
	workers = 4
)

// The statuses that ingest lacks.
const (
	Pushed ingest.Status = "pushed"
	Pulled ingest.Status = "pulled" // and new to the store
	// Withheld is a session whose pushed share the user has revoked.
	Withheld ingest.Status = "withheld"
)

// Outcome is what became of one session.
type Outcome struct {
	ID     string        `json:"id"`
	Host   string        `json:"host"`
	Status ingest.Status `json:"status"`
	// Bytes counts those of the log that crossed the network.
	Bytes int64  `json:"bytes"`
	Link  string `json:"link,omitempty"`
	Note  string `json:"note,omitempty"`
}

// Report is what a push or a pull did. Its JSON is a contract.
type Report struct {
	// Sessions leaves out those that were unchanged, unless they have a link.
	Sessions []Outcome             `json:"sessions"`
	Statuses map[ingest.Status]int `json:"statuses"`
	Bytes    int64                 `json:"bytes"`
	Problems []string              `json:"problems"`
}

func reportOf(outcomes []Outcome) *Report {
	r := &Report{Statuses: map[ingest.Status]int{}}
	var failed []Outcome
	for _, o := range outcomes {
		if o.Status == "" { // the run was interrupted before it
			continue
		}
		r.Statuses[o.Status]++
		r.Bytes += o.Bytes
		if o.Status != ingest.Unchanged || o.Link != "" {
			r.Sessions = append(r.Sessions, o)
		}
		if o.Status == ingest.Failed {
			failed = append(failed, o)
		}
	}
	r.Problems = problemsOf(failed)
	return r
}

// problemsOf tells once of a cause for which several sessions of a host have failed.
func problemsOf(failed []Outcome) (problems []string) {
	type cause struct{ host, note string }
	counts := map[cause]int{}
	for _, o := range failed {
		counts[cause{o.Host, o.Note}]++
	}
	for _, o := range failed {
		which := "session " + o.ID
		count := counts[cause{o.Host, o.Note}]
		if count > 1 {
			which = words.Plural(count, "session")
		}
		if count > 0 {
			problems = append(problems, fmt.Sprintf("%s of %s: %s", which, o.Host, o.Note))
		}
		delete(counts, cause{o.Host, o.Note})
	}
	return problems
}

// outgoing is a session ready to be sent. Its log is not yet verified.
type outgoing struct {
	push    *pushContext
	log     *store.Log
	session *store.Session
	label   store.Label
	recheck bool
	// isAsked says that the user named this session.
	isAsked bool
}

// offer is a session that a remote holds.
type offer struct {
	// key names it for good, and stamp changes when it does. With no stamp it is always fetched.
	key, stamp    string
	host, session string
	// address is the remote's own way to find it.
	address string
}

// sender sends one session, unless the remote has it as it is. It is safe for concurrent use.
type sender func(context.Context, outgoing) (Outcome, error)

// backend is a kind of remote.
type backend interface {
	// earlierNames are those under which an earlier release pushed from this store, where they can be told.
	earlierNames() []string
	// sender finds out what the host has pushed before.
	sender(ctx context.Context, host string) (sender, error)
	offers(ctx context.Context) ([]offer, error)
	// fetch writes an offered log, taking what it can from an earlier version, which may be nil.
	// It returns the label, if there is one, and how many bytes it downloaded.
	fetch(ctx context.Context, o offer, earlier *store.Log, to io.Writer) (*store.Label, int64, error)
	// putPulse replaces a host's health, and pulses returns that of all hosts, undecoded.
	putPulse(ctx context.Context, host string, data []byte) error
	pulses(ctx context.Context) (map[string][]byte, error)
}

// Remote is a bucket or a relay, as one store sees it.
type Remote struct {
	// Name is the address without the secret of a link.
	Name string
	// IsLink says that the address is that of one share.
	IsLink bool
	// Recheck makes a push read back what a bucket holds. A relay checks its own copy.
	Recheck bool
	// IsAsked says that the user named the sessions of a push, which are then sent even if they were revoked.
	IsAsked bool
	// Prices gives the table whose costs go along. It is that of the settings unless it is set.
	Prices func() settings.Prices

	// unsent counts the sessions that the last push could not send.
	unsent   atomic.Int64
	importer *ingest.Importer
	backend  backend
	// refused holds the offers that failed, by key, under the lock of pulling.
	refused map[string]refusal
}

// Open reads an address, without connecting. What is pushed to a relay stays there for ttl.
func Open(address string, importer *ingest.Importer, getenv func(string) string, ttl time.Duration) (*Remote, error) {
	if s3.IsURL(address) {
		folder, err := s3.OpenFolder(address, getenv)
		if err != nil {
			return nil, err
		}
		return &Remote{
			Name:     strings.TrimSuffix(folder.URL(""), "/"),
			importer: importer,
			refused:  map[string]refusal{},
			backend:  bucket{folder},
		}, nil
	}
	client, link, err := relay.Locate(address)
	if err != nil {
		return nil, fmt.Errorf("%w; a bucket's is s3://BUCKET/FOLDER", err)
	}
	if link == "" { // a link may lead to a stranger's relay
		client.Token = relay.Token(getenv)
	}
	return &Remote{
		Name:     client.URL,
		IsLink:   link != "",
		importer: importer,
		refused:  map[string]refusal{},
		backend: relayed{
			client:  client,
			link:    link,
			ttl:     ttl,
			tickets: share.Tickets{Store: importer.Store, Now: importer.Now},
		},
	}, nil
}

// path is that of a file of the store's that belongs to this remote.
func (r *Remote) path(suffix string) string {
	return filepath.Join(r.importer.Store.Dir(), "remotes", eventlog.Sum([]byte(r.Name)).Short()+suffix)
}

// lock waits until no other process of this store moves sessions the same way.
func (r *Remote) lock(ctx context.Context, way string) (unlock func(), err error) {
	return fsutil.Lock(ctx, r.path("."+way+".lock"))
}

// each calls do for the numbers below n, a few at a time and each with a timeout, and returns each call's error.
// Once the remote cannot be reached it gives up, and returns the reason as fatal.
func each(ctx context.Context, n int, do func(context.Context, int) error) (errs []error, fatal error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	errs = jobs.Each(ctx, n, workers, func(i int) error {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := do(limited, i)
		stalled := errors.Is(err, context.DeadlineExceeded) && limited.Err() == nil
		if stalled || isUnreachable(err) {
			giveUp(err)
		}
		return err
	})
	return errs, context.Cause(ctx)
}

func isUnreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" || relay.IsUnauthorized(err)
}
