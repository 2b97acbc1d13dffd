package rules

import (
	"cmp"
	"slices"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// parallelPlaceholder matches {}, {1}, {.}, {/} and their kin.
var parallelPlaceholder = lazy.Regexp(`\{\d*[./]*\}`)

// each runs a command on a list of items, as xargs and parallel do. own holds their own flags.
func (sh *shell) each(c, own *call, command []word) stream {
	placeholder := textAt(own.values("-I|-J|--replace"), 0)
	input := c.stdin
	for _, file := range own.values("-a|--arg-file") {
		input = input.plus(sh.read(file))
	}
	items := itemsOf(input, own, placeholder != "" || c.program == "parallel" || own.flag("-i|--replace"))
	if c.program == "xargs" {
		if len(command) == 0 && len(input.paths) == 0 { // it echoes
			return input
		}
		return sh.runOn(command, cmp.Or(placeholder, "{}"), items)
	}
	isSeparator := func(w word) bool { return strings.HasPrefix(w.text, ":::") }
	if at := slices.IndexFunc(command, isSeparator); at >= 0 {
		command, items = command[:at], slices.DeleteFunc(slices.Clone(command[at:]), isSeparator)
	}
	if len(command) == 0 { // each item is a command
		return sh.runOn([]word{{text: "sh"}, {text: "-c"}, {text: "{}"}}, "{}", items)
	}
	command = lists.Map(command, func(w word) word { return w.with(parallelPlaceholder().ReplaceAllString(w.text, "{}")) })
	if strings.Contains(command[0].text, " ") { // it is a line for a shell
		line := joinWords(command)
		if !strings.Contains(line.text, cmp.Or(placeholder, "{}")) {
			line.text += " " + cmp.Or(placeholder, "{}")
		}
		command = []word{{text: "sh"}, {text: "-c"}, line}
	}
	return sh.runOn(command, cmp.Or(placeholder, "{}"), items)
}

// itemsOf splits the input of xargs or parallel.
func itemsOf(input stream, own *call, byLine bool) (items []word) {
	separator := decodeEscapes(textAt(own.values("-d|--delimiter"), 0))
	if byLine || own.flag("-0|--null") {
		separator = cmp.Or(separator, "\n")
	}
	switch text := strings.TrimSpace(input.text); {
	case len(input.paths) > 0:
		return input.paths
	case text == "":
		return []word{{text: unknown, from: input.opaque(), many: true}}
	case separator != "":
		return lists.Map(strings.Split(text, separator), word{from: input.opaque()}.with)
	default:
		return fields([]word{{text: text, from: input.opaque()}})
	}
}

// runOn runs a command with the items in the place of a placeholder, or else after it.
func (sh *shell) runOn(command []word, placeholder string, items []word) (out stream) {
	if len(command) == 0 {
		return stream{paths: items}
	}
	if !slices.ContainsFunc(command, func(w word) bool { return strings.Contains(w.text, placeholder) }) {
		return sh.fork().run(slices.Concat(command, items), stream{})
	}
	if len(items) > maxWords {
		sh.report("unparsed", "its list is too long")
	}
	for _, item := range items[:min(len(items), maxWords)] {
		filled := slices.Clone(command)
		for i, w := range filled {
			if strings.Contains(w.text, placeholder) {
				filled[i] = item.with(strings.ReplaceAll(w.text, placeholder, item.text))
				filled[i].from = item.from.plus(w.from)
			}
		}
		out = out.plus(sh.fork().run(filled, stream{}))
	}
	return out
}
