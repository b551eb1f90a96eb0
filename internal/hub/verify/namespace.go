package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

// namespaceCheck gathers what is whole of a namespace, for each step to check against what the earlier ones found.
type namespaceCheck struct {
	walk *walk
	id   layout.Namespace
	name string

	head         layout.Head
	topics       map[string]*topic // by name in lower case
	checkpoints  map[string]log.Checkpoint
	transactions map[int64][]layout.Partition // the partitions of each producer's open transaction
}

type topic struct {
	config     layout.ConfigRecord
	partitions []*partition
}

// partition is what the records say of one, before its batches are read.
type partition struct {
	topic     *topic
	keys      layout.Partition
	extent    layout.Extent
	hasRecord bool          // its extent was found whole
	salvaged  layout.Losses // what earlier salvages left out
	reached   int64         // an offset that the tally or a checkpoint has seen it come to
}

// partition gives nil if there is none of that number.
func (t *topic) partition(number int32) *partition {
	if number < 0 || int(number) >= len(t.partitions) {
		return nil
	}
	return t.partitions[number]
}

// findPartition gives nil if there is none.
func (c *namespaceCheck) findPartition(at log.Position) *partition {
	t := c.topics[strings.ToLower(at.Topic)]
	if t == nil || t.config.Name != at.Topic {
		return nil
	}
	return t.partition(at.Partition)
}

func (w *walk) checkNamespace(id layout.Namespace, name string) error {
	c := &namespaceCheck{
		walk: w, id: id, name: name, head: layout.NewHead(), topics: map[string]*topic{},
		checkpoints: map[string]log.Checkpoint{}, transactions: map[int64][]layout.Partition{},
	}
	for _, step := range []func() error{c.loadHead, c.checkTopics, c.checkRecords, c.checkBlobs, c.checkPartitions} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := w.keep(id.Record(name)); err != nil {
		return err
	}
	return w.keep(id.HeadRecord(c.head))
}

func (c *namespaceCheck) reportf(cause, afterwards, what string, args ...any) {
	what = fmt.Sprintf(what, args...)
	c.walk.report(status.Damage{Namespace: c.name, What: what, Cause: cause, Afterwards: afterwards})
}

// loadHead takes the counters as lower bounds. All that is found later raises them, so damage to them costs nothing.
func (c *namespaceCheck) loadHead() error {
	err := c.walk.records(c.id.Key(layout.KindHead), func(_, value layout.Fields) error {
		c.head = layout.ParseHead(value)
		return nil
	}, func(layout.Fields) {
		c.reportf(causeUnreadable, "They are worked out anew.", "the namespace's counters")
	})
	c.head.Seq = max(c.head.Seq, c.walk.tally[c.id].Seq)
	return err
}

func (c *namespaceCheck) checkTopics() error {
	records, err := c.topicRecords()
	if err != nil {
		return err
	}
	// A name belongs to the newest topic that had it.
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(records))) {
		c.head.Topics = max(c.head.Topics, id)
		r := records[id]
		if r == nil || c.topics[strings.ToLower(r.Name)] != nil {
			continue
		}
		if err := c.addTopic(id, r); err != nil {
			return err
		}
	}
	return nil
}

// topicRecords gives each topic's record by id: from the store, else from the tally, else made up.
// That of a deleted topic is nil.
func (c *namespaceCheck) topicRecords() (map[uint64]*layout.TopicRecord, error) {
	records := map[uint64]*layout.TopicRecord{}
	for id, t := range c.walk.tally[c.id].Topics {
		records[id] = &t.TopicRecord
	}
	var nameless []uint64
	err := c.walk.records(c.id.Key(layout.KindTopic), func(suffix, value layout.Fields) error {
		id := suffix.U64()
		if len(value) == 0 {
			records[id] = nil
			return nil
		}
		records[id] = &layout.TopicRecord{}
		return json.Unmarshal(value, records[id])
	}, func(suffix layout.Fields) {
		nameless = append(nameless, suffix.U64())
	})
	if err != nil {
		return nil, err
	}
	// Unless topics' keys may be lost, batches with no topic are those of one that was deleted.
	if c.walk.store.MayHaveLost(c.id.Key(layout.KindTopic)) {
		inUse, err := c.walk.numbers(c.id.Key(layout.KindBatch), 8)
		if err != nil {
			return nil, err
		}
		nameless = append(nameless, inUse...)
	}
	for _, id := range nameless {
		if _, known := records[id]; known {
			continue
		}
		records[id], err = c.inventTopic(id)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (c *namespaceCheck) inventTopic(id uint64) (*layout.TopicRecord, error) {
	partitions, err := c.walk.numbers(c.id.Key(layout.KindBatch).U64(id), 2)
	r := &layout.TopicRecord{}
	r.Name = fmt.Sprint("salvaged-", id)
	r.Partitions = int32(slices.Max(append(partitions, 0))) + 1
	afterwards := fmt.Sprintf("Its events are in the topic %s, which keeps them for ever.", r.Name)
	c.reportf(causeMissing, afterwards, "the name and settings of topic number %d", id)
	return r, err
}

func (c *namespaceCheck) addTopic(id uint64, r *layout.TopicRecord) error {
	t := &topic{config: r.ConfigRecord}
	for number := range r.Partitions {
		keys := layout.Partition{Namespace: c.id, Topic: id, Number: number}
		t.partitions = append(t.partitions, &partition{topic: t, keys: keys})
	}
	c.topics[strings.ToLower(r.Name)] = t
	if !hub.IsInternal(r.Name) {
		c.walk.result.Whole.Topics++
	}
	for i, next := range c.walk.tally[c.id].Topics[id].Next {
		t.partitions[i].reached = next
	}
	if err := c.loadPartitions(id, t); err != nil {
		return err
	}
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return c.walk.keep(store.Record(c.id.Key(layout.KindTopic).U64(id), value))
}

func (c *namespaceCheck) loadPartitions(id uint64, t *topic) error {
	err := c.walk.records(c.id.Key(layout.KindPartition).U64(id), func(suffix, value layout.Fields) error {
		if p := t.partition(suffix.U16()); p != nil {
			p.extent, p.hasRecord = layout.ParseExtent(value), true
		}
		return nil
	}, func(suffix layout.Fields) {
		c.reportf(causeUnreadable, "They are worked out anew.",
			"the first and last offset of topic %q, partition %d", t.config.Name, suffix.U16())
	})
	if err != nil {
		return err
	}
	// The offsets of a damaged record are found missing later.
	return c.walk.records(c.id.Key(layout.KindLoss).U64(id), func(suffix, value layout.Fields) error {
		number, loss := layout.ParseLoss(suffix, value)
		if p := t.partition(number); p != nil {
			p.salvaged = append(p.salvaged, loss)
		}
		return nil
	}, ignore)
}

func (c *namespaceCheck) checkPartitions() error {
	byName := func(a, b *topic) int { return cmp.Compare(a.config.Name, b.config.Name) }
	for _, t := range slices.SortedFunc(maps.Values(c.topics), byName) {
		for _, p := range t.partitions {
			if err := c.checkPartition(p); err != nil {
				return err
			}
		}
	}
	return nil
}
