package fleet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"herma/internal/base/statefile"
	"herma/internal/record/ingest"
	"herma/internal/record/store"
)

const (
	// batch is how many logs wait on the disk for one turn at the store's lock.
	batch = 64
	// passes is how often a pull looks again at sessions that were replaced while it fetched them.
	passes        = 3
	pulledVersion = 1
)

// pulled remembers what has been dealt with, by key. It is a cache: without it a pull only reads more.
type pulled struct {
	Version  int             `json:"version"`
	Sessions map[string]seen `json:"sessions"`
}

type seen struct {
	Stamp string `json:"stamp"`
	// ID is the session's in this store. It is empty if the user has removed it.
	ID string `json:"id"`
}

// refusal keeps a process that pulls all day from fetching a bad log at every round.
type refusal struct {
	stamp   string
	until   time.Time
	pause   time.Duration
	outcome Outcome
}

// Pull takes in what is new. With a name it takes only the session that it matches, even if that
// was removed, as it does for a link. What is wrong with one session is in the report.
func (r *Remote) Pull(ctx context.Context, name string) (*Report, error) {
	unlock, err := r.lock(ctx, "pull")
	if err != nil {
		return nil, err
	}
	defer unlock()
	p := &puller{remote: r, name: name, outcomes: map[string]Outcome{}}
	err = statefile.Load(r.path(".json"), &p.pulled, &p.pulled.Version, pulledVersion)
	if err != nil || p.pulled.Version != pulledVersion || p.pulled.Sessions == nil {
		p.pulled = pulled{pulledVersion, map[string]seen{}}
	}
	for pass, again := 0, true; again && pass < passes; pass++ {
		if again, err = p.pass(ctx); err != nil {
			return nil, err
		}
	}
	var outcomes []Outcome
	for _, key := range slices.Sorted(maps.Keys(p.outcomes)) {
		outcomes = append(outcomes, p.outcomes[key])
	}
	return reportOf(outcomes), nil
}

type puller struct {
	remote   *Remote
	pulled   pulled
	name     string
	outcomes map[string]Outcome // by key
}

func (p *puller) asked() bool { return p.name != "" || p.remote.IsLink }

// pass reports whether any session vanished under it.
func (p *puller) pass(ctx context.Context) (again bool, err error) {
	wanted, err := p.wanted(ctx)
	if err != nil {
		return false, err
	}
	for offers := range slices.Chunk(wanted, batch) {
		vanished, err := p.take(ctx, offers)
		again = again || vanished
		if err != nil {
			return false, err
		}
	}
	return again, nil
}

// wanted lists the offers that are new or asked for. It gives each of the others its outcome.
func (p *puller) wanted(ctx context.Context) ([]offer, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	offers, err := p.remote.backend.offers(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.key, b.key) })
	if p.name != "" && !p.remote.IsLink {
		var ids []string
		for _, o := range offers {
			ids = append(ids, o.session)
		}
		slices.Sort(ids)
		id, err := store.Match(p.name, slices.Compact(ids))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.remote.Name, err)
		}
		offers = slices.DeleteFunc(offers, func(o offer) bool { return o.session != id })
	}
	if !p.asked() {
		offered := map[string]bool{}
		for _, o := range offers {
			offered[o.key] = true
		}
		maps.DeleteFunc(p.pulled.Sessions, func(key string, _ seen) bool { return !offered[key] })
	}
	here := map[string]bool{"": true}
	sessions, _ := p.remote.importer.Store.List() // one that cannot be read is pulled again
	for _, session := range sessions {
		here[session.ID] = !session.Resized
	}
	return slices.DeleteFunc(offers, func(o offer) bool {
		if r := p.remote.refused[o.key]; r.stamp == o.stamp && p.remote.importer.Now().Before(r.until) {
			p.outcomes[o.key] = r.outcome
			return true
		}
		before := p.pulled.Sessions[o.key]
		known := !p.asked() && o.stamp != "" && before.Stamp == o.stamp && here[before.ID]
		if _, told := p.outcomes[o.key]; known && !told {
			p.outcomes[o.key] = Outcome{ID: before.ID, Host: o.host, Status: ingest.Unchanged}
		}
		return known
	}), nil
}

