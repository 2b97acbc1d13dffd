// Package stall gives HTTP connections a deadline on progress, so that a transfer may take as long as it needs and a
// silent peer is still given up.
package stall

import (
	"context"
	"net"
	"net/http"
	"os"
	"time"
)

// Limit makes the transport's connections fail once no byte has moved either way for the duration.
func Limit(transport *http.Transport, silence time.Duration) {
	dialer := net.Dialer{Timeout: silence}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watched{conn, silence}, nil
	}
	// HTTP/2 reads on while the caller is busy, so a slow caller would look like a silent peer.
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	if transport.TLSClientConfig != nil {
		transport.TLSClientConfig.NextProtos = nil
	}
	transport.IdleConnTimeout = silence / 2
}

// watched moves both deadlines at each call, because the read of the answer is waiting throughout an upload.
type watched struct {
	net.Conn
	silence time.Duration
}

func (c watched) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write sends in pieces, so that each piece that is taken counts as progress.
func (c watched) Write(p []byte) (written int, err error) {
	const piece = 32 << 10
	for written < len(p) && err == nil {
		deadline := time.Now().Add(c.silence)
		if err := c.SetDeadline(deadline); err != nil {
			return written, err
		}
		var n int
		n, err = c.Conn.Write(p[written:min(len(p), written+piece)])
		written += n
		if err != nil && time.Now().After(deadline) { // the read may have timed out first, and had the connection closed
			err = os.ErrDeadlineExceeded
		}
	}
	return written, err
}
