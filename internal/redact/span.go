package redact

import (
	"cmp"
	"slices"
	"strings"
)

// A span is a part of the text that is to become a marker.
type span struct {
	start, end int
	// lead is where the marker starts if this span gives it its label. It is
	// before start only for "Bearer", which stays when the token after it has
	// a shape of its own.
	lead  int
	label string
	// rank orders the labels of overlapping spans: the lowest wins. Known
	// values have negative ranks.
	rank int
	// continued marks a later piece of a secret that is already counted.
	continued bool
	// quoted marks a JSON number or literal, whose marker must be a string.
	quoted bool
}

// An interval is a part of the text that must stay as it is.
type interval struct{ start, end int }

// resolve turns matches into sorted spans that neither overlap nor cut an escape.
func resolve(s string, found []span) []span {
	var shaped, known []span
	for _, m := range found {
		if m.rank < 0 {
			known = append(known, m)
		} else {
			shaped = append(shaped, m)
		}
	}
	shaped = merge(shaped)
	for i := range shaped {
		shaped[i].start = min(shaped[i].start, shaped[i].lead)
	}
	shaped = merge(shaped)

	// A known value that a shape covers gets the shape's label, so that the
	// text comes out the same on a machine that does not know the value.
	known = slices.DeleteFunc(known, func(k span) bool {
		i, _ := slices.BinarySearchFunc(shaped, k.end, func(m span, end int) int { return cmp.Compare(m.end, end) })
		return i < len(shaped) && shaped[i].start <= k.start
	})
	all := merge(append(shaped, known...))
	floor := 0
	for i := range all {
		all[i].start, all[i].end = escapeStart(s, floor, all[i].start), escapeEnd(s, floor, all[i].end)
		floor = all[i].start
	}
	return merge(all)
}

// merge sorts spans and joins those that overlap.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.rank, b.rank))
	})
	out := spans[:0]
	for _, m := range spans {
		if len(out) == 0 || out[len(out)-1].end <= m.start {
			out = append(out, m)
			continue
		}
		last := &out[len(out)-1]
		last.end = max(last.end, m.end)
		if m.rank < last.rank {
			last.rank, last.label, last.lead = m.rank, m.label, m.lead
		}
	}
	return out
}

// without cuts the kept intervals out of the spans. Both are sorted.
func without(spans []span, kept []interval) []span {
	if len(kept) == 0 {
		return spans
	}
	var out []span
	for _, m := range spans {
		for len(kept) > 0 && kept[0].end <= m.start {
			kept = kept[1:]
		}
		for _, k := range kept {
			if k.start >= m.end {
				break
			}
			if k.start > m.start {
				piece := m
				piece.end = k.start
				out = append(out, piece)
				m.continued = true
			}
			m.start = k.end
		}
		if m.start < m.end {
			out = append(out, m)
		}
	}
	return out
}

const (
	markerOpen = "[REDACTED:"
	maxLabel   = 100
)

// markers lists the markers that s already holds.
func markers(s string) []interval {
	var found []interval
	for at := 0; ; {
		i := strings.Index(s[at:], markerOpen)
		if i < 0 {
			return found
		}
		start, label := at+i, at+i+len(markerOpen)
		at = run(s, label, labelChar)
		if at > label && at-label <= maxLabel && hasAt(s, at, "]") {
			found = append(found, interval{start, at + 1})
		}
	}
}

// cleanLabel makes a name fit for a marker, which has to be recognised again
// and needs no escaping in JSON.
func cleanLabel(name string) string {
	label := []byte(cmp.Or(name, "secret"))
	for i, b := range label {
		if !is(b, labelChar) {
			label[i] = '_'
		}
	}
	return strings.ToValidUTF8(string(label[:min(len(label), maxLabel)]), "_")
}

func replace(s string, spans []span, c Counts) string {
	var out strings.Builder
	out.Grow(len(s) + 32)
	at := 0
	for _, m := range spans {
		out.WriteString(s[at:m.start])
		if m.quoted {
			out.WriteString(`"` + markerOpen + m.label + `]"`)
		} else {
			out.WriteString(markerOpen + m.label + "]")
		}
		if c != nil && !m.continued {
			c[m.label]++
		}
		at = m.end
	}
	out.WriteString(s[at:])
	return out.String()
}
