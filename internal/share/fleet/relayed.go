package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/share"
	"herma/internal/share/relay"
)

// relayed is a relay, on which each pushed session is a finished share. With a link, it is that share alone.
type relayed struct {
	client  relay.Client
	link    string
	ttl     time.Duration
	tickets share.Tickets
}

func (r relayed) offers(ctx context.Context) (offers []offer, err error) {
	if r.link != "" {
		return r.linked(ctx)
	}
	pushed, err := r.client.Pushed(ctx)
	for _, p := range pushed {
		if store.ValidHost(p.Host) && store.ValidID(p.ShareID) {
			key := eventlog.Sum([]byte(p.ShareID)).Short()
			offers = append(offers, offer{key: key, stamp: p.Stamp, host: p.Host, session: p.Session, address: p.ShareID})
		}
	}
	return offers, err
}

// linked files a link's session under the relay's name. Anyone can make a share, so it may not
// claim to be one of the fleet's machines.
func (r relayed) linked(ctx context.Context) ([]offer, error) {
	o := offer{key: "link", session: "in the link", address: r.link, host: "relay"}
	if u, err := url.Parse(r.client.URL); err == nil && store.ValidHost("relay-"+u.Hostname()) {
		o.host = "relay-" + u.Hostname()
	}
	label, err := r.client.Label(ctx, r.link)
	if label != nil {
		if meta, err := label.Check(); err == nil && store.ValidID(meta.SessionID) {
			o.session = meta.SessionID
		}
	}
	return []offer{o}, err
}

// errNotExtension says that a log does not go on from the earlier version, so all of it is needed.
var errNotExtension = errors.New("the log does not go on from the stored one")

func (r relayed) fetch(ctx context.Context, o offer, earlier *store.Log, to io.Writer,
) (label *store.Label, size int64, err error) {
	if label, err = r.client.Label(ctx, o.address); err != nil {
		return nil, 0, err
	}
	var from int64
	if earlier != nil {
		from = earlier.Body().Bytes
	}
	rest, from, err := r.client.Download(ctx, o.address, from)
	if err != nil {
		return nil, 0, err
	}
	defer rest.Close()
	limited := &io.LimitedReader{R: rest, N: maxLog}
	var whole io.Reader = limited
	if from > 0 {
		whole = io.MultiReader(io.LimitReader(earlier.Reader(), from), limited)
	}
	// Checked on the way, a relay that sends nonsense is not listened to for long.
	var verifier eventlog.Verifier
	sound := true
	for line, err := range eventlog.Lines(io.TeeReader(whole, to)) {
		if err != nil {
			return nil, 0, fmt.Errorf("download from %s: %w", r.client.URL, err)
		}
		sound = verifier.Add(line, nil)
		if !sound {
			break
		}
	}
	size, verdict := maxLog-limited.N, verifier.Finish(nil)
	switch {
	case !sound && from > 0:
		return nil, size, errNotExtension
	case !sound:
		return nil, size, fmt.Errorf("not stored, for it does not verify: %w", verdict.Err())
	case label == nil && !verdict.OK && r.link != "":
		return nil, size, errors.New("not stored, for it has no end: the share is still live, or was cut short")
	case r.link == "" && (label == nil || !strings.Contains(label.Meta, string(verdict.Head))):
		return nil, size, fmt.Errorf("not stored, for it is not the log that the relay listed: %w", fs.ErrNotExist)
	}
	return label, size, nil
}
