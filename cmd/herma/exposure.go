package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

// exposure is the flags that say who can reach a relay.
type exposure struct {
	listen, cert, key string
	insecure          bool
}

var exposureFlagNames = []string{"listen", "cert", "key", "insecure"}

func (e *exposure) flags(cmd *cobra.Command, listen string) {
	cmd.Flags().StringVar(&e.listen, "listen", listen, "serve on this `ADDR`")
	cmd.Flags().StringVar(&e.cert, "cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	cmd.Flags().StringVar(&e.key, "key", "", "the PEM `FILE` with the certificate's key")
	cmd.Flags().BoolVar(&e.insecure, "insecure", false, "serve plain HTTP beyond loopback, where anyone on the way can read the links")
}

// door is an address that is being listened on.
type door struct {
	listener net.Listener
	// address opens the same door again, and url leads to it.
	address, url string
	loopback     bool
}

func (d *door) close() { _ = d.listener.Close() }

func (e *exposure) open(ctx context.Context) (*door, error) {
	if (e.cert == "") != (e.key == "") {
		return nil, usagef("--cert and --key go together")
	}
	host, _, err := net.SplitHostPort(e.listen)
	if err != nil {
		return nil, usagef("--listen takes HOST:PORT, such as 127.0.0.1:7717, not %q", e.listen)
	}
	d := &door{loopback: host == "" || host == "localhost" || net.ParseIP(host).IsLoopback()}
	if !d.loopback && e.cert == "" && !e.insecure {
		return nil, usagef("%s is beyond loopback, where links and tokens must not travel in plain HTTP: add --cert and --key, or --insecure", e.listen)
	}
	var certificate tls.Certificate
	if e.cert != "" {
		if certificate, err = tls.LoadX509KeyPair(e.cert, e.key); err != nil {
			return nil, fmt.Errorf("--cert %s and --key %s: %w", e.cert, e.key, err)
		}
	}
	if d.listener, err = listen(ctx, e.listen); err != nil {
		return nil, err
	}
	bound, scheme := d.listener.Addr().(*net.TCPAddr), "http://"
	d.address = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	if e.cert != "" {
		d.listener = tls.NewListener(d.listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
		scheme = "https://"
	}
	if host == "" {
		host = bound.IP.String()
	} else if name, err := os.Hostname(); err == nil && bound.IP.IsUnspecified() {
		host = name
	}
	d.url = scheme + net.JoinHostPort(host, strconv.Itoa(bound.Port))
	return d, nil
}

// newServer returns a server whose requests end with the context.
func newServer(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
}
