package debugbundle

import (
	"slices"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/record/secrets"
	"herma/internal/redact"
)

// partSize is the length from which a part of a secret counts as one.
const partSize = 12

const partMarker = "[REDACTED:part]"

// A scrubber takes secrets out of conversations. Beyond the redactor it finds the parts of known
// ones that are left where Hermes cuts a text short, or masks a key's middle.
type scrubber struct {
	*redact.Redactor
	known     secrets.Known
	parts     map[string]bool
	variables []variable
}

func newScrubber(o Options) *scrubber {
	// A conversation in one profile can hold the keys of another.
	homes, _ := hermes.Under(o.Home.Root())
	known, _ := secrets.Of(append(homes, o.Home)...) // the audit reports what cannot be read
	for _, variable := range o.Environ {
		if name, value, _ := strings.Cut(variable, "="); redact.SecretName(name) {
			known = append(known, conf.SecretsIn(name, value)...)
		}
	}
	s := &scrubber{Redactor: known.Redactor(o.Store), known: known, parts: map[string]bool{}}
	for _, home := range append(homes, o.Home) {
		s.addVariables(home.Env(o.Getenv).Values)
	}
	// The longest first, so that none breaks up another.
	slices.SortStableFunc(s.variables, func(a, b variable) int { return len(b.value) - len(a.value) })
	for _, secret := range known {
		for at := 0; at+partSize <= len(secret.Value); at++ {
			s.parts[secret.Value[at:at+partSize]] = true
		}
	}
	return s
}

var (
	maskedKey  = lazy.Regexp(`[\w:-]{3,}\.\.\.[\w-]{3,}`)
	authHeader = lazy.Regexp(
		`(?i)\b((?:authorization|cookie|x-[\w-]*(?:key|token|auth))\\*["']?: *\\*["']?)[^\s"'\\][^\r\n"'\\]*`,
	)
)

func (s *scrubber) text(text string) string { return s.field("", text) }

func (s *scrubber) field(name, text string) string { return s.plain(name, s.encoded(text)) }

func (s *scrubber) plain(name, text string) string {
	text = authHeader().ReplaceAllString(s.passwords(s.Field(name, text, nil)), "$1[REDACTED:header]")
	text = maskedKey().ReplaceAllStringFunc(text, func(masked string) string {
		head, end, _ := strings.Cut(masked, "...")
		if slices.ContainsFunc(s.known, func(k redact.Secret) bool {
			return len(k.Value) > 4 && strings.Contains(head, k.Value[:3]) && strings.HasSuffix(k.Value, end)
		}) {
			return partMarker
		}
		return masked
	})
	var out strings.Builder
	done := 0
	for at := 0; at+partSize <= len(text); at++ {
		if s.parts[text[at:at+partSize]] {
			if at >= done {
				out.WriteString(text[done:at] + partMarker)
			}
			done = at + partSize
		}
	}
	return out.String() + text[done:]
}

// value scrubs decoded JSON. Headers go whatever they are called, since any of them can be a login.
func (s *scrubber) value(name string, value any) any {
	switch v := value.(type) {
	case string:
		return s.field(name, v)
	case []any:
		for i := range v {
			v[i] = s.value(name, v[i])
		}
	case map[string]any:
		clean := map[string]any{}
		for key, member := range v {
			if !strings.HasSuffix(strings.ToLower(key), "headers") {
				clean[s.text(key)] = s.value(key, member)
			}
		}
		return clean
	}
	return value
}
