package paperclip

import (
	"slices"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
)

var tag = lazy.Regexp(`\{\{\s*([#/]?)\s*([A-Za-z0-9_.-]+)\s*\}\}`)

// A token is text, a variable, or the start of a section that ends at the token with index end.
type token struct {
	text, name string
	end        int
}

// A template is filled in one pass, so a value is never read for tags.
type template struct {
	tokens []token
	// unmatched are section tags without a partner, which stay as text.
	unmatched []string
}

func parseTemplate(text string) template {
	var t template
	var open []int // indexes of tokens
	stray := func(i int) {
		t.tokens[i].name, t.unmatched = "", append(t.unmatched, t.tokens[i].text)
	}
	opened := map[string]int{}
	at := 0
	for _, m := range tag().FindAllStringSubmatchIndex(text, -1) {
		kind, name := text[m[2]:m[3]], text[m[4]:m[5]]
		t.tokens = append(t.tokens, token{text: text[at:m[0]]}, token{text: text[m[0]:m[1]], name: name})
		at = m[1]
		switch i := len(t.tokens) - 1; {
		case kind == "#":
			open = append(open, i)
			opened[name]++
		case kind == "/" && opened[name] == 0:
			stray(i)
		case kind == "/":
			for closed := false; !closed; open = open[:len(open)-1] {
				start := &t.tokens[open[len(open)-1]]
				opened[start.name]--
				closed = start.name == name
				if closed {
					start.end, t.tokens[i] = i, token{}
				} else {
					stray(open[len(open)-1])
				}
			}
		}
	}
	for _, i := range open {
		stray(i)
	}
	t.tokens = append(t.tokens, token{text: text[at:]})
	return t
}

func (t template) uses(names ...string) bool {
	return slices.ContainsFunc(t.tokens, func(t token) bool { return slices.Contains(names, t.name) })
}

func (t template) fill(values Object) string {
	var out strings.Builder
	for i := 0; i < len(t.tokens); i++ {
		switch token := t.tokens[i]; {
		case token.name == "":
			out.WriteString(token.text)
		case token.end == 0:
			text, ok := scalar(values.get(token.name))
			if !ok {
				text = encode(values.get(token.name))
			}
			out.WriteString(text)
		case isEmpty(values.get(token.name)):
			i = token.end
		}
	}
	return out.String()
}

func isEmpty(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return value == nil || value == "" || value == false || value == 0.0
}

// encode spells a value that came from JSON as JSON again.
func encode(value any) string { return string(jsonobj.Encode(value)) }
