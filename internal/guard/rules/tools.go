package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
)

// role is what an argument of a tool carries.
type role int

const (
	other role = iota
	carriesCommand
	carriesKeys // which a shell may be reading
	carriesCode
	carriesPatch
	carriesURL
	carriesAddress // of any scheme
	carriesMedia   // a URL or a file
	pathToRead
	pathToWrite
	pathToDelete
)

// Hermes 0.21.3 renamed these tools.
const (
	cronTools    = "cronjob|cronjob_manage"
	processTools = "process|process_manage"
)

// roleOf goes by names, so that it also covers MCP tools and those of later releases.
func roleOf(tool, name string) role {
	switch {
	case matches(commandArguments, name), name == "script" && !matches(cronTools, tool):
		return carriesCommand
	case matches(processTools, tool) && name == "data", tool == "computer_use" && name == "text":
		return carriesKeys
	case matches("code|expression|sql", name), name == "query" && matches("*sql*|*postgres*|*database*", tool):
		return carriesCode
	case tool == "patch" && name == "patch":
		return carriesPatch
	case matches(mediaArguments, name):
		return carriesMedia
	case matches("url|urls|uri|*_url|*_urls", name):
		// Other MCP tools take the addresses of repositories and databases.
		if strings.HasPrefix(tool, "mcp_") && !matches(webTools, tool) {
			return carriesAddress
		}
		return carriesURL
	case matches("output_path|destination|dest", name):
		return pathToWrite
	case !matches(pathArguments, name):
		return other
	case matches("*delete*|*remove*|*move*", tool):
		return pathToDelete
	case matches(writingTools, tool):
		return pathToWrite
	}
	return pathToRead
}

// Tool judges a call of one of Hermes's tools, whose shell is in the directory.
func (p *Policy) Tool(tool string, args jsontext.Value, cwd string) Judgement {
	j, sh := p.begin(cwd)
	for _, call := range (&eventlog.Call{Name: tool, Input: args}).Inner() {
		sh.fork().tool(call.Name, jsonobj.Parse(call.Input))
	}
	return j.judgement()
}

func (sh *shell) tool(tool string, args jsonobj.Object) {
	if workdir := args.String("workdir"); workdir != "" {
		sh.cwd = sh.resolve(workdir)
	}
	if matches("skill_manage|skill_view", tool) {
		sh.cwd = sh.resolve("~/.hermes/skills/" + args.String("name"))
	}
	if program := args.String("acp_command", "command"); program != "" {
		if words := slices.Concat(args.Strings("acp_args"), args.Strings("args")); len(words) > 0 {
			sh.codeCall("run", append([]string{program}, words...))
		}
	}
	if tool == "search_files" && args.String("target") == "files" { // which lists names
		return
	}
	if tool == "search_files" {
		sh.read(word{text: cmp.Or(args.String("path"), ".") + "/" + args.String("file_glob")})
	}
	for field := range strings.FieldsSeq(args.String("message")) {
		if file, attached := strings.CutPrefix(field, "MEDIA:"); attached {
			sh.read(word{text: file})
		}
	}
	for _, member := range args {
		sh.argument(strings.ToLower(tool), member.Name, member.Value, 0)
	}
	// Cron runs these scripts with no hook before it.
	folder, _ := below(sh.normalize(sh.resolve(args.String("path"))), "~/.hermes/scripts")
	if strings.HasPrefix(folder, "/") && tool != "read_file" {
		sh.scriptFile(args.String("path"), args.String("content", "new_string"))
	}
	// A skill's script is later run as one that is installed.
	if name := args.String("file_path", "path"); matches("*.sh|*.bash|*.py|*.js", name) && matches(writingTools, tool) &&
		strings.HasPrefix(sh.normalize(sh.resolve(name)), "~/.hermes/skills/") {
		sh.asForeign(func() stream { return sh.scriptFile(name, args.String("file_content", "content", "new_string")) })
	}
	if matches(cronTools, tool) {
		sh.cronScript(args.String("script"))
		sh.cronScript(args.String("monitor_script"))
	}
}

func (sh *shell) argument(tool, name string, value jsontext.Value, depth int) {
	if kind := value.Kind(); kind == '{' || kind == '[' {
		for inner, item := range jsonobj.Items(value) {
			if inner != nil {
				name, _ = jsonobj.Unquote(inner)
			}
			if depth < maxDepth {
				sh.argument(tool, name, item, depth+1)
			}
		}
		return
	}
	text, _ := jsonobj.Unquote(value)
	if text == "" {
		return
	}
	switch role := roleOf(tool, strings.ToLower(name)); role {
	case carriesCommand:
		sh.fork().command(text)
	case carriesKeys:
		before := len(sh.findings)
		sh.fork().command(text)
		sh.withdraw(before, "unparsed")
		if strings.Count(text, " ") > 2 { // so it may be prose
			sh.withdraw(before, "host|cloud")
		}
		sh.statementsOf(text)
		sh.code(text)
	case carriesCode:
		sh.command("")
		defer sh.restoreSite(sh.site)
		sh.site.text, sh.programs = text, append(sh.programs, "code")
		sh.code(text)
		sh.statementsOf(text)
	case carriesPatch:
		sh.patch(text)
	case carriesURL, carriesMedia:
		trimmed := strings.TrimLeft(text, " ")
		isPath := !strings.HasPrefix(trimmed, "//") && strings.Index(trimmed, ":") < 2 // it has no scheme, or a drive
		if role == carriesMedia && isPath {
			sh.read(word{text: text})
		} else {
			sh.url(text)
		}
	case carriesAddress:
		if matches("http:*|https:*|file:*", strings.ToLower(text)) {
			sh.url(text)
		}
	case pathToRead:
		sh.read(word{text: text})
	case pathToWrite:
		sh.replace(word{text: text}, tool == "patch", stream{})
	case pathToDelete:
		sh.remove(word{text: text}, strings.Contains(tool, "dir"))
	}
}

// patch judges the files that a patch in the V4A format names.
func (sh *shell) patch(text string) {
	for line := range strings.Lines(text) {
		verb, names, ok := strings.Cut(line, "File:")
		if !ok || !strings.HasPrefix(verb, "***") {
			continue
		}
		from, to, moves := strings.Cut(names, "->")
		file := word{text: strings.TrimSpace(from)}
		sh.write(file, true, stream{})
		if moves {
			sh.read(file)
			sh.write(word{text: strings.TrimSpace(to)}, false, stream{})
		} else if strings.Contains(verb, "Delete") {
			sh.remove(file, false)
		}
	}
}
