package share

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/record/ingest"
	"herma/internal/record/scrub"
	"herma/internal/record/secrets"
	"herma/internal/record/store"
	"herma/internal/record/thread"
	"herma/internal/settings"
	"herma/internal/share/relay"
)

// Source is a recorded session that is fit to publish.
type Source struct {
	Session string
	// Thread is where it may still grow. It is nil if Hermes has closed the session, or no longer has it.
	Thread *thread.Thread
}

// Find takes a session's id, or the path of a database with perhaps a thread in it, and brings the
// record of that session up to date.
func (s *Sharer) Find(ctx context.Context, name, threadID string) (Source, error) {
	if info, err := os.Stat(name); err == nil && (!info.IsDir() || threadID != "" || !store.ValidID(name)) {
		target, err := ingest.Inspect(name)
		if err != nil {
			return Source{}, err
		}
		if len(target.Databases) == 0 {
			return Source{}, fmt.Errorf("%s is an agit log: adopt it with 'herma import', then share its id", name)
		}
		return s.findThread(ctx, target.Databases, threadID)
	} else if threadID != "" || filepath.Ext(name) == ".db" || filepath.Base(name) != name {
		return Source{}, err
	}
	id, err := s.Importer.Store.Resolve(name)
	if err == nil {
		return s.findRecorded(ctx, id)
	}
	if !errors.Is(err, store.ErrNoSession) {
		return Source{}, err
	}
	homes, err := s.Homes()
	if err != nil {
		return Source{}, err
	}
	source, err := s.findThread(ctx, ingest.DatabasesOf(homes), name)
	if errors.Is(err, store.ErrNoSession) {
		err = fmt.Errorf("%w %q, in the record or in Hermes", store.ErrNoSession, name)
	}
	return source, err
}

func (s *Sharer) findRecorded(ctx context.Context, id string) (Source, error) {
	session, err := s.Importer.Store.Describe(id)
	if err != nil {
		return Source{}, err
	}
	if session.Origin != nil && !store.IsRevision(id) {
		databases := []ingest.Database{ingest.DatabaseAt(session.Origin.Database)}
		if found, err := thread.Find(databases, session.Summary.NativeID); err == nil && found.ID == session.Summary.NativeID {
			// Hermes may by now have given the id to another session.
			if now, err := found.Recorded(s.Importer.Store); err == nil && now == id {
				return s.record(ctx, found)
			}
		}
	}
	// Importing nothing still takes out the secrets that have been added to the homes since.
	if _, err := s.runImport(ctx, nil, ""); err != nil {
		return Source{}, err
	}
	return Source{Session: id}, s.checkPublishable(ctx, id)
}

func (s *Sharer) findThread(ctx context.Context, databases []ingest.Database, name string) (Source, error) {
	found, err := thread.Find(databases, name)
	if err != nil {
		return Source{}, err
	}
	return s.record(ctx, found)
}

func (s *Sharer) record(ctx context.Context, found thread.Thread) (Source, error) {
	report, err := s.runImport(ctx, []ingest.Database{found.Database}, found.ID)
	if err != nil {
		return Source{}, err
	}
	id, err := found.Recorded(s.Importer.Store)
	if err != nil {
		return Source{}, fmt.Errorf("%w: %s", err, strings.Join(report.Problems, "; "))
	}
	session, err := s.Importer.Store.Describe(id)
	if err != nil {
		return Source{}, err
	}
	if session.Summary.EndReason != "" {
		return Source{Session: id}, s.checkPublishable(ctx, id)
	}
	return Source{id, &found}, s.checkPublishable(ctx, id)
}

func (s *Sharer) runImport(ctx context.Context, databases []ingest.Database, threadID string) (*ingest.Report, error) {
	homes, err := s.Homes()
	if err != nil {
		return nil, err
	}
	report, err := s.Importer.Import(ctx, databases, homes, ingest.Options{Thread: threadID})
	s.warnOf(report, nil)
	return report, err
}

// warnOf passes on what an import has to say.
func (s *Sharer) warnOf(report *ingest.Report, err error) {
	if err != nil {
		s.warn(err.Error())
	} else if report != nil {
		for _, problem := range slices.Concat(report.Problems, report.Warnings) {
			s.warn(problem)
		}
		for _, outcome := range report.Sessions {
			if outcome.Note != "" {
				s.warn(outcome.ID + ": " + outcome.Note)
			}
		}
	}
}

// openToPublish opens a log, unless the record is being kept without the user's patterns or without a file of secrets.
func (s *Sharer) openToPublish(ctx context.Context, id string) (*store.Log, error) {
	st := s.Importer.Store
	if err := settings.Load(st.Dir()).Redact.Err; err != nil {
		return nil, err
	}
	session, err := st.Describe(id)
	if err != nil {
		return nil, err
	}
	homes, _ := s.Homes() // the import has reported any trouble
	homes = secrets.Homes(homes, []*store.Session{session})
	_, problems := secrets.Of(homes...)
	if err := secrets.Unreadable(problems); err != nil {
		s.needsSweep.Store(true)
		return nil, err
	}
	if s.needsSweep.Load() {
		report, err := s.Importer.Import(ctx, nil, homes, ingest.Options{})
		if err != nil {
			return nil, err
		}
		if report.Unswept {
			return nil, fmt.Errorf("a stored log may still hold a secret: %s", strings.Join(report.Problems, "; "))
		}
		s.needsSweep.Store(false)
	}
	return st.Open(id)
}

// ErrForeignSecret refuses a log that herma may not change.
var ErrForeignSecret = fmt.Errorf("%w, for it was recorded elsewhere and holds one of your secrets: "+
	"'herma export --format md' writes it redacted", relay.ErrUnfit)

// checkPublishable refuses a log that does not verify, or that was made here and still holds a secret.
func (s *Sharer) checkPublishable(ctx context.Context, id string) error {
	log, err := s.openToPublish(ctx, id)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := relay.Fit(log); err != nil {
		return fmt.Errorf("session %s: %w", id, err)
	}
	redactor, err := s.Importer.Redactor(ctx)
	if err != nil || !scrub.HoldsSecret(log.Reader(), redactor) {
		return err
	}
	if session, err := log.Session(); err != nil || session.Origin != nil {
		return fmt.Errorf("session %s: %w, for it holds a secret that was learnt after it was signed", id, relay.ErrUnfit)
	}
	if scrub.HoldsSecret(log.Reader(), redactor.WithoutShapes()) {
		return fmt.Errorf("session %s: %w", id, ErrForeignSecret)
	}
	s.warn(id + " was recorded elsewhere, and holds what herma would redact: it is shared as it is")
	return nil
}
