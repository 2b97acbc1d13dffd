package health

import (
	"os"
	"path/filepath"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
)

const stateVersion = 1

// state is what the checks remember of one root. Without it, a loss since the last check goes unnoticed.
type state struct {
	Version int `json:"version"`
	// Results are by profile and check.
	Results map[string]outcome `json:"results"`
	// Homes are by profile.
	Homes map[string]*memory `json:"homes"`
	// Since is when the state was begun, and WasDamaged says that it took the place of one that could not be read.
	Since      time.Time `json:"since,omitzero"`
	WasDamaged bool      `json:"wasDamaged,omitzero"`
	// WatchesFleet says that a Checker with that field has run.
	WatchesFleet bool `json:"watchesFleet,omitzero"`
}

// An outcome is the last result of a check. Only a costly one has a time and a stamp.
type outcome struct {
	Findings []finding.Finding `json:"findings,omitempty"`
	Unknown  []string          `json:"unknown,omitempty"`
	At       time.Time         `json:"at,omitzero"`
	TookMs   int64             `json:"tookMs,omitzero"`
	Stamp    string            `json:"stamp,omitempty"`
}

// A memory is what a home was like.
type memory struct {
	// Holdings are by kind.
	Holdings map[string]holding `json:"holdings"`
	WAL      walGrowth          `json:"wal,omitzero"`
	// HadGuard says that the guard was installed at the last check.
	HadGuard bool `json:"hadGuard,omitzero"`
	// GuardRemovedAt is when it was found to be gone, and GoneAt when the home was.
	GuardRemovedAt time.Time `json:"guardRemovedAt,omitzero"`
	GoneAt         time.Time `json:"goneAt,omitzero"`
}

// Dir is the folder of the files about one root's health and alerts.
func Dir(st *store.Store, root string) string {
	return filepath.Join(st.Dir(), "health", eventlog.Sum([]byte(root)).Short())
}

func (c *Checker) shared() *statefile.Shared[state] {
	c.makeState.Do(func() {
		c.state = &statefile.Shared[state]{
			Path:    filepath.Join(Dir(c.Store, c.Root), "checks.json"),
			Version: func(s *state) *int { return &s.Version }, Newest: stateVersion,
			Damaged: func(s *state) { s.WasDamaged = true },
		}
	})
	return c.state
}

// update changes the state. If that cannot be saved it stays in memory, and the check of the disks says why.
func (c *Checker) update(change func(*state)) {
	apply := c.shared().Read
	if !c.ReadOnly {
		c.linkToRealRoot()
		apply = c.shared().Update
	}
	_ = apply(func(s *state) {
		if s.Results == nil || s.Homes == nil {
			s.Results, s.Homes = map[string]outcome{}, map[string]*memory{}
			s.Since = c.Now().UTC()
		}
		s.WatchesFleet = s.WatchesFleet || c.WatchesFleet
		change(s)
	})
}

// linkToRealRoot gives a root that is named through a link the folder of the root itself, so that nothing is told twice.
// The folder is linked, not looked up, because it must still be found when the root or its link is gone.
func (c *Checker) linkToRealRoot() {
	own, shared := Dir(c.Store, c.Root), Dir(c.Store, fsutil.RealPath(c.Root))
	if own != shared && !fsutil.Exists(own) && fsutil.MkdirAll(shared) == nil {
		_ = os.Symlink(filepath.Base(shared), own) // without it, each name has a folder of its own
	}
}

func (l *look) baseline() error {
	if l.saved.WasDamaged {
		l.add("baseline", finding.Warning, "herma's list of what the home held was damaged, so an earlier loss goes unnoticed",
			"see that the memories, skills and jobs are all there, and run 'herma health --accept'").happened(l.saved.Since)
	}
	return nil
}

// memory is that of the home that is being checked.
func (l *look) memory() *memory {
	if m := l.saved.Homes[l.home.Profile]; m == nil || m.Holdings == nil {
		l.saved.Homes[l.home.Profile] = &memory{Holdings: map[string]holding{}}
	}
	return l.saved.Homes[l.home.Profile]
}

// Accept takes the homes as they are now for normal, and forgets the hosts that are silent.
func (c *Checker) Accept() error {
	if err := c.Store.RetireSilentHosts(); err != nil {
		return err
	}
	homes, err := c.Homes()
	if len(homes) == 0 {
		return err
	}
	return c.shared().Update(func(s *state) {
		s.WasDamaged = false
		if c.Only == "" && err == nil { // otherwise a profile that is not listed may still be there
			clear(s.Homes)
		}
		for _, home := range homes {
			if s.Homes != nil && homeExists(home) {
				s.Homes[home.Profile] = &memory{Holdings: map[string]holding{messages: {}}}
			}
		}
	})
}
