package log

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/weir/weir/engine/event"
)

// Chunk is a stretch of events that have been read but not yet decoded.
type Chunk struct {
	// Expired lists where retention had overtaken the reader.
	Expired []Expiry

	pieces  []piece // in the order of their first Seqs
	decoded []event.Event
	count   int
}

// ChunkOf is for a Log whose events come to it decoded.
func ChunkOf(events []event.Event, expired []Expiry) *Chunk {
	return &Chunk{Expired: expired, decoded: events, count: len(events)}
}

// Expiry is a jump over events that retention removed.
type Expiry struct {
	Position // where reading went on
	Count    int64
}

// piece is the part of a batch from one offset up to another.
type piece struct {
	batch    *Batch
	from, to int64
}

func (p piece) whole() bool { return p.from <= p.batch.FirstOffset && p.to > p.batch.LastOffset }

// Len is the number of events, or more if the chunk begins or ends inside a batch.
func (c *Chunk) Len() int { return c.count }

// Events checks, decompresses and decodes the events, and appends them to dst
// in Seq order. Any goroutine may call it.
func (c *Chunk) Events(dst []event.Event) ([]event.Event, error) {
	all := append(slices.Grow(dst, c.count), c.decoded...)
	for pieces := c.pieces; len(pieces) > 0; {
		n, last := 1, pieces[0].batch.LastSeq
		for ; n < len(pieces) && pieces[n].batch.FirstSeq <= last; n++ {
			last = max(last, pieces[n].batch.LastSeq)
		}
		start := len(all)
		var err error
		if n == 1 {
			all, err = pieces[0].batch.Events(all)
		} else {
			all, err = interleave(all, pieces[:n], last)
		}
		if err != nil {
			return dst, err
		}
		all = all[:start+len(trim(all[start:], pieces[:n]))]
		pieces = pieces[n:]
	}
	return all, nil
}

// interleave appends the events of batches whose Seqs overlap. It first finds
// the place of each, so that no event is compared or moved.
func interleave(dst []event.Event, pieces []piece, last uint64) ([]event.Event, error) {
	places := newRanks(pieces[0].batch.FirstSeq, last)
	batches := make([]opened, len(pieces))
	for i, p := range pieces {
		var err error
		batches[i], err = p.batch.open()
		if err == nil {
			err = places.mark(&batches[i])
		}
		if err != nil {
			return nil, p.batch.damaged(err)
		}
	}
	start := len(dst)
	dst = dst[:start+places.count()]
	clear(dst[start:]) // this brings the memory into the cache in one pass, and not a miss at a time
	for i := range batches {
		if err := batches[i].decode(dst[start:], places); err != nil {
			return nil, batches[i].batch.damaged(err)
		}
	}
	return dst, nil
}

// trim removes the events that lie outside their pieces.
func trim(events []event.Event, pieces []piece) []event.Event {
	var partial map[Position]piece
	for _, p := range pieces {
		if !p.whole() {
			if partial == nil {
				partial = map[Position]piece{}
			}
			partial[Position{Topic: p.batch.Topic, Partition: p.batch.Partition}] = p
		}
	}
	if partial == nil {
		return events
	}
	return slices.DeleteFunc(events, func(e event.Event) bool {
		p, ok := partial[Position{Topic: e.Topic, Partition: e.Partition}]
		return ok && (e.Offset < p.from || e.Offset >= p.to)
	})
}

// ranks is a set of Seqs that can tell how many members lie below a given one.
type ranks struct {
	first uint64
	words []rankWord
}

type rankWord struct {
	members uint64
	below   int
}

func newRanks(first, last uint64) *ranks {
	return &ranks{first: first, words: make([]rankWord, (last-first)/64+1)}
}

func (r *ranks) mark(o *opened) error {
	at, seq := 0, o.batch.FirstSeq-1
	for range o.batch.Count {
		var skipped uint64
		skipped, at = o.skipped(at)
		if skipped >= o.batch.LastSeq-seq {
			return errRecords
		}
		seq += skipped + 1
		word, bit := &r.words[(seq-r.first)/64], uint64(1)<<((seq-r.first)%64)
		if word.members&bit != 0 {
			return errors.New("two events have the same place in arrival order")
		}
		word.members |= bit
	}
	return nil
}

// count ends the marking, and gives the number of members.
func (r *ranks) count() (n int) {
	for i := range r.words {
		r.words[i].below = n
		n += bits.OnesCount64(r.words[i].members)
	}
	return n
}

func (r *ranks) of(seq uint64) int {
	word := r.words[(seq-r.first)/64]
	return word.below + bits.OnesCount64(word.members&(1<<((seq-r.first)%64)-1))
}
