package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/transcript"
	"herma/internal/view/viewer"
)

// withTranscript answers from the session that the path names.
func (s *server) withTranscript(r *http.Request, freshness transcript.Freshness,
	answer func(*store.Log, *transcript.Transcript) (any, error),
) (any, error) {
	id := r.PathValue("id")
	log, err := s.Store.Open(id)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	t, release, err := s.transcripts.Open(r.Context(), id, log, freshness)
	if err != nil {
		return nil, fmt.Errorf("session %s: %w", id, err)
	}
	defer release()
	return answer(log, t)
}

func (s *server) detail(r *http.Request) (any, error) {
	return s.withTranscript(r, transcript.ByContent, func(log *store.Log, t *transcript.Transcript) (any, error) {
		described, err := report.Describe(s.Store, log, t.Summary, t.Verdict, s.Prices())
		if err != nil {
			return nil, err
		}
		d := viewer.Detail{Detail: described, ChildCount: len(described.Children), Items: t.Len(), Digest: t.Digest}
		d.Files, d.Children = viewer.First(d.Files, viewer.DetailRows), viewer.First(d.Children, viewer.DetailRows)
		if d.Parent != "" {
			if parent := sessionNamed(s.list(), d.Parent); parent.ID != "" {
				d.ParentName = parent.Name()
			}
		}
		return d, nil
	})
}

// sessionNamed finds a session by its id or that of a revision. It is zero if there is none.
func sessionNamed(all []report.Session, id string) report.Session {
	id, _, _ = strings.Cut(id, "@")
	if i := slices.IndexFunc(all, func(s report.Session) bool { return s.ID == id }); i >= 0 {
		return all[i]
	}
	return report.Session{}
}
