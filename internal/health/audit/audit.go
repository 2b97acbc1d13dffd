// Package audit says whether a Hermes home is fit to run unattended. It only reads, and no finding
// quotes a secret.
package audit

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/base/fsutil"
	"herma/internal/guard"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/plugin"
)

// The severities. A serious finding fails the audit.
const (
	Serious = finding.Serious
	Warning = finding.Warning
	Note    = finding.Note
)

// Report is the outcome of an audit. Its JSON is a contract.
type Report struct {
	OK       bool              `json:"ok"`
	Findings []finding.Finding `json:"findings"` // the gravest first
}

// Include adds the serious findings of health, except those that the audit makes itself.
func (r *Report) Include(health []finding.Finding) {
	for _, f := range health {
		if f.Severity == Serious && !slices.Contains([]string{"guard", "guard-loaded", "hermes-settings"}, f.Check) {
			r.Findings, r.OK = append(r.Findings, f), false
		}
	}
	finding.Sort(r.Findings, Serious, Warning, Note)
}

// Audit checks homes.
type Audit struct {
	Getenv func(string) string
	Now    time.Time
	// Guard says what is wrong with a home's plugin.
	Guard func(hermes.Home) error
	// LastBackup is zero if there is none.
	LastBackup time.Time
}

// audited is one home under audit.
type audited struct {
	*guard.Settings
	home     hermes.Home
	findings []finding.Finding
}

func (a *audited) add(check string, severity finding.Severity, problem, fix string) {
	a.addFinding(finding.Finding{Check: check, Severity: severity, Problem: problem, Fix: fix})
}

// addAbout is add for a problem with a file. The problem's text follows the path.
func (a *audited) addAbout(path, check string, severity finding.Severity, problem, fix string) {
	a.addFinding(finding.Finding{Check: check, Severity: severity, Path: path, Problem: path + " " + problem, Fix: fix})
}

func (a *audited) addFinding(f finding.Finding) {
	f.Profile = a.home.Profile
	a.findings = append(a.findings, f)
}

// Run audits the homes.
func (audit Audit) Run(homes []hermes.Home) Report {
	var findings []finding.Finding
	for i, home := range homes {
		a := &audited{Settings: guard.Load(home, audit.Getenv), home: home}
		fault := audit.Guard(home)
		a.guard(fault)
		if fault == nil {
			a.coverage(guard.CoverageOf(home))
		}
		for _, weak := range weakWebhookSecrets(home, audit.Getenv) {
			a.addFinding(weak)
		}
		a.allowlists()
		a.switches()
		a.ignored()
		a.modes()
		a.straySecrets()
		if i == 0 { // one backup covers all the profiles
			a.backupAge(audit.LastBackup, audit.Now)
		}
		findings = append(findings, a.findings...)
	}
	finding.Sort(findings, Serious, Warning, Note)
	return Report{OK: len(findings) == 0 || findings[0].Severity != Serious, Findings: findings}
}

func (a *audited) backupAge(last, now time.Time) {
	const day, fix = 24 * time.Hour, "run 'herma backup', or leave 'herma up' running"
	if last.IsZero() {
		a.add("backup", Warning, "there is no backup", fix)
	} else if age := now.Sub(last); age > 2*day {
		a.add("backup", Warning, fmt.Sprintf("the last good backup is %d days old", age/day), fix)
	}
}

// seriousIf is Serious or Warning.
func seriousIf(isSerious bool) finding.Severity {
	if isSerious {
		return Serious
	}
	return Warning
}

// guard takes what is wrong with the plugin, or nil.
func (a *audited) guard(fault error) {
	if a.Policy.Broken == "" && slices.Contains(a.Policy.Exempt, "guard-tamper") {
		a.add("approvals", Serious, "the agent may switch the guard off", "take guard-tamper out of security.approval.exempt")
	} else if fault != nil && a.Policy.Broken == "" {
		a.add("guard", Serious, "the guard is not in order: "+fault.Error(), "run 'herma guard install'")
	}
	for _, problem := range a.Problems {
		a.add("config", seriousIf(problem == a.Policy.Broken), problem, "mend that line")
	}
	if len(a.Policy.Exempt) > 0 {
		a.add("guard", Note, "these rules are exempt: "+strings.Join(a.Policy.Exempt, ", "),
			"take them out of security.approval.exempt when they are no longer needed")
	}
	for _, weakness := range a.Weaknesses() {
		a.add("approvals", Warning, weakness.Problem, weakness.Fix)
	}
	if a.Config.Get("delegation.subagent_auto_approve").Bool(false) {
		a.add("approvals", Warning, "delegation.subagent_auto_approve answers yes to subagents' prompts", "set it to false")
	}
	if a.Config.Get("hooks_auto_accept").Bool(false) || conf.IsTrue(a.Env.Get("HERMES_ACCEPT_HOOKS")) {
		a.add("approvals", Warning, "every shell hook is accepted unasked", "remove hooks_auto_accept and HERMES_ACCEPT_HOOKS")
	}
}

