// Package guard answers the plugin that runs inside Hermes: it reads the guard's settings, turns a
// verdict into what Hermes should do, and logs every block and ask.
package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/announce"
	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/guard/rules"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/settings"
)

// Posture decides what becomes of an ask.
type Posture string

// The postures, from the loosest.
const (
	Yolo Posture = "yolo"
	Ask  Posture = "ask"
	Deny Posture = "deny"
)

var postures = []Posture{Yolo, Ask, Deny}

// tighter returns the stricter of two. A word that is no posture loosens nothing.
func (p Posture) tighter(q Posture) Posture {
	return postures[max(slices.Index(postures, p), slices.Index(postures, q))]
}

// Settings are what one home says about the guard.
type Settings struct {
	Policy rules.Policy
	// Mode is security.approval.mode, or empty to follow Hermes.
	Mode Posture
	// AllowSaved lets a delete or an overwrite pass once tracking has saved all its targets.
	AllowSaved bool
	// Problems name the file and the line. Those that could weaken the guard are in Policy.Broken too.
	Problems []string
	Config   conf.Setting
	Env      conf.Env

	home hermes.Home
}

// pageAddresses is asked for each URL in a call, so it parses herma's config.yaml only when that has changed.
func pageAddresses(store string) func() []string {
	var urls lazy.Cache[string]
	return func() []string {
		url, _ := urls.Get("", fsutil.Stamp(settings.Path(store)), func() (string, error) {
			return settings.Load(store).Page.URL, nil
		})
		return []string{announce.LastHost(store), url}
	}
}

// Load reads a home's settings. The home need not exist.
func Load(home hermes.Home, getenv func(string) string) *Settings {
	s := &Settings{Env: home.Env(getenv), home: home}
	store, _ := settings.Dir(getenv)
	program, _ := os.Executable()
	s.Policy = rules.Policy{Home: hermes.UserHome(getenv), HermesHomes: []string{home.Root()}, Herma: []string{store, program}}
	s.Policy.Page = pageAddresses(store)
	var err error
	s.Config, err = home.Config()
	if errors.As(err, new(*fs.PathError)) {
		s.broken(err.Error())
	} else if err != nil {
		s.broken(err.Error() + " (a pattern with a backslash needs single quotes)")
	}
	approval := s.Config.Get("security.approval")
	if approval.IsSet() && !approval.IsMap() {
		s.broken(s.at(approval.Line(), "security.approval needs names below it, such as denylist"))
	}
	for _, name := range approval.Names() {
		if !slices.Contains([]string{"denylist", "exempt", "mode", "allow_saved"}, name) {
			s.problem(s.at(approval.Line(), "nothing reads security.approval.%s", name))
		}
	}
	s.readDenylist(approval)
	s.readExemptions()
	s.readMode(approval.Get("mode"))
	s.AllowSaved = approval.Get("allow_saved").Bool(false)
	s.readNetwork()
	return s
}

// Profile is that of the home.
func (s *Settings) Profile() string { return s.home.Profile }

// at words a problem in a line of config.yaml.
func (s *Settings) at(line int, format string, args ...any) string {
	return fmt.Sprintf("%s: line %d: ", s.home.ConfigPath(), line) + fmt.Sprintf(format, args...)
}

// list reads a setting that should be a list.
func (s *Settings) list(name string, report func(string)) []conf.Setting {
	items, err := s.Config.Get(name).List()
	if err != nil {
		report(s.at(s.Config.Get(name).Line(), "%s is a string, and must be a list: %s", name, err))
	}
	return items
}

func (s *Settings) readDenylist(approval conf.Setting) {
	for _, item := range s.list("security.approval.denylist", s.broken) {
		switch pattern, err := regexp.Compile("(?i)" + item.String()); {
		case item.IsMap(), item.IsList(), strings.ContainsAny(item.String(), "\a\b\x1b"): // as "\b" is in double quotes
			s.broken(s.at(item.Line(), "a pattern of the denylist must be plain text: put it in single quotes"))
		case err != nil:
			reason := strings.ReplaceAll(strings.TrimPrefix(err.Error(), "error parsing regexp: "), "(?i)", "")
			s.broken(s.at(item.Line(), "a pattern of the denylist is not valid RE2: %s", reason))
		case item.String() != "":
			s.Policy.Denylist = append(s.Policy.Denylist, pattern)
		}
	}
	// A list under a near miss of the key, or under a key that a later one repeats, would be lost.
	lineInUse := slices.Max(append(approval.LinesOf("denylist"), 0))
	for _, line := range s.Config.LinesOf("denylist", "security", "approval", "approvals") {
		if line != lineInUse {
			s.broken(s.at(line, "this denylist is not read: its place is under one security.approval"))
		}
	}
}

