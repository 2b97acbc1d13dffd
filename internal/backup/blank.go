package backup

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/sqlite"
	"herma/internal/record/secrets"
	"herma/internal/redact"
)

// A blanker takes secrets out of files.
type blanker struct{ *redact.Redactor }

// newBlanker knows the secrets of each home's root and of all its profiles, since one may quote another's.
func newBlanker(patterns []redact.Pattern, homes ...hermes.Home) (*blanker, []string, error) {
	var unlisted []error
	for _, home := range slices.Clone(homes) {
		family, err := hermes.Under(home.Root())
		for _, other := range family {
			homes = lists.AppendNew(homes, other)
		}
		if err != nil {
			unlisted = append(unlisted, fmt.Errorf("look for secrets: %w", err))
		}
	}
	known, faults := secrets.Of(homes...)
	faults = append(faults, unlisted...)
	redactor, err := redact.New(redact.Rules{Patterns: patterns, Issued: true}.Knowing(known...))
	return &blanker{redactor}, lists.Map(faults, error.Error), err
}

// errWithheld says that a file holds a secret which cannot be taken out of it.
var errWithheld = errors.New("holds a secret that cannot be blanked; goes in with --include-secrets")

// file returns a file without its secrets, and their names.
func (b *blanker) file(name, data string) (string, []string, error) {
	text, found := conf.FromUTF16(data), redact.Counts{}
	switch base := path.Base(name); {
	case strings.HasPrefix(base, ".env") || strings.HasSuffix(base, ".env"):
		text = conf.BlankComments(b.Text(b.env(text, found), found), found)
	case strings.HasPrefix(base, "config.yaml"):
		text = conf.BlankComments(b.Text(b.yaml(text, found), found), found)
	case isGitConfig(name):
		text = conf.BlankGitConfig(text, found)
	}
	text = b.Text(text, found)
	if len(found) == 0 {
		return data, nil, nil
	}
	if strings.Contains(text, "\x00") {
		return "", nil, errWithheld
	}
	return text, slices.Sorted(maps.Keys(found)), nil
}

func (b *blanker) env(text string, found redact.Counts) string {
	return conf.ReplaceEnvValues(text, func(v conf.EnvValue) string {
		if !conf.HoldsSecret(v.Name, v.Text()) && b.Text(v.Source, nil) == v.Source {
			return v.Source
		}
		found[v.Name]++
		return ""
	})
}

func (b *blanker) yaml(text string, found redact.Counts) string {
	blanked, err := conf.ReplaceScalars(text, func(s conf.Scalar) string {
		value := conf.BlankSetting(s.Name(), b.Text(s.Value, nil))
		if value == s.Value {
			return ""
		}
		found[s.Key]++
		return strconv.Quote(value)
	})
	if err != nil {
		return conf.BlankBroken(b.Text(text, found), found)
	}
	return blanked
}

// scan looks through a file that cannot be blanked, and returns errWithheld if it has a secret.
func (b *blanker) scan(file io.ReaderAt) error {
	const step, overlap = 4 << 20, 64 << 10
	buffer, found := make([]byte, step+overlap), redact.Counts{}
	isDatabase := false
	for at := int64(0); ; at += step {
		n, err := file.ReadAt(buffer, at)
		text := string(buffer[:n])
		b.Text(text, found)
		isDatabase = isDatabase || strings.HasPrefix(text, sqlite.Header)
		if isDatabase {
			b.Text(strings.ReplaceAll(text, "\x00", ""), found) // its text may be UTF-16
		}
		switch {
		case len(found) > 0:
			return errWithheld
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return unreadableError{err}
		}
	}
}

func isGitConfig(name string) bool {
	base := path.Base(name)
	return slices.Contains([]string{".gitmodules", ".gitconfig", ".git-credentials"}, base) ||
		base == "config" && strings.Contains("/"+name, "/.git/")
}
