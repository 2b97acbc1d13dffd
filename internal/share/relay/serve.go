package relay

import (
	"sync"

	"herma/internal/base/serve"
)

// A Server is a relay that is answering requests.
type Server struct {
	*serve.Server
	relay        *Relay
	housekeeping sync.WaitGroup
}

// Serve opens a relay and serves it on the endpoints until Stop. warn is told of the shares that cannot be loaded.
func Serve(options Options, warn func(string), endpoints ...*serve.Endpoint) (*Server, error) {
	r, err := Open(options)
	if err != nil {
		return nil, err
	}
	for _, problem := range r.Problems {
		warn(problem.Error())
	}
	s := &Server{Server: serve.Start(r.Handler(), endpoints...), relay: r}
	s.housekeeping.Go(func() { r.Run(s.Running) })
	return s, nil
}

// Stop closes the endpoints and the relay. It returns the reason if the server had failed before.
func (s *Server) Stop() error {
	defer s.relay.Close()
	err := s.Server.Stop()
	s.housekeeping.Wait()
	return err
}
