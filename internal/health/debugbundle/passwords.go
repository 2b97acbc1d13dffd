package debugbundle

import (
	"encoding/base64"
	"regexp"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/hermes/conf"
)

// What follows finds more than the redactor, at a price in lost text that a bundle can pay and a record cannot.

const (
	passwordMarker = "[REDACTED:password]"
	// shellWord is an argument, perhaps quoted, perhaps inside a JSON string.
	shellWord = `(?:'[^'\n]*'|\\?"[^"\n]*"|[^\s"'\\]+)`
	// sameCommand reaches from a program's name to one of its flags.
	sameCommand = `\b(?:[^\n|;&]|\\\n)*?\s`
)

var (
	// codeName matches the names of short secrets, which no shape gives away.
	codeName = lazy.Regexp(
		`(?i)(?:^|[_.-])(?:pin|pincode|pass|passcode|passphrase|passwd|password|pw|otp|totp|cvv|cvc|secret|seed|` +
			`mnemonic)(?:$|[_.-])`,
	)
	// passwordFlag has a group for all that comes before a password in a command.
	passwordFlag = lazy.Regexp(`(\b(?:curl|wget)` + sameCommand + `(?:-[a-zA-Z]*[uU] *|--(?:proxy-)?user[ =])|` +
		`\b(?:mysql\w*|mariadb[\w-]*|7za?|unrar|rar)` + sameCommand + `-p|` +
		`\b(?:sshpass|mongo\w*|(?:docker|podman|az) login)` + sameCommand + `-p *|` +
		`\bredis-cli` + sameCommand + `-a +|\b(?:zip|unzip|sqlcmd)` + sameCommand + `-P +|\bldap\w+` + sameCommand + `-w +|` +
		`\s--?(?:[a-z]+-)?pass(?:word|wd|phrase|code|in|out)?[ =])(?:[^\s"'\\:]*:)?` + shellWord)
	// base64Run may be wrapped. A JSON escape before it is no part of it.
	base64Run = lazy.Regexp(`(\\[nrt])?([\w+/-]{16,}(?:(?:\r?\n|\\n)[\w+/-]+)*={0,2})`)
)

// addVariables learns the values of a .env. Any of them is hidden after its name, and one that is
// named as a secret wherever it stands alone.
func (s *scrubber) addVariables(values map[string]string) {
	for name, value := range values {
		if harmless().MatchString(value) {
			continue
		}
		before, after := regexp.QuoteMeta(name)+`\\*["']?[ \t]*[=:][ \t]*\\*["']?`, ""
		if len(value) >= 4 && (codeName().MatchString(name) || conf.HoldsSecret(name, value)) {
			before, after = `^|\W|\\[nrt]`, `\W|$`
		}
		pattern, err := regexp.Compile("(" + before + ")" + regexp.QuoteMeta(value) + "(" + after + ")")
		if err == nil { // it may not be UTF-8
			s.variables = append(s.variables, variable{value, pattern})
		}
	}
}

type variable struct {
	value   string
	pattern *regexp.Regexp
}

func (s *scrubber) passwords(text string) string {
	for _, v := range s.variables {
		// Twice, since one character may end a match and start the next.
		for i := 0; i < 2 && strings.Contains(text, v.value); i++ {
			text = v.pattern.ReplaceAllString(text, "${1}[REDACTED:env]$2")
		}
	}
	return passwordFlag().ReplaceAllString(text, "${1}"+passwordMarker)
}

// encoded takes out each run of base64 that has a secret in it.
func (s *scrubber) encoded(text string) string {
	return base64Run().ReplaceAllStringFunc(text, func(match string) string {
		m := base64Run().FindStringSubmatch(match)
		run := strings.NewReplacer(`\n`, "", "\n", "", "\r", "", "=", "", "-", "+", "_", "/").Replace(m[2])
		for start := range 4 { // the run may start with other text
			data, _ := base64.RawStdEncoding.DecodeString(run[start:]) // what comes before a fault is enough
			if decoded := string(data); s.plain("", decoded) != decoded {
				return m[1] + "[REDACTED:base64]"
			}
		}
		return match
	})
}
