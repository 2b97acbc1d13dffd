// Package markdown turns a model's Markdown into a tree that a page can build without parsing any
// markup. Its tags come from a fixed set, its links are http, https or mailto, HTML stays text,
// and an image is only ever a link. Text that would take long to parse is returned as it stands.
package markdown

import (
	"bufio"
	"html"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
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

// The parser is that of GitHub's Markdown without its two rules for HTML.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(inOrder(parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(),
			parser.NewListParser(), parser.NewListItemParser(), parser.NewCodeBlockParser(), parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(), parser.NewParagraphParser())...),
		parser.WithInlineParsers(inOrder(extension.NewTaskCheckBoxParser(), parser.NewCodeSpanParser(), parser.NewLinkParser(),
			parser.NewAutoLinkParser(), parser.NewEmphasisParser(), extension.NewStrikethroughParser(), extension.NewLinkifyParser())...),
		parser.WithParagraphTransformers(inOrder(parser.LinkReferenceParagraphTransformer, extension.NewTableParagraphTransformer())...),
		parser.WithASTTransformers(inOrder(extension.NewTableASTTransformer())...),
	)
})

func inOrder(rules ...any) []util.PrioritizedValue {
	values := make([]util.PrioritizedValue, len(rules))
	for i, rule := range rules {
		values[i] = util.Prioritized(rule, i)
	}
	return values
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
		c := converter{source: []byte(source), room: maxWeight}
		if nodes := c.children(markdownParser().Parse(text.NewReader(c.source)), 0); c.room >= 0 && len(nodes) > 0 {
			return nodes
		}
	}
	return []Node{{Tag: "p", Text: source}}
}

type converter struct {
	source []byte
	room   int // negative once the tree is too large or too deep
}

func (c *converter) children(parent ast.Node, depth int) []Node {
	if depth > maxDepth {
		c.room = -1
	}
	var nodes []Node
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
		out.Text = string(n.Value(c.source))
		if !n.IsRaw() {
			out.Text = unescape(out.Text)
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			out.Text += "\n"
		}
	case *ast.Heading:
		out.Tag = "h" + strconv.Itoa(n.Level)
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		out.Tag, out.Text = "pre", strings.TrimSuffix(string(n.Lines().Value(c.source)), "\n")
	case *ast.List:
		if out.Tag = "ul"; n.IsOrdered() {
			out.Tag, out.Start = "ol", new(n.Start)
		}
	case *ast.Emphasis:
		if out.Tag = "em"; n.Level > 1 {
			out.Tag = "strong"
		}
	case *ast.Link:
		return link(unescape(string(n.Destination)), out.Children)
	case *ast.Image:
		return link(unescape(string(n.Destination)), append(append([]Node{{Text: "[image: "}}, out.Children...), Node{Text: "]"}))
	case *ast.AutoLink:
		target := string(n.URL(c.source))
		if n.AutoLinkType == ast.AutoLinkEmail && !strings.HasPrefix(target, "mailto:") {
			target = "mailto:" + target
		}
		return link(target, []Node{{Text: string(n.Label(c.source))}})
	case *gfm.TaskCheckBox:
		if out.Text = "☐ "; n.IsChecked {
			out.Text = "☑ "
		}
	case *gfm.TableCell:
		if out.Tag = "td"; n.Parent().Kind() == gfm.KindTableHeader {
			out.Tag = "th"
		}
		if n.Alignment != gfm.AlignNone {
			out.Align = n.Alignment.String()
		}
	default:
		if out.Tag = tagOf(node.Kind()); out.Tag == "" {
			return out.Children
		}
	}
	return []Node{out}
}

func tagOf(kind ast.NodeKind) string {
	switch kind {
	case ast.KindParagraph:
		return "p"
	case ast.KindBlockquote:
		return "blockquote"
	case ast.KindListItem:
		return "li"
	case ast.KindThematicBreak:
		return "hr"
	case ast.KindCodeSpan:
		return "code"
	case gfm.KindStrikethrough:
		return "del"
	case gfm.KindTable:
		return "table"
	case gfm.KindTableHeader, gfm.KindTableRow:
		return "tr"
	}
	return ""
}

// link makes a link if its target is safe to follow, and otherwise shows the target as text.
func link(target string, label []Node) []Node {
	if len(label) == 0 {
		label = []Node{{Text: target}}
	}
	if u, err := url.Parse(target); err == nil && (u.Scheme == "mailto" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "") {
		return []Node{{Tag: "a", Href: u.String(), Children: joinText(label)}}
	}
	if target == "" || len(label) == 1 && label[0].Text == target {
		return label
	}
	return append(label, Node{Text: " (" + target + ")"})
}

// unescape resolves backslashes and entities. goldmark does both at once only on the way to HTML.
func unescape(text string) string {
	if !strings.ContainsAny(text, `\&`) {
		return text
	}
	var escaped strings.Builder
	w := bufio.NewWriterSize(&escaped, len(text))
	goldhtml.DefaultWriter.Write(w, []byte(text))
	_ = w.Flush() // a Builder cannot fail
	return html.UnescapeString(escaped.String())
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
		if run.WriteString(node.Text); i+1 == len(nodes) || nodes[i+1].Tag != "" {
			joined = append(joined, Node{Text: run.String()})
			run.Reset()
		}
	}
	return joined
}
