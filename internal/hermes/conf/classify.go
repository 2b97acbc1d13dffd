package conf

import (
	"slices"
	"strings"
	"unicode"

	"herma/internal/base/lazy"
	"herma/internal/redact"
)

// IsSecret judges one value. Both mistakes are costly: a miss leaks a key, and a
// plain word taken for a secret is redacted wherever it occurs in the record.
func IsSecret(name, value string) bool {
	switch {
	case isPlain(value):
		return false
	case redact.SecretName(name), gluedPassword().MatchString(name):
		// AUTH_PROFILE=production only speaks of secrets.
		return surelySecretName().MatchString(name) || !onlyWords().MatchString(value) || looksRandom(value)
	case strings.Contains(value, "PRIVATE KEY-----"):
		return true
	default:
		return looksRandom(value) && (!identifierName().MatchString(name) || secretIDName().MatchString(name))
	}
}

var (
	surelySecretName = lazy.Regexp(
		`(?i)(?:pass(?:word|wd|phrase)?|pwd?|secret|token|.key|pat|credential|authorization|mnemonic)s?[_\d]*$`,
	)
	gluedPassword = lazy.Regexp(
		`(?i)(?:^|[_.-])(?:pg|db|sql|mysql|mongo|redis|s?ftp|ssh|smtp|imap|e?mail|ldap|proxy|admin|user|root)(?:pass|pwd?)$`,
	)
	onlyWords = lazy.Regexp(`^[A-Za-z]+(?:[ _.+-][A-Za-z]+)*$`)
	// identifierName matches settings whose values look random but are no secret.
	identifierName = lazy.Regexp(`(?i:(?:^|[_.-])(?:id|user|channel|room|group|chat|model|image|voice|path|dir|cwd|` +
		`fingerprint|public_?key|commit|revision|version)s?$)|[a-z]Id$`)
	secretIDName = lazy.Regexp(`(?i)(?:secret|session)_?id$`)

	// standIn matches references to a secret kept elsewhere, masks, and values
	// that are settings whatever their name.
	standIn = lazy.Regexp(`\$\{[^}]*\}|^\$[A-Z_][A-Z_0-9]*$|^\$\(.*\)$|^<.*>$|^\{\{.*\}\}$|^\[REDACTED|^# |` +
		`(?:\.\.\.|…|\*\*\*)$|(?i:(?:^|[^a-z0-9])x{4,}$)|^[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)$|` +
		`^\d+\.\d+$|^\d{4}-\d\d-\d\dT[\d:.+Z-]+$|^(?:ctrl|alt|cmd)\+\w+$|^id_(?:rsa|ecdsa|ed25519)$`)
	pathLike   = lazy.Regexp(`^(?:~|\.\.?|\$HOME|/[\w.-]+)/|^[A-Za-z]:[\\/]|^[\w./-]+\.(?:json|pem|key|txt|ya?ml)$`)
	base64Like = lazy.Regexp(`^[A-Za-z0-9+/]{24,}=*$`)
	hexLike    = lazy.Regexp(`(?i)^[0-9a-f]{8}(?:-?[0-9a-f]{4}){2,}[0-9a-f]*$`)
)

var (
	secretNouns = []string{"key", "apikey", "token", "secret", "password", "pass"}
	// prompts turn a text that has one of secretNouns into a placeholder.
	prompts = []string{"your", "here", "insert", "paste", "replace", "enter"}
	// A value made only of dummyWords and secretNouns is what people write
	// where a program wants a key and the server does not.
	dummyWords = []string{
		"sk", "api", "no", "not", "none", "null", "empty", "unset", "unused", "set", "used", "needed", "required",
		"dummy", "fake", "placeholder", "example", "test", "default", "anything", "whatever", "change", "me", "changeme",
		"changeit", "replace", "redacted", "true", "false", "enabled", "disabled", "optional", "bearer", "oauth", "local",
		"localhost", "ollama", "lm", "studio", "lmstudio", "vllm", "llama", "cpp", "litellm", "postgres", "postgresql",
		"mysql", "root", "admin", "guest",
	}
)

// isPlain reports whether a value is no secret under any name.
func isPlain(value string) bool {
	if standIn().MatchString(value) {
		return true
	}
	random := looksRandom(value)
	if pathLike().MatchString(value) {
		return !random || !base64Like().MatchString(value)
	}
	words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(" _.-", r) })
	has := func(list []string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(list, w) })
	}
	isPrompt := !random && has(prompts) && has(secretNouns)
	return isPrompt || !slices.ContainsFunc(words, func(w string) bool {
		return !slices.Contains(dummyWords, w) && !slices.Contains(secretNouns, w)
	})
}

var longRun = lazy.Regexp(`[A-Za-z0-9]{12,}`)

// keyLike is a weaker test than looksRandom, for a place where a key is likely.
func keyLike(value string) bool {
	return slices.ContainsFunc(longRun().FindAllString(value, -1), func(run string) bool {
		return strings.ContainsFunc(run, unicode.IsLetter) && strings.ContainsFunc(run, unicode.IsDigit)
	})
}

const minRandomLength = 16

// looksRandom reports whether a value looks generated: it has long unbroken runs,
// and they are not made of words. Model names and the like have short runs.
func looksRandom(value string) bool {
	if len(value) < minRandomLength || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return false
	}
	if hexLike().MatchString(value) && strings.ContainsFunc(value, unicode.IsLetter) {
		return true
	}
	length, inWords := 0, 0
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(`-_./\:,@`, r) }) {
		if len(run) < 5 || !strings.ContainsFunc(run, unicode.IsLetter) {
			continue
		}
		length += len(run)
		for _, word := range letterRun().FindAllString(run, -1) {
			if pronounceable(strings.ToLower(word)) {
				inWords += len(word)
			}
		}
	}
	return length >= minRandomLength && inWords*3 < length*2
}

var (
	letterRun  = lazy.Regexp(`[A-Z]?[a-z]{3,}|[A-Z]{4,}`)
	consonants = lazy.Regexp(`[^aeiouy]{5}|q[^uw]|[jvx][^aeiouyptc]`)
)

func pronounceable(word string) bool {
	vowels := 0
	for _, r := range word {
		if strings.ContainsRune("aeiouy", r) {
			vowels++
		}
	}
	return vowels*5 >= len(word) && !consonants().MatchString(word)
}
