package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"herma/internal/eventlog"
	"herma/internal/report"
	"herma/internal/store"
	"herma/internal/web/transcript"
)

// detailRows bounds the files and children of a session. FilesChanged and ChildCount count all.
const detailRows = 1000

type detail struct {
	report.Detail
	ChildCount int `json:"childCount"`
	// ParentName is empty if there is no parent, or if the store does not hold it.
	ParentName string `json:"parentName"`
	Items      int    `json:"items"`
	// Digest changes whenever the log's bytes do.
	Digest eventlog.Hash `json:"digest"`
}

type itemPage[Item any] struct {
	Total int    `json:"total"`
	Items []Item `json:"items"`
}

// withTranscript answers from the session that the path names.
func (s *server) withTranscript(r *http.Request, freshness transcript.Freshness, answer func(*store.Log, *transcript.Transcript) (any, error)) (any, error) {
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
		d := detail{Detail: described, ChildCount: len(described.Children), Items: t.Len(), Digest: t.Digest}
		d.Files, d.Children = first(d.Files, detailRows), first(d.Children, detailRows)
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

// transcriptRoutes page through a session, in the record or in a share.
func transcriptRoutes() map[string]func(*http.Request, *transcript.Transcript) (any, error) {
	return map[string]func(*http.Request, *transcript.Transcript) (any, error){"items": items, "items/{index}": item, "locate": locate}
}

func items(r *http.Request, t *transcript.Transcript) (any, error) {
	offset, limit, err := pageOf(r)
	if err != nil {
		return nil, err
	}
	items, err := t.Page(offset, limit)
	return itemPage[transcript.Item]{t.Len(), items}, err
}

func item(r *http.Request, t *transcript.Transcript) (any, error) {
	index, err := number(r, "index", 0, 0, maxPosition)
	if err != nil {
		return nil, err
	}
	return t.Whole(index)
}

func locate(r *http.Request, t *transcript.Transcript) (any, error) {
	seq, err := number(r, "seq", 0, 0, maxPosition)
	return map[string]int{"index": t.Locate(seq)}, err
}
