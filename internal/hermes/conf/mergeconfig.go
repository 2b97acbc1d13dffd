package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/redact"
)

// A splice replaces the lines from one index up to another.
type splice struct {
	from, to int
	text     string
}

type configMerge struct {
	Union
	ours, theirs []string // lines
	end          string
	// flow spells what is added on one line, where copying its lines does not give the same value.
	flow    bool
	splices []splice
	want    map[string]string
}

// MergeConfig adds the settings that local lacks by splicing in their lines, comments included.
// A local value wins, unless it is an empty or blanked secret. A list is one value.
func MergeConfig(local, incoming string) (Union, error) {
	text := Decode(local)
	ours, err := parseConfig(text)
	if err != nil {
		return Union{}, err
	}
	theirs, err := parseConfig(Decode(incoming))
	if err != nil {
		return Union{}, fmt.Errorf("in the incoming file: %w", err)
	}
	if ours.Style == yaml.FlowStyle && len(ours.Content) == 0 {
		text = strings.Replace(text, "{}", "", 1)
		ours = &yaml.Node{Kind: yaml.MappingNode}
	}
	plan := func(text string, ours *yaml.Node, flow bool) *configMerge {
		m := &configMerge{ours: lineWithEnd().FindAllString(text, -1), theirs: lineWithEnd().FindAllString(Decode(incoming), -1),
			end: lineEnd(text), flow: flow, want: leaves("", ours)}
		m.mapping("", ours, theirs, len(m.ours), len(m.theirs))
		return m
	}
	for _, flow := range []bool{false, true} {
		m := plan(text, ours, flow)
		if len(m.Added) == 0 {
			m.Text = local
			return m.Union, nil
		}
		m.apply()
		// An empty setting has no leaf: that it has landed in its place shows only in its not being added again.
		got, err := parseConfig(m.Text)
		if err == nil && maps.Equal(leaves("", got), m.want) && len(plan(m.Text, got, flow).Added) == 0 {
			if strings.HasPrefix(local, byteOrderMark) {
				m.Text = byteOrderMark + m.Text
			}
			return m.Union, nil
		}
	}
	return Union{}, errors.New("the new settings cannot be added without changing others")
}