func (s *Settings) readExemptions() {
	for _, item := range s.list("security.approval.exempt", s.problem) {
		s.Policy.Exempt = append(s.Policy.Exempt, item.String())
		if !rules.IsRule(item.String()) {
			s.problem(s.at(item.Line(), "there is no rule %q to exempt: 'herma guard rules' lists them", item.String()))
		}
	}
}

func (s *Settings) readMode(mode conf.Setting) {
	s.Mode = Posture(strings.ToLower(mode.String()))
	if mode.IsSet() && !slices.Contains(postures, s.Mode) {
		s.Mode = Deny
		s.problem(s.at(mode.Line(), "security.approval.mode must be ask, yolo or deny, and counts as deny until it is"))
	}
}

func (s *Settings) readNetwork() {
	for _, item := range s.list("security.fake_ip_ranges", s.problem) {
		if prefix, err := rules.ParseFakeIPRange(item.String()); err != nil {
			s.problem(s.at(item.Line(), "an entry of security.fake_ip_ranges is ignored: %s", err))
		} else {
			s.Policy.FakeIPRanges = append(s.Policy.FakeIPRanges, prefix)
		}
	}
	s.Policy.AllowPrivate = conf.IsTrue(s.Env.Get("HERMES_ALLOW_PRIVATE_MEDIA_URLS")) ||
		conf.IsTrue(s.Env.Get("HERMES_ALLOW_PRIVATE_URLS")) ||
		s.Config.Get("security.allow_private_urls").Bool(false) || s.Config.Get("browser.allow_private_urls").Bool(false)
}

func (s *Settings) problem(problem string) { s.Problems = append(s.Problems, problem) }

// broken notes a problem that could weaken the guard.
func (s *Settings) broken(problem string) {
	s.Problems, s.Policy.Broken = append(s.Problems, problem), cmp.Or(s.Policy.Broken, problem)
}

// Posture is the one in force, given whether Hermes runs with --yolo, and in cron.
func (s *Settings) Posture(yolo, cron bool) Posture {
	switch {
	case s.Mode != "":
		return s.Mode
	case yolo, s.approvalsOff(), cron && s.Config.Get("approvals.cron_mode").String() == "approve":
		return Yolo
	}
	return Ask
}

func (s *Settings) approvalsOff() bool {
	return conf.IsFalse(s.Config.Get("approvals.mode").String())
}

func isIsolated(config conf.Setting) bool {
	return strings.EqualFold(config.Get("plugins.isolation").String(), "host")
}

// A Weakness is a setting under which the guard does less than it could.
type Weakness struct{ Problem, Fix string }

// Weaknesses lists the settings that weaken the guard.
func (s *Settings) Weaknesses() (all []Weakness) {
	add := func(applies bool, problem, fix string) {
		if applies {
			all = append(all, Weakness{Problem: problem, Fix: fix})
		}
	}
	// isBelow takes 0 for no limit, as Hermes does.
	isBelow := func(name string, least float64) bool {
		seconds, _ := strconv.ParseFloat(s.Config.Get(name).String(), 64)
		return seconds > 0 && seconds < least
	}
	const tighten = "set security.approval.mode to ask or deny"
	yolo := s.Posture(conf.IsTrue(s.Env.Get("HERMES_YOLO_MODE")), false) == Yolo
	add(yolo, "approvals are off, so destructive commands run unasked", tighten)
	add(!yolo && s.Posture(false, true) == Yolo,
		"approvals.cron_mode lets cron jobs run destructive commands unasked", tighten)
	for _, entry := range s.Config.Get("command_allowlist").Strings() {
		rule, isOurs := strings.CutPrefix(entry, "plugin_rule:herma:")
		add(isOurs, "the rule "+rule+" was approved for always, so it no longer asks", "take "+entry+" out of command_allowlist")
	}
	repeated, line := s.Config.RepeatedKey()
	add(line > 0, fmt.Sprintf("line %d of config.yaml repeats the key %s, so Hermes 0.22 ignores the whole file and "+
		"loads no guard", line, repeated), "merge the two")
	add(isIsolated(s.Config),
		"plugins.isolation runs the guard outside Hermes, where it cannot ask, mask logs or stop a gateway",
		"remove plugins.isolation")
	add(isBelow("plugins.load_timeout_seconds", 3),
		"plugins.load_timeout_seconds is so short that Hermes may start without the guard", "set it to 10 or more")
	add(isBelow("plugins.hook_callback_timeout", 5),
		"plugins.hook_callback_timeout is so short that harmless calls may be refused", "set it to 30 or more")
	return all
}
