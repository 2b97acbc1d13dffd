package relay

import (
	"bytes"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/store"
)

func (r *Relay) postShare(w http.ResponseWriter, req *http.Request) (any, error) {
	var wanted Request
	if err := readBody(w, req, smallBody, &wanted); err != nil {
		return nil, err
	}
	if wanted.Host != "" && !store.ValidHost(wanted.Host) {
		return nil, refuse(http.StatusBadRequest, "the host's name is not one that herma allows")
	}
	ttl := DefaultTTL
	if wanted.TTLMs > 0 {
		ttl = time.Duration(max(1000, min(wanted.TTLMs, float64(MaxTTL.Milliseconds())))) * time.Millisecond
	}
	return r.create(ttl, wanted.Host)
}

func (r *Relay) postEvents(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	done, err := r.awaitTurn(req)
	if err != nil {
		return nil, err
	}
	defer done()
	var body struct {
		Events []jsontext.Value `json:"events"`
		// Verbatim keeps the spacing of a log that another program wrote.
		Verbatim bool `json:"verbatim"`
	}
	if err := readBody(w, req, MaxPush, &body); err != nil {
		return nil, err
	}
	if body.Events == nil {
		return nil, refuse(http.StatusBadRequest, `the request needs a list of "events"`)
	}
	lines := make([][]byte, len(body.Events))
	for i, event := range body.Events {
		if !body.Verbatim || bytes.ContainsAny(event, "\r\n") {
			_ = event.Compact() // it has been parsed already
		}
		lines[i] = event
	}
	err = s.append(lines, r.Limits)
	return map[string]int{"stored": s.head().Events}, err
}

func postEnd(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	var ending Ending
	if err := readBody(w, req, smallBody, &ending); err != nil {
		return nil, err
	}
	if ending.Next != "" && !store.ValidID(ending.Next) {
		return nil, refuse(http.StatusBadRequest, `"next" is not the id of a share`)
	}
	err := s.end(ending)
	return s.head(), err
}

func postReopen(_ http.ResponseWriter, _ *http.Request, s *share) (any, error) {
	err := s.reopen()
	return s.head(), err
}

func putLabel(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	var label store.Label
	if err := readBody(w, req, store.MaxLabel, &label); err != nil {
		return nil, err
	}
	err := s.setLabel(label)
	return s.head(), err
}

func getHead(_ http.ResponseWriter, _ *http.Request, s *share) (any, error) {
	return s.head(), nil
}

func (r *Relay) deleteShare(_ http.ResponseWriter, _ *http.Request, s *share) (any, error) {
	return map[string]bool{"revoked": true}, r.remove(s)
}
