// Package round puts a pipeline's input in order where the log does not.
package round

import (
	"iter"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/internal/log"
)

// Round is a stretch of each of a pipeline's inputs, and what follows it.
//
// All that depends on timing is decided when a round is made, and written in
// it. What the lanes do is a function of the rounds and their events alone, so
// any process can take up a lane, and a replay gives the rows of the live run.
type Round struct {
	Number int64 `json:"n"` // from 1
	// Seq is that of the first offset. The rest are numbered in the order of Spans.
	Seq    uint64    `json:"seq"`
	Inputs []Stretch `json:"inputs,omitempty"`
	// Moves are the ceilings, and the silences that the floors follow from.
	// Timing stands for the
	// rules of time that were in force; a replay with others works out its own floors.
	Moves  []clock.Move `json:"moves,omitempty"`
	Timing uint32       `json:"timing"`
	Flush  bool         `json:"flush,omitempty"`
	// At is when the round was made, by which its events had arrived whatever their timestamps say.
	At event.Time `json:"at,omitempty"`
}

// Stretch is one topic's share of a round. Each list is by partition, or empty.
type Stretch struct {
	Topic string  `json:"topic"`
	From  []int64 `json:"from,omitempty"`
	To    []int64 `json:"to,omitempty"`
	// Floors is where silence, or the topic's writers, put the clocks once the events have been read.
	Floors []event.Time `json:"floors,omitempty"`
	// Passed is how far time has then gone on in silence. That lasts until a round has events.
	Passed *event.Time `json:"passed,omitempty"`
}

// Span is the offsets of one partition in a round.
type Span struct {
	log.Position
	End int64
	Seq uint64 // of the first offset
}

// Len counts the offsets.
func (s Span) Len() int64 { return s.End - s.Offset }

// Spans yields those that are not empty.
func (r *Round) Spans() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		seq := r.Seq
		for _, in := range r.Inputs {
			for p, from := range in.From {
				span := Span{log.Position{Topic: in.Topic, Partition: int32(p), Offset: from}, in.To[p], seq}
				if seq += uint64(span.Len()); span.Len() > 0 && !yield(span) {
					return
				}
			}
		}
	}
}

// Len counts the offsets of all spans.
func (r *Round) Len() (offsets int64) {
	for span := range r.Spans() {
		offsets += span.Len()
	}
	return offsets
}

// Stretch gives that of a topic, after adding it if there was none.
func (r *Round) Stretch(topic string) *Stretch {
	i := slices.IndexFunc(r.Inputs, func(s Stretch) bool { return s.Topic == topic })
	if i < 0 {
		i, r.Inputs = len(r.Inputs), append(r.Inputs, Stretch{Topic: topic})
	}
	return &r.Inputs[i]
}

// Reads reports whether the round has offsets of a partition.
func (r *Round) Reads(topic string, partition int32) bool {
	return slices.ContainsFunc(r.Inputs, func(s Stretch) bool {
		return s.Topic == topic && s.From != nil && s.From[partition] < s.To[partition]
	})
}

// HasEvents reports whether the round has offsets of some topic that is wanted.
func (r *Round) HasEvents(wanted func(topic string) bool) bool {
	for span := range r.Spans() {
		if wanted(span.Topic) {
			return true
		}
	}
	return false
}

// Backlog is what waits in one topic. Each list is by partition.
type Backlog struct {
	Topic string
	// First comes into it because offsets that have expired cost nothing.
	First, Next, End []int64
	// Urgent backlogs are worked off before the others are touched.
	Urgent bool
}

func (b Backlog) waiting(p int) (from, count int64) {
	from = max(b.Next[p], min(b.First[p], b.End[p]))
	return from, max(0, b.End[p]-from)
}

// Cut takes about size offsets, and reports whether it left any. Each partition
// gives its share of them, so that all move through a backlog side by side.
func Cut(backlogs []Backlog, size int64) (inputs []Stretch, more bool) {
	for _, urgent := range []bool{true, false} {
		var total int64
		for _, b := range backlogs {
			for p := range b.Next {
				if _, count := b.waiting(p); b.Urgent == urgent {
					total += count
				}
			}
		}
		more = total > size
		for _, b := range backlogs {
			if b.Urgent != urgent {
				continue
			}
			to := make([]int64, len(b.Next))
			for p := range to {
				from, count := b.waiting(p)
				if more && count > 0 {
					count = max(1, int64(float64(count)*float64(size)/float64(total)))
				}
				to[p] = from + count
			}
			if !slices.Equal(to, b.Next) {
				inputs = append(inputs, Stretch{Topic: b.Topic, From: slices.Clone(b.Next), To: to})
			}
		}
		if more {
			break
		}
	}
	return inputs, more
}
