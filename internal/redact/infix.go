package redact

import (
	"slices"
	"strings"
)

// An infix is a shape that has no fixed beginning, and is known by one byte inside it.
type infix struct {
	label string
	sign  byte
	match func(s string, sign int) hit
}

var infixes = [...]infix{
	{"telegram-token", ':', matchTelegram},
	{"telegram-token", '%', matchTelegram},
	{"discord-token", '.', matchDiscord},
	{"zhipu-key", '.', matchZhipu},
	{labelAssignment, '=', matchShortAssignment},
	{labelAssignment, ':', matchShortAssignment},
}

func findInfixes(s string, found []span) []span {
	for i, shape := range infixes {
		for at := 0; at < len(s); {
			n := strings.IndexByte(s[at:], shape.sign)
			if n < 0 {
				break
			}
			h := shape.match(s, at+n)
			if h.start < h.end {
				found = append(found, span{start: h.start, end: h.end, lead: h.start, label: shape.label, rank: maxShapes + i})
			}
			at = max(at+n+1, h.end, h.resume)
		}
	}
	return found
}

// runBefore returns the start of the run of class c that ends at i, looking back at most limit bytes.
func runBefore(s string, i, limit int, c class) int {
	for floor := max(0, i-limit); i > floor && is(s[i-1], c); {
		i--
	}
	return i
}

// matchTelegram takes what follows a bot's number, which is public, also inside the address of its API.
// There the colon between the two may be encoded as %3A.
func matchTelegram(s string, colon int) hit {
	const idDigits = 8
	key := colon + 1
	if hasAt(s, colon, "%3A") || hasAt(s, colon, "%3a") {
		key = colon + len("%3A")
	} else if s[colon] != ':' {
		return hit{}
	}
	if colon-runBefore(s, colon, idDigits, digit) < idDigits || !hasRun(s, key, 30, word) {
		return hit{}
	}
	return hit{start: key, end: run(s, key, word)}
}

// matchDiscord takes a bot's token: its encoded number, six bytes of time, and a signature.
func matchDiscord(s string, dot int) hit {
	signature := dot + len(".123456.")
	if !hasAt(s, signature-1, ".") || !hasRun(s, dot+1, 6, word) || !hasRun(s, signature, 27, word) {
		return hit{}
	}
	for start := runBefore(s, dot, 28, alnum); start <= dot-23; start++ {
		if strings.IndexByte("MNO", s[start]) >= 0 && atWordStart(s, start) {
			return hit{start: start, end: run(s, signature, word)}
		}
	}
	return hit{}
}

func matchZhipu(s string, dot int) hit {
	const idLength = 32
	start := runBefore(s, dot, idLength, hexDigit)
	if dot-start < idLength || !atWordStart(s, start) || !hasRun(s, dot+1, 16, alnum) {
		return hit{}
	}
	return hit{start: start, end: run(s, dot+1, alnum)}
}

var (
	// shortNames end the names that matchShortAssignment considers.
	shortNames = []string{
		"key", "pass", "pw", "token", "secret", "password", "passwd", "credential", "credentials", "auth", "bearer", "jwt",
	}
	// wholeNames hold a secret although their last word does not say so.
	wholeNames = []string{"secret_value", "secret_input", "key_material"}
	// queryNames hold a secret only in the query of an address.
	queryNames = []string{"key", "code", "session", "sig", "signature", "x-amz-signature", "x-goog-signature"}
)

