package limits

import (
	"hash/crc32"
	"maps"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/base/repeats"
)

// idleTurn is how long the loop breaker remembers a turn that makes no call.
const idleTurn = 24 * time.Hour

// A turn is what the loop breaker knows of one agent's turn.
type turn struct {
	counter repeats.Counter
	repeats int
	// request identifies the latest request, which Hermes sends again after an error.
	request [2]uint32
	last    time.Time
}

// repeatsOf takes the step before a model call, and returns how often the turn has now made it. The caller holds b.mu.
func (b *Brakes) repeatsOf(c Call, now time.Time) int {
	t := b.turns[c.Turn]
	if t == nil {
		if len(c.Step) == 0 {
			return 0
		}
		maps.DeleteFunc(b.turns, func(_ string, old *turn) bool { return now.Sub(old.last) > idleTurn })
		t = new(turn)
		b.turns[c.Turn] = t
	}
	request := [2]uint32{uint32(c.Length)}
	for _, item := range c.Step {
		request[1] = crc32.Update(request[1], crc32.IEEETable, item)
	}
	if s := readStep(c.Step); s.hasResult && request != t.request {
		t.repeats = t.counter.Add(s.sum)
	}
	t.request, t.last = request, now
	return t.repeats
}

// A step sums up the tool calls of one reply and their results. It leaves out ids and what the model said.
type step struct {
	sum       uint32
	hasResult bool
}

// readStep reads the items of a request in any of the four shapes that Hermes sends.
func readStep(items []jsontext.Value) (s step) {
	for _, raw := range items {
		item := jsonobj.Parse(raw)
		switch {
		case item.String("role") == "tool": // chat_completions
			s.addResult(item.Get("content"))
		case item.String("type") == "function_call": // codex_responses
			s.addCall(item, "arguments")
		case item.String("type") == "function_call_output":
			s.addResult(item.Get("output"))
		default:
			for _, call := range jsonobj.Items(item.Get("tool_calls")) { // chat_completions
				s.addCall(jsonobj.Parse(jsonobj.Parse(call).Get("function")), "arguments")
			}
			for _, block := range jsonobj.Items(item.Get("content")) {
				s.addBlock(jsonobj.Parse(block))
			}
		}
	}
	return s
}

func (s *step) addBlock(block jsonobj.Object) {
	switch {
	case block.String("type") == "tool_use": // anthropic_messages
		s.addCall(block, "input")
	case block.String("type") == "tool_result":
		s.addResult(block.Get("content"))
	case block.Get("toolUse") != nil: // bedrock_converse
		s.addCall(jsonobj.Parse(block.Get("toolUse")), "input")
	case block.Get("toolResult") != nil:
		s.addResult(jsonobj.Parse(block.Get("toolResult")).Get("content"))
	}
}

func (s *step) addCall(call jsonobj.Object, argumentsKey string) {
	s.sum = repeats.WithCall(s.sum, call.String("name"), call.Get(argumentsKey))
}

// addResult takes a text, or a list of texts and images.
func (s *step) addResult(content jsontext.Value) {
	text, _ := jsonobj.Unquote(content)
	for _, part := range jsonobj.Items(content) {
		if said := jsonobj.Parse(part).Get("text"); said != nil {
			more, _ := jsonobj.Unquote(said)
			text += more
		} else {
			text += string(part)
		}
	}
	s.sum, s.hasResult = repeats.WithResult(s.sum, withoutCounters(text)), true
}

var (
	hermesCount = lazy.Regexp(`\d+ times|"already_(read|searched)": \d+`)
	duration    = lazy.Regexp(`^[\d.]+`)
)

// withoutCounters takes out the numbers that Hermes changes in a result although nothing else has changed.
func withoutCounters(result string) string {
	const durationKey = `"duration_seconds": ` // of execute_code
	if before, after, found := strings.Cut(result, durationKey); found {
		result = before + after[len(duration().FindString(after)):]
	}
	if strings.HasPrefix(result, `{"error": "BLOCKED: You have `) { // a file tool, after the same call a few times
		return hermesCount().ReplaceAllString(result, "")
	}
	return result
}
