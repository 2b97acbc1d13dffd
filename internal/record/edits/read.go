package edits

import (
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
)

// view is the text that read_file showed.
type view struct {
	first int // the number of its first line
	lines []string
	// padded gutters are those of Hermes 0.13 and older, which hide no BOM but may lose CRs.
	padded bool
}

func parseView(content string) (v view, ok bool) {
	v.padded = strings.HasPrefix(content, " ")
	v.lines = strings.Split(content, "\n")
	for i, line := range v.lines {
		gutter, text, found := strings.Cut(line, "|")
		number, err := strconv.Atoi(strings.TrimLeft(gutter, " "))
		if i == 0 {
			v.first = number
		}
		if !found || err != nil || number != v.first+i || number < 1 {
			return view{}, false
		}
		v.lines[i] = text
	}
	return v, true
}

func (t *Tracker) read(args, result jsonobj.Object, failed bool) {
	named := args.String("path")
	key := join(t.dir, named)
	size, sized := result.Int("file_size")
	f := &file{prior: existed, unread: []jsonobj.Object{result}}
	switch known := t.files[key]; {
	case named == "":
		return
	case failed && strings.Contains(result.String("error"), "not found"):
		f = &file{prior: absent}
	case failed || !sized || result.Get("content") == nil: // such as the stub that answers a repeated read
		return
	case known != nil && !known.doubted && t.isFresh(known) && nextPage(known.unread, args, size):
		f.unread = slices.Concat(known.unread, f.unread)
	case known != nil && t.decode(known).content != nil:
		v := f.decode()
		// Reading resets Hermes's watch on the file, so any doubt is now for good.
		if f.content == nil && !known.doubted && len(*known.content) == size && v.agrees(*known.content) {
			return
		}
		f.why = "a later read could not confirm its content"
	}
	if isRelative(named) {
		f.guessed, f.guessedIn = named, t.dir
	}
	t.remember(key, f)
}

// Reads puts whole files together from the results of read_file. Its zero value is ready.
type Reads struct{ pages map[string][]jsonobj.Object }

// Add takes the next read, and returns the file's content if the read completes it.
func (r *Reads) Add(args, result jsonobj.Object) (content string, whole bool) {
	named := args.String("path")
	size, _ := result.Int("file_size")
	f := file{unread: []jsonobj.Object{result}}
	if nextPage(r.pages[named], args, size) {
		f.unread = slices.Concat(r.pages[named], f.unread)
	}
	delete(r.pages, named)
	if result.Is("truncated", "true") {
		if r.pages == nil {
			r.pages = map[string][]jsonobj.Object{}
		}
		r.pages[named] = f.unread
	}
	f.decode()
	if f.content == nil {
		return "", false
	}
	return *f.content, true
}

// nextPage reports whether a read may go on from earlier ones.
func nextPage(pages []jsonobj.Object, args jsonobj.Object, size int) bool {
	offset, _ := args.Int("offset")
	return len(pages) > 0 && offset > 1 && pages[len(pages)-1].Is("truncated", "true") &&
		pages[0].Is("file_size", strconv.Itoa(size))
}

// decode turns a read into content, if it shows the whole file. Most files that are read are
// never edited, so this waits until one is.
func (f *file) decode() view {
	pages := f.unread
	f.unread = nil
	var all view
	for i, page := range pages {
		content, exact := page.Text("content")
		v, numbered := parseView(content)
		switch {
		case !exact || !numbered || i > 0 && (all.first != 1 || v.first-1 > len(all.lines)):
			return view{}
		case i == 0:
			all = v
		default:
			all.lines = append(all.lines[:v.first-1], v.lines...)
		}
	}
	size, _ := pages[0].Int("file_size")
	f.content = all.whole(size, pages[0])
	return all
}

// decode is file.decode for a file that the Tracker holds, and keeps the count of bytes right.
func (t *Tracker) decode(f *file) *file {
	if f.unread != nil {
		t.size -= f.size()
		f.decode()
		t.size += f.size()
	}
	return f
}

// whole returns the file's content if the view is provably all of it.
func (v view) whole(size int, result jsonobj.Object) *string {
	text := strings.Join(v.lines, "\n")
	newlines, counted := result.Int("total_lines")
	if counted && newlines == len(v.lines) && !v.padded { // releases after 0.20 drop the last, empty line
		if len(text) != size { // 0.22 also counts a last line that has no newline
			text += "\n"
		}
	} else if counted && newlines != len(v.lines)-1 {
		return nil
	}
	if len(text)+len(bom) == size && !v.padded {
		text = bom + text
	}
	altered := masked(text) || strings.Contains(text, "\ufffd") || strings.Contains(text+"\n", "... [truncated]\n")
	if v.first != 1 || len(text) != size || altered {
		return nil
	}
	return &text
}

// agrees reports whether a partial or masked view could be of the content.
func (v view) agrees(content string) bool {
	if v.lines == nil {
		return false
	}
	if !v.padded {
		content = strings.TrimPrefix(content, bom)
	}
	lines := strings.Split(content, "\n")
	for i, seen := range v.lines {
		n := v.first - 1 + i
		switch {
		case seen == "" && i == len(v.lines)-1: // every page ends so
		case n >= len(lines):
			return false
		case strings.TrimSuffix(lines[n], "\r") == strings.TrimSuffix(seen, "\r"):
		case !strings.Contains(seen, "...") && !strings.Contains(seen, "***") && !masked(seen):
			return false
		}
	}
	return true
}

var starMask = lazy.Regexp(`(?i)([=:]\s*["']?|(bearer|basic|token) |://)\*\*\*([^*\w]|$)`)

// guardMask begins what herma's own plugin puts into a result in place of a secret.
const guardMask = "<redacted:"

const whyMasked = "a secret is masked in its diff"

// masked reports whether Hermes may have hidden a secret in the text. Its third kind of mask,
// "abcdef...wxyz", is always shorter than what it hides, so sizes give it away.
func masked(text string) bool {
	return strings.Contains(text, "«redacted") || strings.Contains(text, guardMask) ||
		strings.Contains(text, "[REDACTED PRIVATE KEY]") ||
		strings.Contains(text, "***") && starMask().MatchString(text)
}
