package round

import (
	"context"
	"fmt"
	"sort"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

const (
	fetchBytes = 128 << 10
	// A new leader of a partition may take a moment to serve what the old one had committed.
	lagPatience, lagPause = 10 * time.Second, 20 * time.Millisecond
)

// Reader reads the events of spans. It is for one goroutine.
type Reader struct {
	cluster log.Cluster
	// ahead is what the last fetch gave beyond its span. The next round is likely to want it.
	ahead   log.Fetched
	aheadAt log.Position
	spent   []event.Event // of the last fetch, for the next to write over
}

// NewReader makes one.
func NewReader(cluster log.Cluster) *Reader { return &Reader{cluster: cluster} }

// Read yields a span's events, numbered, and counts the offsets that had expired. Only their bytes outlast the call of yield.
func (r *Reader) Read(ctx context.Context, span Span, yield func([]event.Event) error) (expired int64, err error) {
	for at := span.Position; at.Offset < span.End; {
		fetched, err := r.fetch(ctx, at)
		if err != nil {
			return expired, err
		}
		expired += min(fetched.Expired, span.End-at.Offset)
		inside := sort.Search(len(fetched.Events), func(i int) bool { return fetched.Events[i].Offset >= span.End })
		events, next := fetched.Events[:inside], min(fetched.Next, span.End)
		for i := range events {
			events[i].Seq = span.Seq + uint64(events[i].Offset-span.Offset)
		}
		r.ahead = log.Fetched{Next: fetched.Next, Expired: max(0, at.Offset+fetched.Expired-next)}
		if inside < len(fetched.Events) {
			r.ahead.Events = fetched.Events[inside:]
		}
		at.Offset = next
		r.aheadAt = at
		if err := yield(events); err != nil {
			return expired, err
		}
	}
	return expired, nil
}

func (r *Reader) fetch(ctx context.Context, at log.Position) (log.Fetched, error) {
	if at == r.aheadAt && r.ahead.Next > at.Offset {
		return r.ahead, nil
	}
	for began := time.Now(); time.Since(began) < lagPatience; {
		fetched, err := r.cluster.Fetch(ctx, at, fetchBytes, r.spent)
		if r.spent = fetched.Events; err != nil || fetched.Next > at.Offset {
			return fetched, err
		}
		select {
		case <-time.After(lagPause):
		case <-ctx.Done():
			return fetched, ctx.Err()
		}
	}
	return log.Fetched{}, fmt.Errorf("topic %s, partition %d, no longer has offset %d, which was committed", at.Topic, at.Partition, at.Offset)
}
