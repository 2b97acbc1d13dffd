package hook

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/hermes"
	"herma/internal/redact"
	"herma/internal/settings"
	"herma/internal/store"
)

// redactor knows the home's secrets, those that the store has met, and the user's patterns.
// Whatever of that cannot be read is left out, for the guard must still answer.
func (h Hook) redactor() *redact.Redactor {
	known, err := h.Store.Secrets()
	if err != nil {
		known = &store.Secrets{}
	}
	config, _ := settings.Load(h.Store.Dir())
	rules := redact.Rules{Salt: []byte(known.Salt), Patterns: config.Redact.Patterns, Allow: config.Redact.Allow}
	secrets, _ := h.Home.Secrets()
	for _, secret := range secrets {
		rules.Known = append(rules.Known, redact.Fingerprints(rules.Salt, secret.Secret)...)
	}
	own := rules
	rules.Known = slices.Concat(known.Known, rules.Known)
	redactor, err := redact.New(rules)
	if err != nil {
		redactor, _ = redact.New(own)
	}
	return redactor
}

// Masks pairs each spelling of the homes' secrets with what stands for it, the longest first.
func Masks(homes ...hermes.Home) (masks [][2]string, problems []error) {
	for _, home := range homes {
		secrets, errs := home.Secrets()
		problems = append(problems, errs...)
		for _, secret := range secrets {
			for _, spelling := range redact.Spellings(secret.Value) {
				masks = append(masks, [2]string{spelling, "<redacted:" + strings.Map(nameRune, secret.Name) + ">"})
			}
		}
	}
	slices.SortStableFunc(masks, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return masks, problems
}

// SecretFiles are those whose change calls for new masks, whether or not they exist yet.
func (h Hook) SecretFiles() []string {
	return append(h.Home.SecretFiles(), filepath.Join(h.Home.Dir, ".env"), filepath.Join(h.Home.Dir, "auth.json"))
}

// nameRune keeps a mask valid inside a JSON string.
func nameRune(r rune) rune {
	if r < ' ' || r == '"' || r == '\\' {
		return '_'
	}
	return r
}

// Redact copies text, with known values masked as in Hermes's logs and then the shapes of the
// record taken out. Each line is passed on as soon as it is whole.
func (h Hook) Redact(out io.Writer, in io.Reader, masks [][2]string) error {
	const longestKey = 64 << 10
	var pairs []string
	for _, mask := range masks {
		pairs = append(pairs, mask[:]...)
	}
	replacer, redactor, lines := strings.NewReplacer(pairs...), h.redactor(), bufio.NewReader(in)
	for text := ""; ; {
		line, err := lines.ReadString('\n')
		if text += line; err == nil && strings.Count(text, "PRIVATE KEY-----")%2 == 1 && len(text) < longestKey {
			continue
		}
		if _, err := io.WriteString(out, redactor.Text(replacer.Replace(text), nil)); err != nil {
			return err
		}
		if text = ""; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
