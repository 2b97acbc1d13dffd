package conf

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"herma/internal/base/lazy"
	"herma/internal/redact"
)

// The functions here take secrets out where they stand. They go by a value's place, so they also
// catch those that are too short to look for elsewhere.

// ConfigSecrets returns the secrets in the text of a config.yaml.
func ConfigSecrets(text string) []redact.Secret {
	c := newCollector()
	c.yaml(Decode(text))
	return c.all
}

// BlankSetting returns a setting's value with a marker for each secret in it.
func BlankSetting(name, value string) string {
	if !HoldsSecret(name, value) {
		return value
	}
	blanked := blankEach(value, collectSetting(name, value).all, redact.Counts{})
	if blanked != value || strings.Contains(value, markerStart) {
		return blanked
	}
	return markerStart + name + "]"
}

// BlankBroken blanks what look like secret settings in a file that does not parse.
func BlankBroken(text string, found redact.Counts) string {
	c := newCollector()
	c.salvage(commentPattern().ReplaceAllString(text, ""))
	return blankEach(text, c.all, found)
}

// BlankComments blanks the secrets in the comments of a .env or YAML file.
func BlankComments(text string, found redact.Counts) string {
	return lineWithEnd().ReplaceAllStringFunc(text, func(line string) string {
		at := commentPattern().FindStringIndex(line)
		if at == nil {
			return line
		}
		comment, c := line[at[0]:at[1]], newCollector()
		c.salvage(comment)
		// A sentence such as "Token: ask an admin" has none.
		setting := yamlComment().MatchString(comment)
		secrets := slices.DeleteFunc(c.all, func(s redact.Secret) bool {
			return !setting && (strings.ContainsAny(s.Value, " \t") || !strings.ContainsFunc(s.Value, unicode.IsDigit))
		})
		// Beside a secret's name, a word like a key is likely to be an earlier one.
		namesSecret := func(pair []string) bool { return redact.SecretName(pair[1]) }
		if slices.ContainsFunc(loosePair().FindAllStringSubmatch(line, -1), namesSecret) {
			for _, word := range looseWord().FindAllString(markerPattern().ReplaceAllString(comment, " "), -1) {
				word = strings.Trim(word[strings.LastIndex(strings.TrimRight(word, "="), "=")+1:], "#().;")
				if keyLike(word) && !strings.Contains(word, "://") && !isPlain(word) {
					secrets = append(secrets, redact.Secret{Value: word})
				}
			}
		}
		for i := range secrets {
			secrets[i].Name = "comment"
		}
		return line[:at[0]] + blankEach(comment, secrets, found) + line[at[1]:]
	})
}

// gitLogin has groups for what comes before a password in a URL, a token in a URL, and a header's value.
var gitLogin = lazy.Regexp(`(?i)(://[^\s:/@]*:)[^\s/]+@|(https?://)([^\s:/@]+)@|` +
	`(extraheader[ \t]*=[ \t]*"?[\w-]+:[ \t]*)[^"\r\n]+`)

// BlankGitConfig blanks the logins in one of git's settings files.
func BlankGitConfig(text string, found redact.Counts) string {
	const name = "git-login"
	return gitLogin().ReplaceAllStringFunc(text, func(match string) string {
		m := gitLogin().FindStringSubmatch(match)
		isBlanked := isMarker(strings.TrimSuffix(match[len(m[1]+m[2]+m[4]):], "@")) || strings.HasPrefix(match, "://"+markerStart)
		isUserName := m[2] != "" && !keyLike(m[3])
		if isBlanked || isUserName {
			return match
		}
		found[name]++
		if m[4] != "" {
			return m[4] + markerStart + name + "]"
		}
		return m[1] + m[2] + markerStart + name + "]@"
	})
}

// blankEach replaces the secrets where they are not part of a longer word or of a marker.
func blankEach(text string, secrets []redact.Secret, found redact.Counts) string {
	secrets = slices.DeleteFunc(secrets, func(s redact.Secret) bool {
		return switchValue().MatchString(s.Value) || strings.Contains(s.Value, markerStart[1:])
	})
	if len(secrets) == 0 {
		return text
	}
	slices.SortStableFunc(secrets, func(a, b redact.Secret) int { return len(b.Value) - len(a.Value) })
	inWord := func(at int) bool {
		return at >= 0 && at < len(text) &&
			(text[at] == '_' || unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
	}
	var out strings.Builder
	for at := 0; at < len(text); {
		piece := text[at : at+1]
		if strings.HasPrefix(text[at:], markerStart) {
			piece = text[at : at+max(strings.IndexByte(text[at:], ']'), 1)]
		} else if i := slices.IndexFunc(secrets, func(s redact.Secret) bool {
			return strings.HasPrefix(text[at:], s.Value) && !inWord(at-1) && !inWord(at+len(s.Value))
		}); i >= 0 {
			name := cmp.Or(secrets[i].Name, "secret")
			found[name]++
			out.WriteString(markerStart + name + "]")
			at += len(secrets[i].Value)
			continue
		}
		out.WriteString(piece)
		at += len(piece)
	}
	return out.String()
}
