package conf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// A setting is a key of a mapping, with aliases followed.
type setting struct {
	key, value *yaml.Node
	// owner is the mapping whose text has the key, and next the key after it there.
	owner, next *yaml.Node
}

// maxConfigDepth ends aliases that refer to themselves, and maxConfigNodes those that multiply.
const maxConfigDepth, maxConfigNodes = 64, 200_000

// nodeBytes is how much text counts as one more node, so that aliases cannot multiply a long text.
const nodeBytes = 256

func resolveAlias(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// settingsOf lists a mapping as Python reads it: the last of two keys wins, and << fills gaps.
func settingsOf(n *yaml.Node) (list []setting) {
	var inherited []setting
	last := map[string]*yaml.Node{}
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		s := setting{key: n.Content[i], value: resolveAlias(n.Content[i+1]), owner: n}
		if i+2 < len(n.Content) {
			s.next = n.Content[i+2]
		}
		switch {
		case s.key.Tag != "!!merge":
			list = append(list, s)
			last[s.key.Value] = s.key
		default: // one mapping, or a list of them
			for _, item := range (Setting{s.value}).Items() {
				inherited = append(inherited, settingsOf(item.node)...)
			}
		}
	}
	list = slices.DeleteFunc(list, func(s setting) bool { return last[s.key.Value] != s.key })
	for _, s := range inherited {
		if last[s.key.Value] == nil {
			list = append(list, s)
			last[s.key.Value] = s.key
		}
	}
	return list
}

func findSetting(list []setting, key string) *setting {
	if i := slices.IndexFunc(list, func(s setting) bool { return s.key.Value == key }); i >= 0 {
		return &list[i]
	}
	return nil
}

// fitsLimits reports whether a node, with its aliases filled in, is shallow enough and fits into room, which it uses up.
func fitsLimits(n *yaml.Node, depth int, room *int) bool {
	*room -= 1 + len(resolveAlias(n).Value)/nodeBytes
	return *room > 0 && depth < maxConfigDepth &&
		!slices.ContainsFunc(resolveAlias(n).Content, func(c *yaml.Node) bool { return !fitsLimits(c, depth+1, room) })
}

func parseConfig(text string) (*yaml.Node, error) {
	documents, badLine := parseYAML(text)
	room := maxConfigNodes
	switch {
	case len(text) > maxYAML:
		return nil, fmt.Errorf("its YAML is over %d MiB", maxYAML>>20)
	case badLine > 0:
		return nil, fmt.Errorf("line %d is not valid YAML", badLine)
	case len(documents) == 0 || len(documents) == 1 && documents[0].Content[0].Tag == "!!null":
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case len(documents) > 1 || documents[0].Content[0].Kind != yaml.MappingNode:
		return nil, errors.New("it is not one YAML mapping of settings")
	case !fitsLimits(documents[0], 0, &room):
		return nil, fmt.Errorf("its YAML is too large: with aliases filled in, it has over %d keys and values, "+
			"%d MB of text or %d levels", maxConfigNodes, maxConfigNodes*nodeBytes/1_000_000, maxConfigDepth)
	}
	return documents[0].Content[0], nil
}

// oneLine spells a value in flow style, without aliases.
func oneLine(n *yaml.Node) string {
	n = resolveAlias(n)
	switch {
	case n.Kind == yaml.MappingNode:
		pair := func(s setting) string { return oneLine(s.key) + ": " + oneLine(s.value) }
		return "{" + strings.Join(lists.Map(settingsOf(n), pair), ", ") + "}"
	case n.Kind == yaml.SequenceNode:
		return "[" + strings.Join(lists.Map(n.Content, oneLine), ", ") + "]"
	case n.Tag == "!!null":
		return "null"
	case n.Style == 0 && bareWord().MatchString(n.Value): // off is false in Python, and "off" is not
		return n.Value
	}
	return strconv.Quote(n.Value)
}

var bareWord = lazy.Regexp(`^[-+]?[\w.][\w.+-]*$`)

// separator joins the keys and indexes that lead to a value. Unlike a dot, it occurs in no key.
const separator = "\x00"

// leaves returns the values that are set under n, by their place below the given one.
func leaves(place string, n *yaml.Node) map[string]string {
	return addLeaves(map[string]string{}, place, n)
}

func addLeaves(into map[string]string, place string, n *yaml.Node) map[string]string {
	switch n := resolveAlias(n); {
	case n.Kind == yaml.MappingNode:
		for _, s := range settingsOf(n) {
			addLeaves(into, place+separator+s.key.Value, s.value)
		}
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			addLeaves(into, place+separator+strconv.Itoa(i), item)
		}
	case n.Tag != "!!null":
		into[place] = n.Value
	}
	return into
}

// CountSettings returns the number of values in config.yaml.
func CountSettings(text string) int {
	root, err := parseConfig(Decode(text))
	if err != nil {
		return 0
	}
	return len(leaves("", root))
}
