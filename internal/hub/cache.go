package hub

import (
	"sync/atomic"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

const (
	maxCacheBytes = 16 << 20
	batchOverhead = 200 // what holding a batch costs beside its bytes
)

// batchCache bounds the newest batches that all partitions keep in memory, so that a reader who keeps up never
// goes to the disk. Readers use only [Partition.cached], under their own namespace's lock. This list of what to
// evict belongs to the store's commit loop, and so needs no lock.
type batchCache struct {
	oldestFirst []cachedBatch
	bytes       atomic.Int64 // the cleaner reads it too
}

type cachedBatch struct {
	partition *Partition
	batch     *log.Batch
}

// add needs the lock of the partition's namespace.
func (c *batchCache) add(p *Partition, b *log.Batch) {
	p.cached = append(p.cached, b)
	c.oldestFirst = append(c.oldestFirst, cachedBatch{p, b})
	c.bytes.Add(int64(b.Size() + batchOverhead))
}

// shrink takes the lock of each namespace that it evicts from, so the caller must hold none.
func (c *batchCache) shrink(to int64) {
	for c.bytes.Load() > to {
		oldest := c.oldestFirst[0]
		c.oldestFirst = dropFirst(c.oldestFirst)
		c.bytes.Add(-int64(oldest.batch.Size() + batchOverhead))
		oldest.partition.evict(oldest.batch)
	}
}

func (p *Partition) evict(b *log.Batch) {
	n := p.Topic.namespace
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(p.cached) > 0 && p.cached[0] == b { // else the partition has dropped it already
		p.cached = dropFirst(p.cached)
	}
}

// emptyCache has the commit loop evict every batch.
func (h *Hub) emptyCache() {
	// Done is called even if the job is refused, so the outcome does not matter.
	_ = h.store.Do(store.Job{Done: func(error) { h.cache.shrink(0) }})
}

// dropFirst gives s without its first element, which it no longer keeps alive.
func dropFirst[T any](s []T) []T {
	if len(s) == 1 {
		return nil
	}
	clear(s[:1])
	return s[1:]
}
