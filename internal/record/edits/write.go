package edits

import (
	"slices"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
)

const bom = "\ufeff"

const whyNoResult = "Hermes's result cannot be read"

func toLF(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func toCRLF(text string) string { return strings.ReplaceAll(toLF(text), "\n", "\r\n") }

func withBOM(text string) string { return bom + strings.TrimPrefix(text, bom) }

// styled is the text as Hermes 0.16 and later write it over the old content. They look for CRLF
// in the first 4096 bytes of some files and the first 4096 characters of others; where those
// disagree, ok is false.
func styled(text, old string) (out string, ok bool) {
	const sample = 4096
	if at := strings.Index(old, "\r\n"); at >= 0 && at+2 <= sample {
		text = toCRLF(text)
	} else if at >= 0 && len([]rune(old[:at]))+2 <= sample {
		return "", false
	}
	if strings.HasPrefix(old, bom) {
		text = withBOM(text)
	}
	return text, true
}

func (t *Tracker) write(args, result jsonobj.Object, failed bool) []Edit {
	named := args.String("path")
	if named == "" {
		return nil
	}
	key := t.locate(named, result.String("resolved_path"))
	old := t.before(key, result)
	if failed {
		t.failedOn(key, result)
		return nil
	}
	content, exact := args.Text("content")
	size, sized := result.Int("bytes_written")
	fits := []string{content}
	if t.preserves(result) && (len(content) != size || strings.Contains(content, "\r")) {
		fits = append(fits, toCRLF(content), withBOM(content), withBOM(toCRLF(content)))
	}
	fits = slices.DeleteFunc(lists.Distinct(fits), func(text string) bool { return len(text) != size })
	if len(fits) > 1 && old.content != nil {
		if text, ok := styled(content, *old.content); ok && slices.Contains(fits, text) {
			fits = []string{text}
		}
	}
	why := ""
	switch {
	case !sized:
		why = whyNoResult
	case !exact || len(fits) == 0 || result.Is("verified", "false"):
		why = "the size that Hermes reports does not fit the content"
	case len(fits) > 1:
		why = "the size fits both a BOM and CRLF line ends"
	case 11 < t.schema && t.schema < 22 && masked(content), // Hermes 0.16 masks the arguments that it saves
		fits[0] != content && old.content == nil && masked(content):
		why = "the saved content may be masked"
	}
	if why != "" {
		return []Edit{t.unproven(key, Write, why)}
	}
	// Hermes cannot warn of a file that was removed, and a style other than the expected one
	// shows that the file was not as last seen.
	if old.content != nil && t.preserves(result) {
		if text, _ := styled(content, *old.content); text != fits[0] {
			old = file{prior: unknown}
		}
	}
	if old.doubted {
		old = file{prior: unknown}
	}
	if old.content == nil && fits[0] != content {
		old.prior = existed
	}
	return []Edit{t.changed(key, Edit{Kind: Write, Before: old.content, Prior: old.prior, After: fits[0]})}
}

// failedOn takes an edit that Hermes reports as failed. Most such failures touch nothing.
func (t *Tracker) failedOn(key string, result jsonobj.Object) {
	reason := result.String("error")
	began := strings.Contains(reason, "Failed to write") || strings.Contains(reason, "verification failed")
	if f := t.files[key]; f != nil && began {
		t.forget(f, "an earlier edit of it failed part of the way")
	} else if f != nil && t.warned(key, result) {
		t.forget(f, "Hermes warned that something else had changed it")
	}
}
