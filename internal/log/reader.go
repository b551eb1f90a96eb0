package log

import (
	"cmp"
	"container/heap"
	"slices"
)

const (
	defaultChunkBytes = 96 << 10 // so that decoding and scanning one stay in a core's own cache
	chunksPerFetch    = 8        // as each read from the disk has a cost of its own
	minFetchBytes     = 4 << 10
	// maxReadAhead bounds the batches that a reader holds for later chunks.
	maxReadAhead = 16 << 20
)

// ReadOptions narrows what a Reader hands out.
type ReadOptions struct {
	Until      uint64 // only events whose Seq is below it; 0 is no end
	Writer     string // only this writer's batches; empty is all
	ChunkBytes int    // about how much a chunk holds, uncompressed; 0 is the default
}

// Batches is a log that numbers all its events, as a Reader needs it.
type Batches interface {
	Head() uint64
	// Read returns batches from the one that holds or follows from, up to about maxBytes.
	Read(from Position, maxBytes int) (Fetch, error)
}

// Reader merges partitions in Seq order. It is not safe for concurrent use.
//
// Each call of Next first fixes a limit, below which the log can gain no more
// events: its head, Until, or an open transaction. It then takes batches in the
// order of their first Seqs, and ends the chunk only where no batch that it has
// taken overlaps one that it has left. Only the limit can split a batch.
// A transaction begins a commit, so meeting one never lowers the limit into a batch already taken.
type Reader struct {
	log     Batches
	options ReadOptions
	cursors []cursor
	waiting cursorHeap // those known to have a next batch
	idle    []*cursor  // the rest
	ahead   int        // bytes in the cursors' batches
	limit   uint64
	held    bool
	horizon uint64
	err     error
}

type cursor struct {
	at      Position
	seq     uint64   // no event left in the partition is below it
	batches []*Batch // read ahead; may have been let go to save memory
}

// NewReader starts at one position for each partition to be read.
func NewReader(l Batches, from []Position, options ReadOptions) *Reader {
	options.ChunkBytes = cmp.Or(options.ChunkBytes, defaultChunkBytes)
	r := &Reader{log: l, options: options, cursors: make([]cursor, len(from))}
	for i, p := range from {
		r.cursors[i].at = p
		r.idle = append(r.idle, &r.cursors[i])
	}
	return r
}

// Horizon is a Seq below which every event has been handed out.
func (r *Reader) Horizon() uint64 { return r.horizon }

// Positions gives the positions after all that has been handed out, in the order given to NewReader.
func (r *Reader) Positions() []Position {
	all := make([]Position, len(r.cursors))
	for i := range r.cursors {
		all[i] = r.cursors[i].at
	}
	return all
}

// Next gives the next chunk, or nil when the reader has caught up. It never
// waits. After an error the reader cannot go on, and its positions mean nothing.
func (r *Reader) Next() (*Chunk, error) {
	if r.err != nil {
		return nil, r.err
	}
	limit := r.log.Head()
	if r.options.Until != 0 {
		limit = min(limit, r.options.Until)
	}
	chunk := &Chunk{}
	r.err = r.poll(chunk, limit)
	if r.err == nil {
		r.err = r.gather(chunk)
	}
	if r.err != nil {
		return nil, r.err
	}
	horizon := r.limit
	if len(r.waiting) > 0 {
		horizon = min(horizon, r.waiting[0].seq)
	}
	r.horizon = max(r.horizon, horizon)
	if len(chunk.pieces) == 0 && len(chunk.Expired) == 0 {
		return nil, nil
	}
	return chunk, nil
}

// poll moves the limit, and looks for what has come to the idle partitions below it.
func (r *Reader) poll(chunk *Chunk, limit uint64) error {
	if limit == r.limit && !r.held {
		return nil
	}
	r.limit, r.held = limit, false
	idle := r.idle
	r.idle = idle[:0]
	for _, c := range idle {
		if err := r.fetch(chunk, c); err != nil {
			return err
		}
		r.requeue(c)
	}
	return nil
}

