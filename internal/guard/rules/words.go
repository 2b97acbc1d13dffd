package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/redact"
)

// unknown stands in a word for a part that is known only when the command runs.
const unknown = "\x00"

// maxWords bounds what one word may expand to.
const maxWords = 64

// word is an argument after expansion. Wildcards stay as they are.
type word struct {
	text string
	from stream // what a substitution in it gave
	// many says that it stands for a list that another command makes, and deep that the list
	// goes through folders.
	many, deep bool
}

func (w word) with(text string) word {
	w.text = text
	return w
}

// content is the word as the bytes of a stream.
func (w word) content() stream {
	s := w.from.opaque()
	if w.text != unknown {
		s.text = w.text
	}
	return s
}

func joinWords(words []word) word {
	var joined word
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
		joined.from = joined.from.plus(w.from.opaque())
	}
	return joined.with(strings.Join(texts, " "))
}

func (sh *shell) words(list []*syntax.Word) (words []word) {
	for _, w := range splitAtIFS(list) {
		split := *w
		syntax.SplitBraces(&split)
		expanded := sh.expand(split.Parts, false)
		_, inDouble := w.Parts[0].(*syntax.DblQuoted)
		_, inSingle := w.Parts[0].(*syntax.SglQuoted)
		if !inDouble && !inSingle && len(w.Parts) == 1 && w.Lit() == "" {
			expanded = fields(expanded)
		}
		words = append(words, expanded...)
	}
	return words
}

// splitAtIFS parts the words at each $IFS outside quotes, which stands for a space.
func splitAtIFS(list []*syntax.Word) []*syntax.Word {
	isIFS := func(part syntax.WordPart) bool {
		p, ok := part.(*syntax.ParamExp)
		return ok && p.Param != nil && p.Param.Value == "IFS" && p.Exp == nil && p.Repl == nil
	}
	split := make([]*syntax.Word, 0, len(list))
	for _, w := range list {
		for at := slices.IndexFunc(w.Parts, isIFS); at >= 0; at = slices.IndexFunc(w.Parts, isIFS) {
			if at > 0 {
				split = append(split, &syntax.Word{Parts: w.Parts[:at]})
			}
			w = &syntax.Word{Parts: w.Parts[at+1:]}
		}
		if len(w.Parts) > 0 {
			split = append(split, w)
		}
	}
	return split
}

// fields splits what an unquoted expansion gave.
func fields(words []word) (split []word) {
	for _, w := range words {
		for field := range strings.FieldsSeq(w.text) {
			split = append(split, w.with(field))
		}
	}
	return split
}

func (sh *shell) word(w *syntax.Word) word {
	if w == nil {
		return word{}
	}
	words := sh.expand(w.Parts, false)
	if len(words) == 1 {
		return words[0]
	}
	return joinWords(words)
}

func (sh *shell) heredoc(r *syntax.Redirect) word {
	if r.Hdoc == nil {
		return word{}
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) { // quoted
		return word{text: r.Hdoc.Lit()}
	}
	return joinWords(sh.expand(r.Hdoc.Parts, true))
}

func (sh *shell) expand(parts []syntax.WordPart, quoted bool) []word {
	words := []word{{}}
	for _, part := range parts {
		choices := sh.part(part, quoted)
		var next []word
		for _, w := range words {
			for _, c := range choices {
				if len(next) < maxWords && len(w.text) < MaxCommand {
					next = append(next, word{
						text: w.text + c.text, from: w.from.plus(c.from), many: w.many || c.many, deep: w.deep || c.deep,
					})
				} else {
					sh.report("unparsed", "it expands to too much")
				}
			}
		}
		words = next
	}
	return words
}