func (a *audited) coverage(c guard.Coverage) {
	if len(c.Unguarded) > 0 {
		a.add("guard-loaded", Serious, c.Problem(), "restart it")
	}
	for _, warning := range c.Warnings() {
		a.add("guard-loaded", Warning, warning, "see 'herma guard status'")
	}
}

func (a *audited) allowlists() {
	const fix = "list the users who may talk to the agent, or pair them"
	for _, name := range slices.Sorted(maps.Keys(a.Env.Values)) {
		if letsAnyoneIn(name, a.Env.Get(name)) {
			a.add("allowlist", Serious, name+" lets anyone give the agent orders", fix)
		}
	}
	for _, platform := range a.Config.Get("platforms").Names() {
		extra := a.Config.Get("platforms").Member(platform).Get("extra")
		if extra.Get("dm_policy").String() == "open" || slices.Contains(extra.Get("allow_from").Strings(), "*") {
			a.add("allowlist", Serious, "platforms."+platform+" lets anyone give the agent orders", fix)
		}
	}
	if slices.Contains(a.Config.Get("command_allowlist").Strings(), "*") {
		a.add("allowlist", Serious, "command_allowlist approves every command", "take \"*\" out of it")
	}
}

func (a *audited) switches() {
	if !a.Config.Get("security.redact_secrets").Bool(true) || conf.IsFalse(a.Env.Get("HERMES_REDACT_SECRETS")) {
		a.add("redaction", Warning, "Hermes's own redaction of secrets is off",
			"remove security.redact_secrets and HERMES_REDACT_SECRETS")
	}
	if a.Policy.AllowPrivate {
		a.add("private-urls", Warning, "web and media tools may reach this machine and its network",
			"unless they must, remove allow_private_urls from config.yaml and HERMES_ALLOW_PRIVATE_*URLS from .env")
	}
}

// ignored finds settings that guides recommend and Hermes never reads.
func (a *audited) ignored() {
	guarded := !slices.ContainsFunc(a.findings,
		func(f finding.Finding) bool { return f.Check == "guard" && f.Severity == Serious })
	if a.Config.Get("security.approval").IsSet() && !guarded {
		a.add("ignored-setting", Warning, "Hermes ignores security.approval, and with it the denylist",
			"run 'herma guard install', which enforces it")
	}
	if ignoresContextEngine(a.home) {
		a.add("ignored-setting", Warning, "Hermes ignores context_engine",
			"run 'herma engine use', which sets its real key, context.engine")
	}
	if hidesFirstVariable(fsutil.Head(filepath.Join(a.home.Dir, ".env"), maxScanned)) {
		a.add("ignored-setting", Warning,
			"Hermes 0.19 ignores the first variable of .env, because a byte order mark stands before it",
			"save .env as UTF-8 without a BOM")
	}
	mode := a.Config.Get("approvals.mode").String()
	if !slices.Contains([]string{"", "manual", "smart"}, mode) && !conf.IsFalse(mode) {
		a.add("ignored-setting", Warning, "Hermes does not know approvals.mode "+mode,
			"it takes manual, smart or off; ask, yolo and deny belong in security.approval.mode")
	}
	if a.Env.Values["HERMES_ALLOW_PRIVATE_MEDIA_URLS"] != "" {
		a.add("ignored-setting", Note, "Hermes ignores HERMES_ALLOW_PRIVATE_MEDIA_URLS; only the guard reads it",
			"Hermes's own variable is HERMES_ALLOW_PRIVATE_URLS")
	}
}

// letsAnyoneIn reports whether a variable opens a platform to all its users.
func letsAnyoneIn(name, value string) bool {
	switch {
	case strings.HasSuffix(name, "_ALLOW_ALL_USERS"):
		return conf.IsTrue(value)
	case strings.HasSuffix(name, "_DM_POLICY"):
		return value == "open"
	}
	users := strings.Split(strings.ReplaceAll(value, " ", ""), ",")
	return strings.HasSuffix(name, "_ALLOWED_USERS") && slices.Contains(users, "*")
}

// ignoresContextEngine reports whether the top-level context_engine is set and has no effect. Only herma's plugin reads it.
func ignoresContextEngine(home hermes.Home) bool {
	engine, _ := plugin.EngineOf(home)
	return engine.Ignored != "" || engine.Key == "context_engine" && (!engine.Served || plugin.InspectEngine(home) != nil)
}

// hidesFirstVariable reports whether a .env has a byte order mark directly before a variable.
func hidesFirstVariable(text string) bool {
	firstLine, _, _ := strings.Cut(text, "\n")
	variable, isMarked := strings.CutPrefix(firstLine, "\ufeff")
	return isMarked && len(conf.EnvValues(variable)) > 0
}
