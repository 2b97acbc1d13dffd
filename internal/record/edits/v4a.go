package edits

import (
	"path"
	"slices"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// operation is one file's part of a patch in the V4A format.
type operation struct {
	verb     string // Add, Update, Delete or Move
	path, to string
	diff     string // its part of Hermes's result
}

var operationHeader = lazy.Regexp(`^\*\*\*\s*(?:(Add|Update|Delete)\s+File:\s*(.+)|(Move)\s+File:\s*(.+?)\s*->\s*(.+))`)

func parseOperations(patch string) []operation {
	var ops []operation
	for line := range strings.Lines(patch) {
		if !strings.HasPrefix(line, "***") {
			continue
		}
		if m := operationHeader().FindStringSubmatch(line); m != nil {
			ops = append(ops, operation{verb: m[1] + m[3], path: strings.TrimSpace(m[2] + m[4]), to: strings.TrimSpace(m[5])})
		} else if strings.Contains(line, "End Patch") {
			break
		}
	}
	return ops
}

// resolvedIn finds a named path among the absolute ones that Hermes lists from 0.16 on.
func resolvedIn(listed []string, named string) (found string) {
	suffix := "/" + strings.TrimPrefix(strings.TrimPrefix(Clean(named), "~"), "/")
	for _, p := range listed {
		if IsAbs(p) && strings.HasSuffix("/"+Clean(p), suffix) && (found == "" || len(p) < len(found)) {
			found = p
		}
	}
	if found == "" && len(listed) == 1 {
		return listed[0]
	}
	return found
}

// headers are the ways in which Hermes may begin the operation's part of a diff, if it spells the path as p.
func (op operation) headers(p string) []string {
	switch op.verb {
	case "Add":
		return []string{"--- /dev/null\n+++ b/" + p + "\n"}
	case "Update":
		return []string{"--- a/" + p + "\n+++ b/" + p + "\n"}
	case "Delete":
		return []string{"--- a/" + p + "\n+++ /dev/null\n", "# Deleted: " + p}
	}
	return []string{"# Moved: " + p + " -> "}
}

// splitDiff gives each operation its part of the diff, which is the parts joined by newlines.
// It works from the end, because only a part's start can be recognised.
func splitDiff(ops []operation, diff string, listed []string) bool {
	rest := "\n" + diff
	for i, op := range slices.Backward(ops) {
		start := -1
		for _, p := range []string{op.path, resolvedIn(listed, op.path)} {
			for _, header := range op.headers(p) {
				if p != "" {
					start = max(start, strings.LastIndex(rest, "\n"+header))
				}
			}
		}
		if start < 0 && op.verb == "Update" && strings.HasSuffix(rest, "\n") { // it changed nothing
			start = len(rest) - 1
		} else if start < 0 {
			return false
		}
		ops[i].diff, rest = rest[start+1:], rest[:start]
	}
	return rest == ""
}

// patchMany takes a patch in V4A mode.
func (t *Tracker) patchMany(args, result jsonobj.Object, failed bool) []Edit {
	ops, listed := parseOperations(args.String("patch")), result.Strings("files_modified")
	diff, exact := result.Text("diff")
	why := ""
	if failed && strings.Contains(result.String("error"), "Apply phase failed") {
		why = "the patch failed part of the way"
	} else if !failed && (!exact || !splitDiff(ops, diff, listed)) {
		why = whyNoResult
	}
	var edits []Edit
	for _, op := range ops {
		key := t.locate(op.path, resolvedIn(listed, op.path))
		switch link := join(t.dir, op.path); {
		case !failed && (op.verb == "Delete" || op.verb == "Move") && path.Base(key) != path.Base(link):
			// Hermes lists what the link points to, but it is the link that goes.
			edits = append(edits, t.unproven(link, Delete, "it is a link"))
			if op.verb == "Move" {
				edits = append(edits, t.unproven(join(t.dir, op.to), Move, "it is a link"))
			}
		case why != "":
			edits = append(edits, t.unproven(key, Patch, why))
			if op.verb == "Move" {
				edits = append(edits, t.unproven(t.locate(op.to, resolvedIn(listed, op.to)), Move, why))
			}
		case failed || op.diff == "":
			t.failedOn(key, result)
		case op.verb == "Add":
			edits = append(edits, t.added(key, op.diff, result))
		case op.verb == "Update":
			edits = append(edits, t.patched(key, op.diff, result, true))
		case op.verb == "Delete":
			edits = append(edits, t.deleted(key, op.diff, result))
		default:
			edits = append(edits, t.moved(key, t.locate(op.to, resolvedIn(listed, op.to)), result)...)
		}
	}
	return edits
}

// added takes a new file: its "+" lines, with no last newline.
func (t *Tracker) added(key, diff string, result jsonobj.Object) Edit {
	if strings.Contains(diff, guardMask) {
		return t.unproven(key, Write, whyMasked)
	}
	lines := lists.Map(strings.Split(diff, "\n")[2:], func(line string) string { return strings.TrimPrefix(line, "+") })
	old, after, ok := t.before(key, result), strings.Join(lines, "\n"), true
	if old.doubted {
		old = file{prior: unknown}
	}
	if t.preserves(result) && old.content != nil {
		after, ok = styled(after, *old.content)
	}
	if !ok || t.preserves(result) && old.content == nil && old.prior == existed {
		return t.unproven(key, Write, "it replaced a file whose line ends are not in the log")
	}
	return t.changed(key, Edit{Kind: Write, Before: old.content, Prior: old.prior, After: after})
}

// deleted takes a deletion. Its diff holds the old text but hides a BOM, so it can only confirm
// what was known.
func (t *Tracker) deleted(key, diff string, result jsonobj.Object) Edit {
	old := t.before(key, result)
	if old.content == nil {
		return t.unproven(key, Delete, old.why)
	}
	text := strings.TrimPrefix(*old.content, bom)
	if left, ok := applyDiff(text, diff); left != "" || !ok && (text != "" || !strings.HasPrefix(diff, "#")) {
		return t.unproven(key, Delete, whyMismatch)
	}
	return t.changed(key, Edit{Kind: Delete, Before: old.content})
}

func (t *Tracker) moved(from, to string, result jsonobj.Object) []Edit {
	old := t.before(from, result)
	if old.content == nil {
		return []Edit{t.unproven(from, Delete, old.why), t.unproven(to, Move, old.why)}
	}
	// Hermes refuses to move a file onto another.
	return []Edit{t.changed(from, Edit{Kind: Delete, Before: old.content}),
		t.changed(to, Edit{Kind: Move, Prior: absent, After: *old.content})}
}
