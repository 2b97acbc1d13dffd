package compress

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
)

// shortestCut is the least, in bytes, to which a text is cut. It leaves the start by which the
// record and recall know a call.
const shortestCut = 280

// cutTo returns the unit's messages with no text longer than so many bytes, and without their
// images and reasoning.
func (u *unit) cutTo(most int) []Message {
	messages := make([]Message, len(u.messages))
	for i, m := range u.messages {
		bare := slices.DeleteFunc(slices.Clone(m.members), func(member jsonobj.Member) bool {
			return !slices.Contains([]string{"role", "name", "tool_name", "tool_call_id", "tool_calls"}, member.Name)
		})
		messages[i] = messageOf(bare).with("content", u.shorten(m.Text, most))
		calls := slices.Clone(m.Calls)
		for i := range calls {
			calls[i].Arguments = u.shortenArguments(calls[i].Arguments, most)
		}
		if !slices.Equal(calls, m.Calls) {
			messages[i] = messages[i].withCalls(calls)
		}
	}
	return messages
}

// shorten keeps the start and the end.
func (u *unit) shorten(text string, most int) string {
	size, _ := eventlog.CutFrom(text)
	mark := eventlog.CutMark(cmp.Or(size, len(strings.TrimSpace(text))), u.ref)
	if len(text) <= most+len(mark) {
		return text
	}
	text = strings.TrimSuffix(text, mark)
	return strings.ToValidUTF8(text[:most*2/3], "") + "\n[…]\n" + strings.ToValidUTF8(text[len(text)-most/3:], "") + mark
}

// shortenArguments leaves an object of the same members.
func (u *unit) shortenArguments(arguments string, most int) string {
	members := jsonobj.Parse([]byte(arguments))
	if len(arguments) <= most {
		return arguments
	}
	if members == nil {
		return string(jsonobj.Encode(map[string]string{"raw": u.shorten(arguments, most)}))
	}
	for i, member := range members {
		whole, _ := jsonobj.Unquote(member.Value)
		whole = cmp.Or(whole, string(member.Value))
		if u.shorten(whole, most) != whole {
			members[i].Value = jsonobj.Encode(u.shorten(whole, most))
		}
	}
	return string(members.Join())
}

// squeeze cuts the longest texts of the units until they take no more than so many tokens, or as
// few as they can, and returns what they take.
func squeeze(units []*unit, room int) (tokens int) {
	size := func(most int, apply bool) (tokens int) {
		for _, u := range units {
			messages := u.messages
			if u.tokens > most/4 && !u.isSystem() {
				if shorter := u.cutTo(most); Size(shorter) < u.tokens {
					messages = shorter
				}
			}
			tokens += Size(messages)
			if apply {
				u.cut = u.cut || Size(messages) < u.tokens
				u.messages = messages
				u.tokens = Size(messages)
			}
		}
		return tokens
	}
	for _, u := range units {
		tokens += u.tokens
	}
	if tokens <= room {
		return tokens
	}
	over := sort.Search(max(4*room, 0), func(most int) bool { return size(shortestCut+most, false) > room })
	return size(shortestCut+max(over-1, 0), true)
}
