package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/lazy"
)

// stream is what is known of the bytes in a pipe, a substitution or a file.
type stream struct {
	text     string // if they are known
	paths    []word // if they are a list of files
	download bool   // they come from the network
	secret   bool   // they hold credentials
	vendor   string // whose key they hold, such as "openai"
	file     string // the file on the disk that they come from, unchanged
	pattern  string // what each of their lines looks like, where awk makes them
	appended bool   // they follow what a file held before
	key      string // the name of the one key that they took from the user's credentials
	// hermesPID says that they name Hermes's process, and installer that the download is listed in installers.
	hermesPID, installer bool
}

// plus is one stream followed by another.
func (s stream) plus(t stream) stream {
	if len(s.text) > MaxCommand {
		t.text = ""
	}
	room := max(0, maxWords-len(s.paths))
	return stream{
		text: s.text + t.text, paths: slices.Concat(s.paths, t.paths[:min(len(t.paths), room)]),
		download: s.download || t.download, secret: s.secret || t.secret, vendor: cmp.Or(s.vendor, t.vendor),
		file: cmp.Or(s.file, t.file), pattern: cmp.Or(s.pattern, t.pattern),
		key: bothKeys(s.key, t.key), hermesPID: s.hermesPID || t.hermesPID,
		installer: (s.installer || t.installer) && s.installer == s.download && t.installer == t.download,
	}
}

// opaque is the stream after a filter that is not understood.
func (s stream) opaque() stream {
	s.text, s.paths, s.file, s.pattern = "", nil, "", ""
	return s
}

// shell is the state of one shell process. Both sides of every branch are followed.
type shell struct {
	*judge
	vars      map[string][]word
	functions map[string]*syntax.Stmt
	cwd       string
}

// fork is a child process, whose variables and directory are its own.
func (sh *shell) fork() *shell {
	return &shell{judge: sh.judge, vars: maps.Clone(sh.vars), functions: sh.functions, cwd: sh.cwd}
}

var unclosedHeredoc = lazy.Regexp("unclosed here-document [`'\"](\\w+)[`'\"]$")

// script judges shell code with its input, and returns what is known of its output.
func (sh *shell) script(text string, in stream) (out stream) {
	sh.checkDenylist(text)
	// The parser recurses, so nesting that no real command has is refused before it.
	if len(text) > MaxCommand || strings.Count(text, "(")+strings.Count(text, "{") > 50_000 {
		sh.report("unparsed", "it is too long")
		return out
	}
	sh.depth++
	defer func() { sh.depth-- }()
	source := strings.NewReader(strings.ReplaceAll(text, unknown, "${herma_unknown}"))
	// A shell runs the lines before one that it cannot parse.
	for statement, err := range syntax.NewParser().StmtsSeq(source) {
		if err != nil {
			// A shell takes the end of the text for the end of a here-document.
			if open := unclosedHeredoc().FindStringSubmatch(err.Error()); open != nil && !sh.exhausted() {
				out = out.plus(sh.script(text+"\n"+open[1]+"\n", in))
				continue
			}
			sh.report("unparsed", err.Error())
			continue // the parser ends by itself, and panics on a break
		}
		out = out.plus(sh.statement(statement, in))
	}
	return out
}

// tentatively judges text that may be no command at all.
func (sh *shell) tentatively(text string) {
	before := len(sh.findings)
	sh.shows(sh.fork().script(text, stream{}))
	sh.withdraw(before, "unparsed")
}

func (sh *shell) statements(list []*syntax.Stmt, in stream) (out stream) {
	for _, statement := range list {
		out = out.plus(sh.statement(statement, in))
	}
	return out
}

func (sh *shell) statement(s *syntax.Stmt, in stream) stream {
	if s == nil || sh.exhausted() {
		return stream{}
	}
	type output struct {
		target  word
		appends bool
	}
	var outputs []output
	sh.site.dir = sh.actual(sh.cwd)
	var stdout string // where it is redirected to
	for _, r := range s.Redirs {
		target := sh.word(r.Word)
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			in = sh.heredoc(r).content()
		case syntax.WordHdoc:
			in = target.content()
		case syntax.RdrIn:
			in = sh.read(target)
		case syntax.DplIn:
		default:
			if r.N == nil || r.N.Value == "1" {
				stdout = target.text
			}
			if r.Op != syntax.DplOut || strings.Trim(target.text, "0123456789-") != "" {
				target.text = sh.resolve(target.text)
				outputs = append(outputs, output{target, r.Op == syntax.AppOut || r.Op == syntax.AppAll})
			}
		}
	}
	out := sh.compound(s.Cmd, in)
	simple, _ := s.Cmd.(*syntax.CallExpr)
	printsNothing := s.Cmd == nil || simple != nil && len(simple.Args) == 1 && matches(":|true", simple.Args[0].Lit())
	for _, o := range outputs {
		if matches("/dev/tcp/*|/dev/udp/*", o.target.text) {
			sh.socket(o.target.text, out, simple)
		} else if !o.appends && printsNothing {
			sh.empty(o.target)
		}
		sh.replace(o.target, o.appends, out)
	}
	if stdout == "/dev/null" {
		out.key = ""
	} else if stdout != "" {
		sh.shows(out)
	}
	if s.Cmd == nil { // $(<file)
		return in
	}
	return out
}

