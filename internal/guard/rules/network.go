package rules

import (
	"path"
	"slices"
	"strings"
)

// installers are the scripts that Hermes's bundled skills pipe to a shell.
var installers = []string{
	"https://hermes-agent.nousresearch.com/install.sh", "https://hf.co/cli/install.sh", "https://ntn.dev",
	"https://raw.githubusercontent.com/pimalaya/himalaya/master/install.sh",
	"https://raw.githubusercontent.com/xdevplatform/xurl/main/install.sh",
}

// runsDownload judges code that comes straight from the network.
func (sh *shell) runsDownload(code stream) {
	if code.installer {
		sh.report("download-run", "the installer of a bundled skill")
	} else {
		sh.report("pipe-to-shell", "")
	}
}

// upload judges a copy onto another machine, and reports whether the target is one.
func (sh *shell) upload(sources []word, target word) bool {
	host, name, isRemote := strings.Cut(target.text, ":")
	if !isRemote || len(host) < 2 || strings.Contains(host, "/") {
		return false
	}
	sh.away(hostOf(host), func(there *shell) stream {
		if !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, "~") {
			name = "~/" + name
		}
		for _, source := range sources {
			for _, file := range []string{name, name + "/" + path.Base(source.text)} {
				normal := there.normalize(there.resolve(file))
				if matches("root|system|login|disk|credential|guard*", placeOf(normal)) &&
					!matches("/usr/share/nginx/*", normal) {
					there.report("system", host+":"+normal)
				}
			}
		}
		return stream{}
	})
	return true
}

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
		for _, file := range c.values("-K|--config|--input-file") { // an error quotes its lines
			if !matches("*rc", file.text) {
				sh.read(file)
			}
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
	addresses := c.addresses()
	out := stream{download: true, installer: len(addresses) == 1 && slices.Contains(installers, addresses[0])}
	out.installer = out.installer && len(c.args) <= 2 // so no flag sends it elsewhere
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
