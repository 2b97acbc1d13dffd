// Package notify tells people of what health finds, wherever they already look.
//
// Invariants:
//   - A problem is told once, also across restarts: that it was told and the alert that tells it are saved together.
//   - Each route has its own queue, so a dead one delays no other.
//   - Nothing depends on the disk. What cannot be saved is kept in memory and sent all the same.
//   - No address is printed or sent, since it may hold a secret. Only routes.json has any, as config.yaml wrote them.
package notify

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"herma/internal/base/statefile"
	"herma/internal/hermes"
	"herma/internal/record/secrets"
)

const stateVersion = 1

// A Notifier sends the alerts about one root. It is safe for concurrent use.
type Notifier struct {
	// Store is herma's own folder, and Dir that of the root's health.
	Store, Dir string
	// Home is the one through which "hermes:" routes send.
	Home   hermes.Home
	Host   string
	Getenv func(string) string
	Now    func() time.Time
	// Link gives the address of the page, or "". It may be nil.
	Link func() string

	file     *statefile.Shared[state]
	lastGood *statefile.Shared[lastGood]
	mu       sync.Mutex
	// busy holds the ids of the routes that are being sent to.
	busy    map[string]bool
	sending sync.WaitGroup
}

// state is the content of alerts.json.
type state struct {
	Version int `json:"version"`
	// Routes are the ids of those that have been told of the open problems.
	Routes   []string            `json:"routes"`
	Problems map[string]*problem `json:"problems"`
	// Mutes say until when no alert is sent, by the id or the check of a finding.
	Mutes map[string]time.Time `json:"mutes"`
	// DigestDay is the local date of the last digest.
	DigestDay string `json:"digestDay,omitempty"`
	// Outbox holds the alerts that wait, and the latest of those that were sent. The oldest is first.
	Outbox    []*Entry  `json:"outbox"`
	Heartbeat heartbeat `json:"heartbeat,omitzero"`
}

// New returns a notifier with the fields that are given.
func New(store, dir string, home hermes.Home, getenv func(string) string, now func() time.Time) *Notifier {
	host, _ := os.Hostname()
	return &Notifier{
		Store: store, Dir: dir, Home: home, Host: host, Getenv: secrets.AlertEnv(store, getenv), Now: now,
		busy: map[string]bool{},
		file: &statefile.Shared[state]{
			Path: filepath.Join(dir, "alerts.json"), Version: func(s *state) *int { return &s.Version }, Newest: stateVersion,
		},
		lastGood: &statefile.Shared[lastGood]{
			Path: filepath.Join(dir, "routes.json"), Version: func(g *lastGood) *int { return &g.Version }, Newest: stateVersion,
		},
	}
}

// update changes the state. An error says that the change is in memory only.
func (n *Notifier) update(change func(*state)) error {
	return n.file.Update(func(s *state) {
		if s.Problems == nil || s.Mutes == nil {
			s.Problems, s.Mutes = map[string]*problem{}, map[string]time.Time{}
		}
		change(s)
	})
}
