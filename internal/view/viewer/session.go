package viewer

import (
	"net/http"

	"herma/internal/record/eventlog"
	"herma/internal/view/report"
	"herma/internal/view/transcript"
)

// DetailRows bounds the files and children of a session. FilesChanged and ChildCount count all.
const DetailRows = 1000

// Detail is the head of a session's view.
type Detail struct {
	report.Detail
	ChildCount int `json:"childCount"`
	// ParentName is empty if there is no parent, or if the store does not hold it.
	ParentName string `json:"parentName"`
	Items      int    `json:"items"`
	// Digest changes whenever the log's bytes do.
	Digest eventlog.Hash `json:"digest"`
	// Part is set while only that part of a long log can be shown, and nothing is verified.
	Part transcript.Part `json:"part,omitempty"`
}

// ItemPage is a part of a transcript, and the number of all its items.
type ItemPage[Item any] struct {
	Total int    `json:"total"`
	Items []Item `json:"items"`
}

// TranscriptRoutes page through a session, in the record or in a share.
func TranscriptRoutes() map[string]func(*http.Request, *transcript.Transcript) (any, error) {
	return map[string]func(*http.Request, *transcript.Transcript) (any, error){
		"items":         items,
		"items/{index}": item,
		"locate":        locate,
		"failure":       failure,
	}
}

func items(r *http.Request, t *transcript.Transcript) (any, error) {
	offset, limit, err := PageOf(r)
	if err != nil {
		return nil, err
	}
	items, err := t.Page(offset, limit)
	return ItemPage[transcript.Item]{t.Len(), items}, err
}

func item(r *http.Request, t *transcript.Transcript) (any, error) {
	index, err := Number(r, "index", 0, 0, maxPosition)
	if err != nil {
		return nil, err
	}
	return t.Whole(index)
}

func locate(r *http.Request, t *transcript.Transcript) (any, error) {
	seq, err := Number(r, "seq", 0, 0, maxPosition)
	return map[string]int{"index": t.Locate(seq)}, err
}

// failure finds the next call that failed after the event "after", or the last one before the event "before".
func failure(r *http.Request, t *transcript.Transcript) (any, error) {
	name, isBack := "after", r.URL.Query().Has("before")
	if isBack {
		name = "before"
	}
	item := -1
	seq, err := Number(r, name, 0, 0, maxPosition)
	if seq > 0 {
		item = t.Locate(seq)
	}
	return map[string]int{"seq": t.Failure(item, isBack)}, err
}
