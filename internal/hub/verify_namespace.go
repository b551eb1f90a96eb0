package hub

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

// namespaceCheck loads what is whole of a namespace into it, as it goes.
type namespaceCheck struct {
	*verification
	n        *Namespace
	topics   map[uint64]*topic
	recorded map[*partition]bool  // its own record is whole
	reach    map[*partition]int64 // an offset that others have seen it come to
}

// recordKind says what the records of a kind are, and what it means to lose one.
type recordKind struct {
	kind       byte
	all        string
	one        func(suffix fields) string // nil if there is no more to say than all does
	afterwards string
}

func named(what string, name func(*fields) string) func(fields) string {
	return func(suffix fields) string { return fmt.Sprintf("%s %q", what, name(&suffix)) }
}

// recordKinds has those that are copied as they are.
func recordKinds() []recordKind {
	rest, first := func(f *fields) string { return string(*f) }, (*fields).name
	const queue = "The queue may deliver settled events again, or miss some that it had taken."
	return []recordKind{
		{kindCheckpoint, "the checkpoints", named("the checkpoint of", rest),
			"A source, pipeline or sink starts from an older checkpoint or from the beginning, and repeats what it has done since."},
		{kindOffset, "the consumer groups' offsets", named("an offset of the group", first),
			"A group starts from an older offset, or as a new one would. weir groups reset moves it."},
		{kindQueue, "the queues' positions", named("the position of the queue", first), queue},
		{kindMessage, "the queues' unsettled events", named("an unsettled event of the queue", first), queue},
		{kindSetting, "the settings", named("the setting", rest),
			"Running the file stores its definition again. Revoke anew any publishers that were revoked."},
		{kindReceipt, "the idempotency keys", nil, "A publication that is sent again may be stored twice."},
		{kindSequence, "the Kafka producers' sequence numbers", nil, "A batch that is sent again may be stored twice."},
		{kindTransactor, "the Kafka transactions", named("the transactional id", rest), "Its producer must start anew."},
		{kindStretch, "the index of events' times", nil, "A Kafka client's search by timestamp may start too late."},
		{kindClock, "the record of the wall clock's jumps", nil, "If it has jumped, check that retention keeps what it should."},
		// These are made anew, or not missed.
		{kind: kindAborted}, {kind: kindProducerID}, {kind: kindReceiptAge},
	}
}

func (v *verification) namespace(n *Namespace) error {
	c := &namespaceCheck{v, n, map[uint64]*topic{}, map[*partition]bool{}, map[*partition]int64{}}
	for _, step := range []func() error{c.loadHead, c.checkTopics, c.checkRecords, c.checkBlobs, c.checkPartitions} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := v.keep(n.record()); err != nil {
		return err
	}
	return v.keep(n.headRecord())
}

func (c *namespaceCheck) reportf(cause, afterwards, what string, args ...any) {
	c.report(status.Damage{Namespace: c.n.name, What: fmt.Sprintf(what, args...), Cause: cause, Afterwards: afterwards})
}

// loadHead takes the counters for a least value. All that is found raises them, so damage to them costs nothing.
func (c *namespaceCheck) loadHead() error {
	err := c.records(c.n.key(kindHead), func(_, value []byte) error {
		c.n.parseHead(value)
		return nil
	}, func([]byte) {
		c.reportf(causeUnreadable, "They are worked out anew.", "the namespace's counters")
	})
	c.n.staged.seq = max(c.n.staged.seq, c.tally[c.n.id].Seq)
	return err
}

