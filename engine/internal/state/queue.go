package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/engine/event"
)

const (
	timeSize = 8 // an entry's key starts with its time
	signBit  = 1 << 63
	// queueMergeRatio is high because one more run costs a queue only a cursor.
	queueMergeRatio = 7
	// batchCost is the memory of a cursor on a batch.
	batchCost = 160
)

// Queue is a set of (time, key) pairs with payloads, taken out by time and then by key.
//
// Pushes gather unsorted, and are sorted as a batch only when one of them may be
// first. The queue is the merge of such batches and of its runs. Every one of
// those is read from the front, so a stored pop is a count and not a tombstone.
// A pair that was pushed twice is at the front of all that hold it at the same
// moment, and is popped from all of them; the oldest gives the payload.
type Queue struct {
	next event.Time // the earliest of all
	runList
	store  *Store
	opened bool

	sorter   sorter
	unsorted event.Time // the earliest in sorter, or MaxTime
	merger   merger
	stored   []*cursor // one for each run
	rank     int       // of the newest cursor
}

func newQueue(s *Store, list runList) *Queue {
	return &Queue{runList: list, store: s, next: event.MaxTime, unsorted: event.MaxTime}
}

func (q *Queue) open() *Queue {
	if q.opened {
		return q
	}
	q.opened = true
	for _, r := range q.runs {
		err := r.load(&q.store.blobs)
		if err == nil {
			err = q.follow(r)
		}
		q.store.fail(q.name, err)
	}
	q.findNext()
	return q
}

// follow starts reading r, which is newer than all other runs.
func (q *Queue) follow(r *run) error {
	q.rank++
	c, err := openCursor(&q.store.blobs, r, r.dead, q.rank)
	if err == nil {
		q.stored = append(q.stored, c)
		q.merger.add(c)
	}
	return err
}

// Push adds a copy of the pair and its payload, unless the pair is in the queue.
func (q *Queue) Push(at event.Time, key, payload []byte) {
	size := timeSize + len(key) + len(payload)
	if size > maxEntrySize {
		q.store.fail(q.name, errTooLarge(size))
		return
	}
	if !q.sorter.fits(size) {
		q.sort()
		q.sorter.grow(size)
	}
	var prefix [timeSize]byte
	binary.BigEndian.PutUint64(prefix[:], uint64(at)^signBit)
	q.sorter.add(prefix[:], key, payload, false)
	q.unsorted, q.next = min(q.unsorted, at), min(q.next, at)
	// A pop gives nothing back: one entry that stays keeps its whole buffer alive.
	q.store.used += int64(size + itemCost)
}

func errTooLarge(size int) error {
	return fmt.Errorf("one key holds %d bytes, and the limit is %d", size, maxEntrySize)
}

func (q *Queue) sort() {
	if q.merger.spare == nil {
		q.store.used += batchCost
	}
	q.rank++
	q.merger.addBatch(&q.sorter, q.rank)
	q.unsorted = event.MaxTime
}

// Next is the time of the first pair, or MaxTime if there is none.
func (q *Queue) Next() event.Time { return q.next }

// Peek returns the first pair. The bytes stay valid, and must not be changed.
func (q *Queue) Peek() (at event.Time, key, payload []byte, ok bool) {
	if !q.ready() {
		return event.MaxTime, nil, nil, false
	}
	c := q.merger.first()
	return q.next, c.key()[timeSize:], c.value(), true
}

// Pop removes the first pair, if there is one.
func (q *Queue) Pop() {
	if !q.ready() {
		return
	}
	if err := q.merger.pop(); err != nil {
		q.store.fail(q.name, err)
	}
	q.findNext()
}

// ready brings the first pair to the front of the merger, and reports whether there is one.
func (q *Queue) ready() bool {
	if q.unsorted == q.next && len(q.sorter.items) > 0 {
		q.sort()
	}
	return !q.merger.empty()
}

func (q *Queue) findNext() {
	q.next = q.unsorted
	if !q.merger.empty() {
		q.next = min(q.next, event.Time(q.merger.first().head.high^signBit))
	}
}

// Len counts the pairs. It may count one that was pushed twice as two.
func (q *Queue) Len() int64 {
	n := uint64(len(q.sorter.items))
	for _, c := range q.merger.heap {
		if c.run == nil {
			n += 1 + uint64(len(c.rest))
		} else {
			n += c.run.entries - c.passed
		}
	}
	return int64(n)
}

// footprint is the memory that a Save does not free.
func (q *Queue) footprint() int64 {
	bytes := q.runList.footprint() + q.sorter.footprint()
	for _, c := range q.stored {
		bytes += c.footprint()
	}
	return bytes
}

// save notes how far each run has been popped, and moves what is in memory to a run.
func (q *Queue) save() error {
	if !q.opened {
		return nil
	}
	q.dropEnded()
	q.sort()
	var fresh merger
	var freshBytes uint64
	for _, c := range q.merger.heap {
		if c.run == nil {
			fresh.add(c)
			freshBytes += uint64(c.head.end - c.head.keyAt)
			for _, it := range c.rest {
				freshBytes += uint64(it.end - it.keyAt)
			}
		}
	}
	if fresh.empty() {
		return nil
	}

	from := q.mergeFrom(freshBytes, queueMergeRatio, unpoppedBytes)
	for _, c := range q.stored[from:] {
		fresh.add(c)
	}
	s := q.store
	merged, err := fresh.writeTo(&runWriter{to: &s.blobs, builder: &s.builder, blockSize: queueBlockSize}, nil)
	if err != nil {
		return err
	}
	q.replace(&s.blobs, from, merged)
	q.stored = slices.Delete(q.stored, from, len(q.stored))
	q.merger = merger{heap: make([]*cursor, 0, from+2)}
	for _, c := range q.stored {
		q.merger.add(c)
	}
	return q.follow(merged)
}

func (q *Queue) dropEnded() {
	for _, c := range q.stored {
		c.run.dead = c.passed
		if ended(c.run) {
			q.store.blobs.drop(c.run)
		}
	}
	q.runs = slices.DeleteFunc(q.runs, ended)
	q.stored = slices.DeleteFunc(q.stored, func(c *cursor) bool { return ended(c.run) })
}

func ended(r *run) bool { return r.dead == r.entries }

func unpoppedBytes(r *run) uint64 { return r.bytes / r.entries * (r.entries - r.dead) }
