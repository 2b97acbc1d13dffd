package notify

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"herma/internal/settings"
)

// heartbeat counts the heartbeats in a row that did not arrive.
type heartbeat struct {
	Failures int    `json:"failures"`
	Error    string `json:"error"`
}

// missedBeats is how many heartbeats may fail before that is a problem.
const missedBeats = 3

func (n *Notifier) heartbeatRoute(written string) route {
	r := route{id: "heartbeat", name: "heartbeat"}
	r.address, r.err = settings.Expand(written, n.Getenv)
	if scheme, _, _ := strings.Cut(strings.ToLower(r.address), "://"); r.err == nil && scheme != "http" && scheme != "https" {
		r.err = errors.New("it is not an http or https address")
	}
	r.send = func(ctx context.Context, _ Alert) error { return request(ctx, http.MethodGet, r.address, nil) }
	return r
}

// Beat tells the dead-man's switch that all is in order, if it is: the checks ran a short while ago, and no alert
// is stuck without having reached anyone.
func (n *Notifier) Beat(ctx context.Context, checkedAt time.Time) {
	const oldestCheck = time.Minute
	config := n.settings()
	// A mistake in the settings may have left no route at all.
	hasLostRoutes := config.Err != nil && len(n.routes(config)) == 0
	if config.Heartbeat == "" || hasLostRoutes || n.Now().Sub(checkedAt).Abs() > oldestCheck {
		return
	}
	var isStuck bool
	_ = n.file.Read(func(s *state) { isStuck = s.isStuck() }) // the state in memory will do
	if isStuck {
		return
	}
	err := n.heartbeatRoute(config.Heartbeat).deliver(ctx, Alert{})
	_ = n.update(func(s *state) {
		if err == nil {
			s.Heartbeat = heartbeat{}
		} else if ctx.Err() == nil {
			s.Heartbeat = heartbeat{min(s.Heartbeat.Failures+1, missedBeats), err.Error()}
		}
	})
}

// isStuck reports whether an alert has failed, and the latest one has reached no route.
func (s *state) isStuck() bool {
	hasFailed := func(e *Entry) bool {
		return slices.ContainsFunc(e.Deliveries, func(d Delivery) bool { return d.State == Waiting && d.Attempts > 0 })
	}
	for _, entry := range slices.Backward(s.Outbox) {
		if entry.Alert.Kind != Test {
			return !entry.has(Sent) && slices.ContainsFunc(s.Outbox, hasFailed)
		}
	}
	return false
}
