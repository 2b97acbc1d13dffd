package relay

import (
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/eventlog"
	"herma/internal/view/viewer"
)

// smallBody bounds every request but events and labels.
const smallBody = 64 << 10

// A handler returns the answer to send as JSON, or nil if it has written its own. An error takes the place of the
// answer, and a Grant is sent with the status 201.
type handler func(http.ResponseWriter, *http.Request) (any, error)

type shareHandler func(http.ResponseWriter, *http.Request, *share) (any, error)

// Handler answers the protocol's routes and serves the page.
func (r *Relay) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /api/shares", r.asAdmitted(r.postShare))
	mux.Handle("GET /api/pushed", r.asAdmitted(r.getPushed))
	mux.Handle("PUT /api/health/{host}", r.asAdmitted(r.putPulse))
	mux.Handle("GET /api/health", r.asAdmitted(r.getPulses))
	mux.Handle("POST /api/bundles", r.asAdmitted(r.postBundle))
	mux.Handle("DELETE /api/bundles/{bundle}", handler(r.deleteBundle))
	mux.Handle("GET /d/{bundle}", handler(r.getBundle))
	for route, answer := range map[string]shareHandler{
		"POST /events":      asWriter(r.postEvents),
		"POST /end":         asWriter(postEnd),
		"POST /reopen":      asWriter(postReopen),
		"PUT /label":        asWriter(putLabel),
		"GET /head":         asWriter(getHead),
		"GET /inbox":        asWriter(r.getInbox),
		"POST /alive":       asWriter(postAlive),
		"DELETE ":           asWriter(r.deleteShare),
		"GET /stream":       r.getStream,
		"GET /events.jsonl": r.getLog,
		"GET /label":        getLabel,
		"POST /message":     r.postMessage,
	} {
		method, path, _ := strings.Cut(route, " ")
		mux.Handle(method+" /api/shares/{share}"+path, handler(func(w http.ResponseWriter, req *http.Request) (any, error) {
			s, err := r.find(req)
			if err != nil {
				return nil, err
			}
			return answer(w, req, s)
		}))
	}
	viewer.ServeShared(mux, func(req *http.Request) *viewer.Shared {
		if s, err := r.find(req); err == nil {
			return &s.page
		}
		return nil
	})
	// Without this, any site that the operator visits could fill a relay on loopback.
	return viewer.Hardened(http.NewCrossOriginProtection().Handler(mux))
}

func (h handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	answer, err := h(w, req)
	_, isGrant := answer.(Grant)
	switch refusal, refused := errors.AsType[*Refusal](err); {
	case refused:
		reply(w, refusal.Status, refusal)
	case err != nil: // the cause names paths on this machine
		reply(w, http.StatusInternalServerError, &Refusal{Reason: "the relay cannot use its disk"})
	case isGrant:
		reply(w, http.StatusCreated, answer)
	case answer != nil:
		reply(w, http.StatusOK, answer)
	}
}

func reply(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, answer, jsontext.AllowInvalidUTF8(true)) // a client that has left needs no answer
}

func readBytes(w http.ResponseWriter, req *http.Request, limit int64) ([]byte, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(2 * time.Minute))
	data, err := io.ReadAll(http.MaxBytesReader(w, req.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d KB", limit>>10)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the request cannot be read: %v", err)
	}
	return data, nil
}

// readBody decodes a request. An empty one leaves v as it is.
func readBody(w http.ResponseWriter, req *http.Request, limit int64, v any) error {
	data, err := readBytes(w, req, limit)
	if len(data) == 0 {
		return err
	}
	if err := json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true)); err != nil {
		return refuse(http.StatusBadRequest, "the request cannot be read: %v", err)
	}
	return nil
}

// awaitTurn waits until there is room in memory for another large request.
func (r *Relay) awaitTurn(req *http.Request) (done func(), err error) {
	select {
	case r.pushes <- struct{}{}:
		return func() { <-r.pushes }, nil
	case <-req.Context().Done():
		return nil, refuse(http.StatusServiceUnavailable, "the relay is stopping")
	}
}

// hasToken reports whether the request carries the token that has the hash.
func hasToken(req *http.Request, hash eventlog.Hash) bool {
	token, ok := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	return ok && subtle.ConstantTimeCompare([]byte(eventlog.Sum([]byte(token))), []byte(hash)) == 1
}

// asWriter lets only the holder of the share's token through.
func asWriter(next shareHandler) shareHandler {
	return func(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
		if !hasToken(req, s.writer) {
			return nil, errNotWriter
		}
		return next(w, req, s)
	}
}

// asAdmitted refuses a request without the relay's own token, if it has one.
func (r *Relay) asAdmitted(next handler) handler {
	return func(w http.ResponseWriter, req *http.Request) (any, error) {
		if r.Token != "" && !hasToken(req, eventlog.Sum([]byte(r.Token))) {
			return nil, refuse(http.StatusUnauthorized, "this relay needs its token: set %s", TokenVariable)
		}
		return next(w, req)
	}
}
