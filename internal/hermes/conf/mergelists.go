package conf

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
)

// A Union is the result of merging two versions of a file. If nothing was added, Text is the
// local text, byte for byte.
type Union struct {
	Text string
	// Added and Kept name what came in, and what differs and stayed as it was. They hold no values.
	Added, Kept []string
}

const byteOrderMark = "\ufeff"

// Decode returns a settings file as text without a byte order mark. Bytes that are not UTF-8 stay
// as they are, unless the file is in UTF-16.
func Decode(data string) string {
	if strings.HasPrefix(data, "\xff\xfe") || strings.HasPrefix(data, "\xfe\xff") {
		data, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().String(data) // it replaces what it cannot read
	}
	return strings.TrimPrefix(data, byteOrderMark)
}

const memorySeparator = "\n§\n"

var memoryBreak = lazy.Regexp(`(?m)^[\s\v\x{85}\pZ]*§[\s\v\x{85}\pZ]*$`)

// MemoryEntries splits MEMORY.md or USER.md, also where an editor has left space around a separator.
func MemoryEntries(text string) (entries []string) {
	for _, entry := range memoryBreak().Split(lineEnds().ReplaceAllString(Decode(text), "\n"), -1) {
		entry = strings.TrimSpace(entry)
		if entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

var lineEnds = lazy.Regexp(`\r+\n`)

// MemorySize counts characters as Hermes does for its limit.
func MemorySize(text string) int {
	return utf8.RuneCountInString(strings.Join(MemoryEntries(text), memorySeparator))
}

// MergeMemory appends the entries that local lacks, in the exact form that Hermes writes.
// An entry with blanked secrets is the same as the one that it was made from.
func MergeMemory(local, incoming string) (text string, added int) {
	entries := MemoryEntries(local)
	for _, entry := range MemoryEntries(incoming) {
		if slices.ContainsFunc(entries, func(have string) bool { return have == entry || Fits(entry, have) }) {
			continue
		}
		added++
		if i := slices.IndexFunc(entries, func(have string) bool { return Fits(have, entry) }); i >= 0 && !strings.Contains(entry, redacted) {
			entries[i] = entry
		} else {
			entries = append(entries, entry)
		}
	}
	if added == 0 {
		return local, 0
	}
	return strings.Join(entries, memorySeparator), added
}

// A cronFile is cron/jobs.json, with the place where another job goes.
type cronFile struct {
	text string
	jobs []jsontext.Value
	end  int
}

var errNotJobs = errors.New("it is not a list of jobs in JSON")

func parseJobs(text string) (*cronFile, error) {
	f := &cronFile{text: Decode(text)}
	if !jsontext.Value(f.text).IsValid(jsonobj.Loose) {
		return nil, errNotJobs
	}
	// The text is valid, so reading it cannot fail.
	d := jsontext.NewDecoder(strings.NewReader(f.text), jsonobj.Loose)
	if d.PeekKind() == '{' {
		for _, _ = d.ReadToken(); d.PeekKind() == '"'; _ = d.SkipValue() {
			if name, _ := d.ReadToken(); name.String() == "jobs" {
				break
			}
		}
	}
	if open, _ := d.ReadToken(); open.Kind() != '[' {
		return nil, errNotJobs
	}
	for f.end = int(d.InputOffset()); d.PeekKind() != ']'; f.end = int(d.InputOffset()) {
		job, _ := d.ReadValue()
		f.jobs = append(f.jobs, bytes.Clone(job))
	}
	return f, nil
}

// CountJobs returns the number of jobs in cron/jobs.json.
func CountJobs(text string) int {
	f, err := parseJobs(text)
	if err != nil {
		return 0
	}
	return len(f.jobs)
}

// definition returns what tells a job from others, its name, and the job without its progress.
func definition(raw jsontext.Value) (id, name string, job map[string]any) {
	_ = json.Unmarshal(raw, &job, jsonobj.Loose) // what is no object is known by its text
	id, _ = job["id"].(string)
	name, _ = job["name"].(string)
	for field := range job {
		if field == "enabled" || field == "state" || strings.HasSuffix(field, "_at") || strings.HasPrefix(field, "last_") ||
			strings.HasPrefix(field, "paused_") || strings.HasSuffix(field, "_claim") || job[field] == nil {
			delete(job, field)
		}
	}
	if repeat, ok := job["repeat"].(map[string]any); ok {
		delete(repeat, "completed")
	}
	return cmp.Or(id, strings.Join(strings.Fields(string(raw)), "")), cmp.Or(name, id, "a job without an id"), job
}

// MergeJobs adds the jobs whose ids local lacks, with all their fields.
func MergeJobs(local, incoming string) (Union, error) {
	u := Union{Text: local}
	theirs, err := parseJobs(incoming)
	if err != nil {
		return u, errors.New("the incoming file is not a list of jobs in JSON")
	}
	ours, err := parseJobs(local)
	if err != nil {
		return u, err
	}
	known := map[string]map[string]any{}
	for _, raw := range ours.jobs {
		id, _, job := definition(raw)
		known[id] = job
	}
	more := ""
	for _, raw := range theirs.jobs {
		id, name, job := definition(raw)
		if have, ok := known[id]; !ok {
			if len(known) > 0 {
				more += ","
			}
			known[id] = job
			more = more + "\n    " + string(raw)
			u.Added = append(u.Added, name)
		} else if !reflect.DeepEqual(have, job) {
			u.Kept = append(u.Kept, name)
		}
	}
	if more != "" {
		u.Text = ours.text[:ours.end] + more + ours.text[ours.end:]
	}
	return u, nil
}
