package hub

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// ErrSequence means that a producer's batch is neither the next nor a recent one again.
var ErrSequence = errors.New("the batch is out of sequence")

// Limits on idempotent producers.
const (
	// MaxSequences counts pairs of a producer and a partition that it has written to, in one namespace.
	MaxSequences = 500_000
	// SequenceLife is how long a silent producer is remembered, and CrowdedSequenceLife how long beyond half of MaxSequences.
	SequenceLife        = 24 * time.Hour
	CrowdedSequenceLife = 15 * time.Minute

	rememberedBatches    = 5 // as many as a client has in flight
	forgetSequencesEvery = time.Minute
)

// producers is what a namespace knows of Kafka's producers.
type producers struct {
	// These belong to the store's loop, so a batch is judged in the order in which it is stored.
	nextID       int64
	sequences    map[sequenceID]*sequence
	transactions map[int64]*transaction // by producer id

	forgotAt event.Time // belongs to the janitor

	mu     sync.Mutex
	byName map[string]*transactor
}

type sequenceID struct {
	partition *partition
	producer  int64
}

// sequence is a producer's last batches in a partition. It is stored with each of them.
type sequence struct {
	epoch  int16
	at     event.Time
	recent []sequenced // oldest first
}

type sequenced struct {
	first, last int32
	offset      int64
}

func (id sequenceID) key() key { return id.partition.key(kindSequence).i64(id.producer) }

func (s *sequence) record(id sequenceID) store.Entry {
	value := make(key, 0, 10+16*rememberedBatches).u16(int32(s.epoch)).i64(int64(s.at))
	for _, b := range s.recent {
		value = value.i64(int64(b.first)<<32 | int64(b.last)).i64(b.offset)
	}
	return store.Bulk(id.key(), value)
}

func (n *Namespace) loadSequences() error {
	err := n.hub.store.Records(n.key(kindProducerID), func(_, value []byte) error {
		f := fields(value)
		n.producers.nextID = f.i64()
		return nil
	})
	if err != nil {
		return err
	}
	topics := n.topicsByID()
	return n.hub.store.Records(n.key(kindSequence), func(suffix, value []byte) error {
		k, f := fields(suffix), fields(value)
		if p := k.partition(topics); p != nil {
			s := &sequence{epoch: int16(f.u16()), at: event.Time(f.i64())}
			for len(f) > 0 {
				both := f.i64()
				s.recent = append(s.recent, sequenced{int32(both >> 32), int32(both), f.i64()})
			}
			n.producers.sequences[sequenceID{p, k.i64()}] = s
		}
		return nil
	})
}

// NewProducer gives an id that the namespace has never given before.
func (n *Namespace) NewProducer() (p log.Producer, err error) {
	err = n.hub.store.Do(store.Job{Weight: store.EntryWeight, Prepare: func(entries []store.Entry) ([]store.Entry, error) {
		p.ID = n.producers.nextID
		n.producers.nextID++
		return append(entries, store.Record(n.key(kindProducerID), key(nil).i64(n.producers.nextID))), nil
	}})
	return p, err
}

// Produce queues producers' batches, each a commit of its own, and returns at
// once unless too much is queued already. A batch that has been stored before
// is not stored again, and its receipt has only the start that it got then.
func (n *Namespace) Produce(batches []log.Produced) []log.Pending {
	pending, jobs := make([]log.Pending, len(batches)), make([]store.Job, len(batches))
	for i, b := range batches {
		c := n.newCommit(log.Commit{Events: b.Events}, rider{})
		pending[i], jobs[i] = c, c.job(nil)
		if b.Producer.ID != log.NoProducer {
			p := &production{commit: c, Produced: b}
			jobs[i].Prepare, jobs[i].Done = p.stage, p.finish
			jobs[i].Weight += store.EntryWeight
		}
	}
	n.hub.store.Submit(jobs...)
	return pending
}

// production is the commit of an idempotent producer's batch.
type production struct {
	commit *commit
	log.Produced
	repeated bool
}

func (p *production) stage(entries []store.Entry) ([]store.Entry, error) {
	c, n := p.commit, p.commit.namespace
	if err := c.admit(); err != nil {
		return nil, err
	}
	to := c.written[0].partition
	id := sequenceID{to, p.Producer.ID}
	next := sequenced{p.Sequence, (p.Sequence + int32(p.Events.Len()-1)) & math.MaxInt32, to.staged.next}
	s := n.producers.sequences[id]
	if earlier, found := s.find(p.Producer.Epoch, next); found {
		// It is not refused, as the answer must wait until the first is durable.
		p.repeated, c.receipt.Starts = true, []log.Position{to.at(earlier)}
		return entries, nil
	}
	if err := n.producers.admit(p.Produced, to); err != nil {
		return nil, err
	}
	if err := s.admit(p.Producer.Epoch, next); err != nil {
		return nil, err
	}
	if s == nil && len(n.producers.sequences) >= MaxSequences {
		return nil, fmt.Errorf("%w: a namespace remembers %d pairs of a producer and a partition", ErrLimit, MaxSequences)
	}
	if s == nil || s.epoch != p.Producer.Epoch {
		s = &sequence{epoch: p.Producer.Epoch}
		n.producers.sequences[id] = s
	}
	s.recent = append(slices.Delete(s.recent, 0, max(len(s.recent)+1-rememberedBatches, 0)), next)
	s.at = n.clock.now()
	if e := &to.staged; p.Transactional && e.openBy(id.producer) < 0 {
		e.open = append(slices.Clip(e.open), openTransaction{id.producer, e.next, n.staged.seq})
	}
	return c.stage(append(entries, s.record(id)))
}

func (p *production) finish(err error) {
	if p.repeated && err == nil {
		close(p.commit.done)
	} else {
		p.commit.finish(err)
	}
}

func (s *sequence) find(epoch int16, b sequenced) (offset int64, found bool) {
	if s != nil && s.epoch == epoch {
		for _, earlier := range s.recent {
			if earlier.first == b.first && earlier.last == b.last {
				return earlier.offset, true
			}
		}
	}
	return 0, false
}

// admit lets a producer that is unknown, perhaps because it was forgotten, start anywhere.
func (s *sequence) admit(epoch int16, b sequenced) error {
	var expected int32
	switch {
	case s == nil:
		return nil
	case epoch < s.epoch:
		return fmt.Errorf("%w: the producer has epoch %d, and %d has written since", log.ErrFenced, epoch, s.epoch)
	case epoch == s.epoch:
		expected = (s.recent[len(s.recent)-1].last + 1) & math.MaxInt32
	}
	if b.first != expected {
		return fmt.Errorf("%w: it starts at %d, and %d is next", ErrSequence, b.first, expected)
	}
	return nil
}

func (n *Namespace) forgetSequences(now event.Time) error {
	const step = store.MaxWeight / store.EntryWeight / 2
	ps := &n.producers
	if now < ps.forgotAt.Add(forgetSequencesEvery) {
		return nil
	}
	ps.forgotAt = now
	return n.hub.store.Do(store.Job{Weight: step * store.EntryWeight, Prepare: func(entries []store.Entry) ([]store.Entry, error) {
		life, room := SequenceLife, step
		if len(ps.sequences) > MaxSequences/2 {
			life = CrowdedSequenceLife
		}
		for id, s := range ps.sequences {
			if id.partition.topic.deleted {
				delete(ps.sequences, id)
			} else if room > 0 && now >= s.at.Add(life) {
				delete(ps.sequences, id)
				entries, room = append(entries, store.Delete(id.key())), room-1
			}
		}
		return entries, nil
	}})
}
