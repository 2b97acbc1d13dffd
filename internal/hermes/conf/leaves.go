package conf

import "strings"

// Leaves returns each value that is set below a setting, by its names and positions joined with dots.
func (s Setting) Leaves() map[string]string {
	values := map[string]string{}
	if s.IsSet() {
		for place, value := range leaves(map[string]string{}, "", s.node) {
			values[strings.ReplaceAll(strings.TrimPrefix(place, "\x00"), "\x00", ".")] = value
		}
	}
	return values
}