// socket judges output that Bash sends to the network by itself.
func (sh *shell) socket(target string, out stream, c *syntax.CallExpr) {
	sh.checkMetadata(strings.Split(target, "/")[3])
	if out.secret {
		sh.report("credential-send", target)
	} else if c != nil && len(c.Args) > 0 && matches("*sh", c.Args[0].Lit()) {
		sh.report("remote-shell", target)
	}
}

func (sh *shell) compound(cmd syntax.Command, in stream) (out stream) {
	switch c := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return sh.simple(c, in)
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			return sh.fork().statement(c.Y, sh.fork().statement(c.X, in))
		}
		return sh.statement(c.X, in).plus(sh.statement(c.Y, in))
	case *syntax.Subshell:
		return sh.fork().statements(c.Stmts, in)
	case *syntax.Block:
		return sh.statements(c.Stmts, in)
	case *syntax.ForClause:
		if loop, ok := c.Loop.(*syntax.WordIter); ok {
			sh.vars[loop.Name.Value] = sh.words(loop.Items)
		}
		return sh.statements(c.Do, in)
	case *syntax.DeclClause:
		for _, assignment := range c.Args {
			sh.assign(assignment)
			if assignment.Name != nil && assignment.Naked && c.Variant.Value != "export" { // declare -p NAME
				out.key = bothKeys(out.key, sh.keyIn(assignment.Name.Value))
			}
		}
		// Without a name, it lists the environment.
		out.secret = !slices.ContainsFunc(c.Args, func(a *syntax.Assign) bool {
			return a.Name != nil || !isFlag(a.Value.Lit())
		})
		if out.secret {
			out.key = sh.anyKey()
		}
	case *syntax.FuncDecl:
		sh.define(c)
	default:
		syntax.Walk(cmd, func(node syntax.Node) bool {
			switch n := node.(type) {
			case *syntax.Stmt:
				out = out.plus(sh.statement(n, in))
			case *syntax.Word:
				sh.word(n)
			default:
				return true
			}
			return false
		})
	}
	return out
}

func (sh *shell) define(f *syntax.FuncDecl) {
	if f.Name == nil {
		return
	}
	syntax.Walk(f.Body, func(node syntax.Node) bool {
		if pipe, ok := node.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
			calls := func(s *syntax.Stmt) bool {
				c, ok := s.Cmd.(*syntax.CallExpr)
				return ok && len(c.Args) > 0 && c.Args[0].Lit() == f.Name.Value
			}
			if calls(pipe.X) && calls(pipe.Y) {
				sh.report("host", "a fork bomb")
			}
		}
		return true
	})
	sh.fork().statement(f.Body, stream{}) // a later command may call it
	functions := map[string]*syntax.Stmt{f.Name.Value: f.Body}
	maps.Copy(functions, sh.functions)
	sh.functions = functions
}

func (sh *shell) assign(a *syntax.Assign) {
	switch {
	case a.Name == nil: // export $(…)
		if value := sh.word(a.Value); value.from.key != "" {
			sh.set(value.from.key, value)
		}
	case a.Array != nil:
		sh.vars[a.Name.Value] = nil
		for _, element := range a.Array.Elems {
			value := sh.word(element.Value)
			sh.hold(a.Name.Value, value.from.key)
			sh.vars[a.Name.Value] = append(sh.vars[a.Name.Value], value)
		}
	case !a.Naked:
		sh.set(a.Name.Value, sh.word(a.Value))
	}
}

func (sh *shell) set(name string, value word) {
	if matches(guardSwitches, name) && !matches("0|false|", value.text) {
		sh.report("guard-tamper", name)
	}
	if matches(commandVariables, name) {
		sh.tentatively(value.text)
	}
	sh.hold(name, value.from.key)
	sh.vars[name] = []word{value}
}

func (sh *shell) simple(c *syntax.CallExpr, in stream) stream {
	words, target := sh.words(c.Args), sh
	if len(words) > 0 && len(c.Assigns) > 0 {
		target = sh.fork()
	}
	for _, assignment := range c.Assigns {
		target.assign(assignment)
	}
	if len(words) > 0 && sh.functions[words[0].text] != nil {
		body, callee := sh.functions[words[0].text], target.fork()
		callee.functions = maps.Clone(sh.functions)
		delete(callee.functions, words[0].text)
		callee.setArguments(words)
		return callee.statement(body, in)
	}
	return target.run(words, in)
}

// setArguments sets $0, $1 and so on.
func (sh *shell) setArguments(words []word) {
	for i, w := range words[:min(10, len(words))] {
		sh.vars[string(rune('0'+i))] = []word{w}
	}
	if len(words) > 0 {
		sh.vars["@"], sh.vars["*"] = words[1:], words[1:]
	}
}
