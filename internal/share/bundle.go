package share

import (
	"context"
	"errors"
	"time"

	"herma/internal/share/relay"
)

// CreateBundle uploads a debug bundle, and saves the ticket that revokes it.
func (ts Tickets) CreateBundle(ctx context.Context, client relay.Client, name string, data []byte) (*Ticket, error) {
	grant, err := client.PostBundle(ctx, data)
	if err != nil {
		return nil, err
	}
	t := &Ticket{
		Relay:       client.URL,
		WriterToken: grant.WriterToken,
		Share: Share{ID: grant.ShareID, Link: client.URL + "/d/" + grant.ShareID,
			Bundle: name, ExpiresAt: ts.Now().Add(relay.BundleTTL).UTC().Truncate(time.Millisecond)},
	}
	if err := ts.Save(t); err != nil { // a link that cannot be revoked is not left standing
		return nil, errors.Join(err, t.revoke(ctx))
	}
	return t, nil
}

func (t *Ticket) revoke(ctx context.Context) error {
	if t.Bundle != "" {
		return relay.Client{URL: t.Relay, Token: t.WriterToken}.RevokeBundle(ctx, t.ID)
	}
	return t.Writer().Revoke(ctx)
}
