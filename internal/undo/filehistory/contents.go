package filehistory

import (
	"slices"

	"herma/internal/record/eventlog"
)

// whyNoContent is the reason when a hash is recorded and its bytes cannot be had.
const WhyNoContent = "the log cannot give its bytes, as when a secret in them was redacted"

// contents finds bytes by their hash. It holds the texts that were seen whole, and walks the diffs
// from the nearest of those, so that a long history takes no more memory than its log.
type contents struct {
	known map[eventlog.Hash]string
	ways  map[eventlog.Hash][]*way // by where they lead
}

// way is a diff in one direction.
type way struct {
	from, to     eventlog.Hash
	diff         string
	back, broken bool
}

func newContents() *contents {
	c := &contents{map[eventlog.Hash]string{}, map[eventlog.Hash][]*way{}}
	c.Know("")
	return c
}

func Sum(text string) eventlog.Hash { return eventlog.Sum([]byte(text)) }

func (c *contents) Know(text string) { c.known[Sum(text)] = text }

func (c *contents) link(e *Edit) {
	if e.After == "" {
		return
	}
	from := Sum("")
	if e.Before != "" {
		from = e.Before
		c.ways[from] = append(c.ways[from], &way{from: e.After, to: from, diff: e.Diff, back: true})
	}
	c.ways[e.After] = append(c.ways[e.After], &way{from: from, to: e.After, diff: e.Diff})
}

// Get returns the text that has the hash.
func (c *contents) Get(hash eventlog.Hash) (string, bool) {
	for {
		text, route, found := c.route(hash)
		if !found {
			return "", false
		}
		if !slices.ContainsFunc(route, func(w *way) bool {
			next, ok := Patch(text, w.diff, w.back)
			w.broken = !ok || Sum(next) != w.to
			if w.broken {
				c.known[w.from] = text // so that the next try need not come this far again
			}
			text = next
			return w.broken
		}) {
			return text, true
		}
	}
}

// route returns the nearest known text, and the ways from it to the hash.
func (c *contents) route(hash eventlog.Hash) (text string, route []*way, found bool) {
	onward := map[eventlog.Hash]*way{hash: nil}
	for queue := []eventlog.Hash{hash}; len(queue) > 0; queue = queue[1:] {
		if text, found := c.known[queue[0]]; found {
			for w := onward[queue[0]]; w != nil; w = onward[w.to] {
				route = append(route, w)
			}
			return text, route, true
		}
		for _, w := range c.ways[queue[0]] {
			if _, seen := onward[w.from]; !seen && !w.broken {
				onward[w.from] = w
				queue = append(queue, w.from)
			}
		}
	}
	return "", nil, false
}
