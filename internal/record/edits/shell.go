package edits

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
)

// Commands change files without a row that says so, and Hermes warns of that only within one
// process and on its own machine. So a file that a command plainly writes is forgotten, and one
// that it may have written is doubted: it counts again only if Hermes was watching and saw nothing.

const whyCommand = "a shell command changed it"

// maxCommand bounds the parser's work and depth.
const maxCommand = 64 << 10

func oneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

const (
	readers = "cat head tail less more grep egrep fgrep rg ag wc ls stat file diff cmp du df tree jq cut tr nl od xxd hexdump " +
		"strings echo printf test [ which type pwd date true false sleep export mkdir basename dirname realpath readlink " +
		"md5sum sha1sum sha256sum shasum pytest mypy flake8 pylint shellcheck chmod chown touch"
	wrappers     = "sudo env time nice nohup command exec timeout stdbuf npx uv uvx poetry run"
	shells       = "sh bash zsh dash"
	interpreters = "python python2 python3 node ruby perl php deno bun"
	// These rewrite whatever they find.
	rewriters  = "black isort prettier gofmt goimports rustfmt clang-format autopep8 yapf patch tar unzip rsync"
	gitWriters = "checkout switch restore reset stash pull merge rebase revert cherry-pick apply am clean mv rm"
)

var writingRedirections = []syntax.RedirOperator{
	syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut,
}

// shell is the walk over one command.
type shell struct {
	tracker *Tracker
	at      string // the directory at this point of the command
	text    string
	depth   int
	// branched says that a later cd may not run.
	branched bool
	effect   Effect
}

func (t *Tracker) command(args, result jsonobj.Object, failed bool) {
	sh := &shell{tracker: t, at: t.dir, text: args.String("command")}
	if workdir := args.String("workdir"); workdir != "" {
		sh.at = join(t.dir, workdir)
	}
	start := sh.at
	t.lastCommand = t.order
	sh.script(sh.text)
	switch reported := result.String("cwd"); {
	case IsAbs(reported):
		t.dir = Clean(reported)
	case sh.at == t.dir || args.Is("background", "true"):
	case failed || result == nil || start != t.dir: // how far it got, and whether workdir lasts, is not known
		t.dir = t.lostDir()
	default:
		t.dir = sh.at
	}
}

func (sh *shell) script(text string) {
	var script *syntax.File
	sh.depth++
	if sh.depth < 8 && len(text) <= maxCommand {
		if parsed, err := syntax.NewParser().Parse(strings.NewReader(text), ""); err == nil {
			script = parsed
		}
	}
	if script == nil {
		sh.effect.May = true
		sh.tracker.doubtMentioned(text)
	} else {
		syntax.Walk(script, sh.visit)
	}
	sh.depth--
}

func (sh *shell) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Subshell:
		sh.inSubshell(n.Stmts)
		return false
	case *syntax.CmdSubst:
		sh.inSubshell(n.Stmts)
		return false
	case *syntax.Stmt:
		// Redirections apply before any cd in the statement does.
		for _, r := range n.Redirs {
			if slices.Contains(writingRedirections, r.Op) {
				sh.writes(literal(r.Word.Parts))
			}
		}
	case *syntax.IfClause, *syntax.ForClause, *syntax.WhileClause, *syntax.CaseClause, *syntax.FuncDecl:
		sh.branched = true
	case *syntax.CallExpr:
		sh.run(lists.Map(n.Args, func(arg *syntax.Word) string { return literal(arg.Parts) }))
	}
	return true
}

// inSubshell walks statements whose cd does not outlast them.
func (sh *shell) inSubshell(statements []*syntax.Stmt) {
	at := sh.at
	for _, statement := range statements {
		syntax.Walk(statement, sh.visit)
	}
	sh.at = at
}

// variable stands for a part of a word that is known only when it runs.
const variable = "\x01"

func literal(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			word.WriteString(strings.ReplaceAll(p.Value, `\ `, " "))
		case *syntax.SglQuoted:
			word.WriteString(p.Value)
		case *syntax.DblQuoted:
			word.WriteString(literal(p.Parts))
		default:
			word.WriteString(variable)
		}
	}
	return word.String()
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

// withoutWrappers drops the likes of "sudo -u x" and "timeout 5s" from the start of a command.
func withoutWrappers(words []string) []string {
	for i, word := range words {
		isDuration := strings.Trim(word, "0123456789.sm") == ""
		isOption := i > 0 && (isFlag(word) || strings.Contains(word, "=") || isDuration)
		if !isOption && !oneOf(word, wrappers) {
			return words[i:]
		}
	}
	return nil
}

// isInPlaceFlag reports whether an argument makes sed, perl, awk or their kin edit files in place.
func isInPlaceFlag(arg string) bool {
	hasShortI := isFlag(arg) && strings.HasPrefix(strings.TrimLeft(arg, "-pnErslaw0"), "i")
	return hasShortI || strings.HasPrefix(arg, "--in-place") || arg == "inplace"
}

