package track

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/fsutil"
)

// A command can write to paths that it learns only as it runs: from a pipe, a substitution or a loop. Those lie in the
// places that its other programs list, so these are watched. Where nothing lists them, the call gets a gap.
const (
	// listers print paths at or below their operands, and listPrinters print a file that may be a list of paths.
	listers      = `find fd ls grep egrep fgrep rg git du echo printf realpath readlink dirname pwd mktemp`
	listPrinters = `cat head tail sort uniq tac`
	// editors change the file that is their last operand.
	editors = `tee truncate touch chmod chown mkdir shred unlink gzip gunzip bzip2 xz zstd`
	// unset stands for a word with a variable that the call does not set, as one that an earlier call exported.
	unset = unknown + "unset"
)

// indirection is what a walk has seen of paths that are known only when the call runs.
type indirection struct {
	// listed are the places from which such paths may come, and hasLister says that any program prints paths.
	listed    []string
	hasLister bool
	// listsUnset says that one of those places is not known, and isCaptured that the present output goes to no screen.
	listsUnset, isCaptured bool
	// entered is the operand of the latest cd.
	entered string
	// handsOn says that a program which may write is given such a path.
	handsOn bool
	// unplaced are the writes to such a path of which not even a folder is known.
	unplaced []unplacedWrite
}

type unplacedWrite struct {
	// mayRemove says that the program can take files away, and mayBeListed that a lister can have printed the path.
	mayRemove, mayBeListed bool
}

// list notes what a program prints, in case another is given that.
func (w *walk) list(program string, operands []string) {
	switch {
	case !w.isCaptured:
	case oneOf(program, listers):
		w.listsUnset = w.listsUnset || slices.Contains(operands, unset)
		w.hasLister = true
		if len(operands) == 0 && oneOf(program, "ls find") {
			operands = []string{"."}
		}
		for _, operand := range operands {
			w.listed = append(w.listed, w.knownPart(operand))
		}
	case oneOf(program, listPrinters):
		for _, operand := range operands {
			w.readList(operand)
		}
	}
}

// capturing follows statements whose output another program may get.
func (w *walk) capturing(statements ...*syntax.Stmt) {
	defer func(was bool) { w.isCaptured = was }(w.isCaptured)
	w.isCaptured = true
	w.apart(statements)
}

// readList notes the paths in a file that has one on each line.
func (w *walk) readList(name string) {
	const mostLines = 1000
	text := fsutil.Head(w.absolute(name), mostCommand)
	if lines := strings.Split(text, "\n"); text != "" && len(lines) <= mostLines {
		w.hasLister = true
		for _, line := range lines {
			w.listed = append(w.listed, w.absolute(line))
		}
	}
}

// knownPart is a path, or the folder in front of its first unknown part. It is empty if nothing is known.
func (w *walk) knownPart(path string) string {
	start, _, isPartial := strings.Cut(path, unknown)
	if isPartial && start != "" {
		start = filepath.Dir(start + "_")
	}
	return w.absolute(start)
}

// target notes a path that is certain to be written.
func (w *walk) target(path string, withAllBelow bool) {
	if path == "" || w.absolute(path) != "" {
		w.name(path, withAllBelow)
		return
	}
	if folder := w.knownPart(path); folder != "" {
		w.around[folder] = w.around[folder] || withAllBelow
		return
	}
	w.handsOn = true
	mayBeListed := isOutput(path) || !strings.HasPrefix(path, unknown) && isOutput(w.entered)
	w.unplaced = append(w.unplaced, unplacedWrite{mayRemove: withAllBelow, mayBeListed: mayBeListed})
}

// concludeIndirect adds to the reach what follows from the whole command.
func (w *walk) concludeIndirect() {
	if !w.handsOn {
		return
	}
	for _, path := range w.listed {
		if path != "" {
			w.around[path] = true
		}
	}
	for _, write := range w.unplaced {
		if !write.mayBeListed || !w.hasLister || w.listsUnset {
			w.writesUnplaced, w.removesUnplaced = true, w.removesUnplaced || write.mayRemove
		}
	}
}

// withInput gives the command that xargs or parallel runs an unknown argument in the place of their input.
func withInput(command []string) []string {
	const placeholder = "{}"
	if !slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, placeholder) }) {
		return append(slices.Clip(command), unknown)
	}
	filled := slices.Clone(command)
	for i, word := range filled {
		filled[i] = strings.ReplaceAll(word, placeholder, unknown)
	}
	return filled
}

// isOutput reports whether a word begins with what another program prints.
func isOutput(word string) bool {
	return strings.HasPrefix(word, unknown) && !strings.HasPrefix(word, unset)
}

// editsInPlace reports whether a program changes the file that is its last operand.
func editsInPlace(program string, args []string) bool {
	return oneOf(program, editors) || oneOf(program, "sed perl") && slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "--in-place") || isFlag(arg) && !isFlag(arg[1:]) && strings.Contains(arg, "i")
	})
}
