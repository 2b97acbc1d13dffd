package store

import (
	"errors"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

const hostsFile = "hosts.json"

// PulseVersion is the version of a Pulse.
const PulseVersion = 1

// MaxPulse bounds the bytes of one.
const MaxPulse = 64 << 10

// A Pulse is the health of a host, which it pushes beside its sessions.
type Pulse struct {
	Version   int       `json:"version"`
	Host      string    `json:"host"`
	CheckedAt time.Time `json:"checkedAt"` // by the host's clock
	// EverySeconds is the time until the next pulse. It is 0 after a single push.
	EverySeconds int               `json:"everySeconds"`
	Problems     []finding.Finding `json:"problems"`
	// Unsent counts the sessions that its last push could not send. Formerly are its other names.
	Unsent   int      `json:"unsent,omitzero"`
	Formerly []string `json:"formerly,omitempty"`
}

// A Host is the last that this store has heard of another machine. Its times are by this machine's clock.
type Host struct {
	Pulse `json:"pulse"`
	// HeardAt is when the pulse was first seen, and AskedAt when the remote was last asked for a newer one.
	HeardAt time.Time `json:"heardAt"`
	AskedAt time.Time `json:"askedAt"`
	// Retired says that the user expects no more pulses.
	Retired bool `json:"retired,omitzero"`
}

// IsSilent reports whether the host had missed several pulses when the remote was last asked. One that pushes by
// single commands has a day and two hours.
func (h Host) IsSilent() bool {
	const missed, longest = 4, 7 * 24 * time.Hour
	patience := 26 * time.Hour
	if h.EverySeconds > 0 {
		patience = missed * min(time.Duration(h.EverySeconds), longest/time.Second) * time.Second
	}
	return h.AskedAt.Sub(h.HeardAt) > patience
}

type hostList struct {
	Version int             `json:"version"`
	Hosts   map[string]Host `json:"hosts"`
}

// Hosts returns the machines whose pulses were pulled, by name.
func (s *Store) Hosts() (map[string]Host, error) {
	var list hostList
	err := statefile.LoadIfThere(s.path(hostsFile), &list, &list.Version, formatVersion)
	return list.Hosts, err
}

func (s *Store) updateHosts(change func(map[string]Host)) error {
	file := statefile.Shared[hostList]{
		Path: s.path(hostsFile), Version: func(list *hostList) *int { return &list.Version }, Newest: formatVersion,
	}
	return file.Update(func(list *hostList) {
		if list.Hosts == nil {
			list.Hosts = map[string]Host{}
		}
		change(list.Hosts)
	})
}

// NotePulses takes the pulses that a remote holds now.
func (s *Store) NotePulses(pulses []Pulse, now time.Time) error {
	if len(pulses) == 0 {
		return nil
	}
	return s.updateHosts(func(hosts map[string]Host) {
		for _, pulse := range pulses {
			host, isKnown := hosts[pulse.Host]
			if !isKnown || !pulse.CheckedAt.Equal(host.CheckedAt) {
				host = Host{Pulse: pulse, HeardAt: now}
			}
			// The first pulse may have lain there for long. An hour is more than two clocks are likely to differ.
			if !isKnown && now.Sub(pulse.CheckedAt) > time.Hour {
				host.HeardAt = pulse.CheckedAt
			}
			host.AskedAt = now
			hosts[pulse.Host] = host
		}
		for _, pulse := range pulses { // a name that is no longer used has not fallen silent
			for _, name := range pulse.Formerly {
				if hosts[name].CheckedAt.Before(pulse.CheckedAt) {
					delete(hosts, name)
				}
			}
		}
	})
}

// RetireSilentHosts stops expecting pulses from the hosts that are silent, until they send one.
func (s *Store) RetireSilentHosts() error {
	if !fsutil.Exists(s.path(hostsFile)) {
		return nil
	}
	return s.updateHosts(func(hosts map[string]Host) {
		for name, host := range hosts {
			host.Retired = host.IsSilent()
			hosts[name] = host
		}
	})
}

// ParsePulse reads a pulse from another machine.
func ParsePulse(data []byte) (pulse Pulse, err error) {
	if err := statefile.Decode(data, &pulse, &pulse.Version, PulseVersion); err != nil {
		return pulse, err
	}
	if !ValidHost(pulse.Host) || pulse.CheckedAt.IsZero() {
		return pulse, errors.New("it names no host, or no time")
	}
	return pulse, nil
}
