package edits

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/jsonobj"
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

// shell is the walk over one command.
type shell struct {
	*Tracker
	at    string // the directory at this point of the command
	text  string
	depth int
	// branched says that a later cd may not run.
	branched bool
	effect   Effect
}

// Effect is what a command may do to files, as far as its text shows.
type Effect struct {
	// May is false for a command that only reads, or runs tests.
	May bool
	// written are the words that name what it plainly writes, and emptied those for which that
	// takes in all that is below them.
	written, emptied []string
}

// EffectOf reads a shell command.
func EffectOf(command string) Effect {
	sh := &shell{Tracker: New(0), text: command}
	sh.script(command)
	return sh.effect
}

// Writes reports whether the command plainly writes a file of that name, or a folder above it.
// Where the command ran is not known, so only the ends of paths are compared.
func (e Effect) Writes(file string) bool {
	if slices.ContainsFunc(e.written, func(word string) bool { return mayName(word, file) }) {
		return true
	}
	for folder := path.Dir(file); len(e.emptied) > 0 && folder != path.Dir(folder); folder = path.Dir(folder) {
		if slices.ContainsFunc(e.emptied, func(word string) bool { return mayName(word, folder) }) {
			return true
		}
	}
	return false
}

// AnyName stands among Names for a pattern.
const AnyName = "*"

