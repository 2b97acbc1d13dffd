// Package search finds patterns in the readable text of stored logs. Every match comes from a log's own bytes. An index
// may say which parts to pass over, and a cheap test on the raw line spares decoding most of the rest.
package search

import (
	"errors"
	"io"
	"iter"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"herma/internal/base/lists"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/view/timeline"
)

// A Span is some whole lines of a log, by their bytes.
type Span struct{ From, To int64 }

// A Narrower knows where one query cannot match.
type Narrower interface {
	// Excludes reports whether a session need not be opened.
	Excludes(id string) bool
	// Spans lists the parts of an open log that must be read, in order.
	Spans(id string, log *store.Log) []Span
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

// found is what one session gave.
type found struct {
	id      string
	matches []Match
	err     error
}

// Search yields the matches of the sessions in their order.
// A session that cannot be read yields an error and the search goes on.
func Search(st *store.Store, ids []string, q Query) iter.Seq2[Match, error] {
	return func(yield func(Match, error) bool) {
		for f := range eachSession(st, ids, q) {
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

// eachSession searches the sessions that may match, several at once, and yields them in order.
func eachSession(st *store.Store, ids []string, q Query) iter.Seq[found] {
	return func(yield func(found) bool) {
		s := searcher{Query: q, store: st, filters: lists.Map(q.Patterns, newPrefilter)}
		if q.Preferred != nil && len(q.Patterns) > 1 {
			s.preferred = newPrefilter(q.Preferred)
		}
		s.words = &prefilter{parts: lists.Map(s.filters, (*prefilter).byWord)}
		if q.Revisions {
			s.revised = st.Revised()
		}
		ahead, stop := make(chan chan found, 2*runtime.GOMAXPROCS(0)), make(chan struct{})
		defer close(stop)
		go func() {
			defer close(ahead)
			for _, id := range ids {
				if q.Index != nil && q.Index.Excludes(id) && !s.revised[id] {
					continue
				}
				result := make(chan found, 1)
				select {
				case ahead <- result:
				case <-stop:
					return
				}
				go func() { result <- s.withRevisions(id) }()
			}
		}()
		for result := range ahead {
			if !yield(<-result) {
				return
			}
		}
	}
}

type searcher struct {
	Query
	store *store.Store
	// revised are the sessions whose revisions are searched too.
	revised map[string]bool
	// filters has one for each pattern, and preferred is that of Preferred, or nil.
	filters   []*prefilter
	preferred *prefilter
	// words passes a text that has the words of the patterns, whatever lies between them.
	words *prefilter
}

func (s *searcher) session(id string) found {
	f := found{id: id}
	log, err := s.store.Open(id)
	if err != nil {
		return found{id: id, err: err}
	}
	defer log.Close()
	spans := []Span{{0, log.Info.Size()}}
	if s.Index != nil {
		spans = s.Index.Spans(id, log)
	}
	if s.NewestFirst {
		slices.Reverse(spans)
	}
	for _, span := range spans {
		matches, err := s.lines(id, io.NewSectionReader(log.Reader(), span.From, span.To-span.From))
		if err != nil {
			f.err = &DamagedError{id}
		}
		if s.NewestFirst {
			slices.Reverse(matches)
		}
		if f.matches = append(f.matches, matches...); s.Limit > 0 && len(f.matches) >= s.Limit {
			f.matches = slices.Clone(f.matches[:s.Limit])
			break
		}
	}
	return f
}

// lines searches some lines of a log. It goes on after one that is no event, and returns that error too.
func (s *searcher) lines(id string, r io.Reader) (matches []Match, problem error) {
	for line, err := range eventlog.Lines(r) {
		if err == nil && (line.Blank() || !s.mayMatch(line.Bytes)) {
			continue
		}
		e, parseErr := eventlog.Parse(line.Bytes)
		if err := errors.Join(err, parseErr); err != nil {
			problem = err
		} else if match, ok := s.event(e); ok {
			match.Session = id
			matches = append(matches, match)
		}
		if !s.NewestFirst && s.Limit > 0 && len(matches) == s.Limit {
			break
		}
	}
	return matches, problem
}

func (s *searcher) mayMatch(line []byte) bool {
	lacksOne := slices.ContainsFunc(s.filters, func(filter *prefilter) bool { return !filter.passes(line) })
	return !lacksOne || hasGeneratedText(line) || s.Shown && mayShowOtherText(line)
}

// DamagedError says that part of a session's log could not be searched.
type DamagedError struct{ Session string }

func (e *DamagedError) Error() string {
	return "session " + e.Session + " has lines that are no events: see herma verify " + e.Session
}

func (s *searcher) event(e eventlog.Event) (Match, bool) {
	payload := e.Decode()
	if !s.admits(e, payload) {
		return Match{}, false
	}
	text := timeline.Text(payload)
	if s.Paths {
		text = strings.Join(timeline.Paths(payload), "\n")
	} else if s.Shown && e.Type == eventlog.TypeAssistant && mayShow(text, s.words) {
		text = shownText(payload) + "\n" + text
	}
	var match Match
	for i, pattern := range slices.Backward(s.Patterns) {
		var ok bool
		if match, ok = s.firstLine(text, pattern, s.filters[i]); !ok {
			return match, false
		}
	}
	if s.preferred != nil {
		if preferred, ok := s.firstLine(text, s.Preferred, s.preferred); ok {
			match = preferred
		}
	}
	match.Seq, match.TS, match.Type = e.Seq, e.TS, e.Type
	return match, true
}

// firstLine returns the text and the place of a pattern's first match.
func (s *searcher) firstLine(text string, pattern *regexp.Regexp, filter *prefilter) (Match, bool) {
	const before, after = 60, 140
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if !filter.passes([]byte(line)) {
			continue
		}
		at := pattern.FindStringIndex(line)
		if at == nil {
			continue
		}
		from, to := max(0, at[0]-before), min(len(line), at[0]+after)
		if s.Paths {
			from, to = 0, len(line)
		}
		for from > 0 && !utf8.RuneStart(line[from]) {
			from--
		}
		for to < len(line) && !utf8.RuneStart(line[to]) {
			to++
		}
		return Match{Text: strings.Clone(line[from:to]), Start: at[0] - from, End: min(to, at[1]) - from}, true
	}
	return Match{}, false
}
