package share

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"herma/internal/base/serve"
	"herma/internal/share/relay"
	"herma/internal/view/viewer"
)

// Hosting is a share that the sharer serves itself, on a relay for that one conversation.
type Hosting struct {
	// Public is where viewers connect. Cert and Key are the files of its certificate, if it has one.
	Public    *serve.Endpoint
	Cert, Key string
	// Ticket is the share to resume. If it is nil, a new one is made of Source, which lasts for TTL.
	Ticket *Ticket
	Source Source
	TTL    time.Duration
	// Linger is called once the share is finished. The link works until it returns.
	Linger func(*Ticket) error
}

// Host runs the relay and shares on it. When stop ends, the share is finished. It returns the last ticket.
func (s *Sharer) Host(stop context.Context, h Hosting) (*Ticket, error) {
	// The sharer connects through a second, plain endpoint, since it may not trust the certificate or know the name.
	private, err := serve.Listen(stop, "127.0.0.1:0", nil)
	if err != nil {
		return nil, err
	}
	defer private.Close()
	if s.Own == nil {
		s.Own = &Own{Folder: "relay-" + viewer.NewToken(), Listen: h.Public.Address, Cert: h.Cert, Key: h.Key}
	}
	s.Client = relay.Client{URL: private.URL, Token: viewer.NewToken()}
	s.Base = h.Public.URL
	tickets := s.Tickets()
	limits := relay.DefaultLimits()
	limits.Events, limits.Bytes = math.MaxInt, math.MaxInt64 // the disk is the sharer's own
	options := relay.Options{Dir: tickets.Path(s.Own.Folder), Token: s.Client.Token, Limits: limits, Now: s.Importer.Now}
	options.IsSharers = true
	server, err := relay.Serve(options, s.Warn, h.Public, private)
	if err != nil {
		return nil, err
	}
	ticket, err := s.shareHosted(server.Running, stop, h)
	err = cmp.Or(server.Stop(), err)
	if err == nil || errors.Is(err, ErrGone) || !tickets.Has(ticket) {
		err = cmp.Or(tickets.DropRelay(s.Own), err)
	}
	return ticket, err
}

func (s *Sharer) shareHosted(ctx, stop context.Context, h Hosting) (ticket *Ticket, err error) {
	ticket = h.Ticket
	// The private endpoint has a new port each time.
	for _, earlier := range s.Tickets().OfRelay(s.Own) {
		earlier.Relay = s.Client.URL
		if err := s.Tickets().Save(earlier); err != nil {
			return ticket, err
		}
	}
	if ticket != nil {
		ticket.Relay = s.Client.URL
	} else if ticket, err = s.Create(stop, h.Source, h.TTL); err != nil {
		return ticket, err
	}
	if !ticket.Live {
		s.Started(ticket.Share)
	} else if ticket, err = s.Run(ctx, stop, ticket); err != nil {
		return ticket, err
	}
	return ticket, h.Linger(ticket)
}
