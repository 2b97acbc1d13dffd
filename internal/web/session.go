package web

import (
	"fmt"
	"net/http"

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
	var t *transcript.Transcript
	var release func()
	if part := transcript.Part(r.URL.Query().Get("peek")); part == transcript.Start || part == transcript.End {
		t, release, err = s.transcripts.Peek(r.Context(), s.Store, id, log, freshness, part)
	} else {
		t, release, err = s.transcripts.Open(r.Context(), id, log, freshness)
	}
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
		if t.Part == "" {
			s.verdicts.note(r.PathValue("id"), stampOf(log), t.Verdict.OK)
		}
		d := viewer.Detail{Detail: described, ChildCount: len(described.Children), Items: t.Len(), Digest: t.Digest, Part: t.Part}
		d.Files, d.Children = viewer.First(d.Files, viewer.DetailRows), viewer.First(d.Children, viewer.DetailRows)
		if d.Parent != "" {
			if parent := report.Named(s.list(), d.Parent); parent.NativeID != "" {
				d.ParentName = parent.Name()
			}
		}
		return d, nil
	})
}
