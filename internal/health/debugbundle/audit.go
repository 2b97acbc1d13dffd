package debugbundle

import (
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/health/audit"
	"herma/internal/hermes/homefiles"
)

var (
	// auditedFile matches the findings that start with a path, which may have spaces in it.
	auditedFile = lazy.Regexp(`(?s)^(.+) (?:holds the value of|holds what looks like|has mode) `)
	placedFile  = lazy.Regexp(`(\$HERMES_HOME|\$HERMES_ROOT|~)[/\\]([^\s,:]+)`)
	// hermesFile matches the files that Hermes or herma has named.
	hermesFile = lazy.Regexp(`^(?:config\.yaml|(?:\.op)?\.env|memories/(?:MEMORY|USER)\.md|logs/(?:agent|errors|gateway)\.log(?:\.\d+)?|` +
		`plugins/herma(?:/\w+\.(?:py|json|yaml))?)$`)
	webhookRoute = lazy.Regexp(`(?s)(webhook_subscriptions\.json: |\.routes\.).*(\.secret )`)
)

// addAudit takes the findings of the bundle's own profile.
func (m *maker) addAudit() {
	report := audit.Report{OK: true}
	for _, f := range m.Audit.Findings {
		if f.Profile != m.Home.Profile {
			continue
		}
		if f.Profile != "default" {
			f.Profile = gap
		}
		if f.Check == "config" { // which may quote a pattern of the user's
			f.Problem = quotedText().ReplaceAllString(f.Problem, gap)
		} else if found := auditedFile().FindStringSubmatch(f.Problem); found != nil && filepath.IsAbs(found[1]) {
			public := gap
			if name, err := filepath.Rel(m.Home.Dir, found[1]); err == nil && filepath.IsLocal(name) {
				public = "$HERMES_HOME/" + publicFileName(name)
			}
			f.Problem, f.Fix = strings.ReplaceAll(f.Problem, found[1], public), strings.ReplaceAll(f.Fix, found[1], public)
		}
		f.Problem, f.Fix = m.withoutNames(webhookRoute().ReplaceAllString(f.Problem, "${1}"+gap+"$2")), m.withoutNames(f.Fix)
		report.Findings = append(report.Findings, f)
		report.OK = report.OK && f.Severity != audit.Serious
	}
	m.add("audit.json", encode(report), count(len(report.Findings), "finding")+" of 'herma audit'", "")
}

// withoutNames is withoutPlaces, and also takes out the names that the user gave to files.
func (m *maker) withoutNames(text string) string {
	return placedFile().ReplaceAllStringFunc(m.withoutPlaces(text), func(path string) string {
		found := placedFile().FindStringSubmatch(path)
		return found[1] + "/" + publicFileName(found[2])
	})
}

// publicFileName keeps as much of a path in the home as Hermes has chosen.
func publicFileName(name string) string {
	name = filepath.ToSlash(name)
	if hermesFile().MatchString(name) {
		return name
	}
	if top, _, _ := strings.Cut(name, "/"); slices.Contains([]string{"skills", "memories", "logs", "plugins"}, top) {
		return top + "/" + gap
	}
	// Hermes names its credential stores, and the user what lies in them.
	for _, store := range homefiles.SecretPatterns() {
		if name == store {
			return name
		}
		if strings.HasPrefix(name, store+"/") {
			return store + "/" + gap
		}
	}
	return gap
}
