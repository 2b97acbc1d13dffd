package markdown

import (
	"slices"
	"strings"
)

// Shown returns a text as a reader sees it on the page, with a line for each block.
func Shown(source string) string {
	var text strings.Builder
	writeShown(&text, new(Renderer).Render(source))
	return text.String()
}

func writeShown(text *strings.Builder, nodes []Node) {
	for _, node := range nodes {
		isCell := node.Tag == "th" || node.Tag == "td"
		isBlock := !isCell && !slices.Contains([]string{"", "a", "code", "em", "strong", "del"}, node.Tag)
		if isBlock {
			text.WriteByte('\n')
		}
		if node.Tag == "" { // a phrase may run over the end of a line
			node.Text = strings.ReplaceAll(node.Text, "\n", " ")
		}
		text.WriteString(node.Text)
		writeShown(text, node.Children)
		if isBlock {
			text.WriteByte('\n')
		} else if isCell {
			text.WriteByte(' ')
		}
	}
}
