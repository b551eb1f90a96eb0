package hub

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"math/bits"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// TombstoneLife is how long compaction keeps the event that deleted a key, so that readers learn of it.
const TombstoneLife = 24 * time.Hour

const (
	// A partition is compacted when it has doubled, or has grown at all while its
	// topic is small, and now and then for what time alone makes removable.
	smallTopic   = 2 << 20
	compactEvery = time.Hour
	// maxCompactionKeys bounds memory. A partition with more takes several passes, each over a share of the keys.
	maxCompactionKeys  = 500_000
	compactionReadSize = 1 << 20
)

// compaction is one run over a partition. Of each key's events it keeps the
// newest, and those that a lookup could still see.
//
// An event that looks a key up sees the last version before its own Seq or,
// if there is none, the first after it. So, with the retained events of the
// looking topics lying between floor and ceiling, the versions to keep are the
// last one below floor, all between the two, and any above floor that is the
// key's first, or the first after a tombstone.
type compaction struct {
	partition      *Partition
	now            event.Time
	to             int64  // offsets from here on are left alone
	tombstonesTo   int64  // and tombstones from here on
	floor, ceiling uint64 // floor is above ceiling if nothing looks

	batchTime event.Time // the steady time of the batch being rewritten
	maxKeys   int
	seeds     [2]maphash.Seed
	shares    uint64 // how many passes the keys are split over
	share     uint64 // the present pass
	keys      map[[2]uint64]versions
}

// versions is what compaction knows of one key.
type versions struct {
	newest, belowFloor uint64 // Seqs
	hasRow, anyKept    bool   // as of the event being rewritten
}

var errTooManyKeys = errors.New("too many keys for one pass")

