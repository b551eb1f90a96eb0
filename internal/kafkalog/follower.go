package kafkalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

// commitDelay is how long a reader with an end waits for open transactions before it.
// Kafka answers a commit before it has told the partitions.
const commitDelay = 2 * time.Second

// follower reads in passes. A pass asks where the partitions stand, and takes
// them in turn up to there. A reader with an end keeps the goal of its first pass.
type follower struct {
	log           *Log
	options       log.ReadOptions
	at            []log.Position
	stable        []int64 // the ends of this pass; nil between passes
	nextPartition int     // in at
	goals         []goal  // the oldest that is not met, and the newest
	horizon       uint64
	began         time.Time
}

// goal is the offsets up to which a reader must read, to have had all that was committed before Head gave a ticket.
type goal struct {
	ticket  uint64
	written []int64
}

// Follow implements [log.Log]. Any Until but 0 means the ends as they are when reading starts.
func (l *Log) Follow(from []log.Position, options log.ReadOptions) log.Follower {
	return &follower{log: l, options: options, at: slices.Clone(from)}
}

func (f *follower) Horizon() uint64 { return f.horizon }

func (f *follower) Positions() []log.Position { return slices.Clone(f.at) }

func (f *follower) bounded() bool { return f.options.Until != 0 }

func (f *follower) Next() (*log.Chunk, error) {
	for {
		if f.bounded() && f.horizon != 0 {
			return nil, nil
		}
		fresh := f.stable == nil
		if fresh {
			if err := f.beginPass(); err != nil {
				return nil, err
			}
		}
		if chunk, err := f.read(); chunk != nil || err != nil {
			return chunk, err
		}
		f.stable = nil
		for len(f.goals) > 0 && f.reached(f.goals[0].written) {
			f.horizon, f.goals = f.goals[0].ticket, f.goals[1:]
		}
		if !fresh {
			continue
		}
		awaitsCommit := f.bounded() && len(f.goals) > 0 && time.Since(f.began) < commitDelay
		if !awaitsCommit {
			return nil, nil
		}
		if wake.After(f.log.running, minBackoff) != nil {
			return nil, nil //nolint:nilerr // the log is closing, which the next call reports
		}
	}
}

func (f *follower) reached(offsets []int64) bool {
	return slices.EqualFunc(f.at, offsets, func(at log.Position, offset int64) bool { return at.Offset >= offset })
}

func (f *follower) beginPass() error {
	next := goal{ticket: cmp.Or(f.options.Until, f.log.Head())}
	var topics []string
	for _, at := range f.at {
		topics = append(topics, at.Topic)
	}
	extents, err := f.log.Extents(f.log.running, slices.Compact(topics)...)
	if err != nil {
		return err
	}
	stable := make([]int64, len(f.at))
	for i, at := range f.at {
		if at.Partition < 0 || int(at.Partition) >= len(extents[at.Topic]) {
			return noPartition(at.Topic, at.Partition)
		}
		extent := extents[at.Topic][at.Partition]
		stable[i] = extent.Stable
		next.written = append(next.written, extent.Written)
	}
	f.stable = stable
	if !f.bounded() || len(f.goals) == 0 {
		f.goals = append(f.goals[:min(len(f.goals), 1)], next)
		f.began = time.Now()
	}
	if f.bounded() {
		for i, end := range f.goals[0].written {
			f.stable[i] = min(f.stable[i], end)
		}
	}
	return nil
}

// wants reports whether a fetch's event is from the writer that was asked for, if any was.
func (f *follower) wants(writers []string, index int) bool {
	if f.options.Writer == "" {
		return true
	}
	return writers != nil && writers[index] == f.options.Writer
}

// read gives the next chunk of the pass, or nil at its end.
func (f *follower) read() (*log.Chunk, error) {
	for idle := 0; idle < len(f.at); {
		at, end := &f.at[f.nextPartition], f.stable[f.nextPartition]
		f.nextPartition = (f.nextPartition + 1) % len(f.at)
		idle++
		if at.Offset >= end {
			continue
		}
		fetched, err := f.log.Fetch(f.log.running, *at, cmp.Or(f.options.ChunkBytes, defaultFetch/4), nil)
		if err != nil {
			return nil, err
		}
		if fetched.Next > at.Offset {
			idle = 0
		} else if err := wake.After(f.log.running, minBackoff); err == nil {
			idle = 0 // a broker may give nothing to a client that is over its quota, so ask again
		}
		var expired []log.Expiry
		at.Offset += fetched.Expired
		if fetched.Expired > 0 {
			expired = []log.Expiry{{Position: *at, Count: fetched.Expired}}
		}
		if f.bounded() {
			fetched.Next = min(fetched.Next, end)
		}
		at.Offset = max(at.Offset, fetched.Next)
		events := fetched.Events[:0]
		for i, e := range fetched.Events {
			log.TakeClock(&e)
			if e.Offset < at.Offset && f.wants(fetched.Writers, i) {
				events = append(events, e)
			}
		}
		if len(events) > 0 || expired != nil {
			return log.ChunkOf(events, expired), nil
		}
	}
	return nil, nil
}
