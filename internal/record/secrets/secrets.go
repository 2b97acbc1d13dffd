// Package secrets gathers what is known to be secret, for text that leaves herma without passing
// through the record: the guard's log, a Paperclip transcript, a debug bundle.
//
// It takes no lock and writes nothing.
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
	"herma/internal/settings"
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

// rules are the store's: the values that it has met, and the user's patterns. With an error they are
// what could be read.
func rules(st *store.Store) (redact.Rules, error) {
	config := settings.Load(st.Dir())
	met, err := st.Secrets()
	if err != nil {
		met = &store.Secrets{}
	}
	return redact.Rules{Salt: []byte(met.Salt), Known: met.Known, Patterns: config.Redact.Patterns, Allow: config.Redact.Allow}, cmp.Or(config.Redact.Err, err)
}

// OfStore is the store's redactor, for a command that would rather fail than let a secret by.
func OfStore(st *store.Store) (*redact.Redactor, error) {
	all, err := rules(st)
	if err != nil {
		return nil, err
	}
	return redact.New(all)
}

// Redactor knows these values besides the store's. What cannot be read is left out.
func (k Known) Redactor(st *store.Store) *redact.Redactor {
	all, _ := rules(st)
	met := len(all.Known)
	for _, secret := range k {
		all.Known = append(all.Known, redact.Fingerprints(all.Salt, secret)...)
	}
	redactor, err := redact.New(all)
	all.Known = all.Known[met:]
	if err != nil { // a stored fingerprint is damaged
		redactor, _ = redact.New(all)
	}
	return redactor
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
