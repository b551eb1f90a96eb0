package hub

import (
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Publications up to the small sizes share a commit, until that has reached the shared sizes.
const (
	maxSmallBytes    = 64 << 10
	maxSmallEvents   = 512
	maxSharedBytes   = 1 << 20
	maxSharedMembers = 1024
)

// publication is the events of one call to Publish.
type publication struct {
	events []event.Event
	size   int
	key    *idempotencyKey // nil if it has none

	// Its place in a commit that it shares with others.
	before uint64         // the events ahead of its own
	starts []log.Position // counted from the start of the commit's batch in each partition
}

// batcher makes one batch for each partition out of the small publications that come while the commit before is
// being synced. There is no timer. The first publisher to come is the leader of the next commit, others join it
// while it waits for the one before, and a publisher who is alone waits for nobody.
type batcher struct {
	mu         sync.Mutex
	open       *sharedCommit // the one that can still be joined, or nil
	committing sync.Mutex    // held by a leader until its commit is durable
}

type sharedCommit struct {
	members []*publication
	size    int
	done    chan struct{}
	outcome log.Pending
}

func (t *Topic) publish(p *publication) (log.Receipt, error) {
	whole, err := t.submit(p).Wait()
	if err != nil {
		return log.Receipt{}, err
	}
	return p.share(whole), nil
}

// submit gives the commit that holds p.
func (t *Topic) submit(p *publication) log.Pending {
	if p.size > maxSmallBytes || len(p.events) > maxSmallEvents {
		return t.commit([]*publication{p})
	}
	shared, isLeader := t.batcher.join(p)
	if isLeader {
		return t.commitShared(shared)
	}
	<-shared.done
	return shared.outcome
}

func (b *batcher) join(p *publication) (shared *sharedCommit, isLeader bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	isLeader = b.open == nil
	if isLeader {
		b.open = &sharedCommit{done: make(chan struct{})}
	}
	shared = b.open
	shared.members = append(shared.members, p)
	shared.size += p.size + len(p.events)*store.EntryWeight
	if shared.size >= maxSharedBytes || len(shared.members) >= maxSharedMembers {
		b.open = nil
	}
	return shared, isLeader
}

// commitShared is the leader's part: it waits for the commit before, and then stores all who have joined.
func (t *Topic) commitShared(shared *sharedCommit) log.Pending {
	b := &t.batcher
	b.committing.Lock()
	defer b.committing.Unlock()
	b.mu.Lock()
	if b.open == shared {
		b.open = nil
	}
	b.mu.Unlock()
	c := t.commit(shared.members)
	<-c.done
	shared.outcome = c
	close(shared.done)
	return c
}

// commit stores publications one after the other, with their idempotency keys.
func (t *Topic) commit(members []*publication) *commit {
	var (
		draft   = log.NewDraft("")
		sameKey = draft.Topic(t.Name)
		counts  = make([]int64, len(t.Partitions))
		lastBy  = make([]*publication, len(t.Partitions))
		r       Attachment
	)
	for _, p := range members {
		p.before = uint64(draft.Len())
		for i := range p.events {
			e := &p.events[i]
			if lastBy[e.Partition] != p {
				lastBy[e.Partition] = p
				p.starts = append(p.starts, t.Partitions[e.Partition].At(counts[e.Partition]))
			}
			counts[e.Partition]++
			sameKey.Add(e.Partition, e)
		}
		if p.key != nil {
			r.weight += receiptWeight(len(p.starts))
		}
	}
	if r.weight > 0 {
		r.stage = func(entries []store.Entry, whole log.Receipt) []store.Entry {
			for _, p := range members {
				if p.key != nil {
					entries = t.namespace.stageReceipt(entries, p.key, p.share(whole))
				}
			}
			return entries
		}
	}
	return t.namespace.commit(log.Commit{Events: draft.Seal()}, r)
}

// share gives p's part of the receipt of the commit that it was in.
func (p *publication) share(whole log.Receipt) log.Receipt {
	share := log.Receipt{Seq: whole.Seq + p.before, Arrived: whole.Arrived, Starts: make([]log.Position, len(p.starts))}
	for i, start := range p.starts {
		for _, first := range whole.Starts {
			if first.Partition == start.Partition {
				start.Offset += first.Offset
				break
			}
		}
		share.Starts[i] = start
	}
	return share
}
