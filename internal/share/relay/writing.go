package relay

import (
	"bytes"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/store"
)

func (r *Relay) postShare(w http.ResponseWriter, req *http.Request) error {
	if err := r.admit(req); err != nil {
		return err
	}
	var wanted Request
	if err := readBody(w, req, smallBody, &wanted); err != nil {
		return err
	}
	if wanted.Host != "" && !store.ValidHost(wanted.Host) {
		return refuse(http.StatusBadRequest, "the host's name is not one that herma allows")
	}
	ttl := DefaultTTL
	if wanted.TTLMs > 0 {
		ttl = time.Duration(max(1000, min(wanted.TTLMs, float64(MaxTTL.Milliseconds())))) * time.Millisecond
	}
	grant, err := r.create(ttl, wanted.Host)
	if err != nil {
		return err
	}
	return reply(w, http.StatusCreated, grant)
}

func (r *Relay) postEvents(w http.ResponseWriter, req *http.Request, s *share) error {
	done, err := r.awaitTurn(req)
	if err != nil {
		return err
	}
	defer done()
	var body struct {
		Events []jsontext.Value `json:"events"`
		// Verbatim keeps the spacing of a log that another program wrote.
		Verbatim bool `json:"verbatim"`
	}
	if err := readBody(w, req, MaxPush, &body); err != nil {
		return err
	}
	if body.Events == nil {
		return refuse(http.StatusBadRequest, `the request needs a list of "events"`)
	}
	lines := make([][]byte, len(body.Events))
	for i, event := range body.Events {
		if !body.Verbatim || bytes.ContainsAny(event, "\r\n") {
			_ = event.Compact() // it has been parsed already
		}
		lines[i] = event
	}
	if err := s.append(lines, r.Limits); err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]int{"stored": s.head().Events})
}

func postEnd(w http.ResponseWriter, req *http.Request, s *share) error {
	var ending Ending
	if err := readBody(w, req, smallBody, &ending); err != nil {
		return err
	}
	if ending.Next != "" && !store.ValidID(ending.Next) {
		return refuse(http.StatusBadRequest, `"next" is not the id of a share`)
	}
	if err := s.end(ending); err != nil {
		return err
	}
	return getHead(w, req, s)
}

func postReopen(w http.ResponseWriter, req *http.Request, s *share) error {
	if err := s.reopen(); err != nil {
		return err
	}
	return getHead(w, req, s)
}

func putLabel(w http.ResponseWriter, req *http.Request, s *share) error {
	var label store.Label
	if err := readBody(w, req, store.MaxLabel, &label); err != nil {
		return err
	}
	if err := s.setLabel(label); err != nil {
		return err
	}
	return getHead(w, req, s)
}

func getHead(w http.ResponseWriter, _ *http.Request, s *share) error {
	return reply(w, http.StatusOK, s.head())
}

func (r *Relay) deleteShare(w http.ResponseWriter, _ *http.Request, s *share) error {
	if err := r.remove(s); err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]bool{"revoked": true})
}
