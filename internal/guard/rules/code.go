package rules

import (
	"slices"
	"strings"

	"herma/internal/base/lazy"
)

// interpreter follows a shell or a scripting language to the code that it runs.
func (sh *shell) interpreter(c *call, language string) stream {
	if matches("*sh|su|runuser", language) {
		language = "sh"
	}
	inline := map[string]string{"sh": "-c|--command", "python": "-c", "php": "-r"}[language]
	if inline == "" {
		inline = "-e|-E|-p|--eval"
	}
	rest := wrapper{valued: "-o|-W|-X|-I|-r"}.inner(c.args)
	if language == "php" || matches("su|runuser", c.program) {
		rest = slices.Concat(c.values(inline), wrapper{}.inner(c.args))
	}
	own := &call{args: c.args[:max(0, len(c.args)-len(rest))]}
	switch {
	case len(rest) > 0 && (own.flag(inline) || (language == "php" || matches("su|runuser", c.program)) && c.flag(inline)):
		for _, file := range rest[1:] {
			if matches("perl|ruby", language) && own.flag("-i|-i*|-pi*") {
				sh.write(file, true, stream{})
			} else if matches("perl|ruby", language) {
				sh.read(file)
			}
		}
		child := sh.fork()
		if language == "sh" && !rest[0].from.download {
			child.setArguments(rest[1:])
			return child.script(rest[0].text, c.stdin)
		}
		if c.stdin.download && evaluates().MatchString(rest[0].text) {
			sh.find("pipe-to-shell", "")
		}
		return child.runCode(language, rest[0].content(), nil)
	case own.flag("-m|-m*"):
		return sh.run(rest, c.stdin)
	case language == "sh" && own.flag("-n"):
	case len(rest) == 0 || matches("-|/dev/stdin", rest[0].text) || language == "sh" && own.flag("-s") || matches("su", c.program):
		return sh.fork().runCode(language, c.stdin, rest)
	case matches("artisan|*/artisan|manage.py|*/manage.py|*/console", rest[0].text):
		return sh.run(rest, c.stdin)
	default:
		sh.runFile(rest[0], c, language)
	}
	return stream{}
}

// runFile follows a script whose content the same call made.
func (sh *shell) runFile(file word, c *call, language string) {
	switch content, written := sh.written[sh.resolve(file.text)]; {
	case file.text == "/dev/fd/63":
		sh.fork().runCode(language, file.from, nil)
	case file.text == "/dev/stdin":
		sh.fork().runCode(language, c.stdin, nil)
	case written && content.download:
		sh.find("download-run", file.text)
	case written:
		if first, _, _ := strings.Cut(content.text, "\n"); matches("#!*python*|#!*node*|#!*ruby*|#!*perl*", first) {
			language = "other"
		}
		sh.fork().runCode(language, content, nil)
	}
}

func (sh *shell) runCode(language string, code stream, args []word) stream {
	if code.download {
		sh.find("pipe-to-shell", "")
	} else if language != "sh" {
		sh.code(code.text)
		return stream{}
	}
	sh.setArguments(append([]word{{text: "sh"}}, args...))
	return sh.script(code.text, stream{})
}

// Other languages are not parsed. The calls below are found by name, and their strings are judged.
var (
	codeToken = lazy.Regexp(`(?s)""".*?"""|'''.*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|` + "`[^`]*`" + `|(?:^|\s)(?:#|//)[^\n]*|[A-Za-z_$][\w$]*|[()=\n;]`)
	evaluates = lazy.Regexp(`\b(exec|eval)\s*\(`)
)

const (
	runsCommand = "system|popen|Popen|run|call|check_call|check_output|getoutput|exec|execSync|execFileSync|spawn|spawnSync|shell_exec|terminal"
	removesTree = "rmtree|remove_tree|rm_rf|rm_r|rmSync|rmdirSync|rimraf"
	removesFile = "remove|unlink|unlinkSync"
	readsFile   = "open|read|read_text|read_bytes|read_file|readFile|readFileSync|file_get_contents|copy|copy2|copyfile|copytree"
	writesFile  = "write_text|write_bytes|write_file|writeFile|writeFileSync|appendFile|appendFileSync|file_put_contents"
	fetches     = "urlopen|Request|get|post|put|fetch|request|HTTPConnection|file_get_contents"
	// navigates are the helpers with which the code of browser_exec opens a page.
	navigates = "new_tab|goto_url"
)

// code judges a program in Python, JavaScript or the like.
func (sh *shell) code(text string) {
	sh.checkDenylist(text)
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
		case i+1 < len(tokens) && matches(strings.Join([]string{runsCommand, removesTree, removesFile, readsFile, writesFile, fetches, navigates, "eval|execute"}, "|"), token):
			if sh.exhausted() {
				return
			}
			args := tokens[i+1 : end]
			if tokens[i+1] == "(" {
				args = tokens[i+2 : expressionEnd(tokens, i+2)]
			}
			found := literals(args)
			if matches("read_text|read_bytes|write_text|write_bytes|unlink", token) && (len(args) == 0 || token != "unlink") { // a method of a path
				found = literals(tokens[line:i])
			}
			if matches("exec|eval", token) && slices.ContainsFunc(args, func(t string) bool { return matches("urlopen|requests|httpx|fetch", t) }) {
				sh.find("pipe-to-shell", "")
			}
			if at := slices.IndexFunc(args, func(t string) bool { return matches("environ|env", t) }); matches("post|put|fetch|Request", token) && at >= 0 &&
				(at+1 == len(args) || args[at+1] == ")") {
				sh.find("credential-send", "the whole environment")
			}
			sh.codeCall(token, found)
		}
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
		words := make([]word, len(found))
		for i, text := range found {
			words[i].text = text
		}
		sh.fork().run(words, stream{})
	case matches(runsCommand, name):
		before := sh.verdict
		sh.fork().script(strings.Join(found, " "), stream{})
		if sh.verdict.Rule == "unparsed" { // so no command at all
			sh.verdict = before
		}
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

var (
	sqlNoise    = lazy.Regexp(`(?s)'(?:''|[^'])*'|--[^\n]*|/\*.*?\*/`)
	sqlDestroys = lazy.Regexp(`(?is)^\s*(drop\s+(table|database|schema|keyspace|user|role|owned|measurement)|truncate\b|alter\s+table\s.*\sdrop\s+column)|` +
		`\.(dropDatabase|drop)\(|\.(deleteMany|remove)\(\s*(\{\s*\})?\s*\)`)
	sqlChanges  = lazy.Regexp(`(?is)^\s*(delete\s+from|update\s+\S+\s+set)\b`)
	sqlNarrowed = lazy.Regexp(`(?is)\swhere\s`)
	sqlAlways   = lazy.Regexp(`(?is)\swhere\s+(1\s*=\s*1|true|1)\s*$`)
)

// query judges what a database client is given.
func (sh *shell) query(c *call) {
	for _, arg := range slices.Concat(c.operands(""), c.values("-c|-e|-q|-Q|--command|--execute|--eval|--query"), []word{{text: c.stdin.text}}) {
		sh.statementsOf(arg.text)
	}
}

func (sh *shell) statementsOf(sql string) {
	for statement := range strings.SplitSeq(sqlNoise().ReplaceAllString(sql, " "), ";") {
		if sqlDestroys().MatchString(statement) || sqlChanges().MatchString(statement) && (!sqlNarrowed().MatchString(statement) || sqlAlways().MatchString(statement)) {
			sh.find("database", strings.TrimSpace(statement))
		}
	}
}
