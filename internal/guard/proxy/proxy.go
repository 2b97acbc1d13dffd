// Package proxy is an HTTP proxy that keeps Hermes's downloads away from private and metadata addresses.
//
// It resolves each name itself and connects to the very address that it checked, so neither a
// redirect nor a second DNS answer gets past it.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"time"

	"herma/internal/guard/rules"
)

// Proxy is an http.Handler. All its fields must be set before New.
type Proxy struct {
	Policy *rules.Policy
	LookUp func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// Refused is told of each refusal.
	Refused func(host string, verdict rules.Verdict)
}

type refusal struct{ rules.Verdict }

func (r refusal) Error() string {
	return fmt.Sprintf("refused by the herma guard, rule %s: %s", r.Rule, r.Reason)
}

// New returns the proxy's handler.
func New(p Proxy) http.Handler {
	forward := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    &http.Transport{DialContext: p.connect, DisableCompression: true, IdleConnTimeout: time.Minute},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			p.tunnel(w, r)
		case r.URL.Scheme == "http" || r.URL.Scheme == "https":
			forward.ServeHTTP(w, r)
		default:
			http.Error(w, "this is a proxy for http and https addresses", http.StatusForbidden)
		}
	})
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if errors.As(err, new(refusal)) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func (p Proxy) connect(ctx context.Context, _, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	verdict := p.Policy.Host(host)
	var addresses []netip.Addr
	if verdict.Level == rules.Allow {
		addresses, err = p.LookUp(ctx, "ip", host)
	}
	for _, address := range addresses {
		if verdict.Level == rules.Allow {
			verdict = p.Policy.Address(address)
		}
	}
	if verdict.Level != rules.Allow {
		p.Refused(host, verdict)
		return nil, refusal{verdict}
	}
	for _, address := range addresses {
		var conn net.Conn
		conn, err = p.Dial(ctx, "tcp", net.JoinHostPort(address.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
	}
	return nil, cmp.Or(err, errors.New(host+" has no address"))
}

func (p Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	origin, err := p.connect(r.Context(), "tcp", r.Host)
	if err != nil {
		fail(w, err)
		return
	}
	defer origin.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		fail(w, err)
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(origin, buffered)
		// The client has no more to say. Its answer gets a while to arrive.
		_ = origin.SetReadDeadline(time.Now().Add(30 * time.Second))
	}()
	_, _ = io.Copy(client, origin)
}