func (t *Topic) compact(ctx context.Context, now event.Time) error {
	config, size := t.configAndSize()
	if !config.Compact {
		return nil
	}
	unread, err := t.firstUnread(t.namespace.currentReaders())
	if err != nil {
		return err
	}
	running, all := t.slowestReaders()
	var due []*compaction
	for i, p := range t.Partitions {
		e := p.Extent()
		to := min(e.Stable(), running[i], unread[i])
		grown := to > e.CompactedTo && (size < smallTopic || e.Size >= 2*e.CompactedSize)
		if to > e.First && (grown || now >= e.CompactedAt.Add(compactEvery)) {
			due = append(due, &compaction{
				partition: p, now: now, to: to, tombstonesTo: all[i], maxKeys: maxCompactionKeys,
			})
		}
	}
	if len(due) == 0 {
		return nil
	}
	// The range is taken after the extents, so an event that it misses is newer than every version to be compacted.
	floor, ceiling, err := t.namespace.seqRange(config.LookedUpBy)
	if err != nil {
		return err
	}
	for _, c := range due {
		c.floor, c.ceiling = floor, ceiling
		if err := c.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// slowestReaders gives two least positions for each partition: of the pipelines and sinks that have run in
// this process, and of all. The running ones must see every event, or their results would depend on when compaction
// came. The others must only not miss a tombstone.
func (t *Topic) slowestReaders() (running, all []int64) {
	for range t.Partitions {
		running = append(running, math.MaxInt64)
		all = append(all, math.MaxInt64)
	}
	n := t.namespace
	n.mu.RLock()
	defer n.mu.RUnlock()
	for owner, c := range n.checkpoints {
		for _, p := range c.Positions {
			if p.Topic == t.Name && int(p.Partition) < len(all) {
				all[p.Partition] = min(all[p.Partition], p.Offset)
				if n.epochs[owner] > 0 {
					running[p.Partition] = min(running[p.Partition], p.Offset)
				}
			}
		}
	}
	return running, all
}

// seqRange gives bounds on the Seqs of the events that some topics retain.
func (n *Namespace) seqRange(topics []string) (floor, ceiling uint64, err error) {
	floor = math.MaxUint64
	for _, name := range topics {
		t, _ := n.FindTopic(name)
		if t == nil {
			continue
		}
		for _, p := range t.Partitions {
			seen := p.Extent()
			oldest, err := p.ReadRaw(seen.First, 0)
			if err != nil {
				return 0, 0, err
			}
			if len(oldest.Batches) == 0 {
				continue
			}
			newest, err := p.ReadRaw(seen.Next-1, 0)
			if err != nil {
				return 0, 0, err
			}
			floor = min(floor, oldest.Batches[0].FirstSeq)
			if len(newest.Batches) > 0 {
				ceiling = max(ceiling, newest.Batches[0].LastSeq)
			} else {
				ceiling = math.MaxUint64 // compaction has taken the last batch
			}
		}
	}
	return floor, ceiling, nil
}

func (c *compaction) run(ctx context.Context) error {
	p := c.partition
	// Readers must expect gaps before there are any.
	if err := p.change(func(e *layout.Extent) { e.CompactedAt = max(c.now, 1) })(); err != nil {
		return err
	}
	c.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	for c.shares, c.share = 1, 0; c.share < c.shares; {
		c.keys = map[[2]uint64]versions{}
		err := c.eachBatch(ctx, c.indexKeys)
		if errors.Is(err, errTooManyKeys) {
			c.shares, c.share = 2*c.shares, 2*c.share
			continue
		}
		if err == nil {
			err = c.eachBatch(ctx, c.rewrite)
		}
		if err != nil {
			return err
		}
		c.share++
	}
	c.keys = nil
	return p.change(func(e *layout.Extent) { e.CompactedTo, e.CompactedSize = c.to, e.Size })()
}

// eachBatch hands over the batches that lie wholly below c.to, some at a time.
func (c *compaction) eachBatch(ctx context.Context, visit func([]*log.Batch) error) error {
	for from := int64(0); ctx.Err() == nil; {
		f, err := c.partition.ReadRaw(from, compactionReadSize)
		batches := f.Batches[:min(len(f.Batches), dropsPerJob)]
		for len(batches) > 0 && batches[len(batches)-1].LastOffset >= c.to {
			batches = batches[:len(batches)-1]
		}
		if err != nil || len(batches) == 0 {
			return err
		}
		if err := visit(batches); err != nil {
			return err
		}
		from = batches[len(batches)-1].LastOffset + 1
	}
	return ctx.Err()
}

// id gives a 128-bit hash of an event's key, and whether the key is in this pass's share.
// Events with no key are in no share, and so are never removed.
func (c *compaction) id(e *event.Event) (id [2]uint64, inPass bool) {
	id = [2]uint64{maphash.Bytes(c.seeds[0], e.Key), maphash.Bytes(c.seeds[1], e.Key)}
	share, _ := bits.Mul64(id[0], c.shares)
	return id, e.Key != nil && share == c.share
}

// indexKeys notes the Seqs that decide which of each key's events stay.
func (c *compaction) indexKeys(batches []*log.Batch) error {
	var events []event.Event
	for _, b := range batches {
		hidden, err := c.partition.hides(b)
		if err != nil {
			return err
		}
		if hidden {
			continue
		}
		events, err = b.Events(events[:0])
		if err != nil {
			return err
		}
		for i := range events {
			c.indexKey(&events[i])
		}
		if len(c.keys) > c.maxKeys {
			return errTooManyKeys
		}
	}
	return nil
}

func (c *compaction) indexKey(e *event.Event) {
	id, inPass := c.id(e)
	if !inPass {
		return
	}
	v := c.keys[id]
	v.newest = e.Seq
	if e.Seq < c.floor {
		v.belowFloor = e.Seq
	}
	c.keys[id] = v
}

// keep reports whether an event stays. It must be called for a key's events in order.
func (c *compaction) keep(e *event.Event) bool {
	id, inPass := c.id(e)
	if !inPass {
		return true
	}
	v, isTombstone := c.keys[id], len(e.Body) == 0
	isFirstRow := !v.hasRow && !isTombstone
	lookupSees := e.Seq > c.floor && (e.Seq < c.ceiling || isFirstRow)
	keep := lookupSees || e.Seq == v.newest || e.Seq == v.belowFloor
	onlyTombstoneLeft := isTombstone && e.Seq == v.newest && !v.anyKept
	if onlyTombstoneLeft && !lookupSees {
		keep = e.Offset >= c.tombstonesTo || c.now < c.batchTime.Add(TombstoneLife)
	}
	v.hasRow = !isTombstone
	v.anyKept = v.anyKept || keep
	c.keys[id] = v
	return keep
}

// filter gives what is to be kept of b. A marker outlives its transaction's
// aborted batches by one compaction, for those who are reading them just now.
func (c *compaction) filter(b *log.Batch) (*log.Batch, error) {
	if b.Role == log.Marker && b.LastOffset >= c.partition.Extent().CompactedTo {
		return b, nil
	}
	if hidden, err := c.partition.hides(b); hidden || err != nil {
		return nil, err
	}
	return b.Keep(c.keep)
}

// rewrite goes from old to new, so a crash cannot leave a version whose tombstone is gone.
func (c *compaction) rewrite(batches []*log.Batch) error {
	var (
		p       = c.partition
		entries []store.Entry
		freed   int64
	)
	times, err := p.steadyTimes(batches)
	if err != nil {
		return err
	}
	for i, b := range batches {
		c.batchTime = times[i]
		kept, err := c.filter(b)
		if err != nil {
			return err
		}
		if kept == b {
			continue
		}
		size := int64(len(b.Marshal()))
		p.hub().garbage.Add(size)
		freed += size
		entry := store.Delete(p.Keys().BatchKey(b.LastOffset, c.batchTime))
		if kept != nil {
			stored := kept.Marshal()
			freed -= int64(len(stored))
			entry = store.SelfChecked(p.Keys().BatchKey(b.LastOffset, c.batchTime), stored)
		}
		entries = append(entries, entry)
		if b.Role == log.Marker {
			entries = append(entries, store.Delete(p.Keys().AbortedKey(b.ProducerID).I64(b.LastOffset)))
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return p.change(func(e *layout.Extent) { e.Size -= freed }, entries...)()
}