func (m *configMerge) apply() {
	if last := len(m.ours) - 1; last >= 0 && !strings.ContainsAny(m.ours[last], "\r\n") {
		m.ours[last] += m.end
	}
	// Stable, because what goes into an inner mapping was found first and must come first.
	slices.SortStableFunc(m.splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	at := 0
	for _, s := range m.splices {
		m.Text += strings.Join(m.ours[at:max(at, s.from)], "") + s.text
		at = max(at, s.to)
	}
	m.Text += strings.Join(m.ours[at:], "")
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

// extent returns the lines of a setting, without the comments and gaps that lead to the next one.
func (s *setting) extent(lines []string, limit int) (from, to int) {
	if s.next != nil {
		limit = s.next.Line - 1
	}
	to = min(limit, len(lines))
	from = min(s.key.Line-1, to)
	leadsOn := func(line string) bool {
		trimmed := strings.TrimSpace(line)
		return trimmed == "" || trimmed == "..." || isComment(line) && indentOf(line) < s.key.Column
	}
	for to > from+1 && leadsOn(lines[to-1]) {
		to--
	}
	return from, to
}

// spell returns the incoming lines of a setting at another indent.
func (m *configMerge) spell(s setting, limit, indent int, copyable bool) (text string) {
	pad := strings.Repeat(" ", indent)
	if m.flow || !copyable {
		return pad + oneLine(s.key) + ": " + oneLine(s.value) + m.end
	}
	from, to := s.extent(m.theirs, limit)
	isNewComment := func(line string) bool {
		isLocal := slices.ContainsFunc(m.ours, func(own string) bool { return strings.TrimSpace(own) == strings.TrimSpace(line) })
		return isComment(line) && indentOf(line) == s.key.Column-1 && !isLocal
	}
	for from > 0 && isNewComment(m.theirs[from-1]) {
		from--
	}
	for _, line := range m.theirs[from:to] {
		line = strings.TrimRight(line, "\r\n")
		if line != "" {
			line = pad + line[min(indentOf(line), s.key.Column-1):]
		}
		text += line + m.end
	}
	return text
}

// endpointKeys only make sense together: one side's key must not go to the other side's server.
var endpointKeys = []string{"provider", "base_url", "api_key", "api_mode", "url", "command", "args", "headers"}

// otherEndpoint reports whether two mappings name different servers.
func otherEndpoint(ours, theirs []setting) bool {
	return slices.ContainsFunc([]string{"provider", "base_url", "url", "command"}, func(key string) bool {
		a, b := findSetting(ours, key), findSetting(theirs, key)
		return a != nil && b != nil && !sameOrFits(a.value.Value, b.value.Value) && !Fits(b.value.Value, a.value.Value)
	})
}

// mapping merges two mappings whose text ends before the limits. A negative limit says that the
// incoming one has no lines of its own.
func (m *configMerge) mapping(place string, ours, theirs *yaml.Node, ourLimit, theirLimit int) {
	have, offered := settingsOf(ours), settingsOf(theirs)
	apart := otherEndpoint(have, offered)
	var fresh string
	for _, s := range offered {
		at, local := place+separator+s.key.Value, findSetting(have, s.key.Value)
		name := strings.ReplaceAll(at[1:], separator, ".")
		copyable := theirLimit >= 0 && s.owner == theirs && theirs.Style&yaml.FlowStyle == 0
		incoming := leaves(at, s.value)
		switch {
		case name == "_config_version" && len(have) > 0: // it says which migrations the local values have had
		case local != nil && maps.EqualFunc(incoming, leaves(at, local.value), sameOrFits):
		case apart && slices.Contains(endpointKeys, s.key.Value):
			m.Kept = append(m.Kept, name)
		case local == nil && ours.Style&yaml.FlowStyle != 0:
			fresh += oneLine(s.key) + ": " + oneLine(s.value) + ", "
			m.noteAdded(name, incoming)
		case local == nil:
			indent := 0
			if len(ours.Content) > 0 {
				indent = ours.Content[0].Column - 1
			}
			fresh += m.spell(s, theirLimit, indent, copyable)
			m.noteAdded(name, incoming)
		case local.owner != ours || local.value.Anchor != "": // changing it would change its other uses
			m.Kept = append(m.Kept, name)
		case ours.Style&yaml.FlowStyle == 0 && isPlaceholderFor(place, *local, s):
			m.replace(local, ourLimit, m.spell(s, theirLimit, local.key.Column-1, copyable))
			m.noteAdded(name, incoming)
		case local.value.Kind == yaml.MappingNode && s.value.Kind == yaml.MappingNode:
			_, ourEnd := local.extent(m.ours, ourLimit)
			theirEnd := -1
			if copyable && s.value.Line > s.key.Line {
				_, theirEnd = s.extent(m.theirs, theirLimit)
			}
			m.mapping(at, local.value, s.value, ourEnd, theirEnd)
		default:
			m.Kept = append(m.Kept, name)
		}
	}
	if fresh != "" && ours.Style&yaml.FlowStyle == 0 {
		if ourLimit > 0 && strings.TrimSpace(m.ours[ourLimit-1]) == "..." {
			ourLimit--
		}
		m.splices = append(m.splices, splice{from: ourLimit, to: ourLimit, text: fresh})
	} else if fresh != "" && ours.Line <= len(m.ours) {
		// Inner mappings lie further right and came first, so the column still holds.
		line := []rune(m.ours[ours.Line-1])
		column := min(ours.Column-1, len(line))
		m.ours[ours.Line-1] = string(line[:column]) + strings.Replace(string(line[column:]), "{", "{"+fresh, 1)
	}
}

func (m *configMerge) noteAdded(name string, values map[string]string) {
	m.Added = append(m.Added, name)
	maps.Copy(m.want, values)
}

// isPlaceholderFor reports whether a local setting only holds the place of the incoming one.
func isPlaceholderFor(place string, local, incoming setting) bool {
	a, b := local.value, incoming.value
	if a.Kind == yaml.SequenceNode && b.Kind == yaml.SequenceNode { // the same list but for its blanks
		return maps.EqualFunc(leaves("", a), leaves("", b), func(x, y string) bool {
			return x == y || (x == "" || Fits(x, y)) && !strings.Contains(y, markerStart)
		})
	}
	secret := redact.SecretName(local.key.Value) || HoldsSecret(local.key.Value, b.Value) ||
		a.Style != 0 && (strings.HasSuffix(place, separator+"env") || strings.HasSuffix(place, "headers"))
	if b.Kind == yaml.MappingNode {
		return len(b.Content) > 0 && (a.Tag == "!!null" || a.Kind == yaml.MappingNode && len(a.Content) == 0)
	}
	isRealValue := b.Kind == yaml.ScalarNode && b.Value != "" && b.Tag != "!!null" && !strings.Contains(b.Value, markerStart)
	isEmptySecret := secret && (a.Value == "" || a.Tag == "!!null")
	return a.Kind == yaml.ScalarNode && isRealValue && (isEmptySecret || Fits(a.Value, b.Value))
}

func commentsIn(n *yaml.Node) []string {
	comments := append(strings.Split(n.HeadComment, "\n"), n.LineComment)
	for _, child := range n.Content {
		comments = append(comments, commentsIn(child)...)
	}
	return comments
}

// replace puts text in the place of a local setting, and keeps that setting's comments.
func (m *configMerge) replace(local *setting, ourLimit int, text string) {
	from, to := local.extent(m.ours, ourLimit)
	for _, comment := range append([]string{local.key.LineComment}, commentsIn(local.value)...) {
		if !strings.Contains(text, comment) && !strings.Contains(comment, markerStart) {
			text = strings.Repeat(" ", local.key.Column-1) + comment + m.end + text
		}
	}
	for to > from+1 && isComment(m.ours[to-1]) {
		to--
	}
	m.splices = append(m.splices, splice{from: from, to: to, text: text})
}
