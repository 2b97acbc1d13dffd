package settings

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"herma/internal/base/lazy"
)

// A section is a top-level key of config.yaml with its value.
type section struct {
	file
	name       string
	key, value *yaml.Node
	// text is the section as written. If err is set, it could not be parsed.
	text string
	err  error
}

var (
	topLevelKey = lazy.Regexp(`^["']?([\w-]+)["']?\s*:`)
	commentLine = lazy.Regexp(`(?m)^\s*#.*`)
)

// mentions reports whether the section holds one of a feature's keys, at any depth.
func (s section) mentions(keys *regexp.Regexp) bool {
	return keys.MatchString(commentLine().ReplaceAllString(s.text, ""))
}

// splitSections parses config.yaml. If the whole is not valid YAML, it parses each top-level key on its own, so
// that a missing bracket costs one section. An error means that no part can be trusted.
func splitSections(path string, data []byte) ([]section, error) {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	lines := strings.SplitAfter(text, "\n")
	whole, wholeErr := parse(path, data)
	if wholeErr == nil {
		return whole.sections(lines)
	}
	var starts []int
	for i, line := range lines {
		if topLevelKey().MatchString(line) {
			starts = append(starts, i)
		}
	}
	if len(starts) == 0 {
		return nil, wholeErr
	}
	// Whatever stands above the first key belongs to the first section.
	bounds := slices.Concat([]int{0}, starts[1:], []int{len(lines)})
	var sections []section
	for i, start := range starts {
		own := lines[bounds[i]:bounds[i+1]]
		// Empty lines in place of the earlier sections keep the line numbers true.
		padded := append(slices.Repeat([]string{"\n"}, bounds[i]), own...)
		part, err := parse(path, []byte(strings.Join(padded, "")))
		if err != nil {
			name := foldKey(topLevelKey().FindStringSubmatch(lines[start])[1])
			sections = append(sections, section{name: name, text: strings.Join(own, ""), err: err})
			continue
		}
		parsed, err := part.sections(padded)
		if err != nil {
			return nil, err
		}
		sections = append(sections, parsed...)
	}
	if !slices.ContainsFunc(sections, func(s section) bool { return s.err != nil }) {
		return nil, wholeErr // the mistake lies between the sections
	}
	return sections, nil
}

// sections lists the top-level keys of a file with these lines.
func (f file) sections(lines []string) (sections []section, err error) {
	// A newer file's unknown keys are not the news, so its version goes first.
	if err := f.checkVersion(); err != nil {
		return nil, err
	}
	pairs := f.root.Content
	for i := 0; i+1 < len(pairs); i += 2 {
		first, last := min(pairs[i].Line, len(lines)), len(lines)
		if i+2 < len(pairs) {
			last = min(max(first, pairs[i+2].Line-1), last)
		}
		key := resolved(pairs[i])
		sections = append(sections, section{
			file: f, name: foldKey(key.Value), key: key, value: resolved(pairs[i+1]),
			text: strings.Join(lines[first-1:last], ""),
		})
	}
	return sections, nil
}
