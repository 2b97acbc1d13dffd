package compress

import (
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"

	"herma/internal/base/lists"
)

var commonWords = sync.OnceValue(func() map[string]bool {
	const list = "a about all also an and any are as at be but by can did do does for from had has have how i if in is " +
		"it its just me my no not now of on or our please should so that the their then there these they this to us " +
		"was we were what when which why will with would you your"
	return lists.Set(strings.Fields(list))
})

// termsOf lists the distinct words of a text, in lower case and without English endings. A script
// without spaces gives its pairs of characters.
func termsOf(text string) (terms []string) {
	unspaced := func(r rune) bool {
		return r > 0xdff && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
	}
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), separates) {
		for part := range strings.FieldsFuncSeq(word, unspaced) {
			if !commonWords()[part] {
				terms = append(terms, stem(part))
			}
		}
		if !strings.ContainsFunc(word, unspaced) {
			continue
		}
		for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return !unspaced(r) }) {
			for runes, i := []rune(part), 0; i < max(len(runes)-1, 1); i++ {
				terms = append(terms, string(runes[i:min(i+2, len(runes))]))
			}
		}
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

func stem(word string) string {
	for _, endings := range [][]string{{"ies", "es", "s"}, {"ing", "ed", "ion", "ment", "e", "y"}} {
		for _, ending := range endings {
			rest, ok := strings.CutSuffix(word, ending)
			if ok && len(rest) > 2 && (ending != "s" || !strings.HasSuffix(rest, "s")) {
				word = rest
				break
			}
		}
	}
	return word
}

// A passage is a line or a sentence.
type passage struct {
	unit          int
	speaker, text string
	terms         []string
	// match is the share of the topic that it names, from 0 to 1, each word counting by its rarity.
	match float64
	// novelty is how much it says that the rest of the conversation does not, for each token.
	novelty float64
}

const longestPassage = 400

// sentences splits a text at its lines, and a long line at its sentences or else at its spaces.
func sentences(text string) (parts []string) {
	for line := range strings.Lines(text) {
		for line = strings.TrimSpace(line); line != ""; {
			end := len(line)
			if end > longestPassage/2 {
				start := line[:min(end, longestPassage)]
				for _, stop := range []string{". ", "? ", "! ", "。"} {
					if i := strings.Index(start, stop); i > 0 {
						end = min(end, i+len(stop))
					}
				}
				if end > longestPassage {
					end = max(strings.LastIndexByte(start, ' '), 0)
				}
				if end == 0 {
					end = max(len(strings.ToValidUTF8(start, "")), 1)
				}
			}
			parts = append(parts, strings.TrimSpace(line[:end]))
			line = strings.TrimSpace(line[end:])
		}
	}
	return parts
}

// passagesOf splits the units up, and measures each passage against the topic.
func passagesOf(units []*unit, topic string) (passages []passage) {
	unitsWith, lastSeen := map[string]int{}, map[string]int{}
	for i, u := range units {
		for _, t := range u.texts {
			for _, sentence := range sentences(t.body) {
				p := passage{unit: i, speaker: t.speaker, text: sentence, terms: termsOf(sentence)}
				for _, term := range p.terms {
					if lastSeen[term] != i+1 {
						unitsWith[term]++
						lastSeen[term] = i + 1
					}
				}
				passages = append(passages, p)
			}
		}
	}
	rarity := func(term string) float64 {
		return math.Log((float64(len(units)) + 1) / (float64(unitsWith[term]) + 0.5))
	}
	wanted, whole := map[string]float64{}, 0.0
	for _, term := range termsOf(topic) {
		if unitsWith[term] > 0 {
			wanted[term] = rarity(term)
			whole += rarity(term)
		}
	}
	for i := range passages {
		p := &passages[i]
		for _, term := range p.terms {
			if weight, ok := wanted[term]; ok {
				p.match += weight / whole
			}
			// Counters and hashes are always rare, and say little.
			if weight := rarity(term); strings.ContainsFunc(term, unicode.IsDigit) {
				p.novelty += weight / 4
			} else {
				p.novelty += weight
			}
		}
		p.novelty /= float64(Tokens(p.text) + 8)
	}
	return passages
}