// run works out what one simple command does to files.
func (sh *shell) run(words []string) {
	words = withoutWrappers(words)
	if len(words) == 0 {
		return
	}
	program, args := path.Base(words[0]), words[1:]
	operands := slices.DeleteFunc(slices.Clone(args), isFlag)
	has := func(list string) bool {
		return slices.ContainsFunc(args, func(a string) bool { return oneOf(a, list) })
	}
	editsInPlace := oneOf(program, "sed perl ruby awk gawk yq") && slices.ContainsFunc(args, isInPlaceFlag)
	runsCode := oneOf(program, shells+" "+interpreters)
	switch {
	case oneOf(program, "cd pushd popd"):
		if len(operands) != 1 || strings.ContainsAny(operands[0], variable+"*?") || sh.branched {
			sh.at = sh.tracker.lostDir()
		} else {
			sh.at = join(sh.at, operands[0])
		}
	case oneOf(program, "rm unlink shred truncate tee sponge dos2unix unix2dos"), editsInPlace:
		sh.writes(operands...)
	case oneOf(program, "cp mv ln install") && len(operands) > 1:
		sources, target := operands[:len(operands)-1], operands[len(operands)-1]
		for _, source := range sources {
			if program == "mv" {
				sh.writes(source)
			}
			sh.writes(target + "/" + path.Base(source))
		}
		sh.touch(target, written)
	case oneOf(program, readers), oneOf(program, "sed awk gawk yq"), program == "find" && !has("-exec -execdir -delete"):
		sh.effect.May = sh.effect.May || oneOf(program, "mkdir chmod chown touch")
	case oneOf(program, shells) && len(operands) > 0 && has("-c -lc -ec"):
		at := sh.at
		sh.script(operands[0])
		sh.at = at
	case oneOf(program, "find xargs"):
		if !has(readers) || has("-delete") || has(shells) || has("sed rm mv cp perl tee") {
			sh.doubtAll()
		}
	case program == "git":
		if has(gitWriters) && !has("-b -c list") {
			sh.doubtAll()
		}
	case oneOf(program, rewriters), has(rewriters), has("fmt format fix --fix --write generate"):
		sh.doubtAll()
	case runsCode && (len(operands) == 0 || has("-c -e -")):
		sh.effect.May = true
		sh.tracker.doubtMentioned(sh.text) // the code is in an argument or a heredoc
	case runsCode && has("pytest unittest py_compile"), oneOf(program, "go cargo") && has("test vet build run check"):
	default:
		sh.effect.May = true
		runner := runsCode || oneOf(program, "source .")
		switch {
		case runner && len(operands) > 0:
			sh.runsScript(operands[0])
			operands = operands[1:]
		case strings.HasPrefix(words[0], "./") || path.Ext(program) == ".sh":
			sh.runsScript(words[0])
		case oneOf(program, "make just npm pnpm yarn") && len(operands) > 0 && !has("test check lint build install ci"):
			sh.doubtAll()
		}
		if oneOf(program, "source . eval") && (len(args) == 0 || path.Base(args[0]) != "activate") { // which may cd
			sh.at = sh.tracker.lostDir()
		}
		for _, operand := range operands {
			_, value, _ := strings.Cut(operand, "=")
			sh.touch(operand, maybeWritten)
			sh.touch(value, maybeWritten)
		}
	}
}

// runsScript doubts the files that a script names, or all if its text is not known. Tests and
// virtual environments are taken to change none.
func (sh *shell) runsScript(name string) {
	if f := sh.tracker.files[join(sh.at, name)]; f != nil && sh.tracker.decode(f).content != nil {
		doubted := f.doubted // it may name itself
		sh.tracker.doubtMentioned(*f.content)
		f.doubted = doubted
	} else if !strings.Contains(name, "test") && path.Base(name) != "activate" {
		sh.doubtAll()
	}
}

func (sh *shell) writes(words ...string) {
	for _, word := range words {
		sh.touch(word, writtenWithAllBelow)
	}
}

// certainty says how sure it is that a command writes what a word names.
type certainty int

const (
	maybeWritten certainty = iota
	written
	writtenWithAllBelow
)

// doubtAll is for a command that may write any file.
func (sh *shell) doubtAll() { sh.touch(variable, maybeWritten) }

// touch forgets or doubts the files that a word names, and those below it if it is a folder.
func (sh *shell) touch(word string, sure certainty) {
	if word == "" || strings.HasPrefix(word, "/dev/") {
		return
	}
	sh.effect.May = true
	if sure >= written {
		sh.effect.written = append(sh.effect.written, word)
	}
	if sure == writtenWithAllBelow {
		sh.effect.emptied = append(sh.effect.emptied, word)
	}
	key := join(sh.at, word)
	pathVaries, nameVaries := strings.ContainsAny(word, variable+"{"), strings.ContainsAny(path.Base(word), variable+"{")
	for known, f := range sh.tracker.files {
		matched, _ := path.Match(key, known)
		sameName, _ := path.Match(path.Base(key), path.Base(known))
		isNamed := matched || known == key || sameName && anchor(known) != anchor(key)
		isBelow := strings.HasPrefix(known, key+"/")
		switch {
		case f.content == nil && f.unread == nil && f.prior != absent: // there is nothing to forget
		case isNamed && sure >= written, isBelow && sure == writtenWithAllBelow:
			sh.tracker.forget(f, whyCommand)
		case isNamed, isBelow, nameVaries, pathVaries && sameName:
			f.doubted = true
		}
	}
}

// doubtMentioned doubts every known file whose name occurs in the text.
func (t *Tracker) doubtMentioned(text string) {
	for name, keys := range t.byName {
		if strings.Contains(text, name) {
			for _, key := range keys {
				t.files[key].doubted = true
			}
		}
	}
}
