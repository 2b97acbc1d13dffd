package viewer

import (
	"io/fs"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/report"
	"herma/internal/view/transcript"
)

// Shared is one log that is shown to whoever has its link. Nothing else in its Store is.
type Shared struct {
	Store *store.Store
	ID    string
	// Open returns the log as it stands, and what its sender says that it cost.
	Open func() (*store.Log, map[string]store.Money, error)

	transcripts transcript.Cache
	// rendered is guarded by the transcript, which one request holds at a time.
	rendered rendered
}

// maxRendered bounds the bytes of a share's rendered items.
const maxRendered = 2 << 20

// rendered holds items of one state of a log, as JSON. At each change, every viewer asks for the same ones.
type rendered struct {
	digest eventlog.Hash
	items  map[int]jsontext.Value
	size   int
}

// page answers as the route "items" does.
func (c *rendered) page(r *http.Request, t *transcript.Transcript) (any, error) {
	offset, limit, err := PageOf(r)
	if err != nil {
		return nil, err
	}
	if c.digest != t.Digest || c.size > maxRendered {
		*c = rendered{digest: t.Digest, items: map[int]jsontext.Value{}}
	}
	page := ItemPage[jsontext.Value]{Total: t.Len()}
	for i := offset; i < min(offset+limit, t.Len()); i++ {
		if c.items[i] == nil {
			if err := c.render(t, i, offset+limit); err != nil {
				return nil, err
			}
		}
		page.Items = append(page.Items, c.items[i])
	}
	return page, nil
}

// render fills the gap that starts at an item. One page bounds the time spent on hostile Markdown.
func (c *rendered) render(t *transcript.Transcript, from, end int) error {
	to := from + 1
	for to < end && c.items[to] == nil {
		to++
	}
	items, err := t.Page(from, to-from)
	for _, item := range items {
		if c.items[item.Index], err = encode(item); err != nil {
			break
		}
		c.size += len(c.items[item.Index])
	}
	return err
}

// ServeShared adds a share's page, and the JSON behind it, to a relay's routes. find returns the
// log that the path's {share} names, or nil.
func ServeShared(mux *http.ServeMux, find func(*http.Request) *Shared) {
	mux.Handle("GET /assets/", http.FileServerFS(Assets))
	mux.HandleFunc("GET /s/{share}", func(w http.ResponseWriter, r *http.Request) {
		if find(r) == nil {
			http.Error(w, "This link has expired or was revoked.", http.StatusNotFound)
			return
		}
		http.ServeFileFS(w, r, Assets, "assets/share.html")
	})
	route := func(path string, answer func(*http.Request, *Shared) (any, error)) {
		mux.Handle("GET /api/shares/{share}/view"+path, AsJSON(func(r *http.Request) (any, error) {
			if s := find(r); s != nil {
				return answer(r, s)
			}
			return nil, fs.ErrNotExist
		}))
	}
	route("", func(r *http.Request, s *Shared) (any, error) { return s.withTranscript(r, sharedDetail) })
	route("/search", func(r *http.Request, s *Shared) (any, error) {
		q, err := QueryOf(r)
		if err != nil {
			return nil, err
		}
		q.Revisions = false // only the one log is shared
		return SearchOne(r, s.Store, report.Session{ID: s.ID}, q)
	})
	for path, answer := range TranscriptRoutes() {
		route("/"+path, func(r *http.Request, s *Shared) (any, error) {
			return s.withTranscript(r, func(t *transcript.Transcript, _ *eventlog.Meta, _ map[string]store.Money) (any, error) {
				if path == "items" {
					return s.rendered.page(r, t)
				}
				return answer(r, t)
			})
		})
	}
}

// sharedAnswer answers a request from a share's transcript, its meta.json and its costs.
type sharedAnswer func(*transcript.Transcript, *eventlog.Meta, map[string]store.Money) (any, error)

func (s *Shared) withTranscript(r *http.Request, answer sharedAnswer) (any, error) {
	log, money, err := s.Open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// Only the relay writes the file, so one reading serves every viewer until it does so again.
	t, release, err := s.transcripts.Open(r.Context(), s.ID, log, transcript.ByStat)
	if err != nil {
		return nil, err
	}
	defer release()
	return answer(t, log.Meta, money)
}

func sharedDetail(t *transcript.Transcript, meta *eventlog.Meta, money map[string]store.Money) (any, error) {
	alone := &store.Session{
		ID:      t.Summary.NativeID,
		Summary: t.Summary,
		Money:   money,
		Log:     eventlog.Position{Events: meta.EventCount, Head: meta.HeadHash},
	}
	return Detail{Items: t.Len(), Digest: t.Digest, Detail: report.Detail{
		Session:      report.Sessions([]*store.Session{alone}, nil, time.Now())[0],
		Files:        First(t.Summary.Files, DetailRows),
		Undone:       t.Summary.Undone,
		Skipped:      meta.Skipped,
		Redactions:   meta.Redactions,
		Verification: t.Verdict,
	}}, nil
}
