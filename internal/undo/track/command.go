package track

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/fsutil"
)

const (
	wrappers = `sudo doas env time nice nohup setsid command exec timeout stdbuf xargs parallel`
	shells   = `sh bash zsh dash`
	// runners take a script as their first operand.
	runners = shells + ` python python3 node ruby perl php deno bun source .`
	// outwardPrograms act on other systems, or on this one outside its files.
	outwardPrograms = `ssh scp sftp curl wget http docker podman kubectl helm terraform aws gcloud az gh glab psql mysql
		redis-cli mongosh rclone mail sendmail twine systemctl crontab kill pkill apt apt-get brew`
	inBackground = "a background process"
	mostNesting  = 8
	// mostCommands bounds the simple commands that are followed, which loops multiply.
	mostCommands = 20_000
)

// walk follows a call's text, and notes the paths in it. It runs nothing.
type walk struct {
	*reach
	indirection
	// at is the folder at this point of the command, or empty if that is not known.
	at        string
	getenv    func(string) string
	variables map[string]string
	depth     int
	commands  int
}

func (w *walk) enter(dir string) {
	w.entered = dir
	if w.at = w.absolute(dir); w.at != "" {
		w.folders = append(w.folders, w.at)
	}
}

func (w *walk) script(text string) {
	script := parse(text)
	if script == nil || w.depth >= mostNesting {
		w.code(text)
		return
	}
	w.depth++
	w.apart(script.Stmts)
	w.depth--
}

// apart follows statements whose cd does not outlast them.
func (w *walk) apart(statements []*syntax.Stmt) {
	at := w.at
	for _, statement := range statements {
		syntax.Walk(statement, w.visit)
	}
	w.at = at
}

func (w *walk) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Subshell:
		w.apart(n.Stmts)
		return false
	case *syntax.CmdSubst:
		w.capturing(n.Stmts...)
		return false
	case *syntax.ProcSubst:
		w.capturing(n.Stmts...)
		return false
	case *syntax.BinaryCmd:
		if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
			w.capturing(n.X)
			w.apart([]*syntax.Stmt{n.Y})
			return false
		}
	case *syntax.ForClause:
		return !w.loop(n)
	case *syntax.Stmt:
		if _, isSimple := n.Cmd.(*syntax.CallExpr); isSimple && !w.isCaptured && slices.ContainsFunc(n.Redirs, writesFile) {
			w.isCaptured = true // a later command may read the file
			syntax.Walk(n, w.visit)
			w.isCaptured = false
			return false
		}
		w.statement(n)
	case *syntax.Assign:
		if n.Name != nil && n.Value != nil {
			w.variables[n.Name.Value] = strings.Join(w.fields(n.Value), " ")
		}
	case *syntax.CallExpr:
		w.commands++
		w.run(w.fields(n.Args...))
	}
	return w.commands < mostCommands
}

// statement takes the redirections, which apply before any cd in the statement does.
func (w *walk) statement(n *syntax.Stmt) {
	if n.Background {
		w.beyond = append(w.beyond, inBackground)
	}
	for _, r := range n.Redirs {
		switch {
		case r.Hdoc != nil:
			w.code(spelling(r.Hdoc))
		case writesFile(r):
			w.target(cmp.Or(w.fields(r.Word)...), false)
		case r.Op == syntax.RdrIn:
			w.readList(cmp.Or(w.fields(r.Word)...))
		}
	}
}

// loop follows the body once for each item, and reports whether it could.
func (w *walk) loop(n *syntax.ForClause) bool {
	items, isList := n.Loop.(*syntax.WordIter)
	if !isList {
		return false
	}
	syntax.Walk(items, w.visit) // for the commands that make the list
	values := w.fields(items.Items...)
	if len(values) == 0 {
		values = []string{unknown}
	}
	for _, item := range values {
		if w.commands++; w.commands < mostCommands {
			w.variables[items.Name.Value] = item
			w.apart(n.Do)
		}
	}
	return true
}

// fields expands words as the shell would now. A part that takes running something is unknown.
func (w *walk) fields(words ...*syntax.Word) (fields []string) {
	const output = "\uffff" // in the place of unknown, which the expansion would drop
	config := &expand.Config{
		NoUnset:   true,
		ReadDir2:  os.ReadDir,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return os.DevNull, nil },
		CmdSubst: func(out io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(out, output)
			return err
		},
		Env: expand.FuncEnviron(func(name string) string {
			if name == "PWD" {
				return w.at
			}
			if oneOf(name, "1 2 3 @ * $ RANDOM") {
				return output
			}
			return cmp.Or(w.variables[name], w.getenv(name))
		}),
	}
	for _, word := range words {
		expanded, err := expand.Fields(config, word)
		if err != nil {
			expanded = []string{unset}
		}
		for _, field := range expanded {
			fields = append(fields, strings.ReplaceAll(field, output, unknown))
		}
	}
	return fields
}

