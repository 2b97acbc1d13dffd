package rules

import (
	"maps"
	"slices"
	"strings"

	"herma/internal/base/lists"
)

// A finding is one thing in a call to which a rule applies.
type finding struct {
	rule, what string
	// realFolder is where the links in its file or folder lead, if the policy can follow them.
	realFolder string
	site
}

// A site is where in a call the judge is.
type site struct {
	// text is the whole command or code. It is empty inside a script on the disk.
	text string
	// commands are the simple commands that lead here, the outermost first, as far as they run on this machine.
	commands [][]word
	// isFed says that the outermost of them is given input, so that its words do not say all that it does.
	isFed bool
	// dir is the working directory, target the file in question, and host the other machine. Each may be empty.
	dir, target, host string
	// scripts are those on the disk that lead here.
	scripts []string
	// isAway says that it runs on another machine or in a container.
	isAway bool
}

func (f finding) hasSameRule(other finding) bool { return f.rule == other.rule }

func (f finding) verdict() Verdict {
	v := ruleNamed(f.rule)
	if what := strings.ReplaceAll(f.what, unknown, "…"); what != "" {
		v.Reason += " (" + strings.ToValidUTF8(what[:min(len(what), 200)], "") + ")"
	}
	return v
}

// gravest is the verdict of the finding that says most.
func gravest(findings []finding) Verdict {
	v := Verdict{Level: Allow}
	for _, f := range findings {
		// Raised privileges and doubt say less than any other finding of their level.
		isVague := matches("sudo|unparsed|key-use", v.Rule) || v.Rule == "credential-read" && f.rule == "credential-send"
		if level := ruleNamed(f.rule).Level; level.rank() > v.Level.rank() || level == v.Level && isVague {
			v = f.verdict()
		}
	}
	return v
}

// A Judgement is a verdict, with what else the judge has learnt of the call.
type Judgement struct {
	Verdict
	// Scripts are those on the disk that the call runs, by their paths, or schedules, by the names that it gives.
	Scripts []string
	// Written are the absolute paths of the files that it writes.
	Written []string
	// HeldKeys names the key that it puts into each variable.
	HeldKeys map[string]string

	findings []finding
	programs []string
}

func (j *judge) judgement() Judgement {
	result := Judgement{Verdict: j.verdict(), HeldKeys: j.held, findings: j.findings, programs: j.programs}
	result.Scripts = slices.Sorted(maps.Keys(j.scripts))
	for name := range j.written {
		if actual := j.actual(name); isDefinite(actual) {
			result.Written = append(result.Written, actual)
		}
	}
	return result
}

// Part is the simple command to which the verdict applies, or "" if it applies to the call as a whole.
func (j Judgement) Part() string {
	for _, f := range j.findings {
		if f.verdict() == j.Verdict && len(f.commands) > 0 {
			return strings.ReplaceAll(
				strings.Join(lists.Map(f.commands[0], func(w word) string { return w.text }), " "),
				unknown,
				"…",
			)
		}
	}
	return ""
}

// Reasons are those of all the findings.
func (j Judgement) Reasons() (reasons []string) {
	for _, f := range j.findings {
		reasons = lists.AppendNew(reasons, f.verdict().Reason)
	}
	return reasons
}

// Doomed returns the files that the call deletes or overwrites, if nothing else stands against it and they are certain.
// They are absolute, and may hold the wildcards * and ?.
func (j Judgement) Doomed() (paths []string) {
	// Another program could move something else into a target's place first, and a later cd may or may not happen.
	for i, program := range j.programs {
		if !matches(plainFileTools, program) && (program != "cd" || i > 0) {
			return nil
		}
	}
	for _, f := range j.findings {
		isSpeltOut := !strings.ContainsAny(f.text, "$`[(|") && !strings.Contains(f.text, "..")
		if !matches("delete|overwrite", f.rule) || !isDefinite(f.target) || !isSpeltOut || strings.Contains(f.target, "[") {
			return nil
		}
		paths = append(paths, f.target)
	}
	if len(paths) > 0 && slices.Contains(j.programs, "cd") { // the rest must run only if the cd has worked
		if steps := strings.ReplaceAll(j.findings[0].text, "&&", ""); strings.ContainsAny(steps, ";&!\n") {
			return nil
		}
	}
	return lists.Distinct(paths)
}
