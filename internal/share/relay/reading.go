package relay

import (
	"io"
	"net/http"
	"time"
)

// stallWriter is a response that drops a client which stops reading.
type stallWriter struct {
	http.ResponseWriter
	stall time.Duration
}

func (p stallWriter) Write(data []byte) (written int, err error) {
	for len(data) > written && err == nil {
		_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(time.Now().Add(p.stall))
		var n int
		n, err = p.ResponseWriter.Write(data[written:min(len(data), written+64<<10)])
		written += n
	}
	return written, err
}

// flush sends what is buffered. The deadline then goes, for the connection may rest.
func (p stallWriter) flush() error {
	controller := http.NewResponseController(p.ResponseWriter)
	_ = controller.SetWriteDeadline(time.Now().Add(p.stall))
	if err := controller.Flush(); err != nil {
		return err
	}
	return controller.SetWriteDeadline(time.Time{})
}

func (r *Relay) getLog(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	s.mu.Lock()
	size := s.chain.size()
	s.mu.Unlock()
	file, err := s.openLog()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/jsonl; charset=utf-8")
	out := stallWriter{w, r.Limits.Stall}
	http.ServeContent(out, req, "", time.Time{}, io.NewSectionReader(file, 0, size))
	_ = out.flush() // a client that has left needs no answer
	return nil, nil
}

func getLabel(_ http.ResponseWriter, _ *http.Request, s *share) (any, error) {
	s.mu.Lock()
	label := s.record.Label
	s.mu.Unlock()
	if label == nil {
		return nil, refuse(http.StatusNotFound, "the share has no label")
	}
	return label, nil
}

func (r *Relay) getPushed(http.ResponseWriter, *http.Request) (any, error) {
	if r.Token == "" {
		return nil, refuse(http.StatusForbidden,
			"a relay that has no token lists nothing: pull a link, or start the relay with %s set", TokenVariable)
	}
	r.expire()
	var pushed []Pushed
	for _, s := range r.all() {
		s.mu.Lock()
		rec, session := s.record, s.chain.session
		s.mu.Unlock()
		if rec.Host != "" && rec.Ended && rec.Label != nil {
			pushed = append(pushed, Pushed{ShareID: s.id, Host: rec.Host, Session: session, Stamp: rec.Label.Stamp()})
		}
	}
	return pushed, nil
}
