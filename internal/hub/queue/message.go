package queue

import (
	"bytes"
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
)

// The events that one queue keeps in memory are bounded. The others are read again when they are due.
const maxCachedBytes = 4 << 20

// eventOverhead is what keeping an event costs beside its bytes.
const eventOverhead = 200

type messageID struct {
	topic     uint64
	partition int32
	offset    int64
}

func (id messageID) append(k layout.Key) layout.Key {
	return k.U64(id.topic).U16(id.partition).I64(id.offset)
}

func readMessageID(f *layout.Fields) messageID { return messageID{f.U64(), f.U16(), f.I64()} }

// message is an event that a queue has taken and not yet settled.
type message struct {
	id       messageID
	seq      uint64
	keyHash  uint64 // stands for its key
	attempts int
	due      event.Time // when its lock or delay ends
	nonce    uint64     // of its receipt; 0 unless it is locked
	reason   string     // why it last failed
	rejected bool       // the filter failed on it, or a receiver rejected it

	event *event.Event // nil if it must be read again
	heap  *messageHeap
	index int
}

type messageHeap struct {
	messages []*message
	byDue    bool
}

func (h *messageHeap) Len() int { return len(h.messages) }

func (h *messageHeap) Less(i, j int) bool {
	a, b := h.messages[i], h.messages[j]
	if h.byDue && a.due != b.due {
		return a.due < b.due
	}
	return a.seq < b.seq
}

func (h *messageHeap) Swap(i, j int) {
	h.messages[i], h.messages[j] = h.messages[j], h.messages[i]
	h.messages[i].index, h.messages[j].index = i, j
}

func (h *messageHeap) Push(x any) {
	m := x.(*message)
	m.heap, m.index = h, len(h.messages)
	h.messages = append(h.messages, m)
}

func (h *messageHeap) Pop() any {
	last := len(h.messages) - 1
	m := h.messages[last]
	h.messages[last] = nil
	h.messages = h.messages[:last]
	m.heap = nil
	return m
}

// move puts m into a heap, or into none.
func (m *message) move(to *messageHeap) {
	if m.heap != nil {
		heap.Remove(m.heap, m.index)
	}
	if to != nil {
		heap.Push(to, m)
	}
}

// arrange schedules every message anew, under the present settings.
func (q *Queue) arrange() {
	q.ready, q.timed = messageHeap{}, messageHeap{byDue: true}
	q.byKey = map[uint64][]*message{}
	q.dead = nil
	// One that has been delivered stays first for its key, even before an older one that was redriven later.
	order := func(a, b *message) int {
		return cmp.Or(cmp.Compare(min(b.attempts, 1), min(a.attempts, 1)), cmp.Compare(a.seq, b.seq))
	}
	for _, m := range slices.SortedFunc(maps.Values(q.messages), order) {
		m.heap = nil
		q.enter(m)
	}
}

// enter schedules a new message, behind all others of its key.
func (q *Queue) enter(m *message) {
	if q.config.FIFO {
		q.byKey[m.keyHash] = append(q.byKey[m.keyHash], m)
	}
	q.schedule(m)
}

// schedule puts a message among the ready, the timed or the dead, as its state demands, or holds it behind its key.
func (q *Queue) schedule(m *message) {
	switch {
	case m.nonce != 0:
		m.move(&q.timed)
	case q.config.FIFO && q.byKey[m.keyHash][0] != m:
		m.move(nil)
	case m.rejected || m.attempts >= q.config.Attempts:
		m.move(nil)
		q.dead = append(q.dead, m)
	case m.due != 0:
		m.move(&q.timed)
	default:
		m.move(&q.ready)
	}
}

// remove settles a message, and lets the next of its key go.
func (q *Queue) remove(m *message) {
	m.move(nil)
	q.uncache(m)
	delete(q.messages, m.id)
	q.markUnsaved(m)
	switch sameKey := q.byKey[m.keyHash]; {
	case len(sameKey) <= 1:
		delete(q.byKey, m.keyHash)
	case sameKey[0] == m:
		sameKey[0] = nil
		q.byKey[m.keyHash] = sameKey[1:]
		q.schedule(sameKey[1])
		q.wake()
	default: // it was locked before the queue became FIFO
		q.byKey[m.keyHash] = slices.DeleteFunc(sameKey, func(other *message) bool { return other == m })
	}
	if len(q.messages) == MaxUnsettled-1 {
		q.wake()
	}
}

// markUnsaved notes that m must be saved.
func (q *Queue) markUnsaved(m *message) {
	q.unsaved[m.id] = struct{}{}
	q.dirty = true
}

// cache keeps a copy of m's event if there is room. The original would keep its whole batch alive.
func (q *Queue) cache(m *message, e *event.Event) {
	size := e.Size() + eventOverhead
	if q.cachedBytes+size > maxCachedBytes {
		return
	}
	copied := *e
	copied.Key, copied.Body, copied.Headers = bytes.Clone(e.Key), bytes.Clone(e.Body), nil
	for _, h := range e.Headers {
		copied.Headers = append(copied.Headers, event.Header{Name: strings.Clone(h.Name), Value: bytes.Clone(h.Value)})
	}
	m.event = &copied
	q.cachedBytes += size
}

func (q *Queue) uncache(m *message) {
	if m.event != nil {
		q.cachedBytes -= m.event.Size() + eventOverhead
		m.event = nil
	}
}

// eventOf gives m's event, or nil if its topic no longer has it.
func (q *Queue) eventOf(m *message) (*event.Event, error) {
	if m.event != nil {
		return m.event, nil
	}
	if e := q.recentEvent(m); e != nil {
		return e, nil
	}
	t := q.feed.topic
	if t.ID != m.id.topic {
		t = q.log.TopicByID(m.id.topic)
		if t == nil {
			return nil, nil
		}
	}
	f, err := t.Partitions[m.id.partition].ReadRaw(m.id.offset, 0)
	if err != nil || len(f.Batches) == 0 {
		return nil, err
	}
	if q.recent, err = f.Batches[0].Events(nil); err != nil {
		return nil, err
	}
	return q.recentEvent(m), nil
}

func (q *Queue) recentEvent(m *message) *event.Event {
	i := sort.Search(len(q.recent), func(i int) bool { return q.recent[i].Seq >= m.seq })
	if i < len(q.recent) && q.recent[i].Seq == m.seq {
		return &q.recent[i]
	}
	return nil
}