func (sh *shell) part(part syntax.WordPart, quoted bool) (words []word) {
	switch p := part.(type) {
	case *syntax.Lit:
		return []word{{text: unescape(p.Value, quoted)}}
	case *syntax.SglQuoted:
		if p.Dollar {
			return []word{{text: decodeEscapes(p.Value)}}
		}
		return []word{{text: p.Value}}
	case *syntax.DblQuoted:
		return sh.expand(p.Parts, true)
	case *syntax.BraceExp:
		for _, element := range p.Elems {
			words = append(words, sh.expand(element.Parts, quoted)...)
		}
		return words
	case *syntax.ParamExp:
		return sh.parameter(p)
	case *syntax.CmdSubst:
		out := sh.fork().statements(p.Stmts, stream{})
		if len(out.paths) > 0 && out.key == "" {
			return out.paths
		}
		return []word{{text: cmp.Or(strings.TrimRight(out.text, "\n"), unknown), from: out.opaque(), many: out.text == ""}}
	case *syntax.ProcSubst:
		return []word{{text: "/dev/fd/63", from: sh.fork().statements(p.Stmts, stream{})}}
	case *syntax.ExtGlob:
		return []word{{text: "*"}}
	}
	syntax.Walk(part, func(node syntax.Node) bool { // arithmetic, which can hold commands
		statement, ok := node.(*syntax.Stmt)
		sh.fork().statement(statement, stream{})
		return !ok
	})
	return []word{{text: unknown}}
}

// usualValues are taken for the variables that a command does not set itself.
var usualValues = map[string]string{
	"HOME": "~", "HERMES_HOME": "~/.hermes", "HERMA_HOME": "~/.herma", "IFS": " ", "USER": "user", "LOGNAME": "user",
	"SHELL": "sh", "XDG_CACHE_HOME": "~/.cache", "XDG_CONFIG_HOME": "~/.config", "XDG_DATA_HOME": "~/.local/share",
}

func (sh *shell) parameter(p *syntax.ParamExp) []word {
	if p.Param == nil {
		return []word{{text: unknown}}
	}
	name := p.Param.Value
	value := sh.vars[name]
	if len(value) == 0 {
		text := usualValues[name]
		if name == "PWD" {
			text = sh.cwd
		}
		if matches("TMP*|TEMP*DIR|*_TMP*", strings.ToUpper(name)) {
			text = cmp.Or(text, "/tmp/"+unknown)
		}
		value = []word{{text: cmp.Or(text, unknown), from: variable(name)}}
	}
	if key := sh.keyIn(name); key != "" { // whichever branch ran last
		value = []word{{text: unknown, from: stream{key: key}}}
	}
	if p.Exp != nil {
		switch other := sh.word(p.Exp.Word); p.Exp.Op {
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
			if value[0].text == "" || value[0].text == unknown {
				other.from.key = bothKeys(other.from.key, value[0].from.key)
				return []word{other}
			}
			return value
		case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			return slices.DeleteFunc(slices.Clone(value), func(w word) bool { return w.text == "" })
		case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
			return []word{other.with(unknown)}
		case syntax.RemSmallSuffix:
			if other.text == "/" {
				return value
			}
		}
	}
	if p.Length {
		return []word{{text: unknown}}
	}
	if p.Exp != nil || p.Repl != nil || p.Slice != nil || p.Excl {
		return []word{value[0].with(unknown)}
	}
	return value
}

// variable is what is known of an environment variable from its name.
func variable(name string) stream {
	s := stream{secret: redact.SecretName(name), hermesPID: name == "PPID"}
	if vendor, _, _ := strings.Cut(strings.ToLower(name), "_"); s.secret && matches(keyVendors, vendor) {
		s.vendor = vendor
	}
	return s
}

func unescape(text string, quoted bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// decodeEscapes reads \n, \x41 and their kin, as $'…' and printf do.
func decodeEscapes(text string) string {
	var out strings.Builder
	for text != "" {
		if strings.HasPrefix(text, `\'`) || strings.HasPrefix(text, `\"`) {
			text = text[1:]
		}
		r, _, rest, err := strconv.UnquoteChar(text, 0)
		if err != nil {
			r = rune(text[0])
			rest = text[1:]
		}
		out.WriteRune(r)
		text = rest
	}
	return out.String()
}

// textAt is the text of the word at an index, or "" if there is none.
func textAt(words []word, i int) string {
	if i < 0 || i >= len(words) {
		return ""
	}
	return words[i].text
}
