// Package conf reads, edits and merges the text of Hermes's settings: config.yaml, .env, cron/jobs.json and the
// memories. It also tells which of their values are secrets. It does no I/O.
//
// An edit changes only the bytes that it must, and the result is parsed again to check that. The editors are written
// by hand because the libraries cannot do so: encoding Hermes's example config again rewrites half of its lines, and
// godotenv drops comments and changes values such as 007. No error quotes a value.
package conf

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lists"
)

// A Setting is a value in config.yaml, read as Python reads it. Its zero value is an absent one.
type Setting struct{ node *yaml.Node }

// ParseConfig reads the text of a config.yaml, or of one of Hermes's JSON files.
func ParseConfig(text string) (Setting, error) {
	root, err := parseConfig(text)
	return Setting{root}, err
}

// Get follows names joined by dots. Of a repeated name, the last counts.
func (s Setting) Get(names string) Setting {
	for name := range strings.SplitSeq(names, ".") {
		s = s.Member(name)
	}
	return s
}

// Member is Get for one name, which may hold a dot.
func (s Setting) Member(name string) Setting {
	if s.IsMap() {
		if found := findSetting(settingsOf(s.node), name); found != nil {
			return Setting{found.value}
		}
	}
	return Setting{}
}

// LinesOf finds each place where a name is written in a map, or below the names given. Unlike Get,
// it sees those that a repeated name hides.
func (s Setting) LinesOf(name string, below ...string) (lines []int) {
	for i := 0; s.IsMap() && i < len(s.node.Content); i += 2 {
		if key := s.node.Content[i]; key.Value == name {
			lines = append(lines, key.Line)
		} else if slices.Contains(below, key.Value) {
			lines = append(lines, Setting{s.node.Content[i+1]}.LinesOf(name, below...)...)
		}
	}
	return lines
}

// RepeatedKey finds a key that one mapping has twice, at any depth, and gives its second line.
func (s Setting) RepeatedKey() (name string, line int) {
	if s.node == nil {
		return "", 0
	}
	seen := map[string]bool{}
	for i, child := range s.node.Content {
		if isKey := s.IsMap() && i%2 == 0; isKey {
			if seen[child.Value] {
				return child.Value, child.Line
			}
			seen[child.Value] = true
		} else if name, line := (Setting{child}).RepeatedKey(); line > 0 {
			return name, line
		}
	}
	return "", 0
}

// IsSet reports whether there is a value other than null.
func (s Setting) IsSet() bool { return s.node != nil && s.node.Tag != "!!null" }

// IsMap reports whether the value has names.
func (s Setting) IsMap() bool { return s.node != nil && s.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (s Setting) IsList() bool { return s.node != nil && s.node.Kind == yaml.SequenceNode }

// Line is where a value that is set begins.
func (s Setting) Line() int { return s.node.Line }

// String is a single value's text, or empty.
func (s Setting) String() string {
	if !s.IsSet() {
		return ""
	}
	return s.node.Value
}

// Bool is a value that says yes or no, or else the default.
func (s Setting) Bool(byDefault bool) bool {
	return IsTrue(s.String()) || byDefault && !IsFalse(s.String())
}

// IsTrue reports whether Hermes takes a setting's or a variable's text for yes.
func IsTrue(text string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(text)))
}

// IsFalse reports whether it takes it for no.
func IsFalse(text string) bool {
	return slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(text)))
}

// Items are a list's values, or any other value alone.
func (s Setting) Items() []Setting {
	if !s.IsSet() {
		return nil
	}
	if !s.IsList() {
		return []Setting{s}
	}
	return lists.Map(s.node.Content, func(n *yaml.Node) Setting { return Setting{resolveAlias(n)} })
}

// List is Items for a setting that herma reads. "hermes config set" saves a list as one string, such as
// '["a", "b"]', and List reads that as the list. The error is for such a string that does not parse.
func (s Setting) List() ([]Setting, error) {
	text := strings.TrimSpace(s.String())
	if s.IsList() || !strings.HasPrefix(text, "[") {
		return s.Items(), nil
	}
	inner, err := ParseConfig("list: " + text)
	if list := inner.Member("list"); err == nil && list.IsList() {
		items := list.Items()
		for _, item := range items {
			item.node.Line = s.Line()
		}
		return items, nil
	}
	// Text such as "[a-z]+ prod" is one value that happens to start with a bracket.
	if first := strings.TrimSpace(text[1:]); !strings.HasPrefix(first, `"`) && !strings.HasPrefix(first, "'") {
		return s.Items(), nil
	}
	return nil, errors.New(`write each item on a line of its own, after "- " and in single quotes`)
}

// Strings are the texts of Items.
func (s Setting) Strings() []string { return lists.Map(s.Items(), Setting.String) }

// Names are those of a map, in order.
func (s Setting) Names() []string {
	if !s.IsMap() {
		return nil
	}
	return lists.Map(settingsOf(s.node), func(member setting) string { return member.key.Value })
}

// Env is the variables that a home's .env sets.
type Env struct {
	Values map[string]string
	getenv func(string) string
}

// ParseEnv reads the text of a .env, which overrides the variables of getenv.
func ParseEnv(text string, getenv func(string) string) Env { return Env{EnvValues(text), getenv} }

// Get returns a variable as Hermes sees it.
func (e Env) Get(name string) string {
	if value, set := e.Values[name]; set {
		return e.Expand(value)
	}
	return e.getenv(name)
}

// Expand fills in ${NAME}. As in Hermes, one that is not set stays as it is.
func (e Env) Expand(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return reference().ReplaceAllStringFunc(text, func(whole string) string {
		name := reference().FindStringSubmatch(whole)[1]
		return cmp.Or(e.Values[name], e.getenv(name), whole)
	})
}

// Leaves returns each value that is set below a setting, by its names and positions joined with dots.
func (s Setting) Leaves() map[string]string {
	values := map[string]string{}
	if s.IsSet() {
		for place, value := range leaves("", s.node) {
			values[strings.ReplaceAll(strings.TrimPrefix(place, separator), separator, ".")] = value
		}
	}
	return values
}
