package fleet

import (
	"slices"

	"herma/internal/base/statefile"
)

const namesVersion = 1

// names are those under which this store has pushed to a remote. The first is the machine's lasting identity there: its
// sessions stay under that name when the machine is renamed, and their labels carry the present one.
type names struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

func (r *Remote) names() (n names, err error) {
	return n, statefile.LoadIfThere(r.path(".names.json"), &n, &n.Version, namesVersion)
}

// identify notes the name under which the store pushes now, and returns its first. The caller holds the lock of pushing.
func (r *Remote) identify(host string) (first string, err error) {
	n, err := r.names()
	if err != nil {
		return "", err
	}
	if slices.Contains(n.Names, host) {
		return n.Names[0], nil
	}
	if len(n.Names) == 0 {
		n.Names = r.backend.earlierNames()
	}
	if !slices.Contains(n.Names, host) {
		n.Names = append(n.Names, host)
	}
	n.Version = namesVersion
	return n.Names[0], statefile.Save(r.path(".names.json"), n)
}

// earlierNames of a bucket are not known: a session under another name there may be another machine's.
func (bucket) earlierNames() []string { return nil }

// earlierNames of a relay are in the tickets.
func (r relayed) earlierNames() (hosts []string) {
	tickets, _ := r.tickets.List() // the push reports one that cannot be read
	for _, t := range tickets {
		if t.Relay == r.client.URL && t.Host != "" && !slices.Contains(hosts, t.Host) {
			hosts = append(hosts, t.Host)
		}
	}
	return hosts
}
