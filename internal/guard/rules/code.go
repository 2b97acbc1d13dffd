package rules

import (
	"cmp"
	"slices"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// inlineFlags are those by which a language takes its code on the command line, where they are not the usual ones.
var inlineFlags = map[string]string{"sh": "-c|--command", "python": "-c", "php": "-r"}

// interpreter follows a shell or a scripting language to the code that it runs.
func (sh *shell) interpreter(c *call, language string) stream {
	if matches("*sh|su|runuser", language) {
		language = "sh"
	}
	inline := cmp.Or(inlineFlags[language], "-e|-E|-p|--eval")
	rest := wrapper{valued: "-o|-W|-X|-I|-r"}.inner(c.args)
	takesCodeAnywhere := language == "php" || matches(userSwitchers, c.program)
	if takesCodeAnywhere {
		rest = slices.Concat(c.values(inline), wrapper{}.inner(c.args))
	}
	own := &call{args: c.args[:max(0, len(c.args)-len(rest))]}
	switch {
	case len(rest) > 0 && (own.flag(inline) || takesCodeAnywhere && c.flag(inline)):
		for _, file := range rest[1:] {
			if matches("perl|ruby", language) && own.flag("-i|-i*|-pi*") {
				sh.write(file, true, stream{})
			} else if matches("perl|ruby", language) {
				sh.read(file)
			}
		}
		child := sh.fork()
		if language == "sh" && !rest[0].from.download {
			if rest[0].many && strings.TrimSpace(rest[0].text) == unknown {
				sh.report("unparsed", "it runs another command's output")
			}
			child.setArguments(rest[1:])
			return child.script(rest[0].text, c.stdin)
		}
		if c.stdin.download && evaluates().MatchString(rest[0].text) {
			sh.report("pipe-to-shell", "")
		}
		return child.runCode(language, rest[0].content(), nil)
	case own.flag("-m|-m*"):
		return sh.run(rest, c.stdin)
	case language == "sh" && own.flag("-n"):
	case len(rest) == 0, matches("-|/dev/stdin", rest[0].text), language == "sh" && own.flag("-s"), c.program == "su":
		return sh.fork().runCode(language, c.stdin, rest)
	case matches(frameworkConsoles, rest[0].text):
		return sh.run(rest, c.stdin)
	default:
		sh.read(rest[0]) // an error quotes its lines
		if hasDestructiveVerb(rest[1:]) && !c.flag(dryRunFlags) {
			sh.report("cloud", joinWords(rest[:min(len(rest), 4)]).text)
		}
		return sh.runFile(rest[0], rest[1:], c.stdin, language)
	}
	return stream{}
}

func (sh *shell) runCode(language string, code stream, args []word) stream {
	if code.file != "" {
		sh.shows(sh.runFromDisk(word{text: code.file}, append([]word{{text: "sh"}}, args...), language))
	}
	if code.download {
		sh.runsDownload(code)
	} else if language != "sh" {
		sh.code(code.text)
		return stream{}
	}
	sh.setArguments(append([]word{{text: "sh"}}, args...))
	if code.pattern != "" {
		sh.tentatively(code.pattern)
	}
	return sh.script(code.text, stream{})
}

// Other languages are not parsed. The calls below are found by name, and their strings are judged.
var (
	codeToken = lazy.Regexp(`(?s)""".*?"""|'''.*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|` + "`[^`]*`" +
		`|(?:^|\s)(?:#|//)[^\n]*|[A-Za-z_$][\w$]*|[()=\n;]`)
	codeDeletes = lazy.Regexp(`\b(?:requests|httpx|axios|got|ky)\.delete\(|\.delete\(\s*f?["'` + "`" + `]https?:|` +
		`(?:\bmethod["']?\s*[=:]|\.request\()\s*["'](?:DELETE|delete)["']`)
	evaluates = lazy.Regexp(`\b(exec|eval)\s*\(`)
)

const (
	runsCommand = "system|popen|Popen|run|call|check_call|check_output|getoutput|" +
		"exec|execSync|execFileSync|spawn|spawnSync|shell_exec|terminal"
	removesTree = "rmtree|remove_tree|rm_rf|rm_r|rmSync|rmdirSync|rimraf"
	removesFile = "remove|unlink|unlinkSync"
	readsFile   = "open|read|read_text|read_bytes|read_file|readFile|readFileSync|file_get_contents|copy|copy2|copyfile|copytree"
	writesFile  = "write_text|write_bytes|write_file|writeFile|writeFileSync|appendFile|appendFileSync|file_put_contents"
	fetches     = "urlopen|Request|get|post|put|fetch|request|HTTPConnection|file_get_contents"
	// navigates are the helpers with which the code of browser_exec opens a page.
	navigates = "new_tab|goto_url"

	judgedCalls = runsCommand + "|" + removesTree + "|" + removesFile + "|" + readsFile + "|" + writesFile + "|" +
		fetches + "|" + navigates + "|eval|execute"
)

// code judges a program in Python, JavaScript or the like.
func (sh *shell) code(text string) {
	sh.checkDenylist(text)
	sh.keysInCode(text)
	if request := deleteRequest(text); request != "" {
		sh.report("cloud", request)
	}
	tokens := codeToken().FindAllString(text, -1)
	assigned := map[string][]string{}
	// literals returns the strings of an expression, with the home folder as "~".
	literals := func(tokens []string) (found []string) {
		for _, token := range tokens {
			inner := strings.Trim(token, "\"'`")
			switch {
			case matches("home|homedir|HOME", inner):
				found = append(found, "~")
			case inner == "HERMES_HOME":
				found = append(found, "~/.hermes")
			case inner != token:
				found = append(found, decodeEscapes(inner))
			case len(found) < maxWords:
				found = append(found, assigned[token]...)
			}
		}
		return found
	}
	line := 0 // where the statement starts
	for i, token := range tokens {
		end := expressionEnd(tokens, i+1)
		switch {
		case token == "\n" || token == ";":
			line = i + 1
		case token == "=" && i > 0:
			assigned[tokens[i-1]] = literals(tokens[i+1 : end])
			line = i + 1
		case i+1 < len(tokens) && matches(judgedCalls, token):
			if sh.exhausted() {
				return
			}
			args := tokens[i+1 : end]
			if tokens[i+1] == "(" {
				args = tokens[i+2 : expressionEnd(tokens, i+2)]
			}
			found := literals(args)
			if matches(pathMethods, token) && (len(args) == 0 || token != "unlink") { // a method of a path
				found = literals(tokens[line:i])
			}
			sh.checkArguments(token, args)
			sh.codeCall(token, found)
		}
	}
}

// deleteRequest returns the first HTTP DELETE in a program, or "".
func deleteRequest(text string) string {
	if !strings.Contains(text, "delete") && !strings.Contains(text, "DELETE") {
		return ""
	}
	return codeDeletes().FindString(text)
}

// checkArguments finds a download that is executed, and an environment that is sent whole.
func (sh *shell) checkArguments(function string, args []string) {
	indexOf := func(names string) int {
		return slices.IndexFunc(args, func(t string) bool { return matches(names, t) })
	}
	if matches("exec|eval", function) && indexOf("urlopen|requests|httpx|fetch") >= 0 {
		sh.report("pipe-to-shell", "")
	}
	at := indexOf("environ|env")
	hasWholeEnvironment := at >= 0 && (at+1 == len(args) || args[at+1] == ")")
	if hasWholeEnvironment && matches("post|put|fetch|Request", function) {
		sh.report("credential-send", "the whole environment")
	}
}

// expressionEnd returns the index of the token that ends the expression or argument list at from.
func expressionEnd(tokens []string, from int) int {
	const longest = 200
	depth := 0
	for i := from; i < min(len(tokens), from+longest); i++ {
		switch token := tokens[i]; {
		case token == "(":
			depth++
		case depth == 0 && (token == ")" || (token == "\n" || token == ";") && tokens[from-1] != "("):
			return i
		case token == ")":
			depth--
		}
	}
	return max(from, min(len(tokens), from+longest))
}

// codeCall judges a call in a script by the function's name and the strings among its arguments.
func (sh *shell) codeCall(name string, found []string) {
	mode := slices.IndexFunc(found, func(s string) bool {
		return len(s) <= 3 && strings.Trim(s, "rwabxt+>") == "" || s == "utf8" || s == "utf-8"
	})
	writes := matches(writesFile, name) || name == "open" && mode >= 0 && strings.ContainsAny(found[mode], "wa+>")
	parts := found
	if mode > 0 {
		parts = found[:mode]
	}
	if len(found) == 0 {
		if matches(removesTree, name) {
			sh.remove(word{text: unknown}, true)
		}
		return
	}
	if home := slices.Index(parts, "~"); home > 0 { // after the module that gave it
		parts = parts[home:]
	}
	// A path may be made of several strings, or be followed by others.
	var paths []word
	for n := range parts[:min(len(parts), 6)] {
		paths = append(paths, word{text: strings.Join(parts[:n+1], "/")})
	}
	switch {
	case matches(runsCommand, name) && len(found) > 1 && !strings.Contains(found[0], " "):
		sh.shows(sh.fork().run(lists.Map(found, word{}.with), stream{}))
	case matches(runsCommand, name):
		sh.tentatively(strings.Join(found, " "))
	case matches(navigates, name) && found[0] != "about:blank":
		sh.url(found[0])
	case name == "execute":
		sh.statementsOf(found[0])
	case matches(removesTree+"|"+removesFile, name):
		sh.remove(paths[len(paths)-1], matches(removesTree, name))
	case writes:
		for _, p := range paths {
			sh.write(p, true, stream{})
		}
	case matches(readsFile, name):
		sh.read(paths[len(paths)-1])
	}
	if matches(fetches, name) {
		sh.checkMetadata(found[0])
	}
}
