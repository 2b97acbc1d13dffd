package rules

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// MaxCommand is the size of the longest command that is parsed. A longer one is "unparsed".
const MaxCommand = 1 << 20

// These bound the work on one call. Beyond them it is "unparsed".
const maxSteps, maxDepth, maxFindings = 20_000, 16, 1000

// Policy is the user's settings and the layout of the machine. Its zero value works.
type Policy struct {
	// Home is the user's home, and HermesHomes are the root and its profiles.
	Home        string
	HermesHomes []string
	// Herma is herma's folder and its program.
	Herma []string

	Denylist     []*regexp.Regexp
	Exempt       []string // names of rules
	AllowPrivate bool
	// FakeIPRanges hold the addresses with which a local proxy answers DNS queries for public names.
	FakeIPRanges []netip.Prefix
	// Broken says why the settings may be incomplete. No command runs while it is set.
	Broken string

	// RealPath follows the links in an absolute path, and LookUp resolves a host. Either may be nil.
	RealPath func(string) string
	LookUp   func(host string) []netip.Addr
	// ReadScript returns the content of a script that a cron job is to run. It may be nil, and so may the rest.
	ReadScript func(name string) (string, error)
	// ReadProgram returns the script at an absolute path that a command runs. A missing file or a binary is empty.
	ReadProgram func(path string) (string, error)
	// Exists reports whether there is a file at an absolute path.
	Exists func(path string) bool
	// Glob returns the files that an absolute pattern fits.
	Glob func(pattern string) []string
	// AgentWrote reports whether an earlier call wrote the file at an absolute path.
	AgentWrote func(path string) bool
	// HeldKeys returns Judgement.HeldKeys of the session's earlier calls.
	HeldKeys func() map[string]string
	// Page returns the addresses of the page of "herma up".
	Page func() []string
	// IsHermes reports whether a process is Hermes.
	IsHermes func(pid int) bool
}

// judge collects the findings about one call.
type judge struct {
	*Policy
	findings []finding
	site     site
	start    string // the directory in which the call begins, if known
	steps    int
	depth    int
	// scheduled says that a script on the disk is being judged, for a cron job that is to run it.
	scheduled bool
	// written is what the call has put into files so far.
	written map[string]stream
	// scripts holds the content of the scripts on the disk that the call runs, by path.
	scripts map[string]string
	// foreign is set while a script is judged that the agent is not known to have written.
	foreign      *foreignScript
	foreignSteps int
	// held names the key in each variable that the call has put one into, and heldBefore those of earlier calls.
	held, heldBefore map[string]string
	// programs are those that the call runs, in order.
	programs []string
}

func (p *Policy) begin(cwd string) (*judge, *shell) {
	j := &judge{Policy: p, written: map[string]stream{}}
	sh := &shell{judge: j, vars: map[string][]word{}, cwd: "."}
	if cwd != "" {
		sh.cwd = sh.resolve(cwd)
		j.start = sh.cwd
	}
	return j, sh
}

// Command judges a shell command that starts in the directory, which may be unknown.
func (p *Policy) Command(command, cwd string) Judgement {
	j, sh := p.begin(cwd)
	sh.command(command)
	return j.judgement()
}

func (sh *shell) command(text string) {
	if sh.Broken != "" {
		sh.report("config", sh.Broken)
	}
	defer sh.restoreSite(sh.site)
	sh.site.text = text
	sh.shows(sh.script(text, stream{}))
}

// report notes that a rule applies to something.
func (j *judge) report(name, what string) {
	if slices.Contains(j.Exempt, name) && name != "config" || j.foreign.overlooks(name, what) {
		return
	}
	f := finding{rule: name, what: what, site: j.site}
	if folder := f.speltFolder(); j.RealPath != nil && isDefinite(folder) {
		f.realFolder = j.RealPath(folder)
	}
	if len(j.findings) >= maxFindings && ruleNamed(name).Level == Ask {
		f = finding{rule: "unparsed", what: "it does too much"}
	}
	if len(j.findings) < maxFindings || !slices.ContainsFunc(j.findings[maxFindings:], f.hasSameRule) {
		j.findings = append(j.findings, f)
	}
}

// reportPath notes that a rule applies to a file.
func (j *judge) reportPath(name string, p place) {
	defer j.restoreSite(j.site)
	j.site.target = j.actual(p.path)
	j.report(name, p.normal)
}

func (j *judge) restoreSite(s site) { j.site = s }

// withdraw takes back the findings of some rules, from an index on. It reports whether there were any.
func (j *judge) withdraw(from int, names string) bool {
	before := len(j.findings)
	kept := slices.DeleteFunc(j.findings[from:], func(f finding) bool { return matches(names, f.rule) })
	j.findings = j.findings[:from+len(kept)]
	return len(j.findings) < before
}

func (j *judge) verdict() Verdict { return gravest(j.findings) }

func (j *judge) checkDenylist(text string) {
	for _, pattern := range j.Denylist {
		if pattern.MatchString(text) {
			j.report("denylist", strings.TrimPrefix(pattern.String(), "(?i)"))
		}
	}
}

// exhausted reports whether the call has used up its share of work.
func (j *judge) exhausted() bool {
	j.steps++
	if j.steps < maxSteps && j.depth < maxDepth {
		return false
	}
	j.report("unparsed", "it is too long or too deeply nested")
	return true
}