// Names lists last elements, one of which is in every path that the command Writes.
func (e Effect) Names() (names []string) {
	for _, word := range e.written {
		name := path.Base(path.Clean(word))
		if strings.ContainsAny(name, `*?[\`) {
			name = AnyName
		}
		names = append(names, name)
	}
	return names
}

// mayName compares a word with a path from their ends, for as far as both go.
func mayName(word, file string) bool {
	patterns, names := strings.Split(path.Clean(word), "/"), strings.Split(file, "/")
	for n := 1; n <= min(len(patterns), len(names)); n++ {
		pattern := patterns[len(patterns)-n]
		if n > 1 && (pattern == ".." || pattern == "~" || strings.Contains(pattern, variable)) {
			break
		}
		if matched, _ := path.Match(pattern, names[len(names)-n]); !matched {
			return false
		}
	}
	return true
}

func (t *Tracker) command(args, result jsonobj.Object, failed bool) {
	sh := &shell{Tracker: t, at: t.dir, text: args.String("command")}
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
		sh.doubtMentioned(text)
	} else {
		syntax.Walk(script, sh.visit)
	}
	sh.depth--
}

func (sh *shell) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Subshell:
		sh.apart(n.Stmts)
		return false
	case *syntax.CmdSubst:
		sh.apart(n.Stmts)
		return false
	case *syntax.Stmt:
		// Redirections apply before any cd in the statement does.
		for _, r := range n.Redirs {
			if slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut}, r.Op) {
				sh.writes(literal(r.Word.Parts))
			}
		}
	case *syntax.IfClause, *syntax.ForClause, *syntax.WhileClause, *syntax.CaseClause, *syntax.FuncDecl:
		sh.branched = true
	case *syntax.CallExpr:
		words := make([]string, len(n.Args))
		for i, arg := range n.Args {
			words[i] = literal(arg.Parts)
		}
		sh.run(words)
	}
	return true
}

// apart walks statements whose cd does not outlast them.
func (sh *shell) apart(statements []*syntax.Stmt) {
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

func (sh *shell) run(words []string) {
	for wrapped := false; len(words) > 0; words = words[1:] {
		option := wrapped && (isFlag(words[0]) || strings.Contains(words[0], "=") || strings.Trim(words[0], "0123456789.sm") == "")
		wrapped = option || oneOf(words[0], wrappers)
		if !wrapped {
			break
		}
	}
	if len(words) == 0 {
		return
	}
	program, args := path.Base(words[0]), words[1:]
	operands := slices.DeleteFunc(slices.Clone(args), isFlag)
	has := func(list string) bool {
		return slices.ContainsFunc(args, func(a string) bool { return oneOf(a, list) })
	}
	inPlace := slices.ContainsFunc(args, func(a string) bool {
		return strings.HasPrefix(a, "--in-place") || a == "inplace" || isFlag(a) && strings.HasPrefix(strings.TrimLeft(a, "-pnErslaw0"), "i")
	})
	switch {
	case oneOf(program, "cd pushd popd"):
		if len(operands) != 1 || strings.ContainsAny(operands[0], variable+"*?") || sh.branched {
			sh.at = sh.lostDir()
		} else {
			sh.at = join(sh.at, operands[0])
		}
	case oneOf(program, "rm unlink shred truncate tee sponge dos2unix unix2dos"), oneOf(program, "sed perl ruby awk gawk yq") && inPlace:
		sh.writes(operands...)
	case oneOf(program, "cp mv ln install") && len(operands) > 1:
		sources, target := operands[:len(operands)-1], operands[len(operands)-1]
		for _, source := range sources {
			if program == "mv" {
				sh.writes(source)
			}
			sh.writes(target + "/" + path.Base(source))
		}
		sh.touch(target, true, false)
	case oneOf(program, readers), oneOf(program, "sed awk gawk yq"), program == "find" && !has("-exec -execdir -delete"):
		sh.effect.May = sh.effect.May || oneOf(program, "mkdir chmod chown touch")
	case oneOf(program, shells) && len(operands) > 0 && has("-c -lc -ec"):
		at := sh.at
		sh.script(operands[0])
		sh.at = at
	case oneOf(program, "find xargs"):
		if !has(readers) || has("-delete") || has(shells) || has("sed rm mv cp perl tee") {
			sh.touch(variable, false, false)
		}
	case program == "git":
		if has(gitWriters) && !has("-b -c list") {
			sh.touch(variable, false, false)
		}
	case oneOf(program, rewriters), has(rewriters), has("fmt format fix --fix --write generate"):
		sh.touch(variable, false, false)
	case oneOf(program, shells+" "+interpreters) && (len(operands) == 0 || has("-c -e -")):
		sh.effect.May = true
		sh.doubtMentioned(sh.text) // the code is in an argument or a heredoc
	case oneOf(program, shells+" "+interpreters) && has("pytest unittest py_compile"), oneOf(program, "go cargo") && has("test vet build run check"):
	default:
		sh.effect.May = true
		runner := oneOf(program, shells+" "+interpreters+" source .")
		switch {
		case runner && len(operands) > 0:
			sh.runsScript(operands[0])
			operands = operands[1:]
		case strings.HasPrefix(words[0], "./") || path.Ext(program) == ".sh":
			sh.runsScript(words[0])
		case oneOf(program, "make just npm pnpm yarn") && len(operands) > 0 && !has("test check lint build install ci"):
			sh.touch(variable, false, false)
		}
		if oneOf(program, "source . eval") && (len(args) == 0 || path.Base(args[0]) != "activate") { // which may cd
			sh.at = sh.lostDir()
		}
		for _, operand := range operands {
			_, value, _ := strings.Cut(operand, "=")
			sh.touch(operand, false, false)
			sh.touch(value, false, false)
		}
	}
}

// runsScript doubts the files that a script names, or all if its text is not known. Tests and
// virtual environments are taken to change none.
func (sh *shell) runsScript(name string) {
	if f := sh.files[join(sh.at, name)]; f != nil && sh.decode(f).content != nil {
		doubted := f.doubted // it may name itself
		sh.doubtMentioned(*f.content)
		f.doubted = doubted
	} else if !strings.Contains(name, "test") && path.Base(name) != "activate" {
		sh.touch(variable, false, false)
	}
}

func (sh *shell) writes(words ...string) {
	for _, word := range words {
		sh.touch(word, true, true)
	}
}

// touch forgets or doubts the files that a word names, and those below it if it is a folder.
func (sh *shell) touch(word string, sure, sureBelow bool) {
	if word == "" || strings.HasPrefix(word, "/dev/") {
		return
	}
	sh.effect.May = true
	if sure {
		sh.effect.written = append(sh.effect.written, word)
	}
	if sureBelow {
		sh.effect.emptied = append(sh.effect.emptied, word)
	}
	key := join(sh.at, word)
	for known, f := range sh.files {
		matched, _ := path.Match(key, known)
		sameName, _ := path.Match(baseName(key), baseName(known))
		switch {
		case f.content == nil && f.unread == nil && f.prior != absent:
		case sure && (matched || known == key || sameName && anchor(known) != anchor(key)),
			sureBelow && strings.HasPrefix(known, key+"/"):
			sh.forget(f, whyCommand)
		case strings.ContainsAny(word, variable+"{") && (strings.ContainsAny(path.Base(word), variable+"{") || sameName),
			matched || known == key || sameName && anchor(known) != anchor(key), strings.HasPrefix(known, key+"/"):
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
