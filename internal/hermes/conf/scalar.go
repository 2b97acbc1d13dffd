package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// A Scalar is a text value in a YAML file.
type Scalar struct {
	// Key is its place, such as terminal.cwd or custom_providers[0].base_url.
	Key   string
	Value string
	// Start and End are its bytes in the file, with any quotes. They are equal if the value is a
	// block, or is folded over several lines, and so cannot be swapped for another.
	Start, End int
	// Flag is the command-line flag before it in a list, without dashes.
	Flag string
}

// Name is what the value is called: its flag, or else the last part of its key.
func (s Scalar) Name() string {
	name, _, _ := strings.Cut(s.Key[strings.LastIndex(s.Key, ".")+1:], "[")
	return cmp.Or(s.Flag, name)
}

// Scalars lists the values of a YAML file in UTF-8, in order.
func Scalars(text string) ([]Scalar, error) {
	scalars, err := allScalars(text)
	return slices.DeleteFunc(scalars, func(s Scalar) bool { return s.Value == "" }), err
}

// allScalars lists empty strings too.
func allScalars(text string) ([]Scalar, error) {
	documents, badLine := parseYAML(text)
	if badLine > 0 {
		return nil, fmt.Errorf("line %d is not valid YAML", badLine)
	}
	starts := []int{bomLength(text)}
	for _, at := range yamlBreak().FindAllStringIndex(text, -1) {
		starts = append(starts, at[1])
	}
	var scalars []Scalar
	var walk func(key string, n *yaml.Node)
	walk = func(key string, n *yaml.Node) {
		switch n.Kind {
		case yaml.ScalarNode:
			if (n.Value != "" || n.Style != 0) && n.Line <= len(starts) {
				start, end := locateScalar(text, starts[n.Line-1], n)
				scalars = append(scalars, Scalar{Key: strings.TrimPrefix(key, "."), Value: n.Value, Start: start, End: end})
			}
		case yaml.MappingNode:
			for pair := range slices.Chunk(n.Content, 2) {
				walk(key+"."+pair[0].Value, pair[1])
			}
		case yaml.SequenceNode:
			for i, item := range n.Content {
				before := len(scalars)
				walk(fmt.Sprintf("%s[%d]", key, i), item)
				if i > 0 && item.Kind == yaml.ScalarNode && len(scalars) > before &&
					commandFlag().MatchString(n.Content[i-1].Value) && !commandFlag().MatchString(item.Value) {
					scalars[before].Flag = strings.TrimLeft(n.Content[i-1].Value, "-")
				}
			}
		}
	}
	for _, document := range documents {
		walk("", document.Content[0])
	}
	return scalars, nil
}

var (
	yamlBreak = lazy.Regexp(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	// yamlProperties matches the anchor and the tag before a value.
	yamlProperties = lazy.Regexp(`^(?:[&!]\S*\s+)*`)
	yamlQuoted     = lazy.Regexp(`^(?s:"(?:\\.|[^"\\])*"|'(?:''|[^'])*')`)
)

func locateScalar(text string, start int, n *yaml.Node) (int, int) {
	for range n.Column - 1 { // which counts characters
		_, size := utf8.DecodeRuneInString(text[start:])
		start += size
	}
	start += len(yamlProperties().FindString(text[start:]))
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		return start, start + len(yamlQuoted().FindString(text[start:]))
	}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 && strings.HasPrefix(text[start:], n.Value) {
		return start, start + len(n.Value)
	}
	return start, start
}

// ReplaceScalars changes values of a YAML file, and no other byte of it. For each value that can be
// swapped, replace returns its new spelling, such as strconv.Quote gives, or "" to leave it.
func ReplaceScalars(text string, replace func(Scalar) string) (string, error) {
	scalars, err := Scalars(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	at := 0
	for _, s := range scalars {
		if s.Start < at || s.Start == s.End {
			continue
		}
		if spelling := replace(s); spelling != "" {
			out.WriteString(text[at:s.Start] + spelling)
			at = s.End
		}
	}
	out.WriteString(text[at:])
	if _, badLine := parseYAML(out.String()); badLine > 0 {
		return "", fmt.Errorf("line %d cannot be changed in place", badLine)
	}
	return out.String(), nil
}

// An EnvValue is the value of a variable in a .env file, live or commented out.
type EnvValue struct {
	Name string
	// Source is the value as it is spelled, with any quotes.
	Source    string
	Commented bool
}

// Text is the value as python-dotenv reads it, or else as it is spelled.
func (v EnvValue) Text() string {
	var line envLine
	line.readAsDotenv("NAME=" + v.Source)
	if line.Broken {
		return v.Source
	}
	return line.Value
}

// envAssignment has groups for a comment sign, the name, and the value without a comment after it.
var envAssignment = lazy.Regexp(`(?m)^\x{feff}?[ \t]*(?:(#)[# \t]*)?(?:export[ \t]+)?'?([\w.-]+)'?[ \t]*=[ \t]*` +
	`('(?:\\'|[^'])*'|"(?:\\"|[^"])*"|[^\r\n]*?)(?:[ \t]+#[^\r\n]*|[ \t]*)\r?$`)

// ReplaceEnvValues changes values of a .env file, and no other byte of it. For each value, replace
// returns its new spelling, or its Source to leave it.
func ReplaceEnvValues(text string, replace func(EnvValue) string) string {
	var out strings.Builder
	for text != "" {
		m := envAssignment().FindStringSubmatchIndex(text)
		if m == nil {
			break
		}
		commented := m[2] >= 0
		// A quote that opens in a comment does not reach the next line.
		if end := strings.IndexAny(text[m[6]:m[7]], "\r\n"); commented && end >= 0 {
			m[7], m[1] = m[6]+end, m[6]+end
		}
		value := EnvValue{Name: text[m[4]:m[5]], Source: text[m[6]:m[7]], Commented: commented}
		out.WriteString(text[:m[6]] + replace(value) + text[m[7]:m[1]])
		text = text[m[1]:]
	}
	return out.String() + text
}
