package filehistory

import (
	"herma/internal/base/blob"
	"herma/internal/base/unidiff"
	"herma/internal/record/eventlog"
)

// WhyNoContent is the reason when a hash is recorded and its bytes cannot be had.
const WhyNoContent = "the log cannot give its bytes, as when a secret in them was redacted"

// contents finds bytes by their hash. It holds the texts that were seen whole, and walks the diffs
// from the nearest of those, so that a long history takes no more memory than its log.
type contents struct {
	known map[eventlog.Hash]string
	steps map[eventlog.Hash][]*step // by where they lead
	// copied are the hashes that may be looked up among the copies of tracking.
	copied map[eventlog.Hash]bool
	blobs  *blob.Store
}

// step is a diff in one direction.
type step struct {
	from, to     eventlog.Hash
	diff         string
	back, broken bool
}

func newContents(blobs *blob.Store) *contents {
	return &contents{
		known: map[eventlog.Hash]string{Sum(""): ""}, steps: map[eventlog.Hash][]*step{},
		copied: map[eventlog.Hash]bool{}, blobs: blobs,
	}
}

// Sum hashes the text of a file.
func Sum(text string) eventlog.Hash { return eventlog.Sum([]byte(text)) }

func (c *contents) know(text string) { c.known[Sum(text)] = text }

func (c *contents) link(e *Edit) {
	if e.After == "" {
		return
	}
	from := Sum("")
	if e.Before != "" {
		from = e.Before
		c.steps[from] = append(c.steps[from], &step{from: e.After, to: from, diff: e.diff, back: true})
	}
	c.steps[e.After] = append(c.steps[e.After], &step{from: from, to: e.After, diff: e.diff})
}

// get returns the text that has the hash.
func (c *contents) get(hash eventlog.Hash) (string, bool) {
	var sum blob.Sum
	if c.copied[hash] && sum.UnmarshalText([]byte(hash)) == nil {
		if data, err := c.blobs.Get(sum); err == nil {
			return string(data), true
		}
	}
	for {
		text, route, found := c.route(hash)
		if !found {
			return "", false
		}
		if text, ok := c.follow(text, route); ok {
			return text, true
		}
	}
}

// follow applies the steps to a text. It stops at one that does not give the recorded hash, and marks that as broken.
func (c *contents) follow(text string, route []*step) (string, bool) {
	for _, s := range route {
		next, ok := unidiff.Apply(text, s.diff, s.back)
		if !ok || Sum(next) != s.to {
			s.broken = true
			c.known[s.from] = text // so that the next try need not come this far again
			return "", false
		}
		text = next
	}
	return text, true
}

// route returns the nearest known text, and the steps from it to the hash.
func (c *contents) route(hash eventlog.Hash) (text string, route []*step, found bool) {
	onward := map[eventlog.Hash]*step{hash: nil}
	for queue := []eventlog.Hash{hash}; len(queue) > 0; queue = queue[1:] {
		if text, found := c.known[queue[0]]; found {
			for w := onward[queue[0]]; w != nil; w = onward[w.to] {
				route = append(route, w)
			}
			return text, route, true
		}
		for _, w := range c.steps[queue[0]] {
			if _, seen := onward[w.from]; !seen && !w.broken {
				onward[w.from] = w
				queue = append(queue, w.from)
			}
		}
	}
	return "", nil, false
}
