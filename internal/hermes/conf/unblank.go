package conf

import (
	"slices"
	"strconv"
	"strings"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

var markerPattern = lazy.Regexp(`\[REDACTED:[^\]\n]*\]`)

// Fits reports whether blanked has markers, and is text with the secrets taken out.
func Fits(blanked, text string) bool {
	parts := markerPattern().Split(blanked, -1)
	if len(parts) < 2 || !strings.HasPrefix(text, parts[0]) {
		return false
	}
	text = text[len(parts[0]):]
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, text, found = strings.Cut(text, part)
		if !found {
			return false
		}
	}
	return text != parts[len(parts)-1] && strings.HasSuffix(text, parts[len(parts)-1])
}

var listItem = lazy.Regexp(`^.*\[\d+\]\.`)

// A configIndex finds values by their keys, with an item of a list known by its name or server and
// not by its position.
type configIndex struct {
	scalars       []Scalar
	names, values map[string]string
}

func indexConfig(text string) configIndex {
	x := configIndex{names: map[string]string{}, values: map[string]string{}}
	x.scalars, _ = allScalars(Decode(text)) // a file that does not parse has none
	for _, s := range x.scalars {
		if item := listItem().FindString(s.Key); item != "" && s.Value != "" &&
			slices.Contains([]string{"name", "provider", "base_url"}, s.Key[len(item):]) {
			if _, ok := x.names[item]; !ok || s.Key[len(item):] == "name" {
				x.names[item] = item[:strings.LastIndex(item, "[")+1] + s.Value + "]."
			}
		}
	}
	for _, s := range x.scalars {
		x.values[x.identity(s.Key)] = s.Value
	}
	return x
}

func (x configIndex) identity(key string) string {
	if item := listItem().FindString(key); x.names[item] != "" {
		return x.names[item] + key[len(item):]
	}
	return key
}

// sameEndpoint reports whether the settings around a key name the server that they name in other.
func (x configIndex) sameEndpoint(key string, other configIndex) bool {
	for end := range len(key) {
		if end == 0 && strings.Contains(key, ".") || end > 0 && key[end-1] != '.' {
			continue
		}
		for _, name := range []string{"provider", "base_url", "url", "command"} {
			at := x.identity(key[:end] + name)
			a, b := strings.TrimRight(x.values[at], "/"), strings.TrimRight(other.values[at], "/")
			// An address that is left out is the provider's own. A blanked one gives way to other's.
			unsaid := (a == "" || b == "") && !strings.HasSuffix(name, "url")
			if a != b && !unsaid && (b == "" || !strings.Contains(a, markerStart)) {
				return false
			}
		}
	}
	return true
}

// counterpart returns the value that other has for one of x's settings, if it is for the same server.
func (x configIndex) counterpart(s Scalar, other configIndex) string {
	if !x.sameEndpoint(s.Key, other) {
		return ""
	}
	if !strings.HasSuffix(s.Key, "]") {
		return other.values[x.identity(s.Key)]
	}
	// Arguments move, so one is known by its flag and by how it starts.
	list := func(key string) string { return key[:strings.LastIndex(key, "[")+1] }
	best, bestRank := "", 0
	for _, o := range other.scalars {
		if o.Flag != s.Flag || !strings.HasSuffix(o.Key, "]") || list(other.identity(o.Key)) != list(x.identity(s.Key)) {
			continue
		}
		rank := argumentRank(s, o, other.identity(o.Key) == x.identity(s.Key))
		if rank > bestRank {
			best, bestRank = o.Value, rank
		}
	}
	return best
}

// argumentRank says how surely the argument local is the one that blanked was made from. 0 rules it out.
func argumentRank(blanked, local Scalar, samePosition bool) (rank int) {
	if samePosition {
		rank = 1
	}
	isAllSecret := blanked.Value == "" || isMarker(blanked.Value)
	lead := strings.TrimSuffix(blanked.Value[:strings.IndexAny(blanked.Value, "=:[")+1], "[")
	switch {
	case isAllSecret && blanked.Flag != "", !isAllSecret && Fits(blanked.Value, local.Value):
		return rank + 4
	case HoldsSecret(local.Name(), local.Value) && (isAllSecret || strings.HasPrefix(local.Value, lead)):
		return rank + 2
	case isAllSecret:
		return rank
	}
	return 0
}

func isMarker(value string) bool { return value != "" && markerPattern().FindString(value) == value }

// UnblankConfig makes a config.yaml with blanked secrets safe to use. Each takes local's value for
// the same setting of the same server. Failing that it is emptied if it is nothing but the secret,
// so that Hermes looks for the key elsewhere. Kept names the settings whose local value differs in
// more than the secret.
func UnblankConfig(incoming, local string) (text string, kept []string, err error) {
	theirs, ours := indexConfig(incoming), indexConfig(local)
	text, err = ReplaceScalars(incoming, func(s Scalar) string {
		if !strings.Contains(s.Value, markerStart) {
			return ""
		}
		if value := theirs.counterpart(s, ours); value != "" && !strings.Contains(value, markerStart) {
			if !Fits(s.Value, value) {
				kept = append(kept, s.Key)
			}
			return strconv.Quote(value)
		}
		if isMarker(s.Value) {
			return "''"
		}
		return ""
	})
	if commented := unblankComments(text, local); slices.EqualFunc(indexConfig(commented).scalars, indexConfig(text).scalars,
		func(a, b Scalar) bool { return a.Value == b.Value }) { // a # may be part of a value
		text = commented
	}
	return text, kept, err
}

var commentPattern = lazy.Regexp(`(?m)(?:^\x{feff}?|[ \t])#[^\r\n]*`)

// unblankComments gives each blanked comment the text of the local one that it was made from.
func unblankComments(text, local string) string {
	ours := commentPattern().FindAllString(Decode(local), -1)
	return commentPattern().ReplaceAllStringFunc(text, func(comment string) string {
		before, words, _ := strings.Cut(comment, "#")
		for i, own := range ours {
			_, own, _ = strings.Cut(own, "#")
			if Fits(words, own) {
				ours = slices.Delete(ours, i, i+1)
				return before + "#" + own
			}
		}
		return comment
	})
}

// BlankSettings names the settings of a config.yaml that still lack a secret: those with a marker,
// and the empty ones for which the backup's file has a secret or a marker.
func BlankSettings(text, backup string) (keys []string) {
	ours, theirs := indexConfig(text), indexConfig(backup)
	for _, s := range ours.scalars {
		if s.Value == "" {
			if value := ours.counterpart(s, theirs); strings.Contains(value, markerStart) || HoldsSecret(s.Name(), value) {
				keys = append(keys, s.Key)
			}
		} else if strings.Contains(s.Value, markerStart) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// Markers returns the names of the secrets that were taken out of a text.
func Markers(text string) []string {
	return lists.Map(markerPattern().FindAllString(text, -1), func(marker string) string {
		return marker[len(markerStart) : len(marker)-1]
	})
}

func sameOrFits(blanked, text string) bool { return blanked == text || Fits(blanked, text) }
