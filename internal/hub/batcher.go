package hub

import (
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// A joint takes publications below these sizes, until it has reached its own.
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
	key    *idempotencyKey // nil without an idempotency key

	// Its place among those that it was joined with.
	before uint64         // events
	starts []log.Position // counted from the start of the joint's batch in each partition
}

// batcher makes one batch for each partition out of the small publications that
// come while the one before is being synced. There is no timer: the first to
// come leads a joint, others join it while it waits for its turn, and a
// publisher who is alone waits for nobody.
type batcher struct {
	mu         sync.Mutex
	open       *sharedCommit
	committing sync.Mutex // held by a leader until its joint is durable
}

type sharedCommit struct {
	members []*publication
	size    int
	done    chan struct{}
	outcome log.Pending
}

func (t *Topic) publish(p *publication) (log.Receipt, error) {
	var outcome log.Pending
	if p.size > maxSmallBytes || len(p.events) > maxSmallEvents {
		outcome = t.commit([]*publication{p})
	} else if shared, leads := t.batcher.join(p); leads {
		outcome = t.commitShared(shared)
	} else {
		<-shared.done
		outcome = shared.outcome
	}
	whole, err := outcome.Wait()
	if err != nil {
		return log.Receipt{}, err
	}
	return p.share(whole), nil
}

func (r *batcher) join(p *publication) (shared *sharedCommit, leads bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if leads = r.open == nil; leads {
		r.open = &sharedCommit{done: make(chan struct{})}
	}
	shared = r.open
	shared.members = append(shared.members, p)
	if shared.size += p.size + len(p.events)*store.EntryWeight; shared.size >= maxSharedBytes || len(shared.members) >= maxSharedMembers {
		r.open = nil
	}
	return shared, leads
}

func (t *Topic) commitShared(shared *sharedCommit) log.Pending {
	r := &t.batcher
	r.committing.Lock()
	defer r.committing.Unlock()
	r.mu.Lock()
	if r.open == shared {
		r.open = nil
	}
	r.mu.Unlock()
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
