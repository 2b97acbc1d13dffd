package filehistory

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aymanbagabas/go-udiff"
)

// Difference is how two sessions left one file.
type Difference struct {
	// Path is relative to each session's project, if the file lies there.
	Path string `json:"path"`
	// Status is same, different, onlyA, onlyB, or unproven if either side's hash is not known.
	Status string `json:"status"`
	A      *File  `json:"a"`
	B      *File  `json:"b"`
	// Diff leads from A's file to B's. A session that left it alone stands for it as the other found it.
	Diff string `json:"diff,omitempty"`
}

// Compare compares the files that two sessions edited, as each left them.
func Compare(a, b *History) []Difference {
	sides := [2]*History{a, b}
	byPath, found := map[string]*[2]*File{}, map[string]*Edit{}
	for i, h := range sides {
		files := map[string]File{}
		h.filesAfter(files, func(int, time.Time) bool { return true })
		for _, e := range h.Edits {
			p, _ := h.InProject(e.Path)
			if byPath[p] == nil {
				byPath[p] = new([2]*File)
				found[p] = e
			}
			byPath[p][i] = new(files[e.Path])
		}
	}
	var differences []Difference
	for _, p := range slices.Sorted(maps.Keys(byPath)) {
		d := Difference{Path: p, Status: "different", A: byPath[p][0], B: byPath[p][1]}
		switch {
		case d.B == nil:
			d.Status = "onlyA"
		case d.A == nil:
			d.Status = "onlyB"
		case d.A.Hash == "" && !d.A.Deleted || d.B.Hash == "" && !d.B.Deleted:
			d.Status = "unproven"
		case d.A.Hash == d.B.Hash:
			d.Status = "same"
		}
		textA, okA := a.side(d.A, found[p])
		if textB, okB := b.side(d.B, found[p]); okA && okB {
			d.Diff = udiff.Unified(label("a/", p), label("b/", p), textA, textB)
		}
		differences = append(differences, d)
	}
	return differences
}

func label(side, p string) string {
	quoted := strconv.Quote(side + p)
	if quoted[1:len(quoted)-1] != side+p {
		return quoted
	}
	return side + p
}

// side is one side of a Difference. With no file, it is what the other side's first edit started from.
func (h *History) side(f *File, first *Edit) (string, bool) {
	switch {
	case f == nil && first.Before == "":
		return "", first.Unproven == ""
	case f == nil:
		return h.contents.get(first.Before)
	case f.Deleted:
		return "", true
	}
	text, ok := h.contents.get(f.Hash)
	if !ok && f.Reason == "" {
		f.Reason = WhyNoContent
	}
	return text, ok
}
