package timeline

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"herma/internal/eventlog"
	"herma/internal/store"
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
		mayMatch := prefilter(q.Pattern)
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
					matches, err := q.search(st, id, mayMatch)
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

func (q Query) search(st *store.Store, id string, mayMatch func([]byte) bool) (matches []Match, problem error) {
	log, err := st.Open(id)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	for line, err := range eventlog.Lines(log.Reader()) {
		if err == nil && (line.Blank() || !mayMatch(line.Bytes)) {
			continue
		}
		var e eventlog.Event
		if err == nil {
			e, err = eventlog.Parse(line.Bytes)
		}
		if err != nil {
			problem = &DamagedError{id}
		} else if len(q.Types) == 0 || slices.Contains(q.Types, e.Type) {
			if match, ok := q.match(e); ok {
				match.Session = id
				if matches = append(matches, match); len(matches) == q.Limit {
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

func (q Query) match(e eventlog.Event) (Match, bool) {
	const before, after = 60, 140
	var text string
	if q.Paths {
		text = strings.Join(Paths(e.Decode()), "\n")
	} else {
		text = Text(e.Decode())
	}
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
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
		return Match{Seq: e.Seq, TS: e.TS, Type: e.Type, Text: strings.Clone(line[from:to]), Start: at[0] - from, End: min(to, at[1]) - from}, true
	}
	return Match{}, false
}

// prefilter returns a quick test that no stored line with a match can fail, so that most lines
// are never decoded. It looks for the longest run of letters and digits that the pattern needs:
// JSON escapes none of them.
func prefilter(pattern *regexp.Regexp) func([]byte) bool {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl)
	parts := []*syntax.Regexp{parsed}
	if parsed.Op == syntax.OpConcat {
		parts = parsed.Sub
	}
	var needle []byte
	var fold bool
	for _, part := range parts {
		if part.Op != syntax.OpLiteral {
			continue
		}
		separates := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		for word := range strings.FieldsFuncSeq(string(part.Rune), separates) {
			if len(word) > len(needle) {
				needle, fold = []byte(word), part.Flags&syntax.FoldCase != 0
			}
		}
	}
	// The wording of these events is herma's own, so it is not in their lines.
	worded := []string{string(eventlog.TypeStart), string(eventlog.TypeDelete), string(eventlog.TypeCost), string(eventlog.TypeEnd)}
	if fold {
		needle = bytes.ToLower(needle)
	}
	return func(line []byte) bool {
		head := line[:min(len(line), 320)]
		if slices.ContainsFunc(worded, func(t string) bool { return bytes.Contains(head, []byte(`"`+t+`"`)) }) {
			return true
		}
		if fold { // the long s is the one letter that folds to ASCII without lowering to it
			return bytes.Contains(bytes.ToLower(line), needle) || bytes.Contains(line, []byte("ſ"))
		}
		return bytes.Contains(line, needle)
	}
}
