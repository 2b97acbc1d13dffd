package relay

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	maxText = 4000
	maxName = 40
	// A minute's messages, from one sender and from all.
	perSender = 30
	perShare  = 300
	// keptMessages is how many wait for a stream that is behind, or a sharer who is away.
	keptMessages = 300
)

// audience is who watches a share and what they wrote. It does not outlast the process.
type audience struct {
	viewers, inboxes int
	recounting       bool
	awayFrom         time.Time
	// answers says that the sharer sent answersHeader, and answeredAt when it last kept that promise.
	answers    bool
	answeredAt time.Time
	// receipt is closed at the next answer. It is nil unless a message waits for that.
	receipt chan struct{}

	messages []Message // the latest
	// posted counts all messages so far, and delivered those that went to an inbox.
	posted, delivered int

	minute       time.Time
	postedBefore int // that minute
	sent         map[netip.Addr]int
}

// since returns the messages after the first n, as far as they are kept.
func (a *audience) since(n int) []Message {
	return a.messages[max(0, len(a.messages)-(a.posted-n)):]
}

// post reports whether the sender may still write in this minute.
func (a *audience) post(sender netip.Addr, now time.Time, message Message) bool {
	if now.Sub(a.minute) >= time.Minute {
		a.minute, a.postedBefore, a.sent = now, a.posted, map[netip.Addr]int{}
	}
	if a.sent[sender] >= perSender || a.posted-a.postedBefore >= perShare {
		return false
	}
	a.sent[sender]++
	a.messages = append(a.since(a.posted-keptMessages+1), message)
	a.posted++
	return true
}

func (r *Relay) postMessage(w http.ResponseWriter, req *http.Request, s *share) (any, error) {
	var message Message
	if err := readBody(w, req, smallBody, &message); err != nil {
		return nil, err
	}
	if strings.TrimSpace(message.Text) == "" {
		return nil, refuse(http.StatusBadRequest, `a message needs a "text"`)
	}
	now := r.Now()
	message = Message{
		cmp.Or(truncate(message.Name, maxName), "viewer"),
		truncate(message.Text, maxText),
		now.UTC().Format("2006-01-02T15:04:05.000Z"),
	}
	s.mu.Lock()
	if s.record.Ended && s.inboxes == 0 { // no sharer comes back to a finished share
		s.mu.Unlock()
		return map[string]bool{"delivered": false, "waiting": false}, nil
	}
	if !s.post(r.sender(req), now, message) {
		s.mu.Unlock()
		return nil, refuse(http.StatusTooManyRequests, "too many messages: wait a minute")
	}
	s.announce()
	delivered, receipt := s.isListening(), s.nextReceipt()
	s.mu.Unlock()
	if delivered && receipt != nil {
		delivered = s.awaitReceipt(receipt)
	}
	return map[string]bool{"delivered": delivered, "waiting": !delivered}, nil
}

// nextReceipt is closed at the sharer's next answer, or is nil for a sharer who gives none. The caller holds mu.
func (a *audience) nextReceipt() <-chan struct{} {
	if !a.answers {
		return nil
	}
	if a.receipt == nil {
		a.receipt = make(chan struct{})
	}
	return a.receipt
}

// awaitReceipt reports whether it comes in time. If not, the sharer is away until the next answer.
func (s *share) awaitReceipt(receipt <-chan struct{}) bool {
	select {
	case <-receipt:
		return true
	case <-time.After(receiptWait):
		s.publish(func() { s.answeredAt = time.Time{} })
		return false
	}
}

// truncate keeps the first characters of a text. Unlike words.Clip it keeps line ends, and adds no mark.
func truncate(text string, characters int) string {
	runes := []rune(strings.TrimSpace(text))
	return string(runes[:min(len(runes), characters)])
}

// sender is the nearest address that is not one of the operator's proxies.
func (r *Relay) sender(req *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(req.RemoteAddr)
	sender := peer.Addr().Unmap()
	for _, hop := range slices.Backward(strings.Split(strings.Join(req.Header.Values("X-Forwarded-For"), ","), ",")) {
		before, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.Contains(r.Proxies, sender) {
			break
		}
		sender = before.Unmap()
	}
	return sender
}
