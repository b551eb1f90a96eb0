package browse

import (
	"container/heap"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service/api"
)

// A step back reads about stepBytes, and goes at most strideGrowth times as far as the one before.
const (
	stepBytes    = 512 << 10
	strideGrowth = 8
	eventCost    = 128 // what an event takes beside its body
)

// reverseReader hands out a topic's events from the newest to the oldest.
//
// A log can only be read forwards, so each partition steps back by a stride of
// offsets that it adapts to the size of its events, and reads up to where it was.
// It steps only when its events have all been taken: to find the newest few, a
// busy topic costs no more than a quiet one.
type reverseReader struct {
	scan       *scan
	log        log.Log
	partitions []*partition
	ready      partitionHeap // those with events at hand
}

// partition is one partition. The offsets from its position up to top are yet to be handed out.
type partition struct {
	log.Position
	top, end int64
	fetched  int64 // the lowest offset that has been read
	stride   int64
	events   []event.Event
}

func newReverseReader(scan *scan, l log.Log, from []log.Position) (*reverseReader, error) {
	b := &reverseReader{scan: scan, log: l}
	for _, position := range from {
		first, next, err := l.Bounds(position.Topic, position.Partition)
		if err != nil {
			return nil, err
		}
		position.Offset = min(max(position.Offset, first), next)
		partition := &partition{Position: position, top: next, end: next, fetched: next, stride: 1}
		if err := b.fill(partition); err != nil {
			return nil, err
		}
		if b.partitions = append(b.partitions, partition); len(partition.events) > 0 {
			heap.Push(&b.ready, partition)
		}
	}
	return b, nil
}

// each stops after the oldest event, when visit gives false, or when the look is spent.
func (b *reverseReader) each(visit func(*event.Event) bool) error {
	for len(b.ready) > 0 {
		partition := b.ready[0]
		e := partition.newest()
		partition.top, partition.events = e.Offset, partition.events[:len(partition.events)-1]
		if !visit(e) || b.scan.examineLimitReached() {
			return nil
		}
		if err := b.fill(partition); err != nil {
			return err
		}
		if len(partition.events) == 0 {
			heap.Pop(&b.ready)
		} else {
			heap.Fix(&b.ready, 0)
		}
	}
	return nil
}

// rest gives the end from which the reading started, and how many offsets it has not come to.
func (b *reverseReader) rest() (end api.Cursor, left int64) {
	end = api.Cursor{}
	for _, partition := range b.partitions {
		end[partition.Partition], left = partition.end, left+partition.top-partition.Offset
	}
	return end, left
}

// fill steps back until the lane has events at hand, or none left.
func (b *reverseReader) fill(l *partition) error {
	for len(l.events) == 0 && !b.scan.readLimitReached() {
		if l.top = min(l.top, l.fetched); l.top == l.Offset {
			break
		}
		l.fetched = max(l.Offset, l.top-l.stride)
		size, err := b.readStep(l)
		if err != nil {
			return err
		}
		b.scan.bytes += size
		stretch := max(l.top-l.fetched, l.stride)
		l.stride = max(int64(float64(stretch)*min(strideGrowth, stepBytes/float64(size))), 1)
	}
	return nil
}

func (b *reverseReader) readStep(l *partition) (size int, err error) {
	from := log.Position{Topic: l.Topic, Partition: l.Partition, Offset: l.fetched}
	follower := b.log.Follow([]log.Position{from}, log.ReadOptions{Until: b.log.Head(), ChunkBytes: int(min(l.stride*eventCost, stepBytes/8))})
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

func (l *partition) newest() *event.Event { return &l.events[len(l.events)-1] }

type partitionHeap []*partition

func (h partitionHeap) Len() int      { return len(h) }
func (h partitionHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *partitionHeap) Push(l any)   { *h = append(*h, l.(*partition)) }

func (h partitionHeap) Less(i, j int) bool {
	a, b := h[i].newest(), h[j].newest()
	return a.Arrived > b.Arrived || a.Arrived == b.Arrived && a.Seq > b.Seq
}

func (h *partitionHeap) Pop() any {
	l := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return l
}
