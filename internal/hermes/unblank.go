package hermes

import (
	"slices"
	"strconv"
	"strings"
)

var markerPattern = lazyRegexp(`\[REDACTED:[^\]\n]*\]`)

// Fits reports whether blanked has markers, and is text with the secrets taken out.
func Fits(blanked, text string) bool {
	parts := markerPattern().Split(blanked, -1)
	if len(parts) < 2 || !strings.HasPrefix(text, parts[0]) {
		return false
	}
	text = text[len(parts[0]):]
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return text != parts[len(parts)-1] && strings.HasSuffix(text, parts[len(parts)-1])
}

var listItem = lazyRegexp(`^.*\[\d+\]\.`)

// byIdentity indexes values by their keys, with an item of a list known by its name or server and
// not by its position.
func byIdentity(text string) (identity func(key string) string, values map[string]string) {
	scalars, _ := Scalars(text) // a file that does not parse has none
	names := map[string]string{}
	for _, s := range scalars {
		if item := listItem().FindString(s.Key); item != "" && slices.Contains([]string{"name", "provider", "base_url"}, s.Key[len(item):]) {
			if _, ok := names[item]; !ok || s.Key[len(item):] == "name" {
				names[item] = item[:strings.LastIndex(item, "[")+1] + s.Value + "]."
			}
		}
	}
	identity = func(key string) string {
		if item := listItem().FindString(key); names[item] != "" {
			return names[item] + key[len(item):]
		}
		return key
	}
	values = map[string]string{}
	for _, s := range scalars {
		values[identity(s.Key)] = s.Value
	}
	return identity, values
}

// UnblankConfig makes a config.yaml with blanked secrets safe to use. Each takes local's value for
// the same setting. Failing that the setting is named, and emptied if it is nothing but the secret,
// so that Hermes looks for the key elsewhere.
func UnblankConfig(incoming, local string) (text string, missing []string, err error) {
	identity, _ := byIdentity(incoming)
	_, ours := byIdentity(Decode(local))
	text, err = ReplaceScalars(incoming, func(s Scalar) string {
		if !strings.Contains(s.Value, redacted) {
			return ""
		} else if value := ours[identity(s.Key)]; value != "" && !strings.Contains(value, redacted) {
			return strconv.Quote(value)
		}
		if missing = append(missing, s.Key); markerPattern().FindString(s.Value) == s.Value {
			return "''"
		}
		return ""
	})
	return text, missing, err
}
