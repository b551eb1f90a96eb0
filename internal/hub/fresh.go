package hub

import "github.com/weir/weir/internal/log"

const (
	maxFreshBytes = 16 << 20
	batchOverhead = 200 // what holding a batch costs beside its bytes
)

// freshBatches bounds the batches that all partitions keep in memory, so that
// a reader who keeps up never goes to the disk. It is under Hub.mu.
type freshBatches struct {
	oldestFirst []freshBatch
	bytes       int
}

type freshBatch struct {
	partition *partition
	batch     *log.Batch
}

func (f *freshBatches) add(p *partition, b *log.Batch) {
	p.fresh = append(p.fresh, b)
	f.oldestFirst = append(f.oldestFirst, freshBatch{p, b})
	f.bytes += b.Size() + batchOverhead
	f.shrink(maxFreshBytes)
}

func (f *freshBatches) shrink(to int) {
	for f.bytes > to {
		p, b := f.oldestFirst[0].partition, f.oldestFirst[0].batch
		f.oldestFirst = dropFirst(f.oldestFirst)
		f.bytes -= b.Size() + batchOverhead
		if len(p.fresh) > 0 && p.fresh[0] == b { // else the partition has let go of it already
			p.fresh = dropFirst(p.fresh)
		}
	}
}

// dropFirst gives s without its first element, which it no longer keeps alive.
func dropFirst[T any](s []T) []T {
	if len(s) == 1 {
		return nil
	}
	clear(s[:1])
	return s[1:]
}
