package log

import "github.com/weir/weir/engine/event"

// A draft is cut when its open batches hold between minCut and maxCut bytes.
// The more partitions it writes to, the later that is, so that batches do not get tiny.
const (
	minCut      = 128 << 10
	cutPerBatch = 32 << 10
	maxCut      = 4 << 20
)

// Draft gathers the events of one commit. It is not safe for concurrent use.
//
// Events of different partitions interleave in Seq order, so a reader needs all
// batches whose Seqs overlap at once. To bound that, a large draft is cut: all
// its open batches end at the same event, and new ones begin.
type Draft struct {
	writer string
	topics map[string]*TopicDraft
	all    []*builder // in the order of their first events
	cuts   int
	cutAt  struct{ builder, size int } // where the last cut fell
	count  int
	size   int
}

// TopicDraft adds the events of one topic to a draft.
type TopicDraft struct {
	draft *Draft
	topic string
	slots []slot // by partition
}

type slot struct {
	builder *builder
	cuts    int // the draft's count of cuts when the builder began
}

// NewDraft starts a draft. Writer says who wrote its events, and may be empty.
func NewDraft(writer string) *Draft {
	return &Draft{writer: writer, topics: map[string]*TopicDraft{}}
}

// Topic gives the part of the draft that is for one topic. It stays valid until Seal.
func (d *Draft) Topic(name string) *TopicDraft {
	topic := d.topics[name]
	if topic == nil {
		topic = &TopicDraft{draft: d, topic: name}
		d.topics[name] = topic
	}
	return topic
}

// Add copies e's key, body, headers and time to the end of a partition.
// Seq follows the order of the calls across all topics of the draft.
func (t *TopicDraft) Add(partition int32, e *event.Event) {
	d := t.draft
	if missing := int(partition) + 1 - len(t.slots); missing > 0 {
		t.slots = append(t.slots, make([]slot, missing)...)
	}
	seq, s := uint64(d.count), &t.slots[partition]
	if s.builder == nil || s.cuts != d.cuts {
		s.builder = newBuilder(Batch{Topic: t.topic, Partition: partition, FirstSeq: seq, Writer: d.writer})
		s.cuts = d.cuts
		d.all = append(d.all, s.builder)
	}
	batch := &s.builder.batch
	batch.LastOffset, batch.LastSeq = int64(batch.Count), seq
	d.size += s.builder.add(e, batch.LastOffset, seq)
	d.count++

	openBytes, openBatches := d.size-d.cutAt.size, len(d.all)-d.cutAt.builder
	if openBytes >= minCut && openBytes >= min(openBatches*cutPerBatch, maxCut) {
		d.cuts++
		d.cutAt.builder, d.cutAt.size = len(d.all), d.size
	}
}

// Len is the number of events.
func (d *Draft) Len() int { return d.count }

// Size is the number of bytes that the events take before compression.
func (d *Draft) Size() int { return d.size }

// Seal checksums and compresses the batches. The draft must not be used again. An empty one gives nil.
func (d *Draft) Seal() *Sealed {
	if d.count == 0 {
		return nil
	}
	s := &Sealed{count: d.count, batches: make([]*Batch, len(d.all))}
	for i, b := range d.all {
		s.batches[i] = b.finish()
		s.size += s.batches[i].Size()
	}
	for _, topic := range d.topics {
		*topic = TopicDraft{} // its builders now belong to other drafts
	}
	*d = Draft{}
	return s
}

// Sealed is the events of one commit, ready to be stored. It never changes. Nil holds none.
type Sealed struct {
	batches []*Batch
	count   int
	size    int
}

// Len is the number of events.
func (s *Sealed) Len() int {
	if s == nil {
		return 0
	}
	return s.count
}

// Size is the number of bytes to be stored.
func (s *Sealed) Size() int {
	if s == nil {
		return 0
	}
	return s.size
}

// Batches gives the batches in order, for a Log to Stamp and store.
func (s *Sealed) Batches() []*Batch {
	if s == nil {
		return nil
	}
	return s.batches
}
