package capture

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/clients/bucket"
)

const commitBytes = 256 << 10

type cursor struct {
	Archive string // its URL and topic
	Marks   map[int32]*partitionCursor
}

// merger publishes an archive's partitions side by side, in arrival order, so
// that no event is later than it was the first time.
type merger struct {
	source      *source
	bucket      bucket.Bucket
	feed        flow.Feed
	cursor      cursor
	memory      int   // for each partition
	done, total int64 // bytes
}

func (m *merger) run(ctx context.Context, partitions map[int32][]entry) error {
	if err := archive.DecodeCursor(m.feed, &m.cursor); err != nil {
		return err
	}
	if name := strings.TrimRight(m.source.settings.URL, "/") + " " + m.source.settings.Topic; m.cursor.Archive != name {
		if m.cursor.Archive != "" {
			m.feed.Logger().Warn("the url or topic has changed, and so the archive is read from its start")
		}
		m.cursor = cursor{name, map[int32]*partitionCursor{}}
	}
	m.memory = archive.MemoryShare(4 * max(len(partitions), 1))
	var waiting readers
	for partition, entries := range partitions {
		r := m.newReader(partition, entries)
		defer r.closeFile()
		if more, err := r.advance(ctx); err != nil {
			return err
		} else if more {
			waiting = append(waiting, r)
		}
	}
	heap.Init(&waiting)
	for size := 0; len(waiting) > 0; {
		r := waiting[0]
		m.feed.Add(r.head)
		r.position.Records++
		size += r.head.Size() + 1
		switch more, err := r.advance(ctx); {
		case err != nil:
			return errors.Join(err, m.commit())
		case more:
			heap.Fix(&waiting, 0)
		default:
			heap.Pop(&waiting)
		}
		// A cursor over many partitions must not cost more than the events beside it.
		if size >= commitBytes+len(partitions)<<10 {
			if err := cmp.Or(m.commit(), ctx.Err()); err != nil {
				return err
			}
			size = 0
		}
	}
	return m.commit()
}

func (m *merger) commit() error {
	cursor, err := json.Marshal(m.cursor)
	if err != nil {
		return err
	}
	m.feed.Progress(min(m.done, m.total), m.total)
	return m.feed.Commit(cursor)
}

// readers is a heap, with the reader of the earliest event on top.
type readers []*reader

func (h readers) Len() int      { return len(h) }
func (h readers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *readers) Push(r any)   { *h = append(*h, r.(*reader)) }

func (h *readers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Less goes by Seq within a microsecond, which is all that Parquet files tell of an arrival.
func (h readers) Less(i, j int) bool {
	a, b := &h[i].head, &h[j].head
	return cmp.Or(cmp.Compare(a.Arrived/1000, b.Arrived/1000), cmp.Compare(a.Seq, b.Seq),
		cmp.Compare(h[i].partition, h[j].partition)) < 0
}
