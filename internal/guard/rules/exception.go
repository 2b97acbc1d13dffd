package rules

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// An Exception lets an ask pass if each of its fields that is set fits. It lifts no block, but that on one private host.
type Exception struct {
	// Command is a whole command, or the shape of one program's: there * stands for part of a name,
	// but for no slash, flag or separator.
	Command string `json:"command,omitempty"`
	// Folder holds the file in question. Where there is none, it holds the working directory.
	Folder string `json:"folder,omitempty"`
	// Job is the id of a cron job.
	Job  string `json:"job,omitempty"`
	Host string `json:"host,omitempty"`
	Rule string `json:"rule,omitempty"`
}

// Check says why an exception is too broad, or could never apply.
func (e Exception) Check() error {
	switch rule := ruleNamed(e.Rule); {
	case e == Exception{Rule: e.Rule}:
		return errors.New("an exception needs a command, a folder, a job or a host")
	case e.Rule != "" && rule.Rule == "":
		return fmt.Errorf("there is no rule %q: 'herma guard rules' lists them", e.Rule)
	case rule.Level == Block && (e.Rule != "private-address" || e.Host == ""):
		return fmt.Errorf("the rule %s blocks, and no exception lifts it", e.Rule)
	case e.Folder == "/":
		return errors.New("the folder / holds everything: name a smaller one")
	case strings.ContainsAny(textAt(shapeOf(e.Command), 0), "*"):
		return errors.New("a command's shape must name its program")
	case e.Host != "" && (e.Host != hostOf(e.Host) || strings.ContainsAny(e.Host, "* ")):
		return fmt.Errorf("%q is not a host: give one name or address, in small letters, without a scheme or port", e.Host)
	case e.Host != "" && (&Policy{AllowPrivate: true}).Host(e.Host).Level == Block:
		return fmt.Errorf("%s is a metadata service, and no exception opens that", e.Host)
	}
	return nil
}

// Line is the command that makes the exception.
func (e Exception) Line() string {
	line := "herma guard allow"
	for _, flag := range [][2]string{
		{"command", e.Command}, {"folder", e.Folder}, {"job", e.Job}, {"host", e.Host}, {"rule", e.Rule},
	} {
		if flag[1] != "" {
			line += " --" + flag[0] + " " + quote(flag[1])
		}
	}
	return line
}

var needsNoQuotes = lazy.Regexp(`^[\w./:@%+=,-]+$`)

// quote writes text as one word of a shell's, on one line.
func quote(text string) string {
	if needsNoQuotes().MatchString(text) {
		return text
	}
	if quoted, err := syntax.Quote(text, syntax.LangBash); err == nil && strings.HasPrefix(quoted, "$'") {
		return quoted
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// shapeOf returns the words of a simple command, or nil for any other text.
func shapeOf(command string) []word {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 {
		return nil
	}
	simple, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(simple.Assigns) > 0 {
		return nil
	}
	_, sh := new(Policy).begin("")
	return sh.words(simple.Args)
}

// separators give a word a second meaning, as in the refspecs a:b and +a, in host:path, or in a line for another shell.
const separators = ":+@,=;&|<>$` \t\n"

func fitsShape(shape, command []word) bool {
	return len(shape) > 0 && slices.EqualFunc(shape, command, func(want, got word) bool {
		if strings.Contains(got.text, unknown) || got.many {
			return false
		}
		if want.text == got.text {
			return true
		}
		fits, _ := path.Match(strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`).Replace(want.text), got.text)
		widens := isFlag(got.text) && !isFlag(want.text) || strings.Contains(got.text, "..") || got.text == "~"
		for _, separator := range separators {
			widens = widens || strings.Count(got.text, string(separator)) > strings.Count(want.text, string(separator))
		}
		return fits && !widens
	})
}

// folder is what an exception's folder must hold.
func (f finding) folder() string { return cmp.Or(f.realFolder, f.speltFolder()) }

func (f finding) speltFolder() string {
	switch {
	case f.isAway:
		return ""
	case f.target == "":
		return f.dir
	}
	folder := f.target
	for strings.ContainsAny(folder, "*?[") {
		folder = path.Dir(folder)
	}
	return folder
}

func (e Exception) covers(f finding, shape []word, job string) bool {
	if ruleNamed(f.rule).Level == Block && (f.rule != "private-address" || e.Host == "") {
		return false
	}
	_, isInFolder := below(f.folder(), e.Folder)
	// That a command starts in a folder says nothing of what it does to a service or the system.
	isAboutFolder := f.target != "" || f.rule == "git" || e.Rule != "" || e.Command != ""
	fitsCommand := e.Command == "" || e.Command == f.text ||
		slices.ContainsFunc(f.commands, func(command []word) bool { return fitsShape(shape, command) })
	return fitsCommand && (e.Folder == "" || isInFolder && isAboutFolder && isDefinite(f.folder())) &&
		(e.Job == "" || e.Job == job) && (e.Host == "" || e.Host == f.host) && (e.Rule == "" || e.Rule == f.rule)
}

// Except takes out the findings that an exception covers. job is the cron job that makes the call, or empty.
func (j Judgement) Except(exceptions []Exception, job string) Judgement {
	if len(j.findings) == 0 {
		return j
	}
	j.findings = slices.Clone(j.findings)
	for _, e := range exceptions {
		// A link that the call itself makes could lead out of the folder, and cannot be followed beforehand.
		if e.Check() == nil && (e.Folder == "" || e.Command != "" || !slices.Contains(j.programs, "ln")) {
			shape := shapeOf(e.Command)
			j.findings = slices.DeleteFunc(j.findings, func(f finding) bool { return e.covers(f, shape, job) })
		}
	}
	j.Verdict = gravest(j.findings)
	return j
}

// Needs returns the narrowest exceptions that together would let the call pass, or nil if none can.
func (j Judgement) Needs(job string) (needs []Exception) {
	for _, f := range j.findings {
		e := Exception{Command: f.shape(), Job: job, Host: f.host, Rule: f.rule}
		if folder := f.folder(); isDefinite(folder) && folder != "/" {
			e.Folder = folder
		}
		isNarrow := e.Command != "" || e.Host != "" || e.Folder != "" && f.target != ""
		if !isNarrow || e.Command == "" && slices.Contains(j.programs, "ln") && e.Folder != "" || e.Check() != nil ||
			!e.covers(f, shapeOf(e.Command), job) {
			return nil
		}
		needs = lists.AppendNew(needs, e)
	}
	return needs
}

// shape is the command of the narrowest exception: the one program if its words say it all, and otherwise the whole text.
func (f finding) shape() string {
	if len(f.commands) == 0 || f.isFed && f.text != "" {
		return f.text
	}
	shape := strings.Join(lists.Map(f.commands[0], func(w word) string { return quote(w.text) }), " ")
	if !fitsShape(shapeOf(shape), f.commands[0]) {
		return f.text
	}
	return shape
}
