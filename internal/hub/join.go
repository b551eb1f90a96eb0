package hub

import (
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// A joint takes publications below these sizes, until it has reached its own.
const (
	maxJoinedBytes  = 64 << 10
	maxJoinedEvents = 512
	maxJointBytes   = 1 << 20
	maxJointMembers = 1024
)

// publication is the events of one call to Publish.
type publication struct {
	events []event.Event
	size   int
	claim  *claim // nil without an idempotency key

	// Its place among those that it was joined with.
	before uint64         // events
	starts []log.Position // counted from the start of the joint's batch in each partition
}

// joiner makes one batch for each partition out of the small publications that
// come while the one before is being synced. There is no timer: the first to
// come leads a joint, others join it while it waits for its turn, and a
// publisher who is alone waits for nobody.
type joiner struct {
	mu   sync.Mutex
	open *joint
	turn sync.Mutex // held by a leader until its joint is durable
}

type joint struct {
	members []*publication
	size    int
	done    chan struct{}
	outcome log.Pending
}

func (t *topic) publish(p *publication) (log.Receipt, error) {
	var outcome log.Pending
	if p.size > maxJoinedBytes || len(p.events) > maxJoinedEvents {
		outcome = t.commit([]*publication{p})
	} else if j, leads := t.joiner.join(p); leads {
		outcome = t.lead(j)
	} else {
		<-j.done
		outcome = j.outcome
	}
	whole, err := outcome.Wait()
	if err != nil {
		return log.Receipt{}, err
	}
	return p.share(whole), nil
}

func (r *joiner) join(p *publication) (j *joint, leads bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if leads = r.open == nil; leads {
		r.open = &joint{done: make(chan struct{})}
	}
	j = r.open
	j.members = append(j.members, p)
	if j.size += p.size + len(p.events)*store.EntryWeight; j.size >= maxJointBytes || len(j.members) >= maxJointMembers {
		r.open = nil
	}
	return j, leads
}

func (t *topic) lead(j *joint) log.Pending {
	r := &t.joiner
	r.turn.Lock()
	defer r.turn.Unlock()
	r.mu.Lock()
	if r.open == j {
		r.open = nil
	}
	r.mu.Unlock()
	c := t.commit(j.members)
	<-c.done
	j.outcome = c
	close(j.done)
	return c
}

// commit stores publications one after the other, with their idempotency keys.
func (t *topic) commit(members []*publication) *commit {
	var (
		draft  = log.NewDraft("")
		lane   = draft.Topic(t.name)
		counts = make([]int64, len(t.partitions))
		lastBy = make([]*publication, len(t.partitions))
		r      rider
	)
	for _, p := range members {
		p.before = uint64(draft.Len())
		for i := range p.events {
			e := &p.events[i]
			if lastBy[e.Partition] != p {
				lastBy[e.Partition] = p
				p.starts = append(p.starts, t.partitions[e.Partition].at(counts[e.Partition]))
			}
			counts[e.Partition]++
			lane.Add(e.Partition, e)
		}
		if p.claim != nil {
			r.weight += receiptWeight(len(p.starts))
		}
	}
	if r.weight > 0 {
		r.stage = func(entries []store.Entry, whole log.Receipt) []store.Entry {
			for _, p := range members {
				if p.claim != nil {
					entries = t.namespace.stageReceipt(entries, p.claim, p.share(whole))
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
