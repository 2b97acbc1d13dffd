package rules

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// MaxCommand is the size of the longest command that is parsed. A longer one is "unparsed".
const MaxCommand = 1 << 20

// maxSteps and maxDepth bound the work on one call. Beyond them it is "unparsed".
const maxSteps, maxDepth = 20_000, 16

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
	// ReadScript returns the content of a script that a cron job is to run. It may be nil.
	ReadScript func(name string) (string, error)
}

// judge collects the gravest finding about one call.
type judge struct {
	*Policy
	verdict Verdict
	start   string // the directory in which the call begins, if known
	steps   int
	depth   int
	// scheduled says that a script on the disk is being judged, for a cron job that is to run it.
	scheduled bool
	// written is what the call has put into files so far.
	written map[string]stream
}

func (p *Policy) begin(cwd string) (*judge, *shell) {
	j := &judge{Policy: p, verdict: Verdict{Level: Allow}, written: map[string]stream{}}
	sh := &shell{judge: j, vars: map[string][]word{}, cwd: "."}
	if cwd != "" {
		sh.cwd = sh.resolve(cwd)
		j.start = sh.cwd
	}
	return j, sh
}

// Command judges a shell command that starts in the directory, which may be unknown.
func (p *Policy) Command(command, cwd string) Verdict {
	j, sh := p.begin(cwd)
	sh.command(command)
	return j.verdict
}

func (sh *shell) command(text string) {
	if sh.Broken != "" {
		sh.report("config", sh.Broken)
	}
	sh.script(text, stream{})
}

// report notes that a rule applies to something.
func (j *judge) report(name, what string) {
	rule := Rules[slices.IndexFunc(Rules, func(rule Verdict) bool { return rule.Rule == name })]
	// Raised privileges and doubt say less than any other finding of their level.
	isVague := matches("sudo|unparsed", j.verdict.Rule) || j.verdict.Rule == "credential-read" && name == "credential-send"
	saysMore := rule.Level.rank() > j.verdict.Level.rank() || rule.Level == j.verdict.Level && isVague
	isExempt := slices.Contains(j.Exempt, name) && name != "config"
	if !saysMore || isExempt {
		return
	}
	what = strings.ReplaceAll(what, unknown, "…")
	if what != "" {
		rule.Reason += " (" + strings.ToValidUTF8(what[:min(len(what), 200)], "") + ")"
	}
	j.verdict = rule
}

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
