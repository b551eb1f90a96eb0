package txn

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// ErrSequence means that a producer's batch is neither the next nor a recent one again.
var ErrSequence = errors.New("the batch is out of sequence")

// Limits on idempotent producers.
const (
	// MaxSequences counts pairs of a producer and a partition that it has written to, in one namespace.
	MaxSequences = 500_000
	// SequenceLife is how long a silent producer is remembered, and CrowdedSequenceLife how long beyond half of
	// MaxSequences.
	SequenceLife        = 24 * time.Hour
	CrowdedSequenceLife = 15 * time.Minute

	rememberedBatches    = 5 // as many as a client has in flight
	forgetSequencesEvery = time.Minute
)

type sequenceID struct {
	partition *hub.Partition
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

func (id sequenceID) key() layout.Key {
	return id.partition.Keys().Key(layout.KindSequence).I64(id.producer)
}

func (s *sequence) record(id sequenceID) store.Entry {
	value := make(layout.Key, 0, 10+16*rememberedBatches).U16(int32(s.epoch)).I64(int64(s.at))
	for _, b := range s.recent {
		value = value.I64(int64(b.first)<<32 | int64(b.last)).I64(b.offset)
	}
	return store.Bulk(id.key(), value)
}

func (c *Coordinator) loadSequences(topics hub.TopicIndex) error {
	return c.env.Store.Records(c.env.Keys.Key(layout.KindSequence), func(suffix, value []byte) error {
		k, f := layout.Fields(suffix), layout.Fields(value)
		p := topics.ReadPartition(&k)
		if p == nil {
			return nil
		}
		s := &sequence{epoch: int16(f.U16()), at: event.Time(f.I64())}
		for len(f) > 0 {
			both := f.I64()
			s.recent = append(s.recent, sequenced{first: int32(both >> 32), last: int32(both), offset: f.I64()})
		}
		c.sequences[sequenceID{p, k.I64()}] = s
		return nil
	})
}

// Produce queues producers' batches, each as a commit of its own. It returns at once unless too much is queued
// already. A batch that has been stored before is not stored again, and its receipt has only its offset.
func (c *Coordinator) Produce(batches []log.Produced) []log.Pending {
	return c.log.AppendProduced(batches, c.admit)
}

// admit judges an idempotent producer's batch, and remembers one that it lets in. It runs in the store's commit loop.
func (c *Coordinator) admit(b log.Produced, to hub.Placement) (hub.Admission, error) {
	id, epoch := sequenceID{to.Partition, b.Producer.ID}, b.Producer.Epoch
	last := (b.Sequence + int32(b.Events.Len()-1)) & math.MaxInt32 // sequence numbers wrap around
	next := sequenced{first: b.Sequence, last: last, offset: to.Offset}
	s := c.sequences[id]
	if offset, found := s.find(epoch, next); found {
		return hub.Admission{Duplicate: true, Offset: offset}, nil
	}
	if err := c.checkTransaction(b, to); err != nil {
		return hub.Admission{}, err
	}
	if err := s.admit(epoch, next); err != nil {
		return hub.Admission{}, err
	}
	if s == nil && len(c.sequences) >= MaxSequences {
		return hub.Admission{}, fmt.Errorf("%w: a namespace remembers %d pairs of a producer and a partition",
			hub.ErrLimit, MaxSequences)
	}
	if s == nil || s.epoch != epoch {
		s = &sequence{epoch: epoch}
		c.sequences[id] = s
	}
	surplus := max(len(s.recent)+1-rememberedBatches, 0)
	s.recent = append(slices.Delete(s.recent, 0, surplus), next)
	s.at = c.env.Clock.Now()
	return hub.Admission{Record: s.record(id)}, nil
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

// forgetSequences drops producers that have long been silent, as many as fit half a commit.
func (c *Coordinator) forgetSequences(now event.Time) error {
	const step = store.MaxWeight / store.EntryWeight / 2
	if now < c.forgotAt.Add(forgetSequencesEvery) {
		return nil
	}
	c.forgotAt = now
	prepare := func(entries []store.Entry) ([]store.Entry, error) {
		life, room := SequenceLife, step
		if len(c.sequences) > MaxSequences/2 {
			life = CrowdedSequenceLife
		}
		for id, s := range c.sequences {
			if id.partition.Topic.Deleted() {
				delete(c.sequences, id)
			} else if room > 0 && now >= s.at.Add(life) {
				delete(c.sequences, id)
				entries = append(entries, store.Delete(id.key()))
				room--
			}
		}
		return entries, nil
	}
	return c.env.Store.Do(store.Job{Weight: step * store.EntryWeight, Prepare: prepare})
}
