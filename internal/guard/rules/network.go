package rules

import (
	"path"
	"slices"
	"strings"
)

// network judges what a program sends. If it downloads, out becomes the download.
func (sh *shell) network(c *call, out *stream) {
	if !c.is("sender") && !c.is("downloader") {
		return
	}
	operands := c.operands(networkValuedFlags)
	sent := c.stdin
	// An API may well want a token, but not a whole file or environment, nor another vendor's key.
	destination := strings.ToLower(joinWords(c.operands(networkValuedFlags + "|-d|-F|-X|--data*|--form|--json")).text)
	leaks := func(w word) bool {
		goesElsewhere := w.from.vendor != "" && !matches("*"+w.from.vendor+"*|*localhost*|"+unknown+"*", destination)
		return w.from.secret && w.many || goesElsewhere
	}
	switch {
	case c.program == "ssh":
		operands = operands[:min(1, len(operands))]
	case matches(httpClients, c.program):
		for _, value := range c.values(httpBodyFlags) {
			if _, file, ok := strings.Cut(value.text, "@"); ok {
				sent = sent.plus(sh.read(word{text: strings.Split(file, ";")[0]}))
			}
			sent.secret = sent.secret || leaks(value)
		}
		for _, value := range c.values(httpUploadFlags) {
			sent = sent.plus(sh.read(value))
		}
	case matches(uploaders, c.program):
		for _, source := range operands[:max(0, len(operands)-1)] {
			sent = sent.plus(sh.read(source))
		}
	default:
		operands = slices.DeleteFunc(operands,
			func(w word) bool { return strings.Contains(w.text, " ") && !w.from.secret }) // prose
		for _, operand := range operands {
			sent = sent.plus(sh.read(word{text: operand.text}))
		}
	}
	for _, operand := range operands {
		sh.checkMetadata(operand.text)
		sent.secret = sent.secret || leaks(operand)
	}
	if sent.secret && c.is("sender") {
		sh.report("credential-send", c.program)
	}
	if c.is("downloader") {
		*out = sh.download(c, operands)
	}
}

// download notes the files that a download is saved in, and returns its output.
func (sh *shell) download(c *call, operands []word) stream {
	out := stream{download: true}
	targets := c.values("-o|--output")
	if c.program == "wget" {
		targets = c.values("-O|--output-document")
	}
	for _, operand := range operands {
		if len(targets) == 0 && strings.Contains(operand.text, "://") {
			sh.written[sh.resolve(path.Base(operand.text))] = out
		}
	}
	for _, url := range c.values("-O") { // curl's takes no value
		sh.written[sh.resolve(path.Base(url.text))] = out
	}
	for _, target := range targets {
		sh.write(target, false, out)
	}
	return out
}
