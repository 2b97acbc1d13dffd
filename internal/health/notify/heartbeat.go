package notify

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/health"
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
		r.err = misspeltError("it is not an http or https address")
	}
	r.send = func(ctx context.Context, _ Alert) error { return request(ctx, http.MethodGet, r.address, nil) }
	return r
}

// Beat tells the dead-man's switch that all is in order, if it is: the checks ran a short while ago, and no alert
// is stuck without having reached anyone. Where there is no route, the silence is the alert. The error is that of
// a heartbeat that was tried.
func (n *Notifier) Beat(ctx context.Context, last health.Report) error {
	const oldestCheck = time.Minute
	config := n.setup(false)
	if config.Heartbeat == "" || config.hasLostRoutes() || n.Now().Sub(last.CheckedAt).Abs() > oldestCheck {
		return nil
	}
	var isStuck bool
	_ = n.file.Read(func(s *state) { // the state in memory will do
		isDue := func(f finding.Finding) bool {
			p := s.Problems[f.ID]
			// A failed heartbeat must be tried again, or it would never be over.
			return p != nil && p.isTold() && !s.mutedUntil(f).After(n.Now()) && f.Check != "heartbeat"
		}
		isStuck = s.isStuck() || len(config.routes) == 0 && slices.ContainsFunc(last.Problems(), isDue)
	})
	if isStuck {
		return nil
	}
	err := n.heartbeatRoute(config.Heartbeat).deliver(ctx, Alert{})
	_ = n.update(func(s *state) {
		if err == nil {
			s.Heartbeat = heartbeat{}
		} else if ctx.Err() == nil {
			s.Heartbeat = heartbeat{min(s.Heartbeat.Failures+1, missedBeats), err.Error()}
		}
	})
	return err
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
