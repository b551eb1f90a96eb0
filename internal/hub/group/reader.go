package group

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

// DefaultReaders is how many readers with no owner level a group may have on one partition.
const DefaultReaders = 5

// readerBytes is about how much a reader takes at a time, uncompressed.
const readerBytes = 256 << 10

// ReaderRequest is what a reader of one partition says of itself.
type ReaderRequest struct {
	Group     string // in any case: it is listed in lower case
	Topic     string
	Partition int32
	Start     hub.Start
	// Client describes the reader in listings.
	Client string
	// Session is how long the caller lets a silent client keep its place.
	Session time.Duration
	// Level, if set, is the owner level with which it asks to be the only reader.
	Level *int64
	// Limit bounds the readers that have no level. 0 is DefaultReaders.
	Limit int
	// Evict is called if another takes the partition over. It must not block, or call the hub.
	Evict func(cause error)
}

// Reader reads one partition for a group, in the manner of Event Hubs: it
// chooses its own start, and keeps its own checkpoints elsewhere. It therefore
// shares only a name with the group's members, and moves none of their offsets.
// One goroutine at a time may use it.
type Reader struct {
	coordinator *Coordinator
	request     ReaderRequest
	id          string
	group       *group
	partition   *hub.Partition
	next        atomic.Int64

	// Changed signals when Read may find more.
	Changed <-chan struct{}
	unwatch func()
}

// readerSet is a group's readers of one partition: one with a level, or some with none.
type readerSet struct {
	readers []*Reader
	leftAt  int64 // where the last to leave stood, so that the lag is still seen
}

// OpenReader gives a reader its place, and creates its group if need be. One
// with a level evicts all others, unless the one that is there has a higher level.
func (c *Coordinator) OpenReader(request ReaderRequest) (*Reader, error) {
	p, err := c.log.FindPartition(request.Topic, request.Partition)
	if err != nil {
		return nil, err
	}
	// To start such a reader at the end would hide that its checkpoint is from another topic.
	seen := p.Extent()
	if start, byOffset := request.Start.Offset(); byOffset && start > seen.Next {
		return nil, p.OutOfRange(start, seen)
	}
	offset, err := request.Start.In(p)
	if err != nil {
		return nil, err
	}
	request.Client = strings.ToValidUTF8(request.Client[:min(len(request.Client), hub.MaxNameLength)], "")
	r := &Reader{coordinator: c, request: request, id: rand.Text(), partition: p}
	r.next.Store(offset)

	c.mu.Lock()
	defer c.mu.Unlock()
	if r.group, err = c.group(strings.ToLower(request.Group), true); err != nil {
		return nil, err
	}
	set := cmp.Or(r.group.readerSets[p], &readerSet{})
	if err := set.admit(r); err != nil {
		return nil, err
	}
	r.group.readerSets[p] = set
	r.Changed, r.unwatch = c.log.Watch(request.Topic)
	return r, nil
}

func (g *readerSet) admit(r *Reader) error {
	var held *int64
	if len(g.readers) > 0 {
		held = g.readers[0].request.Level
	}
	where := fmt.Sprintf("the group %q on partition %d of topic %q", r.group.name, r.partition.Number, r.request.Topic)
	switch level, limit := r.request.Level, cmp.Or(r.request.Limit, DefaultReaders); {
	case held != nil && (level == nil || *level < *held):
		return fmt.Errorf("%w: %s has one with the owner level %d, and only that level or a higher takes over",
			ErrOutranked, where, *held)
	case level != nil:
		for _, other := range g.readers {
			other.request.Evict(fmt.Errorf("%w: one with the owner level %d has taken over for %s",
				ErrOutranked, *level, where))
		}
		g.readers = nil
	case len(g.readers) >= limit:
		return fmt.Errorf("%w: %s has %d readers, which is max_readers", hub.ErrLimit, where, limit)
	}
	g.readers = append(g.readers, r)
	return nil
}

// Close gives up the reader's place, if it still has it.
func (r *Reader) Close() {
	r.unwatch()
	r.coordinator.mu.Lock()
	defer r.coordinator.mu.Unlock()
	if g := r.group.readerSets[r.partition]; g != nil && slices.Contains(g.readers, r) {
		g.readers = slices.DeleteFunc(g.readers, func(other *Reader) bool { return other == r })
		g.leftAt = r.next.Load()
	}
}

// Read gives the next events, or none if the reader has caught up. It gives
// the same again until Advance is called.
func (r *Reader) Read() (events []event.Event, err error) {
	p := r.partition
	if !p.Exists() {
		return nil, fmt.Errorf("%w: %q has been deleted", log.ErrNoTopic, p.Topic.Name)
	}
	for len(events) == 0 {
		from := r.next.Load()
		f, err := p.ReadCommitted(from, readerBytes)
		if err != nil {
			return nil, err
		}
		if f.Expired > 0 {
			r.coordinator.env.Logger.Warn("events expired before a reader saw them",
				"group", r.group.name, "topic", p.Topic.Name, "partition", p.Number, "count", f.Expired)
			r.next.Store(from + f.Expired)
		}
		if len(f.Batches) == 0 {
			r.next.Store(max(from, f.End))
			return nil, nil
		}
		var end int64
		events, end, err = r.decode(f.Batches, from)
		if err != nil {
			return nil, err
		}
		if len(events) == 0 {
			r.next.Store(end)
		}
	}
	return events, nil
}

// decode gives the wanted events of the first batches, and the offset after those.
func (r *Reader) decode(batches []*log.Batch, from int64) (events []event.Event, end int64, err error) {
	for i, size := 0, 0; i < len(batches) && size < readerBytes; i++ {
		b := batches[i]
		// The start may have been a time that was yet to come.
		if start, byTime := r.request.Start.Time(); !byTime || b.Arrived >= start {
			if events, err = b.Events(events); err != nil {
				return nil, 0, err
			}
		}
		size, end = size+b.PlainSize(), b.LastOffset+1
	}
	return slices.DeleteFunc(events, func(e event.Event) bool { return e.Offset < from }), end, nil
}

// Advance notes that an event has been handed out.
func (r *Reader) Advance(past *event.Event) { r.next.Store(past.Offset + 1) }

func (g *group) readers() (count int) {
	for _, set := range g.readerSets {
		count += len(set.readers)
	}
	return count
}

// describeReaders adds them as members. Where the group has no offset, it shows that of the slowest reader.
func (g *group) describeReaders(s *Status, now time.Time) {
	for p, set := range g.readerSets {
		offset, owner := set.leftAt, (*member)(nil)
		for i, r := range set.readers {
			expires := now.Add(r.request.Session)
			s.Members = append(s.Members, MemberStatus{
				ID: r.id, Client: r.request.Client, Topics: []string{p.Topic.Name}, Expires: expires,
			})
			if next := r.next.Load(); i == 0 || next < offset {
				offset, owner = next, &member{id: r.id}
			}
		}
		if _, has := g.offsets[p]; !has {
			s.add(p, offset, owner)
		}
	}
}
