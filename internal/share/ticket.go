package share

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/lists"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/share/relay"
)

const ticketVersion = 1

// Share is what may be told about a share. Its JSON is a contract.
type Share struct {
	ID        string    `json:"shareId"`
	Link      string    `json:"link"`
	Session   string    `json:"session"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Live says that the share has not been finished.
	Live bool `json:"live"`
	// Host is set if the session was pushed rather than shared.
	Host string `json:"host,omitempty"`
	// Bundle is the name of a debug bundle that is shared in place of a session.
	Bundle string `json:"bundle,omitempty"`
}

// Ticket is the right to write a share.
type Ticket struct {
	Version int `json:"version"`
	Share
	Relay       string `json:"relay"`
	WriterToken string `json:"writerToken"`
	// Database and Thread are where a live share's session grows.
	Database string `json:"database,omitempty"`
	Thread   string `json:"thread,omitempty"`
	// Next is the share that the conversation went on in.
	Next string `json:"next,omitempty"`
	// Own is set if the sharer is its own relay.
	Own *Own `json:"own,omitempty"`
	// Head and Body are where the log and its conversation ended when it was last pushed.
	Head eventlog.Hash     `json:"head,omitempty"`
	Body eventlog.Position `json:"body,omitzero"`
	// EarlierRules is set if the share is an earlier version of a pushed session, and names the rules it was redacted by.
	EarlierRules string `json:"earlierRules,omitempty"`
}

// Own is how to start a sharer's own relay again.
type Own struct {
	Folder string `json:"folder"` // a name beside the tickets
	Listen string `json:"listen"`
	Cert   string `json:"cert,omitempty"`
	Key    string `json:"key,omitempty"`
}

// Writer writes the ticket's share.
func (t *Ticket) Writer() relay.Writer { return relay.NewWriter(t.Relay, t.ID, t.WriterToken) }

// Tickets are those of one store.
type Tickets struct {
	Store *store.Store
	Now   func() time.Time
}

// Path is where a file or folder of that name lies among the tickets.
func (ts Tickets) Path(name string) string { return filepath.Join(ts.Store.Dir(), "shares", name) }

// Create makes a share on a relay for the ticket's session, and saves the ticket. The link starts
// with base, the address at which viewers reach the relay.
func (ts Tickets) Create(ctx context.Context, client relay.Client, base string, ttl time.Duration, t *Ticket) error {
	asked := ts.Now()
	grant, err := client.Create(ctx, relay.Request{TTLMs: float64(ttl.Milliseconds()), Host: t.Host})
	if err != nil {
		return err
	}
	if grant.TTLMs > 0 {
		ttl = time.Duration(min(grant.TTLMs, ttl.Milliseconds())) * time.Millisecond
	}
	t.ID = grant.ShareID
	t.Link = base + "/s/" + grant.ShareID
	t.ExpiresAt = asked.Add(ttl).UTC().Truncate(time.Millisecond)
	t.Live = true
	t.Relay, t.WriterToken = client.URL, grant.WriterToken
	return ts.Save(t)
}

// Save writes a ticket, for its owner's eyes alone.
func (ts Tickets) Save(t *Ticket) error {
	t.Version = ticketVersion
	return statefile.Save(ts.Path(t.ID+".json"), t)
}

// List returns the tickets, the first to expire first, and drops those that have expired.
// With an error it still returns those that it could read.
func (ts Tickets) List() (tickets []*Ticket, problem error) {
	entries, err := os.ReadDir(ts.Path(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var expired []*Ticket
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), ".json")
		if !ok {
			continue
		}
		switch t, err := ts.read(id); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			problem = errors.Join(problem, err)
		case ts.Now().Before(t.ExpiresAt):
			tickets = append(tickets, t)
		default:
			expired = append(expired, t)
		}
	}
	for _, t := range expired { // the shares of one conversation expire together
		problem = errors.Join(problem, ts.Drop(t), ts.DropRelay(t.Own))
	}
	slices.SortStableFunc(tickets, func(a, b *Ticket) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
	return tickets, problem
}

func (ts Tickets) read(id string) (*Ticket, error) {
	t, path := new(Ticket), ts.Path(id+".json")
	err := statefile.Load(path, t, &t.Version, ticketVersion)
	if err == nil && (t.ID != id || t.Own != nil && !store.ValidID(t.Own.Folder)) {
		err = fmt.Errorf("%s: it is not the ticket of this share", path)
	}
	return t, err
}

// Has reports whether the ticket is saved, and has not been dropped.
func (ts Tickets) Has(t *Ticket) bool {
	_, err := ts.read(t.ID)
	return err == nil
}

// Named picks tickets by a link, or by a unique start or end of a share's or a session's id.
// A session may have several.
func Named(tickets []*Ticket, name string) ([]*Ticket, error) {
	if _, id, err := relay.Locate(name); err == nil && id != "" {
		name = id
	}
	var ids []string
	for _, t := range tickets {
		if t.Link == strings.TrimSpace(name) {
			name = t.ID
		}
		ids = append(ids, t.ID, t.Session)
	}
	id, err := store.Match(name, lists.Distinct(ids))
	if errors.Is(err, store.ErrNoSession) {
		err = fmt.Errorf("no share matches %q: 'herma share --list' lists them", name)
	}
	return slices.DeleteFunc(slices.Clone(tickets), func(t *Ticket) bool { return t.ID != id && t.Session != id }), err
}

// Hold makes this process the share's only writer, until release is called.
func (ts Tickets) Hold(t *Ticket) (release func(), err error) {
	return fsutil.LockOrRefuse(ts.Path(t.ID+".lock"), fmt.Errorf("another herma is still sharing %s", t.Link))
}

// Drop forgets a share.
func (ts Tickets) Drop(t *Ticket) error {
	_ = os.Remove(ts.Path(t.ID + ".lock")) // Windows refuses while a sharer holds it
	return os.RemoveAll(ts.Path(t.ID + ".json"))
}

// OfRelay returns the tickets of a sharer's own relay, the latest last.
func (ts Tickets) OfRelay(own *Own) (tickets []*Ticket) {
	entries, _ := os.ReadDir(ts.Path(""))
	for _, entry := range entries {
		id, isTicket := strings.CutSuffix(entry.Name(), ".json")
		t, err := ts.read(id)
		if !isTicket || err != nil || t.Own == nil || t.Own.Folder != own.Folder {
			continue
		}
		if t.Next == "" {
			tickets = append(tickets, t)
		} else {
			tickets = slices.Insert(tickets, 0, t)
		}
	}
	return tickets
}

// DropRelay deletes a sharer's own relay, if there is one, with its tickets.
func (ts Tickets) DropRelay(own *Own) (err error) {
	if own == nil {
		return nil
	}
	for _, t := range ts.OfRelay(own) {
		err = errors.Join(err, ts.Drop(t))
	}
	return errors.Join(err, os.RemoveAll(ts.Path(own.Folder)))
}

// Revoke deletes a share from its relay, with those that its page leads on to, and returns them.
// A sharer that is its own relay loses all of its links.
func (ts Tickets) Revoke(ctx context.Context, t *Ticket) (revoked []Share, err error) {
	if t.Own != nil {
		return ts.revokeOwn(ctx, t.Own)
	}
	for err == nil {
		if err := t.revoke(ctx); err != nil {
			return revoked, err
		}
		if err := ts.Drop(t); err != nil {
			return revoked, err
		}
		revoked = append(revoked, t.Share)
		t, err = ts.read(t.Next)
	}
	return revoked, fsutil.IgnoreMissing(err)
}

func (ts Tickets) revokeOwn(ctx context.Context, own *Own) (revoked []Share, err error) {
	running := relay.InUse(ts.Path(own.Folder))
	for _, t := range ts.OfRelay(own) {
		if running {
			if err := t.Writer().Revoke(ctx); err != nil {
				return revoked, err
			}
		}
		if err := ts.Drop(t); err != nil {
			return revoked, err
		}
		revoked = append(revoked, t.Share)
	}
	if running { // it deletes its folder as it stops
		return revoked, nil
	}
	return revoked, ts.DropRelay(own)
}
