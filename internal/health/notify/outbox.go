package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"herma/internal/base/jobs"
	"herma/internal/base/lists"
)

const (
	// keptAlerts is how many alerts the outbox holds. Beyond that, the oldest go, and those that were sent go first.
	keptAlerts = 100
	// A route is tried again after firstRetry. The pause doubles up to a minute, and after slowAfter tries is longestRetry.
	firstRetry, longestRetry, slowAfter = 5 * time.Second, 10 * time.Minute, 30
	// stopGrace lets an alert that is on its way arrive when herma stops, so that it is not sent twice.
	stopGrace = 10 * time.Second
)

// An Entry is an alert with what became of it. Its JSON is a contract of 'herma notify log'.
type Entry struct {
	Alert      Alert      `json:"alert"`
	Deliveries []Delivery `json:"deliveries"`
}

// A Delivery is the way of an alert to one route.
type Delivery struct {
	Route string `json:"route"`
	Name  string `json:"name"`
	// State is waiting, sent, or failed if it is tried no more.
	State    DeliveryState `json:"state"`
	SentAt   time.Time     `json:"sentAt,omitzero"`
	Attempts int           `json:"attempts"`
	Error    string        `json:"error,omitempty"`
	// NextAt is the earliest time for the next attempt, by any process.
	NextAt time.Time `json:"nextAt,omitzero"`
}

// A DeliveryState is how far a delivery has come.
type DeliveryState string

// The states.
const (
	Waiting DeliveryState = "waiting"
	Sent    DeliveryState = "sent"
	Failed  DeliveryState = "failed"
)

func (e *Entry) has(state DeliveryState) bool {
	return slices.ContainsFunc(e.Deliveries, func(d Delivery) bool { return d.State == state })
}

func (s *state) enqueue(a Alert, routes []route) {
	if len(routes) > 0 {
		s.add(&Entry{a, lists.Map(routes, func(r route) Delivery { return Delivery{Route: r.id, Name: r.name, State: Waiting} })})
	}
}

func (s *state) add(entry *Entry) {
	s.Outbox = append(s.Outbox, entry)
	if len(s.Outbox) > keptAlerts {
		oldest := max(0, slices.IndexFunc(s.Outbox[:keptAlerts], func(e *Entry) bool { return !e.has(Waiting) }))
		s.Outbox = slices.Delete(s.Outbox, oldest, oldest+1)
	}
}

// next returns the oldest alert that waits for a route, or nil.
func (s *state) next(routeID string) (*Entry, *Delivery) {
	for _, entry := range s.Outbox {
		for i, d := range entry.Deliveries {
			if d.Route == routeID && d.State == Waiting {
				return entry, &entry.Deliveries[i]
			}
		}
	}
	return nil, nil
}

// Deliver starts to send what waits, to each route on its own. Wait waits for that.
func (n *Notifier) Deliver(ctx context.Context) {
	config := n.setup(false)
	routes := config.routes
	var due []route
	var orphans []string
	_ = n.file.Read(func(s *state) { // what is in memory is sent all the same
		due = slices.DeleteFunc(slices.Clone(routes), func(r route) bool { _, d := s.next(r.id); return d == nil })
		orphans = s.waitingOutside(routes)
	})
	if len(orphans) > 0 && config.Err == nil {
		_ = n.update(func(s *state) { s.giveUp(orphans) })
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range due {
		if !n.busy[r.id] {
			n.busy[r.id] = true
			n.sending.Go(func() { n.drain(ctx, r) })
		}
	}
}

// Wait returns when no alert is on its way.
func (n *Notifier) Wait() { n.sending.Wait() }

// waitingOutside returns the routes for which alerts wait, and that are no longer among these.
func (s *state) waitingOutside(routes []route) (ids []string) {
	for _, entry := range s.Outbox {
		for _, d := range entry.Deliveries {
			if d.State == Waiting && !slices.ContainsFunc(routes, func(r route) bool { return r.id == d.Route }) {
				ids = lists.AppendNew(ids, d.Route)
			}
		}
	}
	return ids
}

func (s *state) giveUp(routeIDs []string) {
	for _, id := range routeIDs {
		for _, d := s.next(id); d != nil; _, d = s.next(id) {
			d.State, d.Error, d.NextAt = Failed, "the route was taken out of the settings", time.Time{}
		}
	}
}

// drain sends a route's alerts in order, until one fails.
func (n *Notifier) drain(stop context.Context, r route) {
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.busy, r.id)
	}()
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()
	for stop.Err() == nil {
		alert, isClaimed := n.claim(r)
		if !isClaimed {
			return
		}
		err := r.deliver(ctx, alert)
		_ = n.update(func(s *state) {
			if entry, d := s.next(r.id); d != nil && entry.Alert.ID == alert.ID {
				d.note(err, n.Now())
			}
		})
		if err != nil {
			return
		}
	}
}

// claim takes the route's next alert if it is due, and keeps other processes from sending it meanwhile.
func (n *Notifier) claim(r route) (alert Alert, isClaimed bool) {
	now := n.Now().UTC()
	_ = n.update(func(s *state) {
		entry, d := s.next(r.id)
		// A time beyond the longest pause means that the clock was set back.
		isClaimed = d != nil && (!now.Before(d.NextAt) || d.NextAt.Sub(now) > longestRetry)
		if isClaimed {
			alert, d.NextAt = entry.Alert, now.Add(programTimeout+stopGrace)
		}
	})
	return alert, isClaimed
}

func (d *Delivery) note(err error, now time.Time) {
	now = now.UTC().Truncate(time.Second)
	d.Attempts++
	if err == nil {
		d.State, d.SentAt, d.Error, d.NextAt = Sent, now, "", time.Time{}
		return
	}
	pause := longestRetry
	if d.Attempts < slowAfter {
		pause = min(time.Minute, firstRetry<<min(d.Attempts-1, 4))
	}
	d.Error, d.NextAt = err.Error(), now.Add(pause)
}

// Log returns the alerts of the outbox, the latest first.
func (n *Notifier) Log() (entries []Entry, err error) {
	err = n.file.Read(func(s *state) {
		for _, entry := range slices.Backward(s.Outbox) {
			alert := entry.Alert
			alert.Text = alert.text()
			entries = append(entries, Entry{alert, slices.Clone(entry.Deliveries)})
		}
	})
	return entries, err
}

// ErrNoRoute says that the settings name no place for alerts.
var ErrNoRoute = errors.New("no route for alerts is set")

// Test sends a test to each route and a heartbeat, once, and returns how each went.
func (n *Notifier) Test(ctx context.Context) (Entry, error) {
	config := n.setup(false)
	routes := config.routes
	if config.Heartbeat != "" {
		routes = append(routes, n.heartbeatRoute(config.Heartbeat))
	}
	if len(routes) == 0 {
		return Entry{}, errors.Join(ErrNoRoute, config.Err)
	}
	entry := Entry{Alert: n.newAlert(Test, nil, nil, "Alerts from herma reach you here.")}
	errs := jobs.Each(ctx, len(routes), len(routes), func(i int) error { return routes[i].deliver(ctx, entry.Alert) })
	for i, r := range routes {
		d := Delivery{Route: r.id, Name: r.name, State: Failed}
		d.note(errs[i], n.Now())
		d.NextAt = time.Time{}
		entry.Deliveries = append(entry.Deliveries, d)
	}
	if ctx.Err() != nil {
		return Entry{}, ctx.Err()
	}
	_ = n.update(func(s *state) { s.add(&entry) }) // the test has been made, whether or not it is logged
	return entry, nil
}