// unwrapped drops the likes of "sudo" and "timeout 5s" from the start of a command.
func unwrapped(words []string) []string {
	for i, word := range words {
		isOption := i > 0 && (isFlag(word) || strings.Contains(word, "=") || strings.Trim(word, "0123456789.sm{}") == "")
		if !isOption && !oneOf(word, wrappers) {
			if slices.Contains(words[:i], "xargs") || slices.Contains(words[:i], "parallel") {
				return withInput(words[i:])
			}
			return words[i:]
		}
	}
	return nil
}

// run notes what one simple command names.
func (w *walk) run(words []string) {
	if words = unwrapped(words); len(words) == 0 {
		return
	}
	program, args := filepath.Base(words[0]), words[1:]
	operands := slices.DeleteFunc(slices.Clone(args), isFlag)
	w.noteBeyond(program, operands)
	w.list(program, operands)
	switch {
	case oneOf(program, "cd pushd"):
		w.enter(cmp.Or(append(operands, w.fromHome("~"))...))
	case program == "read":
		for _, name := range operands {
			w.variables[name] = unknown
		}
	case isReader(words):
	case oneOf(program, "rm rmdir"):
		for _, operand := range operands {
			w.target(operand, true)
		}
	case oneOf(program, "cp mv ln install") && len(operands) > 1:
		w.copies(program, args, operands)
	case oneOf(program, shells) && len(operands) > 0 && slices.ContainsFunc(args, isScriptFlag), program == "eval":
		w.script(strings.ReplaceAll(cmp.Or(operands...), unknown, "${1}"))
	default:
		w.handsOn = w.handsOn || slices.ContainsFunc(args, isOutput) || oneOf(program, shells) && len(operands) == 0
		if editsInPlace(program, args) && len(operands) > 0 {
			w.target(operands[len(operands)-1], false)
		}
		if oneOf(program, runners) && len(operands) > 0 && w.readScript(operands[0]) {
			args = args[slices.Index(args, operands[0])+1:]
		} else if strings.Contains(words[0], "/") {
			w.readScript(words[0])
		}
		for _, arg := range args {
			w.operand(arg)
		}
	}
}

func isScriptFlag(arg string) bool {
	return isFlag(arg) && !isFlag(arg[1:]) && strings.Contains(arg, "c")
}

func (w *walk) noteBeyond(program string, operands []string) {
	sends := slices.IndexFunc(operands, func(word string) bool { return oneOf(word, "push publish send") })
	isRemote := func(word string) bool { return strings.Contains(word, ":") }
	switch {
	case sends >= 0 && oneOf(program, "git npm pnpm yarn cargo uv poetry hermes"):
		w.beyond = append(w.beyond, program+" "+operands[sends])
	case oneOf(program, outwardPrograms), program == "rsync" && slices.ContainsFunc(operands, isRemote):
		w.beyond = append(w.beyond, program)
	}
}

// copies names where cp, mv and their kin put their sources. A folder that only receives them is not named.
func (w *walk) copies(program string, args, operands []string) {
	sources, target := operands[:len(operands)-1], operands[len(operands)-1]
	if slices.Contains(args, "-t") {
		sources, target = operands[1:], operands[0]
	}
	for _, source := range sources {
		if program == "mv" {
			w.target(source, true)
		}
		if fsutil.IsDir(w.absolute(target)) && !slices.Contains(args, "-T") {
			w.target(filepath.Join(w.absolute(target), filepath.Base(source)), true)
			continue
		}
		w.target(target, true)
	}
}

// operand takes an argument of a program that is not known.
func (w *walk) operand(arg string) {
	const longestPath = 1024
	if _, value, isOption := strings.Cut(arg, "="); isOption && len(value) < longestPath {
		w.name(w.fromHome(value), false)
	}
	if !isFlag(arg) && len(arg) < longestPath && !strings.Contains(arg, "\n") {
		w.name(arg, false)
	}
	if strings.ContainsAny(arg, " \n'\"") {
		w.code(arg)
	}
}

// readScript notes the paths in a script, and reports whether there is such a file.
func (w *walk) readScript(name string) bool {
	text := fsutil.Head(w.absolute(name), mostCommand)
	if !strings.ContainsRune(text, 0) {
		for _, path := range w.pathsIn(text, 0) {
			w.mentioned = append(w.mentioned, w.absolute(path))
		}
	}
	return text != ""
}
