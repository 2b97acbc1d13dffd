package lazy

import "sync"

// A Cache keeps one value for each key, for as long as its stamp stays the same. The zero value is ready for use.
type Cache[T any] struct{ entries sync.Map }

type entry[T any] struct {
	stamp string
	value T
}

// Get returns the value that was made under this stamp, or makes it anew. A failure is not kept.
func (c *Cache[T]) Get(key, stamp string, build func() (T, error)) (T, error) {
	if known, ok := c.entries.Load(key); ok && known.(entry[T]).stamp == stamp {
		return known.(entry[T]).value, nil
	}
	value, err := build()
	if err == nil {
		c.entries.Store(key, entry[T]{stamp, value})
	}
	return value, err
}
