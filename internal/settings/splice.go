package settings

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lazy"
)

// splice puts a value at a path of names, both in the tree and in its text, which it returns. A nil value takes the key out.
// Encoding the whole tree again would lose the blank lines and the indents, so only the innermost key that has lines of
// its own is written anew.
func splice(text string, root *yaml.Node, names []string, value *yaml.Node) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	lines := slices.Collect(strings.Lines(text))
	if root.Style&yaml.FlowStyle != 0 { // JSON
		put(root, names, value)
		return keepComments(lines, encode(root, ""), "")
	}
	if root.Kind != yaml.MappingNode {
		put(root, names, value)
		return text + encode(root, "")
	}
	for mapping, end := root, len(lines); ; names = names[1:] {
		indent, i := strings.Repeat(" ", mapping.Content[0].Column-1), keyIndex(mapping, names[0])
		if i >= 0 && i+2 < len(mapping.Content) {
			end = min(end, mapping.Content[i+2].Line-1)
		}
		for end > 0 && isBlankOrComment(lines[end-1]) && (i >= 0 || mapping != root) {
			end--
		}
		start := end
		if i >= 0 {
			inner := mapping.Content[i+1]
			if len(names) > 1 && inner.Kind == yaml.MappingNode && inner.Style&yaml.FlowStyle == 0 {
				mapping = inner
				continue
			}
			start = min(end, mapping.Content[i].Line-1)
			dropLastComment(inner)
		}
		put(mapping, names, value)
		var written string
		if i = keyIndex(mapping, names[0]); i >= 0 {
			key := *mapping.Content[i]
			key.HeadComment, key.FootComment = "", "" // those lines stay where they are
			written = encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{&key, mapping.Content[i+1]}}, indent)
		} else if len(mapping.Content) == 0 {
			*mapping = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		}
		return strings.Join(lines[:start], "") + keepComments(lines[start:end], written, indent) + strings.Join(lines[end:], "")
	}
}

// commentOfLine captures the rest of a line from the first # that starts a word outside quotes.
var commentOfLine = lazy.Regexp(`^(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^"'])*?(?:^|\s)(#.*)`)

// keepComments puts above the written text each comment of the replaced lines that it lacks. Those belonged to a value
// that is gone, or stood where the YAML parser drops them, as after an opening bracket.
func keepComments(replaced []string, written, indent string) string {
	var lost string
	for _, line := range replaced {
		if match := commentOfLine().FindStringSubmatch(line); match != nil {
			if comment := strings.TrimSpace(match[1]); !strings.Contains(written, comment) {
				lost += indent + comment + "\n"
			}
		}
	}
	return lost + written
}

func isBlankOrComment(line string) bool {
	return strings.TrimSpace(line) == "" || strings.HasPrefix(strings.TrimSpace(line), "#")
}

// dropLastComment forgets the comment below a value, which is outside the lines that are written anew.
func dropLastComment(n *yaml.Node) {
	n.FootComment = ""
	for _, last := range n.Content[max(0, len(n.Content)-2):] {
		if n.Kind == yaml.MappingNode || last == n.Content[len(n.Content)-1] {
			dropLastComment(last)
		}
	}
}

// put changes the tree. It makes the mappings on the way.
func put(mapping *yaml.Node, names []string, value *yaml.Node) {
	if mapping.Kind != yaml.MappingNode {
		*mapping = yaml.Node{Kind: yaml.MappingNode, LineComment: mapping.LineComment}
	}
	i := keyIndex(mapping, names[0])
	if i < 0 {
		i = len(mapping.Content)
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: names[0]}, &yaml.Node{})
	}
	key, old := mapping.Content[i], mapping.Content[i+1]
	switch {
	case len(names) > 1:
		if old.Kind == yaml.AliasNode { // the place that it refers to keeps its value
			*old = copyOf(old.Alias)
		}
		put(old, names[1:], value)
	case value == nil:
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
		return
	default:
		replace(old, value)
	}
	// YAML has room for a comment after a key only if its value starts on the next line.
	comment := strings.TrimSpace(key.LineComment + " " + old.LineComment)
	if len(old.Content) > 0 && old.Style&yaml.FlowStyle == 0 {
		key.LineComment, old.LineComment = comment, ""
	} else {
		key.LineComment, old.LineComment = "", comment
	}
}

func copyOf(n *yaml.Node) yaml.Node {
	c := yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Alias: n.Alias}
	for _, inner := range n.Content {
		c.Content = append(c.Content, new(copyOf(inner)))
	}
	return c
}

// replace keeps the comment beside the old value, and the layout and the comments of the items that stay in a list.
func replace(old, value *yaml.Node) {
	fresh := *value
	fresh.LineComment = old.LineComment
	if old.Kind == yaml.SequenceNode && value.Kind == yaml.SequenceNode {
		fresh.Style, fresh.Content = old.Style, slices.Clone(value.Content)
		for i, item := range value.Content {
			isSame := func(was *yaml.Node) bool { return was.Kind == yaml.ScalarNode && was.Value == item.Value }
			if at := slices.IndexFunc(old.Content, isSame); at >= 0 {
				fresh.Content[i] = old.Content[at]
			}
		}
	}
	*old = fresh
}

// encode returns nothing for a tree that YAML cannot spell, and the caller's check then refuses the edit.
func encode(n *yaml.Node, indent string) string {
	var encoded, indented strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	_ = encoder.Encode(n)
	for line := range strings.Lines(encoded.String()) {
		if line != "\n" {
			line = indent + line
		}
		indented.WriteString(line)
	}
	return indented.String()
}
