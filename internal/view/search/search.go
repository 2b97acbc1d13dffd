// Package search finds a pattern in the readable text of stored logs. It keeps no index: a cheap test on the raw line
// spares it decoding most events.
package search

import (
	"iter"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/timeline"
)

// Query is what to search for.
type Query struct {
	Pattern *regexp.Regexp
	Types   []eventlog.Type // empty for all
	Paths   bool            // match the paths of files rather than the text
	Limit   int             // the most matches of one session; 0 for all
}

// Match is the first matching line of an event. Text is cut to the part around the match,
// which is Text[Start:End].
type Match struct {
	Session string        `json:"session"`
	Seq     int           `json:"seq"`
	TS      string        `json:"ts"`
	Type    eventlog.Type `json:"type"`
	Text    string        `json:"text"`
	Start   int           `json:"-"`
	End     int           `json:"-"`
}

// Search yields the matches of the sessions in their order, reading several logs at once.
// A session that cannot be read yields an error and the search goes on.
func Search(st *store.Store, ids []string, q Query) iter.Seq2[Match, error] {
	type found struct {
		matches []Match
		err     error
	}
	return func(yield func(Match, error) bool) {
		filter := newPrefilter(q.Pattern)
		ahead, stop := make(chan chan found, 2*runtime.GOMAXPROCS(0)), make(chan struct{})
		defer close(stop)
		go func() {
			defer close(ahead)
			for _, id := range ids {
				result := make(chan found, 1)
				select {
				case ahead <- result:
				case <-stop:
					return
				}
				go func() {
					matches, err := q.search(st, id, filter)
					result <- found{matches, err}
				}()
			}
		}()
		for result := range ahead {
			f := <-result
			for _, match := range f.matches {
				if !yield(match, nil) {
					return
				}
			}
			if f.err != nil && !yield(Match{}, f.err) {
				return
			}
		}
	}
}

func (q Query) search(st *store.Store, id string, filter *prefilter) (matches []Match, problem error) {
	log, err := st.Open(id)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	for line, err := range eventlog.Lines(log.Reader()) {
		if err == nil && (line.Blank() || !filter.passes(line.Bytes) && !hasGeneratedText(line.Bytes)) {
			continue
		}
		var e eventlog.Event
		if err == nil {
			e, err = eventlog.Parse(line.Bytes)
		}
		if err != nil {
			problem = &DamagedError{id}
		} else if len(q.Types) == 0 || slices.Contains(q.Types, e.Type) {
			if match, ok := q.match(e, filter); ok {
				match.Session = id
				matches = append(matches, match)
				if len(matches) == q.Limit {
					break
				}
			}
		}
	}
	return matches, problem
}

// DamagedError says that part of a session's log could not be searched.
type DamagedError struct{ Session string }

func (e *DamagedError) Error() string {
	return "session " + e.Session + " has lines that are no events: see herma verify " + e.Session
}

func (q Query) match(e eventlog.Event, filter *prefilter) (Match, bool) {
	const before, after = 60, 140
	var text string
	if q.Paths {
		text = strings.Join(timeline.Paths(e.Decode()), "\n")
	} else {
		text = timeline.Text(e.Decode())
	}
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if !filter.passes([]byte(line)) {
			continue
		}
		at := q.Pattern.FindStringIndex(line)
		if at == nil {
			continue
		}
		from, to := max(0, at[0]-before), min(len(line), at[0]+after)
		if q.Paths {
			from, to = 0, len(line)
		}
		for from > 0 && !utf8.RuneStart(line[from]) {
			from--
		}
		for to < len(line) && !utf8.RuneStart(line[to]) {
			to++
		}
		return Match{
			Seq:   e.Seq,
			TS:    e.TS,
			Type:  e.Type,
			Text:  strings.Clone(line[from:to]),
			Start: at[0] - from,
			End:   min(to, at[1]) - from,
		}, true
	}
	return Match{}, false
}
