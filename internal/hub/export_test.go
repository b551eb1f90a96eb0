package hub

import (
	"context"
	"math"
)

const (
	Probation      = probation
	LongestAbsence = longestAbsence
	CompactEvery   = compactEvery
	MaxCacheBytes  = maxCacheBytes
)

// PauseCommits makes small publications wait, as if a commit were under way.
func (t *Topic) PauseCommits() (resume func()) {
	t.batcher.committing.Lock()
	return t.batcher.committing.Unlock
}

// WaitingPublications counts those that will share the next commit.
func (t *Topic) WaitingPublications() int {
	t.batcher.mu.Lock()
	defer t.batcher.mu.Unlock()
	if t.batcher.open == nil {
		return 0
	}
	return len(t.batcher.open.members)
}

// SkipReceipts acts as if so many more idempotency keys had come.
func (n *Namespace) SkipReceipts(count uint64) { n.receipts.next.Add(count) }

// Compact compacts up to an offset, with a bound on the keys of one pass.
func (p *Partition) Compact(ctx context.Context, to int64, maxKeys int) (passes uint64, err error) {
	c := compaction{partition: p, to: to, floor: math.MaxUint64, maxKeys: maxKeys}
	err = c.run(ctx)
	return c.shares, err
}

// LockAll takes every lock that the log has for a namespace.
func (n *Namespace) LockAll() (unlock func()) {
	n.cleaning.Lock()
	n.declaring.Lock()
	n.mu.Lock()
	return func() {
		n.mu.Unlock()
		n.declaring.Unlock()
		n.cleaning.Unlock()
	}
}

// CachedBatches counts the batches that a partition has in memory.
func (p *Partition) CachedBatches() int {
	p.Topic.namespace.mu.RLock()
	defer p.Topic.namespace.mu.RUnlock()
	return len(p.cached)
}