func (r *Reader) gather(chunk *Chunk) error {
	var (
		size int
		last uint64 // of the batches taken
	)
	for len(r.waiting) > 0 && r.waiting[0].seq < r.limit {
		if size >= r.options.ChunkBytes && r.waiting[0].seq > last {
			break
		}
		c := heap.Pop(&r.waiting).(*cursor)
		if len(c.batches) == 0 {
			expected := c.seq
			if err := r.fetch(chunk, c); err != nil {
				return err
			}
			if len(c.batches) == 0 || c.seq > expected { // retention or compaction came between
				r.requeue(c)
				continue
			}
		}
		b := c.batches[0]
		p, err := r.take(c)
		if err != nil {
			return err
		}
		isWanted := r.options.Writer == "" || r.options.Writer == b.Writer
		if p.from < p.to && isWanted {
			chunk.pieces = append(chunk.pieces, p)
			chunk.count += b.Count
			size += b.plainSize
			last = max(last, b.LastSeq)
		}
		if len(c.batches) == 0 {
			f, err := r.read(c)
			if err != nil {
				return err
			}
			if f.Expired > 0 {
				r.postpone(c, f)
				size = r.options.ChunkBytes
				continue
			}
			r.accept(chunk, c, f)
		}
		r.requeue(c)
	}
	slices.SortFunc(chunk.pieces, func(a, b piece) int { return cmp.Compare(a.batch.FirstSeq, b.batch.FirstSeq) })
	return nil
}

// take moves c over its next batch, or as much of it as lies below the limit.
func (r *Reader) take(c *cursor) (piece, error) {
	b := c.batches[0]
	p := piece{batch: b, from: c.at.Offset, to: b.LastOffset + 1}
	if b.LastSeq >= r.limit {
		events, err := b.Events(nil)
		if err != nil {
			return p, err
		}
		for i := range events {
			if e := &events[i]; e.Seq >= r.limit && e.Offset >= c.at.Offset {
				p.to, c.at.Offset, c.seq = e.Offset, e.Offset, e.Seq
				return p, nil
			}
		}
	}
	c.at.Offset = p.to
	c.batches[0] = nil
	c.batches = c.batches[1:]
	r.ahead -= b.Size()
	if len(c.batches) > 0 {
		c.seq = c.batches[0].FirstSeq
	}
	return p, nil
}

// fetch reads ahead for a cursor that has no batches.
func (r *Reader) fetch(chunk *Chunk, c *cursor) error {
	f, err := r.read(c)
	if err == nil {
		r.accept(chunk, c, f)
	}
	return err
}

func (r *Reader) read(c *cursor) (Fetch, error) {
	return r.log.Read(c.at, max(chunksPerFetch*r.options.ChunkBytes/len(r.cursors), minFetchBytes))
}

// postpone leaves a gap to the next chunk. Callers move past a chunk's gaps before
// they take its events, and one who stopped in between would miss those before the gap.
func (r *Reader) postpone(c *cursor, f Fetch) {
	if len(f.Batches) == 0 {
		if f.HeldAt != 0 {
			r.limit = min(r.limit, f.HeldAt)
		}
		r.idle = append(r.idle, c)
		r.held = true // so that it is read again
		return
	}
	c.seq = f.Batches[0].FirstSeq
	heap.Push(&r.waiting, c)
}

func (r *Reader) accept(chunk *Chunk, c *cursor, f Fetch) {
	if f.Expired > 0 {
		c.at.Offset += f.Expired
		chunk.Expired = append(chunk.Expired, Expiry{Position: c.at, Count: f.Expired})
	}
	if f.HeldAt != 0 {
		r.limit, r.held = min(r.limit, f.HeldAt), true
	}
	if len(f.Batches) == 0 {
		c.at.Offset = max(c.at.Offset, f.End)
		return
	}
	c.batches = slices.Clone(f.Batches)
	c.seq = max(c.seq, c.batches[0].FirstSeq)
	for _, b := range c.batches {
		r.ahead += b.Size()
	}
}

// requeue puts c among the waiting or the idle.
func (r *Reader) requeue(c *cursor) {
	if len(c.batches) == 0 {
		r.idle = append(r.idle, c)
		return
	}
	if r.ahead > maxReadAhead {
		for _, b := range c.batches {
			r.ahead -= b.Size()
		}
		c.batches = nil
	}
	heap.Push(&r.waiting, c)
}

type cursorHeap []*cursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return h[i].seq < h[j].seq }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursorHeap) Pop() any {
	c := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return c
}
