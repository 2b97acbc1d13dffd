package filehistory

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"herma/internal/base/unidiff"
	"herma/internal/record/eventlog"
)

// tracing is a version of a file, with the author of each line.
type tracing struct {
	contents *contents
	hash     eventlog.Hash
	authors  []*Edit
	// text saves a walk through the diffs, if it has the hash that is wanted.
	text string
}

func (t *tracing) edit(e *Edit) {
	switch {
	case e.MovedFrom != nil:
		t.moveTo(e.After, nil)
	case e.Before != "":
		t.moveTo(e.Before, nil)
		t.hash, t.authors = e.After, t.after(e)
	case e.wasAbsent || !t.moveTo(e.After, e):
		t.hash = e.After
		t.authors = unidiff.Carry(nil, e.diff, e)
	}
}

// after returns the authors after an edit of the present version. Where lines repeat, a diff can
// put a change in several places, so the text that the call replaced decides if it can.
func (t *tracing) after(e *Edit) []*Edit {
	if e.replaced.old == "" {
		return unidiff.Carry(t.authors, e.diff, e)
	}
	if Sum(t.text) != e.Before {
		t.text, _ = t.contents.get(e.Before)
	}
	from := plainLines(t.text)
	t.text, _ = unidiff.Apply(t.text, e.diff, false)
	to, lf := plainLines(t.text), strings.NewReplacer("\r\n", "\n")
	head, tail, found := strings.Cut(from, lf.Replace(e.replaced.old))
	if !found || head+lf.Replace(e.replaced.new)+tail != to {
		return unidiff.Carry(t.authors, e.diff, e)
	}
	// Only whole lines are outside the replacement.
	head = head[:strings.LastIndexByte(head, '\n')+1]
	if !strings.HasSuffix(from, "\n"+tail) || !strings.HasSuffix(to, "\n"+tail) {
		_, tail, _ = strings.Cut(tail, "\n")
	}
	inner := func(text string) string { return text[len(head) : len(text)-len(tail)] }
	above := make([]*Edit, strings.Count(head, "\n"))
	rest := t.authors[copy(above, t.authors):]
	return slices.Concat(above, unidiff.Carry(rest, udiff.Unified("a", "b", inner(from), inner(to)), e))
}

// moveTo goes to a version to which no recorded diff leads. Without both texts, no author carries over.
func (t *tracing) moveTo(hash eventlog.Hash, author *Edit) bool {
	if hash == t.hash {
		return true
	}
	from, haveFrom := t.contents.get(t.hash)
	to, haveTo := t.contents.get(hash)
	t.hash = hash
	if !haveFrom || !haveTo {
		t.authors = nil
		return false
	}
	t.authors = unidiff.Carry(t.authors, udiff.Unified("a", "b", plainLines(from), plainLines(to)), author)
	return true
}

// plainLines leaves out what an editor changes on saving, which gives no line a new author.
func plainLines(text string) string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
