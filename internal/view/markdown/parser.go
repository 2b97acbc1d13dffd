package markdown

import (
	"regexp"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// A bare address ends where these do. Left alone, the parser takes the punctuation after a host for part of it.
const (
	bareHost = `[\w@:%.+~#=-]{1,256}\.[a-z]+`
	barePath = `(?:[/#?][\w@:%+.~#$!?&/=();,'">^{}\[\]\x60-]*)?`
)

// The parser is that of GitHub's Markdown without its two rules for HTML.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(inOrder(parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(),
			parser.NewListParser(), parser.NewListItemParser(), parser.NewCodeBlockParser(), parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(), parser.NewParagraphParser())...),
		parser.WithInlineParsers(inOrder(parser.NewCodeSpanParser(), parser.NewLinkParser(),
			parser.NewAutoLinkParser(), parser.NewEmphasisParser())...),
		parser.WithParagraphTransformers(util.Prioritized(parser.LinkReferenceParagraphTransformer, 100),
			util.Prioritized[parser.ParagraphTransformer](tableLead{}, 300)), // tables are found at 200
		parser.WithExtensions(extension.NewTaskListItemParser(), extension.NewStrikethroughParser(),
			extension.NewTableParser(), extension.NewLinkifyParser(
				extension.WithURLRegexp(regexp.MustCompile(`^(?:https?|ftp)://`+bareHost+`(?::\d+)?`+barePath)),
				extension.WithWWWRegexp(regexp.MustCompile(`^www\.`+bareHost+barePath)))),
	)
})

// inOrder ranks rules from 100 up: after the check box of a task, and before the other extensions.
func inOrder[T any](rules ...T) []util.PrioritizedValue[T] {
	values := make([]util.PrioritizedValue[T], len(rules))
	for i, rule := range rules {
		values[i] = util.Prioritized(rule, 100+i)
	}
	return values
}

// tableLead ends a paragraph whose last lines have just become a table, by putting a copy in its
// place. Otherwise a rule under the table would make it a heading and move it below the table.
type tableLead struct{}

func (tableLead) Transform(open *ast.Paragraph, reader text.Reader, _ parser.Context) {
	if _, ok := open.NextSibling().(*gfm.Table); !ok {
		return
	}
	lines, ended := open.Source(), ast.NewParagraph()
	lines[len(lines)-1] = lines[len(lines)-1].TrimRightSpace(reader.Source())
	ended.SetSource(lines)
	ended.SetBlankPreviousLines(open.HasBlankPreviousLines())
	open.Parent().ReplaceChild(open, ended)
}
