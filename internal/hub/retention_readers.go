package hub

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// readershipSetting has the stored [log.Readership], so that it also counts while no file is loaded.
const readershipSetting = "readers"

// NeedsNothing is the position of a reader that holds no event back.
const NeedsNothing = math.MaxInt64

// readership is a [log.Readership] as the hub looks things up in it. It is replaced, never changed.
type readership struct {
	stored  log.Readership
	byTopic map[string][]log.Subscription
	unknown bool // there are readers, but nobody has said which
}

func newReadership(r log.Readership) *readership {
	indexed := &readership{stored: r, byTopic: map[string][]log.Subscription{}}
	for _, s := range r.Subscriptions {
		indexed.byTopic[s.Topic] = append(indexed.byTopic[s.Topic], s)
	}
	return indexed
}

func (n *Namespace) loadReadership() error {
	encoded, err := n.Setting(readershipSetting)
	if errors.Is(err, log.ErrCorrupt) { // the next file that runs stores it anew
		n.ExpectReadership()
		return nil
	}
	if err != nil || encoded == nil {
		return err
	}
	var r log.Readership
	if err := json.Unmarshal(encoded, &r); err != nil {
		return err
	}
	n.readers.Store(newReadership(r))
	return nil
}

// Readership gives what SetReadership last stored, if it has ever been called.
func (n *Namespace) Readership() (_ log.Readership, stored bool) {
	r := n.readers.Load()
	if r == nil || r.unknown {
		return log.Readership{}, false
	}
	return r.stored, true
}

func (n *Namespace) currentReaders() *readership {
	if r := n.readers.Load(); r != nil {
		return r
	}
	return &readership{}
}

// SetReadership says for whom retention and compaction wait, from now on and after a restart. Calls must not overlap.
func (n *Namespace) SetReadership(r log.Readership) error {
	if old, stored := n.Readership(); stored && reflect.DeepEqual(old, r) {
		return nil
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := n.SetSetting(readershipSetting, encoded); err != nil {
		return err
	}
	n.readers.Store(newReadership(r))
	return nil
}

// ExpectReadership stops retention by age until a readership has been stored.
func (n *Namespace) ExpectReadership() { n.readers.CompareAndSwap(nil, &readership{unknown: true}) }

// firstUnread gives for each partition the least offset that a reader of the file still needs.
func (t *Topic) firstUnread(readers *readership) ([]int64, error) {
	least := t.everywhere(NeedsNothing)
	for _, s := range readers.byTopic[t.Name] {
		offsets, err := t.positionsOf(s)
		if err != nil {
			return nil, err
		}
		for i, offset := range offsets {
			least[i] = min(least[i], offset)
		}
	}
	return least, nil
}

// everywhere gives the same offset for each partition.
func (t *Topic) everywhere(offset int64) []int64 {
	return slices.Repeat([]int64{offset}, len(t.Partitions))
}

// positionsOf gives for each partition the first offset that one reader still needs.
func (t *Topic) positionsOf(s log.Subscription) ([]int64, error) {
	offsets := t.everywhere(0)
	if s.Latest {
		offsets = t.everywhere(NeedsNothing)
	}
	tracked, err := t.namespace.extension.Positions(t, s, offsets)
	if !tracked {
		t.readCheckpointPositions(s.Owner(), offsets)
	}
	return offsets, err
}

func (t *Topic) readCheckpointPositions(owner string, offsets []int64) {
	n := t.namespace
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, at := range n.checkpoints[owner].Positions {
		if at.Topic == t.Name && int(at.Partition) < len(offsets) {
			offsets[at.Partition] = at.Offset
		}
	}
}

// unread counts the retained offsets from some on, and estimates their bytes from the partitions' averages.
func (t *Topic) unread(from []int64) (offsets, bytes int64) {
	for i, p := range t.Partitions {
		e := p.Extent()
		if lag := e.Lag(from[i]); lag > 0 {
			offsets += lag
			bytes += int64(float64(e.Size) * float64(lag) / float64(e.Next-e.First))
		}
	}
	return offsets, bytes
}

var _ log.Paced = (*Namespace)(nil)

// Backlog implements log.Paced. A source waits while a reader is a whole
// RetentionSize behind, in the source's topic or in one further down.
func (n *Namespace) Backlog(topic string) error {
	readers := n.currentReaders()
	for _, stream := range readers.stored.Streams {
		if stream.Topics[0] != topic || stream.Ahead {
			continue
		}
		for _, name := range stream.Topics {
			if err := n.backlogIn(name, readers); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *Namespace) backlogIn(name string, readers *readership) error {
	t, _ := n.FindTopic(name)
	if t == nil {
		return nil
	}
	config, size := t.configAndSize()
	if config.RetentionSize == 0 || size < config.RetentionSize {
		return nil
	}
	for _, s := range readers.byTopic[name] {
		from, err := t.positionsOf(s)
		if err != nil {
			return err
		}
		if _, bytes := t.unread(from); bytes >= config.RetentionSize {
			return fmt.Errorf("topic %s has reached its retention_size with events that %s %s has yet to read",
				name, s.Role, s.Part)
		}
	}
	return nil
}

// Holders lists the parts for which a topic keeps events that its retention or size would remove.
func (n *Namespace) Holders(topic string) (holders []status.Holder, err error) {
	t, err := n.FindTopic(topic)
	if err != nil {
		return nil, err
	}
	readers, config := n.currentReaders(), t.Config()
	for _, s := range readers.byTopic[topic] {
		from, err := t.positionsOf(s)
		if err != nil {
			return nil, err
		}
		aged, err := t.hasAged(from, ageCutoff(config, n.clock.Now()))
		if err != nil {
			return nil, AsCorrupt(err)
		}
		offsets, bytes := t.unread(from)
		full := config.RetentionSize > 0 && bytes >= config.RetentionSize && readers.stored.Sourced(topic)
		if aged || full {
			holders = append(holders, status.Holder{Role: status.Role(s.Role), Part: s.Part, Unread: offsets})
		}
	}
	return holders, nil
}
