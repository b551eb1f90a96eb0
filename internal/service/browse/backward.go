package browse

import (
	"container/heap"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
)

// A step back reads about stretchBytes, and goes at most strideGrowth times as far as the one before.
const (
	stretchBytes = 512 << 10
	strideGrowth = 8
	eventCost    = 128 // what an event takes beside its body
)

// backward hands out a topic's events from the newest to the oldest.
//
// A log can only be read forwards, so each partition steps back by a stride of
// offsets that it adapts to the size of its events, and reads up to where it was.
// It steps only when its events have all been taken: to find the newest few, a
// busy topic costs no more than a quiet one.
type backward struct {
	look  *look
	log   log.Log
	lanes []*lane
	ready laneHeap // those with events at hand
}

// lane is one partition. The offsets from its position up to top are yet to be handed out.
type lane struct {
	log.Position
	top, end int64
	fetched  int64 // the lowest offset that has been read
	stride   int64
	events   []event.Event
}

func newBackward(look *look, l log.Log, from []log.Position) (*backward, error) {
	b := &backward{look: look, log: l}
	for _, position := range from {
		first, next, err := l.Bounds(position.Topic, position.Partition)
		if err != nil {
			return nil, err
		}
		position.Offset = min(max(position.Offset, first), next)
		lane := &lane{Position: position, top: next, end: next, fetched: next, stride: 1}
		if err := b.fill(lane); err != nil {
			return nil, err
		}
		if b.lanes = append(b.lanes, lane); len(lane.events) > 0 {
			heap.Push(&b.ready, lane)
		}
	}
	return b, nil
}

// each stops after the oldest event, when visit gives false, or when the look is spent.
func (b *backward) each(visit func(*event.Event) bool) error {
	for len(b.ready) > 0 {
		lane := b.ready[0]
		e := lane.newest()
		lane.top, lane.events = e.Offset, lane.events[:len(lane.events)-1]
		if !visit(e) || b.look.spent() {
			return nil
		}
		if err := b.fill(lane); err != nil {
			return err
		}
		if len(lane.events) == 0 {
			heap.Pop(&b.ready)
		} else {
			heap.Fix(&b.ready, 0)
		}
	}
	return nil
}

// rest gives the end from which the reading started, and how many offsets it has not come to.
func (b *backward) rest() (end api.Cursor, left int64) {
	end = api.Cursor{}
	for _, lane := range b.lanes {
		end[lane.Partition], left = lane.end, left+lane.top-lane.Offset
	}
	return end, left
}

// fill steps back until the lane has events at hand, or none left.
func (b *backward) fill(l *lane) error {
	for len(l.events) == 0 && !b.look.exhausted() {
		if l.top = min(l.top, l.fetched); l.top == l.Offset {
			break
		}
		l.fetched = max(l.Offset, l.top-l.stride)
		size, err := b.readStretch(l)
		if err != nil {
			return err
		}
		b.look.bytes += size
		stretch := max(l.top-l.fetched, l.stride)
		l.stride = max(int64(float64(stretch)*min(strideGrowth, stretchBytes/float64(size))), 1)
	}
	return nil
}

func (b *backward) readStretch(l *lane) (size int, err error) {
	from := log.Position{Topic: l.Topic, Partition: l.Partition, Offset: l.fetched}
	follower := b.log.Follow([]log.Position{from}, log.ReadOptions{Until: b.log.Head(), ChunkBytes: int(min(l.stride*eventCost, stretchBytes/8))})
	for at := from.Offset; at < l.top; at = follower.Positions()[0].Offset {
		chunk, err := follower.Next()
		if err != nil {
			return 0, err
		}
		if chunk == nil {
			if l.top == l.end { // what an open transaction holds back is for a later look
				l.top = min(l.top, follower.Positions()[0].Offset)
				l.end = l.top
			}
			break
		}
		if l.events, err = chunk.Events(l.events); err != nil {
			return 0, err
		}
	}
	for len(l.events) > 0 && l.newest().Offset >= l.top {
		l.events = l.events[:len(l.events)-1]
	}
	for i := range l.events {
		size += len(l.events[i].Body) + eventCost
	}
	return size, nil
}

func (l *lane) newest() *event.Event { return &l.events[len(l.events)-1] }

type laneHeap []*lane

func (h laneHeap) Len() int      { return len(h) }
func (h laneHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *laneHeap) Push(l any)   { *h = append(*h, l.(*lane)) }

func (h laneHeap) Less(i, j int) bool {
	a, b := h[i].newest(), h[j].newest()
	return a.Arrived > b.Arrived || a.Arrived == b.Arrived && a.Seq > b.Seq
}

func (h *laneHeap) Pop() any {
	l := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return l
}