// take downloads offers beside the store, and has the importer verify and store them.
func (p *puller) take(ctx context.Context, offers []offer) (vanished bool, err error) {
	dir := p.remote.path(".incoming")
	if err := os.RemoveAll(dir); err != nil { // a killed run's
		return false, err
	}
	defer os.RemoveAll(dir)
	fetched := make([]download, len(offers))
	errs, err := each(ctx, len(offers), func(ctx context.Context, i int) error {
		return p.download(ctx, offers[i], filepath.Join(dir, strconv.Itoa(i)), &fetched[i])
	})
	if err != nil {
		return false, err
	}
	var deliveries []ingest.Delivery
	for i, d := range fetched {
		if errs[i] == nil {
			deliveries = append(deliveries, d.Delivery)
		}
	}
	received, err := p.remote.importer.Receive(ctx, deliveries)
	if err != nil {
		return false, err
	}
	for i, o := range offers {
		got := ingest.Outcome{Status: ingest.Failed}
		if errs[i] != nil {
			got.Note = errs[i].Error()
			vanished = vanished || errors.Is(errs[i], fs.ErrNotExist)
		} else {
			got, received = received[0], received[1:]
		}
		p.remember(o, got, fetched[i].bytes, errs[i])
	}
	return vanished, statefile.Save(p.remote.path(".json"), p.pulled)
}

// remember notes what became of an offer. One that failed is not fetched again for a while.
func (p *puller) remember(o offer, got ingest.Outcome, size int64, fetchErr error) {
	if got.Status == ingest.Adopted {
		got.Status = Pulled
	}
	p.outcomes[o.key] = Outcome{
		ID:     cmp.Or(got.ID, o.session),
		Host:   o.host,
		Status: got.Status,
		Bytes:  size,
		Note:   got.Note,
	}
	switch {
	case got.Status != ingest.Failed && o.stamp != "":
		p.pulled.Sessions[o.key] = seen{o.stamp, got.ID}
		delete(p.remote.refused, o.key)
	case got.Status == ingest.Failed && !errors.Is(fetchErr, fs.ErrNotExist):
		pause := min(max(2*p.remote.refused[o.key].pause, 15*time.Second), time.Hour)
		p.remote.refused[o.key] = refusal{
			stamp:   o.stamp,
			until:   p.remote.importer.Now().Add(pause),
			pause:   pause,
			outcome: p.outcomes[o.key],
		}
	}
}

type download struct {
	ingest.Delivery
	bytes int64
}

// download fetches an offer into a folder, reusing what the store has of it, and describes it in d.
func (p *puller) download(ctx context.Context, o offer, dir string, d *download) error {
	d.Delivery = ingest.Delivery{Path: dir, Source: p.remote.Name, Remote: store.Remote{Host: o.host}, Asked: p.asked()}
	earlier, err := p.remote.importer.Store.Open(cmp.Or(p.pulled.Sessions[o.key].ID, o.session))
	if err == nil {
		defer earlier.Close()
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var label *store.Label
	fetch := func(earlier *store.Log) error {
		file, err := os.OpenFile(filepath.Join(dir, store.LogFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		to, size := bufio.NewWriter(file), int64(0)
		label, size, err = p.remote.backend.fetch(ctx, o, earlier, to)
		d.bytes += size
		return cmp.Or(err, to.Flush(), file.Close())
	}
	err = fetch(earlier)
	if errors.Is(err, errNotExtension) {
		err = fetch(nil)
	}
	if err != nil || label == nil {
		return err
	}
	if _, err := label.Check(); err != nil {
		return err
	}
	if label.Host != "" && !p.remote.IsLink {
		d.Remote.Host, d.Remote.FirstName = label.Host, o.host
	}
	d.Remote.Profile, d.Money, d.Earlier = label.Profile, label.Money, label.Earlier
	return os.WriteFile(filepath.Join(dir, store.MetaFile), []byte(label.Meta), 0o600)
}
