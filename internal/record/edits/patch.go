package edits

import (
	"strings"

	"herma/internal/base/jsonobj"
)

const whyMismatch = "Hermes's diff does not fit the content last seen"

// patchOne takes a patch in replace mode. Matching is fuzzy, so only the result's diff counts.
func (t *Tracker) patchOne(args, result jsonobj.Object, failed bool) []Edit {
	named := args.String("path")
	if named == "" {
		return nil
	}
	key := t.locate(named, result.String("resolved_path"))
	diff, exact := result.Text("diff")
	switch {
	case failed || result.Is("success", "true") && diff == "":
		t.failedOn(key, result)
		return nil
	case !exact:
		return []Edit{t.unproven(key, Patch, whyNoResult)}
	}
	return []Edit{t.patched(key, diff, result, false)}
}

// patched applies one file's diff. If restyled, Hermes changed line ends after making the diff.
func (t *Tracker) patched(key, diff string, result jsonobj.Object, restyled bool) Edit {
	old := t.before(key, result)
	if old.content == nil {
		return t.unproven(key, Patch, old.why)
	}
	if strings.Contains(diff, guardMask) {
		return t.unproven(key, Patch, whyMasked)
	}
	before := *old.content
	var after string
	var ok bool
	if t.preserves(result) {
		// The BOM is left out of the diff and kept on the disk.
		after, ok = applyDiff(strings.TrimPrefix(before, bom), diff)
		if ok && restyled {
			after, ok = styled(after, before)
		} else if strings.HasPrefix(before, bom) {
			after = withBOM(after)
		}
	} else {
		after, ok = applyDiff(before, diff)
	}
	if !t.preserves(result) && strings.Contains(before, "\r") && !strings.Contains(diff, "\r") {
		// Hermes 0.9 turns every CR into LF without showing it, and 0.13 does not.
		// Only a hunk that covers such a line tells them apart.
		if ok {
			return t.unproven(key, Patch, "this Hermes may have changed its line ends unseen")
		}
		after, ok = applyDiff(toLF(before), diff)
	}
	if !ok {
		return t.unproven(key, Patch, whyMismatch)
	}
	return t.changed(key, Edit{Kind: Patch, Before: &before, After: after})
}
