package debugbundle

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/health/audit"
	"herma/internal/hermes/homefiles"
)

var (
	placedFile = lazy.Regexp(`(\$HERMES_HOME|\$HERMES_ROOT|~)[/\\]([^\s,:]+)`)
	// hermesFile matches the files that Hermes or herma has named.
	hermesFile = lazy.Regexp(
		`^(?:config\.yaml|(?:\.op)?\.env|memories/(?:MEMORY|USER)\.md|logs/(?:agent|errors|gateway)\.log(?:\.\d+)?|` +
			`plugins/herma(?:/\w+\.(?:py|json|yaml))?)$`,
	)
)

// addAudit takes the findings of the bundle's own profile.
func (m *maker) addAudit() {
	report := audit.Report{OK: true}
	for _, f := range m.Audit.Findings {
		if f.Profile != m.Home.Profile {
			continue
		}
		if f.Profile != "default" {
			f.Profile = omitted
		}
		if f.Check == "config" { // which may quote a pattern of the user's
			f.Problem = quotedText().ReplaceAllString(f.Problem, omitted)
		} else if f.Path != "" {
			public := omitted
			if name, ok := fsutil.Within(m.Home.Dir, f.Path); ok {
				public = "$HERMES_HOME/" + publicFileName(name)
			}
			f.Problem, f.Fix = strings.ReplaceAll(f.Problem, f.Path, public), strings.ReplaceAll(f.Fix, f.Path, public)
		}
		f.Problem, f.Fix = m.withoutNames(cmp.Or(f.Anonymous, f.Problem)), m.withoutNames(f.Fix)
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
		return top + "/" + omitted
	}
	// Hermes names its credential stores, and the user what lies in them.
	for _, store := range homefiles.SecretPatterns() {
		if name == store {
			return name
		}
		if strings.HasPrefix(name, store+"/") {
			return store + "/" + omitted
		}
	}
	return omitted
}
