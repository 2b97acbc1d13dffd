package compress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"herma/internal/redact"
)

// RecallTool is the name of the tool through which the agent reads the record.
const RecallTool = "recall"

// Question is the arguments of a recall: a reference, or words to search for.
type Question struct {
	Ref, Query string
	// Offset is where to go on in a long text.
	Offset int
}

// Recalled is its answer. Next is the offset of the rest of Text, or 0.
type Recalled struct {
	Text    string  `json:"text,omitempty"`
	Next    int     `json:"next_offset,omitzero"`
	Matches []Found `json:"matches,omitzero"`
}

// Found is a message that a search found.
type Found struct {
	Ref  string `json:"ref"`
	Text string `json:"text"`
}

const pageBytes, mostMatches = 12_000, 8

// Recall answers from a conversation as the record has it.
func Recall(messages []Message, q Question, redactor *redact.Redactor) (*Recalled, error) {
	units := unitsOf(messages, redactor)
	if ref := strings.ToLower(strings.Trim(q.Ref, ` []"`)); ref != "" {
		return fetch(units, ref, q.Offset)
	}
	if len(termsOf(q.Query)) == 0 {
		return nil, errors.New("give a ref from a summary, or a query with a word to search for")
	}
	// An earlier recall would only find the same again.
	return search(slices.DeleteFunc(units, func(u *unit) bool {
		return len(u.messages[0].Calls) == 1 && u.messages[0].Calls[0].Name == RecallTool
	}), q.Query), nil
}

// fetch returns a page of the units that a reference, or a range of them, names.
func fetch(units []*unit, ref string, offset int) (*Recalled, error) {
	from, to, isRange := strings.Cut(ref, "..")
	first, last := slices.IndexFunc(units, func(u *unit) bool { return u.ref == from }), len(units)-1
	if first < 0 {
		return nil, fmt.Errorf("the record has nothing under %.40q: search for its words with query", from)
	}
	// Equal messages share a reference, so a range takes in the last that fits.
	for i, u := range units[first:] {
		if u.ref == to {
			last = first + i
		}
	}
	var out strings.Builder
	for _, u := range units[first : last+1] {
		if isRange || u.ref == from {
			fmt.Fprintf(&out, "[%s] %s", u.ref, u.transcript())
		}
	}
	text := out.String()
	if offset < 0 || offset >= len(text) {
		return nil, fmt.Errorf("the offset must be below %d", len(text))
	}
	end := min(offset+pageBytes, len(text))
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	return &Recalled{Text: strings.ToValidUTF8(text[offset:end], ""), Next: end % len(text)}, nil
}

// search returns the units that match a query best.
func search(units []*unit, query string) *Recalled {
	score, best := make([]float64, len(units)), make([][]passage, len(units))
	for _, p := range passagesOf(units, query) {
		if p.match > 0 {
			score[p.unit] = max(score[p.unit], p.match)
			best[p.unit] = append(best[p.unit], p)
		}
	}
	var order []int
	for i := range units {
		if score[i] > 0 {
			order = append(order, i)
		}
	}
	// Of equal ones the earlier come first: the later are likely to be in the context still.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(score[b], score[a]) })
	found := &Recalled{Matches: []Found{}}
	for _, i := range order[:min(len(order), mostMatches)] {
		text := units[i].transcript()
		if len(text) > pageBytes/mostMatches {
			slices.SortStableFunc(best[i], func(a, b passage) int { return cmp.Compare(b.match, a.match) })
			text = ""
			for _, p := range best[i][:min(len(best[i]), 3)] {
				text += p.speaker + ": … " + p.text + " …\n"
			}
		}
		found.Matches = append(found.Matches, Found{units[i].ref, strings.TrimSpace(text)})
	}
	return found
}