// matchShortAssignment takes the assigned values that matchAssignment leaves: shorter ones, those with other
// characters, and those under more names. Since such text is often code, the value must also look like a secret.
func matchShortAssignment(s string, sign int) hit {
	name, nameStart := nameBefore(s, sign)
	inQuery := s[sign] == '=' && nameStart > 0 && strings.IndexByte("?&;#", s[nameStart-1]) >= 0
	onlyInQuery := inQuery && hasFolded(queryNames, name)
	if !onlyInQuery && !mayNameASecret(name) {
		return hit{}
	}
	opening := skipBlanks(s, sign+1)
	start := skipQuote(s, opening)
	if start == len(s) || is(s[start], valueEnd) || strings.IndexByte("$/~%*.=:-+", s[start]) >= 0 {
		return hit{}
	}
	end := runUntil(s, start, valueEnd)
	value, miss := s[start:end], hit{resume: end}
	isSpacedAssignment := s[sign] == '=' && opening > sign+1 && start == opening // name = unquoted
	isCode := isSpacedAssignment || hasAt(s, end, "(") || hasAt(s, end, "[") || hasAt(s, end, "{")
	takenAlready := endsInAssignedName(name) && hasRun(s, start, minAssignedValue, valueChar)
	if isCode || takenAlready || len(value) < edgeBytes || isPlaceholder(value) || strings.Contains(value, "://") {
		return miss
	}
	if !onlyInQuery && !namesASecret(name) {
		return hit{}
	}
	isVariable := s[sign] == '=' && opening == sign+1 && name == strings.ToUpper(name)
	isQuotedPassword := start > opening && skipQuote(s, end) > end && strings.Contains(strings.ToLower(name), "passw")
	isNumber := strings.Trim(value, "0123456789.") == ""
	isName := readsLikeAName(value) && !strings.Contains(strings.ToLower(name), "pass")
	switch {
	case onlyInQuery && len(value) < minAssignedValue:
		return miss
	case inQuery && len(value) >= minPlainLength:
	case (isVariable || isQuotedPassword) && longEnough(value) && !isNumber:
	case len(value) < minPlainLength || !mixesLettersAndDigits(value) || isName:
		return miss
	}
	return hit{start: start, end: end}
}

// nameBefore returns the name, quoted or not, that stands before a sign.
func nameBefore(s string, sign int) (name string, start int) {
	const longestName = 64
	end := sign
	if hasAt(s, end-1, " ") {
		end--
	}
	if hasAt(s, end-1, `"`) || hasAt(s, end-1, "'") {
		end = runBefore(s, end-1, longestName, backslash)
	}
	start = runBefore(s, end, longestName, word)
	if start < end && hasAt(s, start-1, `\`) { // the letter of an escape such as \n
		start++
	}
	return s[start:end], start
}

// mayNameASecret is a quick look that spares most names namesASecret.
func mayNameASecret(name string) bool {
	return slices.ContainsFunc(shortNames, func(ending string) bool { return endsIn(name, ending) }) ||
		hasFolded(wholeNames, name)
}

func endsIn(name, ending string) bool {
	return len(name) >= len(ending) && foldedAt(name, len(name)-len(ending), ending)
}

func namesASecret(name string) bool {
	// Most other names that end in "key" are those of a map's keys.
	plainKey := endsIn(name, "key") && name != strings.ToUpper(name) && !endsInAssignedName(name) && !isKindOfKey(name)
	return SecretName(name) && !plainKey || hasFolded(wholeNames, name)
}

func isKindOfKey(name string) bool {
	return slices.ContainsFunc(nameWords(name), func(w string) bool {
		return slices.Contains([]string{"private", "access", "auth", "signing", "encryption", "master", "license"}, w)
	})
}

func hasFolded(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return len(n) == len(name) && strings.EqualFold(n, name) })
}

func mixesLettersAndDigits(text string) bool {
	return strings.ContainsAny(text, "0123456789") && strings.ToLower(text) != strings.ToUpper(text)
}

// isOneWord reports whether a text could be a word of a sentence.
func isOneWord(text string) bool {
	return len(text) < minAssignedValue && strings.Trim(text[1:], "abcdefghijklmnopqrstuvwxyz.") == ""
}

func isPlaceholder(value string) bool {
	value = strings.ToLower(value)
	return slices.ContainsFunc([]string{"your", "example", "xxxx", "...", "***", "changeme", "placeholder", "redacted"},
		func(part string) bool { return strings.Contains(value, part) })
}
