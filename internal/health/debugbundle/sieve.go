package debugbundle

import (
	"fmt"
	"slices"
	"strings"
)

// gap stands for what was left out.
const gap = "…"

// A sieve keeps what is known to be safe of Hermes's messages.
type sieve struct {
	*source
	// used are the models, providers and platforms of the home.
	used    map[string]bool
	aliases map[string]string
}

func newSieve(s *source) *sieve { return &sieve{s, map[string]bool{}, map[string]string{}} }

// session returns a session's id, or a stand-in that is the same throughout the bundle.
func (s *sieve) session(id string) string {
	if id == "" || ownID().MatchString(id) {
		return id
	}
	if s.aliases[id] == "" {
		s.aliases[id] = fmt.Sprint("session-", len(s.aliases)+1)
	}
	return s.aliases[id]
}

// use keeps the name of a model, a provider or a platform, here and in the logs.
func (s *sieve) use(name string) string {
	public := name
	if m := ownedModel().FindStringSubmatch(name); m != nil && !strings.HasPrefix(name, "accounts/fireworks/") {
		public = strings.Join(m[1:], "")
	}
	if name != "" && !modelName().MatchString(public) {
		return gap
	}
	if public != name {
		return public + gap
	}
	s.used[name] = true
	return name
}

func (s *sieve) known(word string) bool {
	return s.names[word] || s.used[word] || wellKnown()[word] || plainWords()[strings.ToLower(word)]
}

// message sieves one line. Only of a fault is the free text searched for symptoms.
func (s *sieve) message(text string, fault bool) string {
	if text == "" {
		return ""
	}
	for _, t := range s.templates {
		values, ok := t.fit(text)
		// One that opens with a slot could otherwise find its text inside a quoted prompt.
		if !ok || len(t.pieces[0]) < 4 && strings.ContainsAny(values[0], `='"`) {
			continue
		}
		out, private := t.pieces[0], false
		for i, value := range values {
			label := ""
			if m := lastWord().FindStringSubmatch(t.pieces[i]); m != nil {
				label = m[1]
				private = personal().MatchString(m[1])
			}
			switch {
			case private && fault && i == len(values)-1 && strings.HasSuffix(t.pieces[i], ": ") && !strings.ContainsAny(value[:min(1, len(value))], `'"`):
				value = noted(symptom().FindAllString(value, 5)) // as a rule an error's text
			case private && !ownID().MatchString(value) && value != "" && value != "None" && value != "''":
				value = gap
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
	return s.unexplained(text, fault)
}

// safe judges a value by itself and by the word before it.
func (s *sieve) safe(label, value string) bool {
	if quantity().MatchString(value) {
		return len(value) <= 2 || measure().MatchString(label)
	}
	return value == "" || s.known(value) || ownID().MatchString(value) || label == "error_type" && exceptionName().FindString(value) == value
}

// unexplained keeps a message's first words for as long as they are plain ones, and clues to the rest.
func (s *sieve) unexplained(text string, fault bool) string {
	words, label := strings.Split(text, " "), ""
	for i, word := range words {
		bare := strings.Trim(word, ":,.()[]")
		if !s.safe(label, bare) && (len(bare) > 4 || !quantity().MatchString(bare)) || personal().MatchString(label) && !plainWords()[bare] {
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
func (s *sieve) clues(text string, fault bool) string {
	var clues []string
	for _, at := range namedValue().FindAllStringSubmatchIndex(text, 20) {
		name, value := text[at[2]:at[3]], text[at[4]:at[5]]
		if personal().MatchString(name) && name != "thread" { // which is Python's, and comes before an error's text
			text = text[:at[0]]
			break
		}
		if name != "thread" && !strings.ContainsAny(text[:at[1]], `'"`) && (s.known(name) || measure().MatchString(name) || name == "error_type") && s.safe(name, value) {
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
	return noted(clues)
}

func noted(clues []string) string {
	if len(clues) == 0 {
		return gap
	}
	return gap + "(" + strings.Join(slices.Compact(clues), "; ") + ")"
}
