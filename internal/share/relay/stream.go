package relay

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	heartbeat = 5 * time.Second
	// silentAfter is how long a sharer who promised to answer each beat may fail to.
	silentAfter = 3 * heartbeat
	// receiptWait is how long such a sharer has to answer a message.
	receiptWait = 3 * time.Second
	// recount is how long news of the number of viewers waits. Told at once, n arrivals cost n² frames.
	recount = 250 * time.Millisecond
	// awayAfter is longer than a sharer takes to connect again.
	awayAfter = 2 * time.Second
)

// cursor is how far one stream has come.
type cursor struct {
	// event is the next to send, or negative if the stream carries none.
	event   int
	message int
	inbox   bool
	// beats says that the client wants each heartbeat as an event, to tell a quiet relay from one that hangs.
	beats bool
}

func (r *Relay) getStream(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	at := cursor{beats: req.URL.Query().Has("beats")}
	if last, err := strconv.ParseUint(req.Header.Get("Last-Event-ID"), 10, 30); err == nil {
		at.event = int(last) + 1
	}
	if req.URL.Query().Get("events") == "none" {
		at.event = -1
	}
	s.mu.Lock()
	full := s.viewers >= r.Limits.Viewers
	if !req.URL.Query().Has("messages") {
		at.message = s.posted
	}
	if !full {
		s.countViewers(1)
	}
	s.mu.Unlock()
	if full {
		return nil, refuse(http.StatusServiceUnavailable, "the share has its limit of %d viewers", r.Limits.Viewers)
	}
	s.stream(stallWriter{w, r.Limits.Stall}, req, at)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countViewers(-1)
	return nil, nil
}

// getInbox begins with the messages that came while no sharer was listening.
func (r *Relay) getInbox(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	s.mu.Lock()
	at := cursor{event: -1, message: s.delivered, inbox: true, beats: req.Header.Get(answersHeader) != ""}
	s.inboxes++
	s.answers, s.answeredAt = at.beats, time.Now()
	s.announce()
	s.mu.Unlock()
	s.stream(stallWriter{w, r.Limits.Stall}, req, at)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inboxes--
	s.sharerLeft()
	return nil, nil
}

// sharerLeft starts the time after which viewers are told that the sharer is away. The caller holds mu.
func (s *share) sharerLeft() {
	s.awayFrom = time.Now().Add(awayAfter)
	time.AfterFunc(awayAfter, func() { s.publish(func() {}) })
}

// isAway reports whether no sharer is listening, or about to connect again. The caller holds mu.
func (s *share) isAway() bool { return !s.isListening() && !time.Now().Before(s.awayFrom) }

// isListening reports whether a sharer is connected and does not hang. The caller holds mu.
func (s *share) isListening() bool {
	return s.inboxes > 0 && (!s.answers || time.Since(s.answeredAt) < silentAfter)
}

// postAlive takes a sharer's answer to a beat or a message.
func postAlive(_ http.ResponseWriter, _ *http.Request, s *share) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isListening() {
		s.announce()
	}
	s.answeredAt = time.Now()
	if s.receipt != nil {
		close(s.receipt)
		s.receipt = nil
	}
	return struct{}{}, nil
}

// countViewers changes the number of viewers, and tells the streams a little later. The caller holds mu.
func (s *share) countViewers(more int) {
	s.viewers += more
	if !s.recounting {
		s.recounting = true
		time.AfterFunc(recount, func() { s.publish(func() { s.recounting = false }) })
	}
}

// stream sends server-sent events until the client leaves or stalls, or the share is gone.
func (s *share) stream(w stallWriter, req *http.Request, at cursor) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("X-Accel-Buffering", "no")
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	var told Info
	for began := -1; ; {
		s.mu.Lock()
		events, changed, closed, removed, reopenings := s.chain, s.changed, s.closed, s.removed, s.reopenings
		info := Info{
			Live:       !s.record.Ended,
			Viewers:    s.viewers,
			Events:     len(events.ends),
			ExpiresAt:  s.expiresAt,
			Next:       s.record.Next,
			Away:       s.isAway(),
			FromSharer: s.isSharers,
		}
		messages := s.since(at.message)
		at.message = s.posted
		if at.inbox {
			s.delivered = s.posted
		}
		s.mu.Unlock()
		first := began < 0
		if first {
			began = reopenings
		}
		if removed {
			frame(w, "gone", struct{}{})
			return
		}
		if closed || began != reopenings && at.event >= 0 {
			return
		}
		if first {
			told = info
			frame(w, "info", info)
		}
		if s.sendEvents(w, &events, &at) != nil {
			return
		}
		if info != told { // after the events, so that a viewer who hears of the end has them all
			told = info
			frame(w, "info", info)
		}
		for _, message := range messages {
			frame(w, "msg", message)
		}
		if w.flush() != nil {
			return
		}
		select {
		case <-changed:
		case <-beat.C:
			if at.beats {
				frame(w, "beat", struct{}{})
			} else {
				_, _ = io.WriteString(w, ":\n\n")
			}
		case <-req.Context().Done():
			return
		}
	}
}

// frame leaves a failure to the next flush.
func frame(w io.Writer, name string, data any) {
	encoded, _ := json.Marshal(data, jsontext.AllowInvalidUTF8(true))
	_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, encoded)
}

// copyBuffers are lent to streams while they send, so that an idle one holds none.
var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// sendEvents brings a stream up to the end of the events, if it carries them.
func (s *share) sendEvents(w io.Writer, events *chain, at *cursor) error {
	if at.event < 0 || at.event >= len(events.ends) {
		return nil
	}
	file, err := s.openLog()
	if err != nil {
		return err
	}
	defer file.Close()
	for ; at.event < len(events.ends) && err == nil; at.event++ {
		err = sendEvent(w, file, events, at.event)
	}
	return err
}

// sendEvent copies one event from the file into the stream.
func sendEvent(w io.Writer, file io.ReaderAt, events *chain, seq int) error {
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, _ = fmt.Fprintf(w, "event: ev\nid: %d\ndata: ", seq)
	size := events.ends[seq] - events.offset(seq)
	if n, err := io.CopyBuffer(w, io.NewSectionReader(file, events.offset(seq), size), buffer[:]); err != nil || n < size {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	_, err := io.WriteString(w, "\n")
	return err
}
