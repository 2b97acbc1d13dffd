package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jobs"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

// batchSize is how much of a log goes into one request, unless one event is larger.
const batchSize = 2 << 20

var (
	// ErrDiverged says that a log does not begin with the events that the relay holds.
	ErrDiverged = errors.New("the log no longer begins with the events that were sent")
	// ErrUnfit says that a log cannot be published as it is.
	ErrUnfit = errors.New("it cannot be published")
)

// Writer writes one share.
type Writer struct {
	client Client
	path   string
}

// NewWriter returns the writer of a share that the relay at the address granted.
func NewWriter(relay, shareID, token string) Writer {
	return Writer{client: Client{URL: relay, Token: token}, path: "/api/shares/" + shareID}
}

// Head asks where the share's chain ends.
func (w Writer) Head(ctx context.Context) (head Head, err error) {
	err = w.client.call(ctx, http.MethodGet, w.path+"/head", nil, &head)
	return head, err
}

// Holds reports whether the log begins with the share's events.
func (h Head) Holds(log *store.Log) bool {
	return h.Events == 0 || h.LastHash != nil && *h.LastHash != "" && log.HashAt(h.Events-1) == *h.LastHash
}

// Fit refuses a log that does not verify.
func Fit(log *store.Log) error {
	if err := log.Verify().Err(); err != nil {
		return fmt.Errorf("%w, for it does not verify: %w", ErrUnfit, err)
	}
	return nil
}

// Sent is what crossed the network.
type Sent struct {
	Events int
	Bytes  int64
}

// Send brings the share up to the first count events of a log that verifies. It asks the relay where
// to start, so it may be repeated after any failure.
func (w Writer) Send(ctx context.Context, log *store.Log, count int) (sent Sent, err error) {
	if err := Fit(log); err != nil {
		return sent, err
	}
	head, err := w.Head(ctx)
	if err != nil {
		return sent, err
	}
	if !head.Holds(log) {
		return sent, ErrDiverged
	}
	return w.post(ctx, log.Reader(), head.Events, count)
}

// SendNext sends the events of a log between two positions, to a share that is known to end at the first. It verifies only
// those. If it fails, Send finds out why.
func (w Writer) SendNext(ctx context.Context, log *store.Log, from, to eventlog.Position) error {
	events := func() io.Reader { return io.NewSectionReader(log.Reader(), from.Bytes, max(0, to.Bytes-from.Bytes)) }
	if log.Meta == nil || !eventlog.Leads(events(), log.Meta.SessionID, from, to) {
		return ErrDiverged
	}
	_, err := w.post(ctx, events(), 0, math.MaxInt)
	return err
}

// post sends the first count of some events, without the first few.
func (w Writer) post(ctx context.Context, events io.Reader, few, count int) (sent Sent, err error) {
	const opening, closing = `{"verbatim":true,"events":[`, "]}"
	var batch []byte
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		body := append(append([]byte(opening), batch[1:]...), closing...)
		sent.Bytes += int64(len(batch))
		batch = batch[:0]
		return w.client.call(ctx, http.MethodPost, w.path+"/events", body, nil)
	}
	seq := -1
	for line, err := range eventlog.Lines(events) {
		seq++
		switch {
		case err != nil:
			return sent, err
		case seq < few || seq >= count || line.Blank():
			continue
		case len(opening)+len(line.Bytes)+len(closing) > MaxPush:
			return sent, fmt.Errorf("%w: event %d is over a relay's limit of %d MB", ErrUnfit, seq, MaxPush>>20)
		case len(batch)+len(line.Bytes) > batchSize:
			if err := flush(); err != nil {
				return sent, err
			}
		}
		batch = append(append(batch, ','), line.Bytes...)
		sent.Events++
	}
	err = flush()
	return sent, err
}

// Unlabelled tells the user what it means for a signed log that a relay took no label.
const Unlabelled = "this relay does not keep meta.json, so the signatures stay behind"

// Finish sends the rest of a log and its label, and ends the share. It reports whether the relay
// took the label, as agit's does not.
func (w Writer) Finish(ctx context.Context, log *store.Log, ending Ending) (sent Sent, labelled bool, err error) {
	label, err := log.Label()
	if err == nil {
		sent, err = w.Send(ctx, log, math.MaxInt)
	}
	if err != nil {
		return sent, false, err
	}
	err = w.client.call(ctx, http.MethodPut, w.path+"/label", label, nil)
	if err != nil && !IsGone(err) {
		return sent, false, err
	}
	return sent, err == nil, w.client.call(ctx, http.MethodPost, w.path+"/end", ending, nil)
}

// Reopen takes back the closing events of a pushed share.
func (w Writer) Reopen(ctx context.Context) error {
	return w.client.call(ctx, http.MethodPost, w.path+"/reopen", nil, nil)
}

// Revoke deletes the share. That it is gone already is no error.
func (w Writer) Revoke(ctx context.Context) error {
	err := w.client.call(ctx, http.MethodDelete, w.path, nil, nil)
	if !IsGone(err) {
		return err
	}
	// A relay that lacks the route gives the same answer.
	_, err = w.Head(ctx)
	if err == nil {
		return fmt.Errorf("the relay %s cannot revoke a share: it stays until it expires", w.client.URL)
	}
	if IsGone(err) {
		return nil
	}
	return err
}

// Listen passes on the viewers' messages, connecting again as need be, until the context ends or
// the relay refuses. It answers the relay, and so keeps the share live, only while isCurrent.
func (w Writer) Listen(ctx context.Context, heard func(Message), isCurrent func() bool) error {
	for {
		response, err := w.client.open(ctx, http.MethodGet, w.path+"/inbox", nil, http.Header{answersHeader: {"1"}})
		if IsFinal(err) {
			return err
		}
		if err == nil {
			readFrames(response.Body, func(name, data string) {
				var m Message
				if name == "msg" && json.Unmarshal([]byte(data), &m, jsontext.AllowInvalidUTF8(true)) == nil {
					heard(Message{Name: truncate(m.Name, maxName), Text: truncate(m.Text, maxText), TS: truncate(m.TS, maxName)})
				}
				if (name == "msg" || name == "beat") && isCurrent() {
					w.answer(ctx)
				}
			})
			_ = response.Body.Close()
		}
		if err := jobs.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

// answer tells the relay that the sharer does not hang. A relay that does not hear it tells the viewers so, and agit's
// has no use for it.
func (w Writer) answer(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	_ = w.client.call(ctx, http.MethodPost, w.path+"/alive", nil, nil)
}

// readFrames reads server-sent events, of one data line each, until the stream ends.
func readFrames(stream io.Reader, each func(name, data string)) {
	var name string
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		field, value, _ := strings.Cut(lines.Text(), ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case lines.Text() == "":
			name = ""
		case field == "event":
			name = value
		case field == "data":
			each(name, value)
		}
	}
}
