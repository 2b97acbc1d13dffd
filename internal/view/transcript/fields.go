package transcript

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/words"
)

// Field is an argument of a call or a member of its result. Text that is no JSON object has no name.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// fields lays out the JSON object that a text starts with, and whatever follows it.
func (r *budget) fields(text string) []Field {
	var fields []Field
	for _, field := range members(text) {
		if !r.part() {
			break
		}
		fields = append(fields, Field{words.Clip(field.Name, labelWidth), r.text(field.Value)})
	}
	return fields
}

// member returns one member of the JSON object that a text starts with.
func member(text, name string) string {
	for _, field := range members(text) {
		if field.Name == name {
			return field.Value
		}
	}
	return ""
}

// members gives strings unescaped and other values as JSON. It leaves out those that are null.
func members(text string) []Field {
	if text == "" {
		return nil
	}
	plain := []Field{{Value: text}}
	dec := jsontext.NewDecoder(strings.NewReader(text), jsonobj.Loose)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return plain
	}
	var fields []Field
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return plain
		}
		if token.Kind() == '}' {
			break
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return plain
		}
		if value.Kind() != 'n' {
			fields = append(fields, Field{name, readable(value)})
		}
	}
	if rest := strings.TrimSpace(text[dec.InputOffset():]); rest != "" {
		fields = append(fields, Field{Value: rest})
	}
	return fields
}

func readable(value jsontext.Value) string {
	// Indenting can square the size of a deeply nested value, so a long one stays as it is.
	const shortest, longest = 80, 4 << 10
	if value.Kind() == '"' {
		text, _ := jsonobj.Unquote(value) // a lone surrogate becomes U+FFFD
		return text
	}
	if len(value) > shortest && len(value) < longest {
		value = value.Clone()
		_ = value.Indent(jsonobj.Loose, jsontext.WithIndent("  ")) // the decoder found it valid
	}
	return string(value)
}
