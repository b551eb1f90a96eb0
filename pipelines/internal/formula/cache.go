package formula

import (
	"strings"
	"sync"
	"sync/atomic"
)

// The limits on a cache. Its keys mostly stand in the file, but may come from events.
const (
	maxCached     = 256
	maxPatternLen = 16 << 10
)

// cache remembers what is costly to make of a text, such as a compiled pattern.
// When it is full it starts again. It is safe for concurrent use.
type cache[T any] struct {
	build   func(string) (T, error)
	entries sync.Map
	count   atomic.Int32
}

func newCache[T any](build func(string) (T, error)) *cache[T] { return &cache[T]{build: build} }

func (c *cache[T]) get(key string) (T, error) {
	if entry, ok := c.entries.Load(key); ok {
		made, _ := entry.(T)
		return made, nil
	}
	own := strings.Clone(key) // key may pin a batch of events
	made, err := c.build(own)
	if err == nil && len(own) <= maxPatternLen {
		if c.count.Add(1) > maxCached {
			c.entries.Clear()
			c.count.Store(1)
		}
		c.entries.Store(own, made)
	}
	return made, err
}
