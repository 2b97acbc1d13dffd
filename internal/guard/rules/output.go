package rules

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// locate is the path of a program, as which prints it.
func (sh *shell) locate(program word) stream {
	if program.text == "herma" {
		return stream{text: "~/.herma"}
	}
	return program.content()
}

// prints returns what is known of a program's output, given what it has read.
func (sh *shell) prints(c *call, in stream) stream {
	operands := c.operands("")
	switch {
	case c.program == "echo":
		out := joinWords(wrapper{}.inner(c.args)).content()
		out.text = strings.ReplaceAll(out.text, `\n`, "\n") + "\n"
		return out
	case c.program == "printf" && len(c.args) > 0:
		out := joinWords(c.args[1:]).content().plus(c.args[0].from)
		out.text = strings.Replace(decodeEscapes(c.args[0].text), "%s", out.text, 1)
		return out
	case matches("cat|tee", c.program):
		return in
	case c.program == "base64" && c.flag("-d|-D|--decode"):
		decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(in.text))
		return stream{text: string(decoded)}.plus(in.opaque())
	case c.program == "xxd" && c.flag("-r"):
		decoded, _ := hex.DecodeString(strings.TrimSpace(in.text))
		return stream{text: string(decoded)}.plus(in.opaque())
	case matches(awks, c.program):
		out := in.opaque()
		if printed := awkPrints().FindStringSubmatch(textAt(c.operands(filterValuedFlags), 0)); printed != nil {
			out.pattern = awkValue(printed[1], nil)
		}
		return out
	case c.program == "pwd":
		return stream{text: sh.cwd}
	case c.program == "mktemp":
		return stream{text: "/tmp/tmp.XXXX"}
	case c.program == "whoami":
		return stream{text: "user"}
	case matches("which|realpath|readlink", c.program) && len(operands) == 1:
		return sh.locate(operands[0])
	case c.is("secret"):
		if matches("printenv|set", c.program) {
			return stream{secret: true, key: sh.anyKey()}
		}
		return stream{secret: true}
	case c.program == "printenv" && len(operands) > 0:
		out := variable(operands[0].text)
		for _, name := range operands {
			out.key = bothKeys(out.key, sh.keyIn(name.text))
		}
		return out
	case c.program == "unset":
		for _, name := range operands {
			sh.vars[name.text] = []word{{}}
		}
	case c.program == "ls":
		if len(operands) == 0 || !c.flag("-d") && !strings.Contains(operands[0].text, "*") { // it prints bare names
			operands = []word{{text: "*"}}
		}
		for i := range operands {
			operands[i].many = true
		}
		return stream{paths: operands}
	case matches("wc|*sum|shasum|[[]|test|gh", c.program), matches("*grep", c.program) && c.flag("-q|-c|--quiet|--count"):
		return stream{}
	case matches(lineSelectors, c.program) && len(in.paths) > 0: // some of the list
		out := in.opaque()
		for _, item := range in.paths {
			if dir := folderOfGlob(item.text); dir != item.text {
				item.text = dir + "/*" + unknown
			}
			out.paths = append(out.paths, item)
		}
		return out
	}
	return in.opaque()
}
