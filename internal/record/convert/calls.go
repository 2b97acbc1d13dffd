package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/record/eventlog"
)

// call is an entry of a row's tool_calls.
type call struct {
	id        string // unique in the log
	nativeID  string // the provider's, which can repeat or be missing
	name      string
	arguments []byte
	at        time.Time
	abandoned bool
}

// unwrapped returns the tool that ran, and its arguments.
func (c *call) unwrapped() (tool string, arguments jsonobj.Object) {
	inner := (&eventlog.Call{Name: c.name, Input: c.arguments}).Unwrapped()
	return inner.Name, jsonobj.Parse(inner.Input)
}

func (c *converter) parseCalls(column string) []*call {
	if column == "" {
		return nil
	}
	if strings.HasPrefix(column, "{") {
		column = "[" + column + "]"
	}
	var calls []*call
	for _, raw := range jsonobj.Items([]byte(column)) {
		item := jsonobj.Parse(raw)
		function := item
		if inner := jsonobj.Parse(item.Get("function")); inner != nil {
			function = inner
		}
		if function.Get("name").Kind() != '"' {
			c.unmapped("field:tool_calls", raw)
			continue
		}
		arguments := function.Get("arguments")
		parsed := &call{nativeID: item.String("id", "call_id"), name: function.String("name"), arguments: arguments}
		if arguments.Kind() == '"' {
			parsed.arguments, _ = jsontext.AppendUnquote(make([]byte, 0, len(arguments)), arguments)
		}
		calls = append(calls, parsed)
	}
	return calls
}

// pairing gives each call an id of its own and finds it again for its result.
type pairing struct {
	used    map[string]int
	waiting []*call // oldest first
}

// maxWaiting bounds the calls that are remembered although they never got a result.
const maxWaiting = 1024

// unique is the provider's id, with "~2", "~3" and so on where it repeats.
func (p *pairing) unique(nativeID string) string {
	base := cmp.Or(nativeID, "call")
	id := base
	for p.used[id] > 0 {
		p.used[base]++
		id = base + "~" + strconv.Itoa(p.used[base])
	}
	p.used[id] = 1
	return id
}

// made takes the calls of one reply. They replace earlier ones that have their ids.
func (p *pairing) made(calls []*call) {
	p.waiting = slices.DeleteFunc(p.waiting[max(0, len(p.waiting)-maxWaiting):], func(old *call) bool {
		return slices.ContainsFunc(calls, func(c *call) bool { return c.nativeID == old.nativeID })
	})
	for _, c := range calls {
		c.id = p.unique(c.nativeID)
	}
	p.waiting = append(p.waiting, calls...)
}

// answered returns the call that a result belongs to, or nil.
func (p *pairing) answered(nativeID, tool string) *call {
	for _, fits := range []func(*call) bool{
		func(c *call) bool { return c.nativeID == nativeID && c.name == tool },
		func(c *call) bool { return c.nativeID == nativeID },
		func(c *call) bool {
			return (c.nativeID == "" || nativeID == "") && !c.abandoned && (tool == "" || c.name == tool)
		},
	} {
		if i := slices.IndexFunc(p.waiting, fits); i >= 0 {
			c := p.waiting[i]
			p.waiting = slices.Delete(p.waiting, i, i+1)
			return c
		}
	}
	return nil
}

// abandonCalls notes that the conversation went on without some results.
func (c *converter) abandonCalls() {
	for _, waiting := range c.calls.waiting {
		if !waiting.abandoned {
			c.files.Unanswered(waiting.unwrapped())
			waiting.abandoned, waiting.arguments = true, nil
		}
	}
}
