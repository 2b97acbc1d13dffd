package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"herma/internal/record/ingest"
	"herma/internal/record/scrub"
	"herma/internal/record/secrets"
	"herma/internal/record/store"
	"herma/internal/settings"
	"herma/internal/share"
)

// Own lists the sessions that a store pushes unasked: all that it has not pulled.
func Own(st *store.Store) (own []*store.Session, problems []error) {
	sessions, problems := st.List()
	return slices.DeleteFunc(sessions, func(s *store.Session) bool { return s.Remote != nil }), problems
}

// Push sends sessions under the name of a host. What is wrong with one of them is in the report.
func (r *Remote) Push(ctx context.Context, host string, ids []string) (*Report, error) {
	outcomes, err := r.push(ctx, host, ids)
	if err != nil {
		return nil, err
	}
	return reportOf(outcomes), nil
}

func (r *Remote) push(ctx context.Context, host string, ids []string) ([]Outcome, error) {
	if r.IsLink {
		return nil, errors.New("a link cannot be pushed to: give the relay's address")
	}
	unlock, err := r.lock(ctx, "push")
	if err != nil {
		return nil, err
	}
	defer unlock()
	firstName, err := r.identify(host)
	if err != nil {
		return nil, err
	}
	listing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	send, err := r.backend.sender(listing, firstName)
	if err != nil {
		return nil, err
	}
	common, err := r.beginPush(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(common.dir)
	if common.prices = r.prices(); host != firstName {
		common.renamedTo = host
	}
	outcomes := make([]Outcome, len(ids))
	errs, err := each(ctx, len(ids), func(ctx context.Context, i int) (err error) {
		outcomes[i], err = r.pushOne(ctx, common, ids[i], send)
		return err
	})
	r.unsent.Store(0)
	for i := range outcomes {
		if errs[i] != nil {
			r.unsent.Add(1)
			outcomes[i] = Outcome{Status: ingest.Failed, Note: errs[i].Error()}
		}
		outcomes[i].ID, outcomes[i].Host = ids[i], host
	}
	return outcomes, err
}

func (r *Remote) prices() settings.Prices {
	if r.Prices != nil {
		return r.Prices()
	}
	return settings.Load(r.importer.Store.Dir()).Prices
}

// beginPush fails unless every file of secrets can be read, and its secrets are out of the stored logs.
func (r *Remote) beginPush(ctx context.Context) (*pushContext, error) {
	st := r.importer.Store
	redactor, _, err := secrets.ForPublishing(st, nil)
	if err != nil {
		return nil, err
	}
	sessions, _ := st.List()
	swept, err := r.importer.Import(ctx, nil, secrets.Homes(nil, sessions), ingest.Options{})
	if err != nil {
		return nil, err
	}
	if swept.Unswept {
		return nil, fmt.Errorf("a stored log may still hold a secret: %s", strings.Join(swept.Problems, "; "))
	}
	known, err := st.Secrets()
	if err != nil {
		return nil, err
	}
	p := &pushContext{redactor: redactor, rules: known.Stamp(), dir: r.path(".held")}
	return p, os.MkdirAll(p.dir, 0o700)
}

func (r *Remote) pushOne(ctx context.Context, common *pushContext, id string, send sender) (Outcome, error) {
	log, err := r.importer.Store.Open(id)
	if err != nil {
		return Outcome{}, err
	}
	defer log.Close()
	p := outgoing{push: common, log: log, recheck: r.Recheck, isAsked: r.IsAsked}
	if p.session, err = log.Session(); err != nil {
		return Outcome{}, err
	}
	if err := share.Price(log, common.prices); err != nil {
		return Outcome{}, err
	}
	log.SetHost(common.renamedTo)
	if p.label, err = log.Label(); err != nil {
		return Outcome{}, err
	}
	// The store sweeps only the logs that it made.
	if p.session.Origin == nil && scrub.HoldsSecret(log.Reader(), common.redactor.WithoutShapes()) {
		return Outcome{}, share.ErrForeignSecret
	}
	return send(ctx, p)
}
