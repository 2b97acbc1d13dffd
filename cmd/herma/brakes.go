package main

import (
	"errors"
	"slices"
	"time"

	"herma/internal/base/finding"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
)

func (a *app) brakes() *limits.Brakes { return limits.Open(a.store.Dir(), a.now, time.Local) }

// brakedHomes are the root and all its profiles, whichever of them was chosen.
func (a *app) brakedHomes() ([]hermes.Home, error) {
	chosen, _, err := hermes.Locate(a.selection, a.getenv)
	if err != nil {
		return nil, err
	}
	return limits.Family(chosen), nil
}

// hold reports whether no finding says that the brakes may fail.
func hold(findings []finding.Finding) bool {
	return !slices.ContainsFunc(findings, func(f finding.Finding) bool {
		return f.Check == limits.Check && f.Severity == finding.Serious
	})
}

func (a *app) sayFindings(findings []finding.Finding) {
	_ = a.out.flush() // so that they follow the result; run reports an error
	for _, f := range findings {
		detail := ""
		if f.Detail != "" {
			detail = " (" + f.Detail + ")"
		}
		a.err.say("herma: %s: %s%s; %s", f.Severity, f.Problem, detail, f.Fix)
	}
}

// keepBrakes is for a command that rewrites Hermes's files. The function that it returns puts the plugin back where
// the command took it out or made it an older one, since that would lift every limit and pause.
func (a *app) keepBrakes() (after func()) {
	homes, err := a.brakedHomes()
	if err != nil || a.storeErr != nil || !a.brakes().AreOn() && !slices.ContainsFunc(homes, a.tracker().IsOn) {
		return func() {}
	}
	var putBacks []func() (bool, error)
	for _, home := range homes {
		putBacks = append(putBacks, plugin.Keep(home))
	}
	return func() {
		for i, putBack := range putBacks {
			if did, err := putBack(); did && err == nil {
				a.err.say(
					"herma: the plugin in %s was installed again, because limits, a pause or tracking need it",
					homes[i].Dir,
				)
			}
		}
		homes, _ := a.brakedHomes() // a restore may have added profiles
		findings := guard.CheckTracking(homes, a.store, a.tracker())
		if a.brakes().AreOn() {
			findings = append(findings, guard.CheckBrakes(homes, a.store)...)
		}
		a.sayFindings(slices.DeleteFunc(findings, func(f finding.Finding) bool { return !f.IsProblem() }))
	}
}

// length is a flag that takes a length of time.
type length struct{ value *time.Duration }

func (l length) String() string { return "" }
func (l length) Type() string   { return "TIME" }

func (l length) Set(text string) error {
	value, ok := parseSpan(text)
	if !ok {
		value, _ = time.ParseDuration(text)
	}
	if value < time.Second {
		return errors.New("give a time such as 30m, 2h or 7d")
	}
	*l.value = value
	return nil
}
