package debugbundle

import (
	"fmt"
	"slices"
	"strings"
)

// omitted stands for what was left out.
const omitted = "…"

// An allowlist keeps what is known to be safe of Hermes's messages.
type allowlist struct {
	*source
	// used are the models, providers and platforms of the home.
	used    map[string]bool
	aliases map[string]string
}

func newAllowlist(s *source) *allowlist {
	return &allowlist{source: s, used: map[string]bool{}, aliases: map[string]string{}}
}

// session returns a session's id, or a stand-in that is the same throughout the bundle.
func (s *allowlist) session(id string) string {
	if id == "" || ownID().MatchString(id) {
		return id
	}
	if s.aliases[id] == "" {
		s.aliases[id] = fmt.Sprint("session-", len(s.aliases)+1)
	}
	return s.aliases[id]
}

// use keeps the name of a model, a provider or a platform, here and in the logs.
func (s *allowlist) use(name string) string {
	public := name
	if m := ownedModel().FindStringSubmatch(name); m != nil && !strings.HasPrefix(name, "accounts/fireworks/") {
		public = strings.Join(m[1:], "")
	}
	if name != "" && !modelName().MatchString(public) {
		return omitted
	}
	if public != name {
		return public + omitted
	}
	s.used[name] = true
	return name
}

func (s *allowlist) known(word string) bool {
	return s.names[word] || s.used[word] || wellKnown()[word] || plainWords()[strings.ToLower(word)]
}

// message keeps what is safe of one line. Only of a fault is the free text searched for symptoms.
func (s *allowlist) message(text string, fault bool) string {
	if text == "" {
		return ""
	}
	for _, t := range s.templates {
		values, ok := t.fit(text)
		// One that opens with a slot could otherwise find its text inside a quoted prompt.
		if !ok || len(t.pieces[0]) < 4 && strings.ContainsAny(values[0], `='"`) {
			continue
		}
		return s.refill(t, values, fault)
	}
	return s.unexplained(text, fault)
}

// refill writes a message again from its template, with what is safe of the values in its slots.
func (s *allowlist) refill(t template, values []string, fault bool) string {
	out, private := t.pieces[0], false
	for i, value := range values {
		label := ""
		if m := lastWord().FindStringSubmatch(t.pieces[i]); m != nil {
			label = m[1]
			private = personal().MatchString(label)
		}
		isQuoted := strings.HasPrefix(value, "'") || strings.HasPrefix(value, `"`)
		isErrorText := fault && i == len(values)-1 && strings.HasSuffix(t.pieces[i], ": ") && !isQuoted
		isAbsent := value == "" || value == "None" || value == "''"
		switch {
		case private && isErrorText:
			value = omittedWith(symptom().FindAllString(value, 5))
		case private && !isAbsent && !ownID().MatchString(value):
			value = omitted
		case t.numeric[i] && quantity().MatchString(value):
		case i == 0 && out == "" && !s.safe(label, value):
			value = s.unexplained(value, fault)
		case !private && !s.safe(label, value):
			value = s.clues(value, fault)
		}
		out += value + t.pieces[i+1]
	}
	return out
}

// safe judges a value by itself and by the word before it.
func (s *allowlist) safe(label, value string) bool {
	if quantity().MatchString(value) {
		return len(value) <= 2 || measure().MatchString(label)
	}
	isException := label == "error_type" && exceptionName().FindString(value) == value
	return value == "" || s.known(value) || ownID().MatchString(value) || isException
}

// unexplained keeps a message's first words for as long as they are plain ones, and clues to the rest.
func (s *allowlist) unexplained(text string, fault bool) string {
	words, label := strings.Split(text, " "), ""
	for i, word := range words {
		bare := strings.Trim(word, ":,.()[]")
		isSafe := s.safe(label, bare) || len(bare) <= 4 && quantity().MatchString(bare)
		isPersonal := personal().MatchString(label) && !plainWords()[bare]
		if !isSafe || isPersonal {
			// A symptom that starts with plain words stays in one piece.
			for _, at := range symptom().FindAllStringIndex(text, 20) {
				if cut := len(strings.Join(words[:i], " ")); fault && at[0] < cut && cut < at[1] {
					i = strings.Count(text[:at[0]], " ")
				}
			}
			return strings.Join(append(words[:i:i], s.clues(strings.Join(words[i:], " "), fault)), " ")
		}
		label = bare
	}
	return text
}

// clues stands for free text. It has the text's safe NAME=VALUE pairs, up to the first that is
// personal or quoted, and for a fault its symptoms.
func (s *allowlist) clues(text string, fault bool) string {
	var clues []string
	for _, at := range namedValue().FindAllStringSubmatchIndex(text, 20) {
		name, value := text[at[2]:at[3]], text[at[4]:at[5]]
		if personal().MatchString(name) && name != "thread" { // which is Python's, and comes before an error's text
			text = text[:at[0]]
			break
		}
		isKnownName := name != "thread" && (s.known(name) || measure().MatchString(name) || name == "error_type")
		mayBeQuoted := strings.ContainsAny(text[:at[1]], `'"`)
		if isKnownName && !mayBeQuoted && s.safe(name, value) {
			clues = append(clues, name+"="+value)
		}
	}
	if fault {
		clues = append(clues, symptom().FindAllString(text, 5)...)
		for _, name := range exceptionName().FindAllString(text, 5) {
			if s.known(name) && !slices.Contains(clues, "error_type="+name) {
				clues = append(clues, name)
			}
		}
	}
	return omittedWith(clues)
}

// omittedWith stands for text that was left out, and gives the clues to it.
func omittedWith(clues []string) string {
	if len(clues) == 0 {
		return omitted
	}
	return omitted + "(" + strings.Join(slices.Compact(clues), "; ") + ")"
}
