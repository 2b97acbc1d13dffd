package track

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

const (
	// readers write no file, whatever their arguments.
	readers = `cat head tail grep egrep fgrep wc ls stat diff cmp du df jq cut tr nl od hexdump strings echo printf test [
		which type pwd date true false sleep export basename dirname realpath readlink md5sum sha1sum sha256sum shasum
		whoami id uname hostname uptime free ps cd column tac rev`
	gitReaders = `status log diff show blame grep ls-files rev-parse describe shortlog`
	// mostCommand bounds the parser's work.
	mostCommand = 256 << 10
)

var writingRedirections = []syntax.RedirOperator{
	syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut, syntax.DplOut,
}

func parse(command string) *syntax.File {
	if len(command) > mostCommand {
		return nil
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	return script
}

// onlyReads reports whether a command is certain to write no file. In doubt it says no, which costs a scan.
func onlyReads(command string) bool {
	script := parse(command)
	if script == nil {
		return false
	}
	reads := true
	syntax.Walk(script, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Redirect:
			reads = reads && !writesFile(n)
		case *syntax.CallExpr:
			reads = reads && (len(n.Args) == 0 || isReader(lists.Map(n.Args, spelling)))
		}
		return reads
	})
	return reads
}

func writesFile(r *syntax.Redirect) bool {
	target := r.Word.Lit()
	isDescriptor := r.Op == syntax.DplOut && oneOf(target, "1 2 -")
	return slices.Contains(writingRedirections, r.Op) && !isDescriptor && !oneOf(target, "/dev/null /dev/stdout /dev/stderr")
}

// unknown stands for a part of a word that is known only when it runs.
const unknown = "\x00"

// spelling is a word without its quotes.
func spelling(word *syntax.Word) string { return spellParts(word.Parts) }

func spellParts(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text += p.Value
		case *syntax.SglQuoted:
			text += p.Value
		case *syntax.DblQuoted:
			text += spellParts(p.Parts)
		default:
			text += unknown
		}
	}
	return text
}

var (
	// writingOption is one with which find, rg, sort or git writes a file or runs a program.
	writingOption = lazy.Regexp(`^(-(exec|ok|delete|fprint|fls)|--(pre|out|ext|open|comp)|-[a-zA-Z]*[oO]$|-[oO]|.*\x00)`)
	printsLines   = lazy.Regexp(`^[\d,$]+p$`)
)

func isReader(words []string) bool {
	program, args := words[0], words[1:]
	isPlain := !slices.ContainsFunc(args, writingOption().MatchString)
	switch program {
	case "find", "rg", "sort":
		return isPlain
	case "git":
		return isPlain && len(args) > 0 && oneOf(args[0], gitReaders)
	case "sed":
		return len(args) > 1 && args[0] == "-n" && printsLines().MatchString(args[1]) && !slices.ContainsFunc(args[2:], isFlag)
	}
	return oneOf(program, readers)
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }
