// Package secrets gathers what is known to be secret, and builds the redactor from it.
//
// Whatever publishes a session uses ForPublishing, which fails closed. The package takes no lock and writes nothing.
package secrets

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"herma/internal/hermes"
	"herma/internal/record/store"
	"herma/internal/redact"
)

// Known is a list of values. Of two names for one value, the first wins.
type Known []redact.Secret

// Of returns the secrets of homes, and what could not be read there.
func Of(homes ...hermes.Home) (known Known, problems []error) {
	for _, home := range homes {
		found, errs := home.Secrets()
		problems = append(problems, errs...)
		for _, secret := range found {
			known = append(known, secret.Secret)
		}
	}
	return known, problems
}

// Masks pairs each spelling of the values with what stands for it, the longest first.
func (k Known) Masks() (masks [][2]string) {
	for _, secret := range k {
		for _, spelling := range redact.Spellings(secret.Value) {
			masks = append(masks, [2]string{spelling, "<redacted:" + strings.Map(nameRune, secret.Name) + ">"})
		}
	}
	slices.SortStableFunc(masks, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return masks
}

// Masker applies the Masks. Unlike a Redactor it changes nothing that merely looks like a secret.
func (k Known) Masker() *strings.Replacer {
	var pairs []string
	for _, mask := range k.Masks() {
		pairs = append(pairs, mask[:]...)
	}
	return strings.NewReplacer(pairs...)
}

// nameRune keeps a mask valid inside a JSON string.
func nameRune(r rune) rune {
	if r < ' ' || r == '"' || r == '\\' {
		return '_'
	}
	return r
}

// Copy copies text, with the values masked as in Hermes's logs and then the shapes of the record
// taken out. Each line is passed on as soon as it is whole.
func (k Known) Copy(out io.Writer, in io.Reader, st *store.Store) error {
	const longestKey = 64 << 10
	masker, redactor, lines := k.Masker(), k.Redactor(st), bufio.NewReader(in)
	for text := ""; ; {
		line, err := lines.ReadString('\n')
		text += line
		if err == nil && strings.Count(text, "PRIVATE KEY-----")%2 == 1 && len(text) < longestKey {
			continue
		}
		if _, err := io.WriteString(out, redactor.Text(masker.Replace(text), nil)); err != nil {
			return err
		}
		text = ""
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
