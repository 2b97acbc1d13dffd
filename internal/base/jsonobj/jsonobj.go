// Package jsonobj reads the members of a JSON object whose shape nobody promises: the arguments
// that a model wrote and the results that a tool gave. A member of the wrong type reads as absent.
package jsonobj

import (
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Loose accepts what Python's json module writes and reads.
var Loose = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Member is a name and its value, undecoded.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Object is the members of an object, in order. It is nil for text that is no object.
type Object []Member

// Parse reads the object that the text starts with, and ignores what follows it.
// The values point into the text, and are checked only when they are decoded.
func Parse(text []byte) Object {
	if jsontext.Value(text).Kind() != '{' {
		return nil
	}
	object := make(Object, 0, 8)
	for rawName, value := range Items(text) {
		if value == nil {
			return nil
		}
		name, _ := Unquote(rawName)
		object = append(object, Member{name, value})
	}
	return object
}

// Get returns the last member of the name, as Python would, or nil.
func (o Object) Get(name string) jsontext.Value {
	for _, m := range slices.Backward(o) {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Text returns a string member. It is exact unless it held a lone surrogate or invalid UTF-8.
func (o Object) Text(name string) (text string, exact bool) { return Unquote(o.Get(name)) }

// String returns the first of the named members that is a string and not empty.
func (o Object) String(names ...string) string {
	for _, name := range names {
		if text, _ := o.Text(name); text != "" {
			return text
		}
	}
	return ""
}

// Int returns an integer member.
func (o Object) Int(name string) (int, bool) {
	n, err := strconv.Atoi(string(o.Get(name)))
	return n, err == nil
}

// Is reports whether a member is exactly the JSON text, such as true.
func (o Object) Is(name, literal string) bool { return string(o.Get(name)) == literal }

// Strings returns a member that is a list of strings.
func (o Object) Strings(name string) []string {
	var list []string
	if raw := o.Get(name); raw == nil || json.Unmarshal(raw, &list, Loose) != nil {
		return nil
	}
	return list
}

// Unquote decodes a JSON string, as Text does.
func Unquote(value jsontext.Value) (text string, exact bool) {
	if value.Kind() != '"' {
		return "", false
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var err error
	*buffer, err = jsontext.AppendUnquote((*buffer)[:0], value)
	return string(*buffer), err == nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Encode writes a value that always has a JSON form, such as one that was read from JSON. Names are sorted.
func Encode(value any) jsontext.Value {
	data, _ := json.Marshal(value, Loose, json.Deterministic(true))
	return data
}

// Join is the reverse of Parse. It keeps the members' order, and the spelling of their values.
func (o Object) Join() jsontext.Value {
	out := []byte{'{'}
	for i, member := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, member.Name) // it replaces what is not UTF-8
		out = append(append(out, ':'), member.Value...)
	}
	return append(out, '}')
}

// With returns a copy in which a member has this value. A new member comes last.
func (o Object) With(name string, value jsontext.Value) Object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name }); i >= 0 {
		o[i].Value = value
		return o
	}
	return append(o, Member{Name: name, Value: value})
}
