package compress

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
)

// Message is a message in OpenAI's chat format. Members that herma does not know pass through.
type Message struct {
	Role   string
	Text   string
	Calls  []Call
	CallID string // of the call that it answers
	Tokens int

	members jsonobj.Object
}

// Call is a tool call. Arguments is text, which should be JSON.
type Call struct{ ID, Name, Arguments string }

// Say makes a message of text alone.
func Say(role, text string) Message {
	return messageOf(jsonobj.Object{
		{Name: "role", Value: jsonobj.Encode(role)},
		{Name: "content", Value: jsonobj.Encode(text)},
	})
}

// with sets a member.
func (m Message) with(name string, value any) Message {
	members := slices.DeleteFunc(slices.Clone(m.members), func(member jsonobj.Member) bool { return member.Name == name })
	return messageOf(append(members, jsonobj.Member{Name: name, Value: jsonobj.Encode(value)}))
}

func (m Message) withCalls(calls []Call) Message {
	return m.with("tool_calls", lists.Map(calls, func(c Call) map[string]any {
		function := map[string]string{"name": c.Name, "arguments": c.Arguments}
		return map[string]any{"id": c.ID, "type": "function", "function": function}
	}))
}

// imageTokens is what Hermes counts for an image, whatever its size.
const imageTokens = 1500

func messageOf(members jsonobj.Object) Message {
	// Hermes would take a copy that has this mark for one that it has saved already.
	members = slices.DeleteFunc(members, func(member jsonobj.Member) bool { return member.Name == "_db_persisted" })
	m := Message{
		Role:    members.String("role"),
		Text:    members.String("content"),
		CallID:  members.String("tool_call_id"),
		Tokens:  4,
		members: members,
	}
	if content := members.Get("content"); content.Kind() == '[' {
		var texts []string
		for _, raw := range jsonobj.Items(content) {
			text, _ := jsonobj.Unquote(raw)
			if part := jsonobj.Parse(raw); strings.Contains(part.String("type"), "image") {
				text = "[image]"
				m.Tokens += imageTokens
			} else if part != nil {
				text = part.String("text")
			}
			texts = append(texts, text)
		}
		m.Text = strings.Join(texts, "\n")
	} else if content.Kind() == '{' {
		m.Text = string(content)
	}
	if calls := members.Get("tool_calls"); calls.Kind() == '[' {
		for _, raw := range jsonobj.Items(calls) {
			item := jsonobj.Parse(raw)
			function := jsonobj.Parse(item.Get("function"))
			arguments, _ := function.Text("arguments")
			if function.Get("arguments").Kind() == '{' {
				arguments = string(function.Get("arguments"))
			}
			m.Calls = append(m.Calls, Call{ID: item.String("id", "call_id"), Name: function.String("name"), Arguments: arguments})
			m.Tokens += 12 + Tokens(arguments) + Tokens(function.String("name"))
		}
	}
	// Hermes sends api_content in place of content, and the reasoning once.
	m.Tokens += max(Tokens(m.Text), Tokens(members.String("api_content"))) +
		Tokens(members.String("reasoning_content", "reasoning"))
	return m
}

// Tokens estimates: four characters of ASCII make a token, as do two of Cyrillic or one of Chinese.
func Tokens(text string) int {
	quarters := 0
	for _, r := range text {
		quarters += min(1<<(utf8.RuneLen(r)-1), 4)
	}
	return (quarters + 3) / 4
}

// Size estimates a list's tokens.
func Size(messages []Message) (tokens int) {
	for _, m := range messages {
		tokens += m.Tokens
	}
	return tokens
}

// UnmarshalJSON reads any object.
func (m *Message) UnmarshalJSON(data []byte) error {
	members := jsonobj.Parse(slices.Clone(data))
	if members == nil {
		return errors.New("a message must be an object")
	}
	*m = messageOf(members)
	return nil
}

// MarshalJSON writes the members in the order in which they came.
func (m Message) MarshalJSON() ([]byte, error) {
	return m.members.Join(), nil
}

func (m Message) isSystem() bool { return m.Role == "system" || m.Role == "developer" }

// Check reports the first thing for which a provider would refuse the list.
func Check(messages []Message) error {
	if !slices.ContainsFunc(messages, func(m Message) bool { return m.Role == "user" }) {
		return errors.New("there is no message of the user")
	}
	var waiting []Call
	for i, m := range messages {
		answered := slices.IndexFunc(waiting, func(c Call) bool { return c.ID == m.CallID })
		content := m.members.Get("content")
		hasContent := strings.ContainsRune(`"[{`, rune(content.Kind()))
		isBareReply := m.Role == "assistant" && (content == nil || content.Kind() == 'n')
		switch {
		case !m.isSystem() && !slices.Contains([]string{"user", "assistant", "tool"}, m.Role):
			return fmt.Errorf("message %d has the role %.20q", i+1, m.Role)
		case !hasContent && !isBareReply:
			return fmt.Errorf("message %d has no content", i+1)
		case len(m.Calls) > 0 && m.Role != "assistant",
			slices.ContainsFunc(m.Calls, func(c Call) bool { return c.ID == "" || c.Name == "" }):
			return fmt.Errorf("message %d has a malformed call", i+1)
		case m.Role == "tool" && answered < 0:
			return fmt.Errorf("message %d is the result of no call", i+1)
		case m.Role == "tool":
			waiting = slices.Delete(waiting, answered, answered+1)
		case len(waiting) > 0:
			return fmt.Errorf("message %d comes before the result of the call %.40q", i+1, waiting[0].ID)
		default:
			waiting = slices.Clone(m.Calls)
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("the call %.40q has no result", waiting[0].ID)
	}
	return nil
}
