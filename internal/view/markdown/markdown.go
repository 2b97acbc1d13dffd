// Package markdown turns a model's Markdown into a tree that a page can build without parsing any
// markup. Its tags come from a fixed set, its links are http, https or mailto, HTML stays text,
// and an image is only ever a link. Text that would take long to parse is returned as it stands.
package markdown

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	goldhtml "github.com/yuin/goldmark/v2/renderer/html"
)

// Node is an element, or with no Tag a piece of text.
type Node struct {
	Tag      string `json:"tag,omitempty"`
	Text     string `json:"text,omitempty"`
	Href     string `json:"href,omitempty"`  // of an a
	Start    *int   `json:"start,omitempty"` // of an ol
	Align    string `json:"align,omitempty"` // of a th or td
	Children []Node `json:"children,omitempty"`
}

// Renderer renders the texts of one answer, which share a limit on time. Its zero value is ready.
type Renderer struct{ spent time.Duration }

// Render returns the blocks of a text.
func (r *Renderer) Render(source string) []Node {
	source = strings.ReplaceAll(source, "\r\n", "\n")
	if strings.TrimSpace(source) == "" {
		return nil
	}
	if r.spent < maxTime && affordable(source) {
		defer func(start time.Time) { r.spent += time.Since(start) }(time.Now())
		if nodes := parse([]byte(source)); len(nodes) > 0 {
			return nodes
		}
	}
	return []Node{{Tag: "p", Text: source}}
}

// parse returns nothing if the tree is too large or too deep, or if the parser panics: one odd
// message must not take the rest of its page with it.
func parse(source []byte) []Node {
	defer func() { _ = recover() }()
	c := converter{source: source, room: maxWeight}
	if nodes := c.children(markdownParser().Parse(source), 0); c.room >= 0 {
		return nodes
	}
	return nil
}

type converter struct {
	source []byte
	room   int // negative once the tree is too large or too deep
}

func (c *converter) children(parent ast.Node, depth int) []Node {
	if depth > maxDepth {
		c.room = -1
	}
	nodes := checkBox(parent)
	for child := parent.FirstChild(); child != nil && c.room >= 0; child = child.NextSibling() {
		for _, node := range c.convert(child, depth+1) {
			c.room -= nodeWeight + len(node.Text) + len(node.Href)
			nodes = append(nodes, node)
		}
	}
	return joinText(nodes)
}

func (c *converter) convert(node ast.Node, depth int) []Node {
	out := Node{Children: c.children(node, depth)}
	switch n := node.(type) {
	case *ast.Text:
		out.Text = n.Value.Value(c.source)
		if n.SoftLineBreak() || n.HardLineBreak() {
			out.Text += "\n"
		}
	case *ast.Heading:
		out.Tag = "h" + strconv.Itoa(n.Level)
	case *ast.Paragraph:
		if goldhtml.IsInTightBlock(n) {
			return out.Children
		}
		out.Tag = "p"
	case *ast.CodeBlock:
		out.Tag = "pre"
		out.Text = strings.TrimSuffix(n.Value.Str(c.source), "\n")
	case *ast.CodeSpan:
		out.Tag = "code"
		out.Children = []Node{{Text: n.Value.Value(c.source)}}
		c.room -= nodeWeight + len(out.Children[0].Text)
	case *ast.List:
		out.Tag = "ul"
		if n.IsOrdered() {
			out.Tag = "ol"
			out.Start = new(n.Start)
		}
	case *ast.Link:
		return link(n.Destination.Value(c.source), out.Children)
	case *ast.Image:
		label := slices.Concat([]Node{{Text: "[image: "}}, out.Children, []Node{{Text: "]"}})
		return link(n.Destination.Value(c.source), label)
	case *ast.AutoLink:
		return link(n.Destination.Value(c.source), []Node{{Text: n.Label.Value(c.source)}})
	case *gfm.TableCell:
		out.Tag = "td"
		if n.Parent().Kind() == gfm.KindTableHeader {
			out.Tag = "th"
		}
		if n.Alignment != gfm.AlignNone {
			out.Align = n.Alignment.String()
		}
	default:
		out.Tag = plainTags[node.Kind()]
		if out.Tag == "" {
			return out.Children
		}
	}
	return []Node{out}
}

// plainTags are the tags of the nodes that have nothing to them but their children.
var plainTags = map[ast.NodeKind]string{
	ast.KindBlockquote:    "blockquote",
	ast.KindListItem:      "li",
	ast.KindThematicBreak: "hr",
	ast.KindEmphasis:      "em",
	ast.KindStrong:        "strong",
	gfm.KindStrikethrough: "del",
	gfm.KindTable:         "table",
	gfm.KindTableHeader:   "tr",
	gfm.KindTableRow:      "tr",
}

// link makes a link if its target is safe to follow, and otherwise shows the target as text.
func link(target string, label []Node) []Node {
	if len(label) == 0 {
		label = []Node{{Text: target}}
	}
	if u, err := url.Parse(target); err == nil && isSafe(u) {
		return []Node{{Tag: "a", Href: u.String(), Children: joinText(label)}}
	}
	if target == "" || len(label) == 1 && label[0].Text == target {
		return label
	}
	return append(label, Node{Text: " (" + target + ")"})
}

func isSafe(u *url.URL) bool {
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	return isWeb && u.Host != "" || u.Scheme == "mailto"
}

// checkBox is what the first block of a task opens with. The parser records it on the list item.
func checkBox(block ast.Node) []Node {
	status, isTask := extension.TaskStatusOf(block.Parent())
	switch {
	case !isTask || block.PreviousSibling() != nil:
		return nil
	case status == extension.TaskStatusCompleted:
		return []Node{{Text: "☑ "}}
	}
	return []Node{{Text: "☐ "}}
}

// joinText merges neighbouring pieces of text, which the parser splits at every word.
func joinText(nodes []Node) []Node {
	var joined []Node
	var run strings.Builder
	for i, node := range nodes {
		if node.Tag != "" {
			joined = append(joined, node)
			continue
		}
		run.WriteString(node.Text)
		if run.Len() > 0 && (i+1 == len(nodes) || nodes[i+1].Tag != "") {
			joined = append(joined, Node{Text: run.String()})
			run.Reset()
		}
	}
	return joined
}

// Fence returns a run of at least so many backticks that nothing in the text can close.
func Fence(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
