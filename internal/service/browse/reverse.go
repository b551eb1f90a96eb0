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
	ready      partitionHeap // those with events in memory
}

// partition is the reader's place in one partition.
// The offsets from its position up to top are yet to be handed out.
type partition struct {
	log.Position
	top, end int64
	fetched  int64 // the lowest offset that has been read
	stride   int64
	events   []event.Event
}

func newReverseReader(scan *scan, l log.Log, from []log.Position) (*reverseReader, error) {
	r := &reverseReader{scan: scan, log: l}
	for _, position := range from {
		first, next, err := l.Bounds(position.Topic, position.Partition)
		if err != nil {
			return nil, err
		}
		position.Offset = min(max(position.Offset, first), next)
		partition := &partition{Position: position, top: next, end: next, fetched: next, stride: 1}
		if err := r.fill(partition); err != nil {
			return nil, err
		}
		r.partitions = append(r.partitions, partition)
		if len(partition.events) > 0 {
			heap.Push(&r.ready, partition)
		}
	}
	return r, nil
}

// each stops after the oldest event, when visit gives false, or when the scan reaches a limit.
func (r *reverseReader) each(visit func(*event.Event) bool) error {
	for len(r.ready) > 0 {
		partition := r.ready[0]
		e := partition.newest()
		partition.top = e.Offset
		partition.events = partition.events[:len(partition.events)-1]
		if !visit(e) || r.scan.examineLimitReached() {
			return nil
		}
		if err := r.fill(partition); err != nil {
			return err
		}
		if len(partition.events) == 0 {
			heap.Pop(&r.ready)
		} else {
			heap.Fix(&r.ready, 0)
		}
	}
	return nil
}

// rest gives the end from which the reading started, and how many offsets it has not come to.
func (r *reverseReader) rest() (end api.Cursor, left int64) {
	end = api.Cursor{}
	for _, partition := range r.partitions {
		end[partition.Partition] = partition.end
		left += partition.top - partition.Offset
	}
	return end, left
}

// fill steps back until the partition has events in memory, or none left.
func (r *reverseReader) fill(p *partition) error {
	for len(p.events) == 0 && !r.scan.readLimitReached() {
		p.top = min(p.top, p.fetched)
		if p.top == p.Offset {
			break
		}
		p.fetched = max(p.Offset, p.top-p.stride)
		size, err := r.readStep(p)
		if err != nil {
			return err
		}
		r.scan.bytes += size
		stretch := max(p.top-p.fetched, p.stride)
		p.stride = max(int64(float64(stretch)*min(strideGrowth, stepBytes/float64(size))), 1)
	}
	return nil
}

func (r *reverseReader) readStep(p *partition) (size int, err error) {
	from := log.Position{Topic: p.Topic, Partition: p.Partition, Offset: p.fetched}
	options := log.ReadOptions{Until: r.log.Head(), ChunkBytes: int(min(p.stride*eventCost, stepBytes/8))}
	follower := r.log.Follow([]log.Position{from}, options)
	for at := from.Offset; at < p.top; at = follower.Positions()[0].Offset {
		chunk, err := follower.Next()
		if err != nil {
			return 0, err
		}
		if chunk == nil {
			if p.top == p.end { // what an open transaction holds back is for a later scan
				p.top = min(p.top, follower.Positions()[0].Offset)
				p.end = p.top
			}
			break
		}
		if p.events, err = chunk.Events(p.events); err != nil {
			return 0, err
		}
	}
	for len(p.events) > 0 && p.newest().Offset >= p.top {
		p.events = p.events[:len(p.events)-1]
	}
	for i := range p.events {
		size += len(p.events[i].Body) + eventCost
	}
	return size, nil
}

func (p *partition) newest() *event.Event { return &p.events[len(p.events)-1] }

// partitionHeap has the partition with the newest event on top.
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
