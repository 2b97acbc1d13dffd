package convert

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

// unmapped counts something that no event can hold, and notes its shape for a bug report.
func (c *converter) unmapped(kind string, value []byte) {
	c.skip(kind)
	c.out.Shapes[kind+" "+shape(value, 3)]++
}

var plainWord = lazy.Regexp(`^[a-z_]{1,32}[0-9]{0,2}$`)

// word returns a name that a program chose, and hides one that may be content.
func word(name string) string {
	if plainWord().MatchString(name) {
		return name
	}
	return "other"
}

// shape describes a value by its keys and types alone.
func shape(value jsontext.Value, depth int) string {
	if !value.IsValid(jsonobj.Loose) {
		return "text"
	}
	var parts []string
	var list []jsontext.Value
	switch kind := value.Kind(); {
	case kind == '{' && depth > 0:
		for _, member := range jsonobj.Parse(value) {
			parts = append(parts, word(member.Name)+": "+shape(member.Value, depth-1))
		}
		return "{" + strings.Join(lists.Distinct(parts), ", ") + "}"
	case kind == '[' && depth > 0 && json.Unmarshal(value, &list, jsonobj.Loose) == nil && len(list) > 0:
		return "[" + shape(list[0], depth-1) + "]"
	default:
		return kindNames[kind]
	}
}

var kindNames = [...]string{
	'{': "object", '[': "list", '"': "string", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null",
}
