// Package serve listens on an address and serves HTTP there, in the one way that all of herma's servers do.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// An Endpoint is an address that is being listened on.
type Endpoint struct {
	net.Listener
	// Address opens the same endpoint again, and URL leads to it.
	Address, URL string
}

// Listen opens HOST:PORT. An empty host is loopback, so that every other interface has to be asked for by name.
// With a certificate it speaks TLS.
func Listen(ctx context.Context, address string, certificate *tls.Certificate) (*Endpoint, error) {
	givenHost, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	host := cmp.Or(givenHost, "127.0.0.1")
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	e := &Endpoint{Listener: listener}
	port = strconv.Itoa(e.Bound().Port)
	if name, err := os.Hostname(); err == nil && e.Bound().IP.IsUnspecified() {
		host = name
	}
	scheme := "http://"
	if certificate != nil {
		e.Listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*certificate}})
		scheme = "https://"
	}
	e.Address, e.URL = net.JoinHostPort(givenHost, port), scheme+net.JoinHostPort(host, port)
	return e, nil
}

// Bound is the address that the system has given the endpoint.
func (e *Endpoint) Bound() net.TCPAddr { return *e.Addr().(*net.TCPAddr) }

// A Server is answering requests.
type Server struct {
	// Running ends when the server is stopped, or can no longer accept connections. Every request ends with it.
	Running context.Context

	end     context.CancelCauseFunc
	server  *http.Server
	serving sync.WaitGroup
}

// Start serves the handler on the endpoints until Stop.
func Start(handler http.Handler, endpoints ...*Endpoint) *Server {
	s := &Server{}
	s.Running, s.end = context.WithCancelCause(context.Background())
	s.server = &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return s.Running },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	for _, endpoint := range endpoints {
		s.serving.Go(func() { s.end(s.server.Serve(endpoint)) })
	}
	return s
}

// Wait returns when the context ends or the server fails.
func (s *Server) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-s.Running.Done():
	}
}

// Stop closes the endpoints, and returns the reason if the server had failed before.
func (s *Server) Stop() error {
	failure := context.Cause(s.Running)
	s.end(nil)
	// Streams have ended with the context. Other answers get a moment, such as the one to a revocation.
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.server.Shutdown(grace) != nil {
		_ = s.server.Close()
	}
	s.serving.Wait()
	return failure
}
