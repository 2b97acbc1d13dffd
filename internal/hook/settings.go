// Package hook answers the plugin that runs inside Hermes: it reads the guard's settings, turns a
// verdict into what Hermes should do, and logs every block and ask.
package hook

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"herma/internal/guard"
	"herma/internal/hermes"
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
	Policy guard.Policy
	// Mode is security.approval.mode, or empty to follow Hermes.
	Mode Posture
	// Problems name the file and the line. Those that could weaken the guard are in Policy.Broken too.
	Problems []string
	Config   hermes.Setting
	Env      hermes.Env
}

// Load reads a home's settings. The home need not exist.
func Load(home hermes.Home, getenv func(string) string) *Settings {
	s := &Settings{Env: home.Env(getenv)}
	store, _ := settings.Dir(getenv)
	program, _ := os.Executable()
	s.Policy = guard.Policy{Home: hermes.UserHome(getenv), HermesHomes: []string{home.Root()}, Herma: []string{store, program}}
	var err error
	if s.Config, err = home.Config(); err != nil {
		s.broken(err.Error() + " (a pattern with a backslash needs single quotes)")
	}
	at := func(setting hermes.Setting, format string, args ...any) string {
		return fmt.Sprintf("%s: line %d: ", home.ConfigPath(), setting.Line()) + fmt.Sprintf(format, args...)
	}
	approval := s.Config.Get("security.approval")
	if approval.IsSet() && !approval.IsMap() {
		s.broken(at(approval, "security.approval needs names below it, such as denylist"))
	}
	for _, name := range approval.Names() {
		if !slices.Contains([]string{"denylist", "exempt", "mode"}, name) {
			s.Problems = append(s.Problems, at(approval, "nothing reads security.approval.%s", name))
		}
	}
	for _, item := range approval.Get("denylist").Items() {
		if item.IsMap() || item.IsList() || strings.ContainsAny(item.String(), "\a\b\x1b") { // as "\b" is in double quotes
			s.broken(at(item, "a pattern of the denylist must be plain text: put it in single quotes"))
		} else if pattern, err := regexp.Compile("(?i)" + item.String()); err != nil {
			s.broken(at(item, "a pattern of the denylist is not valid RE2: %s", strings.ReplaceAll(strings.TrimPrefix(err.Error(), "error parsing regexp: "), "(?i)", "")))
		} else if item.String() != "" {
			s.Policy.Denylist = append(s.Policy.Denylist, pattern)
		}
	}
	// A list under a near miss of the key, or under a key that a later one repeats, would be lost.
	for _, line := range s.Config.LinesOf("denylist", "security", "approval", "approvals") {
		if !slices.Contains(approval.LinesOf("denylist"), line) || line != slices.Max(approval.LinesOf("denylist")) {
			s.broken(fmt.Sprintf("%s: line %d: this denylist is not read: its place is under one security.approval", home.ConfigPath(), line))
		}
	}
	for _, item := range approval.Get("exempt").Items() {
		if s.Policy.Exempt = append(s.Policy.Exempt, item.String()); !guard.IsRule(item.String()) {
			s.Problems = append(s.Problems, at(item, "there is no rule %q to exempt: 'herma guard rules' lists them", item.String()))
		}
	}
	if mode := approval.Get("mode"); mode.IsSet() {
		if s.Mode = Posture(strings.ToLower(mode.String())); !slices.Contains(postures, s.Mode) {
			s.Mode = Deny
			s.Problems = append(s.Problems, at(mode, "security.approval.mode must be ask, yolo or deny, and counts as deny until it is"))
		}
	}
	s.Policy.AllowPrivate = hermes.IsTrue(s.Env.Get("HERMES_ALLOW_PRIVATE_MEDIA_URLS")) || hermes.IsTrue(s.Env.Get("HERMES_ALLOW_PRIVATE_URLS")) ||
		s.Config.Get("security.allow_private_urls").Bool(false) || s.Config.Get("browser.allow_private_urls").Bool(false)
	return s
}

func (s *Settings) broken(problem string) {
	s.Problems, s.Policy.Broken = append(s.Problems, problem), cmp.Or(s.Policy.Broken, problem)
}

// Posture is the one in force, given whether Hermes runs with --yolo, and in cron.
func (s *Settings) Posture(yolo, cron bool) Posture {
	switch {
	case s.Mode != "":
		return s.Mode
	case yolo, hermes.IsFalse(s.Config.Get("approvals.mode").String()), cron && s.Config.Get("approvals.cron_mode").String() == "approve":
		return Yolo
	}
	return Ask
}