func (c *namespaceCheck) checkTopics() error {
	n, records := c.n, map[uint64]*topicRecord{}
	for id, t := range c.tally[n.id].Topics {
		records[id] = &t.topicRecord
	}
	var nameless []uint64
	err := c.records(n.key(kindTopic), func(suffix, value []byte) error {
		k := fields(suffix)
		id := k.u64()
		if records[id] = nil; len(value) == 0 { // it has been deleted
			return nil
		}
		records[id] = &topicRecord{}
		return json.Unmarshal(value, records[id])
	}, func(suffix []byte) {
		k := fields(suffix)
		nameless = append(nameless, k.u64())
	})
	if err != nil {
		return err
	}
	if c.hub.store.MayHaveLost(n.key(kindTopic)) { // else batches with no topic are those of one that was deleted
		inUse, err := c.numbers(n.key(kindBatch), 8)
		if nameless = append(nameless, inUse...); err != nil {
			return err
		}
	}
	for _, id := range nameless {
		if _, known := records[id]; !known {
			if records[id], err = c.inventTopic(id); err != nil {
				return err
			}
		}
	}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(records))) { // a name belongs to the newest that had it
		n.staged.topics = max(n.staged.topics, id)
		if r := records[id]; r != nil && n.topics[strings.ToLower(r.Name)] == nil {
			if err := c.addTopic(id, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *namespaceCheck) inventTopic(id uint64) (*topicRecord, error) {
	partitions, err := c.numbers(c.n.key(kindBatch).u64(id), 2)
	r := &topicRecord{configRecord: configRecord{Name: fmt.Sprint("salvaged-", id), Partitions: int32(slices.Max(append(partitions, 0))) + 1}}
	c.reportf(causeMissing, fmt.Sprintf("Its events are in the topic %s, which keeps them for ever.", r.Name), "the name and settings of topic number %d", id)
	return r, err
}

func (c *namespaceCheck) addTopic(id uint64, r *topicRecord) error {
	n := c.n
	t := n.newTopic(id, log.TopicConfig(r.configRecord), r.Created)
	c.topics[id], n.topics[strings.ToLower(t.name)] = t, t
	if !isInternal(t.name) {
		c.Whole.Topics++
	}
	for i, next := range c.tally[n.id].Topics[id].Next {
		c.reach[t.partitions[i]] = next
	}
	err := c.records(n.key(kindPartition).u64(id), func(suffix, value []byte) error {
		k := fields(suffix)
		if p, err := t.partition(k.u16()); err == nil {
			p.extent, c.recorded[p] = parseExtent(value), true
		}
		return nil
	}, func(suffix []byte) {
		k := fields(suffix)
		c.reportf(causeUnreadable, "They are worked out anew.", "the first and last offset of topic %q, partition %d", t.name, k.u16())
	})
	if err == nil {
		err = c.records(n.key(kindLoss).u64(id), t.addLoss, func([]byte) {}) // its offsets are then found missing
	}
	if err != nil {
		return err
	}
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return c.keep(store.Record(n.key(kindTopic).u64(id), value))
}

func (c *namespaceCheck) checkRecords() error {
	for _, k := range recordKinds() {
		prefix := c.n.key(k.kind)
		if k.all != "" && c.hub.store.MayHaveLost(prefix) {
			c.reportf(causeDoubted, k.afterwards, "%s", k.all)
		}
		err := c.records(prefix, func(suffix, value []byte) error {
			if len(value) == 0 {
				return nil
			}
			c.Whole.Records++
			c.note(k.kind, suffix, value)
			return c.keep(store.Record(slices.Concat(prefix, suffix), value))
		}, func(suffix []byte) {
			switch {
			case k.one != nil:
				c.reportf(causeUnreadable, k.afterwards, "%s", k.one(suffix))
			case k.all != "":
				c.reportf(causeUnreadable, k.afterwards, "part of %s", k.all)
			default:
				c.reportf(causeUnreadable, "", "the record %q", slices.Concat(prefix, suffix))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// note remembers what later steps check against.
func (c *namespaceCheck) note(kind byte, suffix, value fields) {
	switch n := c.n; kind {
	case kindCheckpoint:
		n.checkpoints[string(suffix)] = parseCheckpoint(value)
		for _, at := range n.checkpoints[string(suffix)].Positions {
			if p, err := n.partition(at.Topic, at.Partition); err == nil {
				c.reach[p] = max(c.reach[p], at.Offset)
			}
		}
	case kindTransactor:
		tx := parseTransaction(value, c.topics)
		n.producers.transactions[tx.producer.ID] = tx
	case kindReceiptAge:
		n.receipts.next.Store(max(n.receipts.next.Load(), suffix.u64()+1))
	}
}

// checkBlobs reports only those that a checkpoint needs. The others are garbage.
func (c *namespaceCheck) checkBlobs() error {
	n := c.n
	err := c.records(n.key(kindBlob), func(suffix, value []byte) error {
		k := fields(suffix)
		id := log.BlobID{Space: k.name(), Number: k.u64()}
		n.blobs[id] = int64(len(value))
		c.Whole.Blobs++
		return c.keep(store.Bulk(n.blobKey(id), value))
	}, func([]byte) {})
	for _, owner := range slices.Sorted(maps.Keys(n.checkpoints)) {
		role, name, _ := strings.Cut(owner, "/")
		advice := fmt.Sprintf("Before it runs, rebuild it from history with weir replay FILE %[1]s --apply, or start it anew with weir run FILE --reset %[1]s.", name)
		needed, err := c.check.Needs(owner, n.checkpoints[owner])
		if err != nil {
			c.reportf(err.Error(), "", "the checkpoint of %q", owner)
			continue
		}
		all := len(needed)
		if gone := slices.DeleteFunc(needed, func(id log.BlobID) bool { _, whole := n.blobs[id]; return whole }); len(gone) > 0 {
			c.reportf(fmt.Sprintf("%d of its %d blobs missing or failing the checksum", len(gone), all), advice, "the state of %s %s", role, name)
		}
	}
	return err
}

func (c *namespaceCheck) checkPartitions() error {
	for _, t := range c.n.allTopics() {
		for _, p := range t.partitions {
			if err := (&partitionCheck{namespaceCheck: c, p: p}).run(); err != nil {
				return err
			}
		}
	}
	return nil
}
