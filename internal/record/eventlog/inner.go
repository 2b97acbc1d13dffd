package eventlog

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
)

// Inner returns the calls that a call stands for. Hermes reaches its less used tools through one named tool_call,
// whose input lists them. Any other call stands for itself.
func (c *Call) Inner() []*Call {
	if c.Name != "tool_call" {
		return []*Call{c}
	}
	input := jsonobj.Parse(c.Input)
	entries := []jsontext.Value{c.Input}
	if list := unquoted(input.Get("calls")); list.Kind() == '{' {
		entries[0] = list
	} else if list.Kind() == '[' {
		entries = nil
		for _, entry := range jsonobj.Items(list) {
			entries = append(entries, entry)
		}
	}
	var inner []*Call
	for _, raw := range entries {
		entry := jsonobj.Parse(raw)
		call := &Call{
			ToolUseID: c.ToolUseID,
			Name:      strings.TrimSpace(entry.String("name")),
			Input:     unquoted(entry.Get("arguments")),
			Native:    c.Native,
		}
		if len(call.Input) == 0 || call.Input.Kind() == 'n' {
			call.Input = jsontext.Value("{}")
		}
		if call.Name == "" || call.Input.Kind() != '{' {
			return []*Call{c}
		}
		inner = append(inner, call)
	}
	if len(inner) == 0 {
		return []*Call{c}
	}
	return inner
}

// Unwrapped is the call as views show it: under its inner tool, or under the names of all if there are several.
func (c *Call) Unwrapped() *Call {
	inner := c.Inner()
	if len(inner) == 1 {
		return inner[0]
	}
	names := lists.Map(inner, func(call *Call) string { return call.Name })
	return &Call{ToolUseID: c.ToolUseID, Name: strings.Join(names, ", "), Input: c.Input, Native: c.Native}
}

// unquoted opens JSON that a model wrote inside a string.
func unquoted(value jsontext.Value) jsontext.Value {
	if value.Kind() != '"' {
		return value
	}
	text, _ := jsonobj.Unquote(value)
	if inside := jsontext.Value(strings.TrimSpace(text)); len(inside) == 0 || inside.IsValid() {
		return inside
	}
	return value
}
