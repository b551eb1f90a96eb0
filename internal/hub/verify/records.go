package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// recordKind says what the records of a kind are, and what it means to lose one.
type recordKind struct {
	kind       byte
	all        string
	one        func(suffix layout.Fields) string // nil if there is no more to say than all does
	afterwards string
}

func named(what string, name func(*layout.Fields) string) func(layout.Fields) string {
	return func(suffix layout.Fields) string { return fmt.Sprintf("%s %q", what, name(&suffix)) }
}

// recordKinds has those that are copied as they are.
func recordKinds() []recordKind {
	rest, first := func(f *layout.Fields) string { return string(*f) }, (*layout.Fields).Name
	const queue = "The queue may deliver settled events again, or miss some that it had taken."
	return []recordKind{
		{layout.KindCheckpoint, "the checkpoints", named("the checkpoint of", rest),
			"A source, pipeline or sink starts from an older checkpoint or from the beginning, and repeats what it has done since."},
		{layout.KindOffset, "the consumer groups' offsets", named("an offset of the group", first),
			"A group starts from an older offset, or as a new one would. weir groups reset moves it."},
		{layout.KindQueue, "the queues' positions", named("the position of the queue", first), queue},
		{layout.KindMessage, "the queues' unsettled events", named("an unsettled event of the queue", first), queue},
		{layout.KindSetting, "the settings", named("the setting", rest),
			"Running the file stores its definition again. Revoke anew any publishers that were revoked."},
		{layout.KindReceipt, "the idempotency keys", nil, "A publication that is sent again may be stored twice."},
		{layout.KindSequence, "the Kafka producers' sequence numbers", nil, "A batch that is sent again may be stored twice."},
		{layout.KindTransaction, "the Kafka transactions", named("the transactional id", rest), "Its producer must start anew."},
		{layout.KindStretch, "the index of events' times", nil, "A Kafka client's search by timestamp may start too late."},
		{layout.KindClock, "the record of the wall clock's jumps", nil,
			"If it has jumped, check that retention keeps what it should."},
		// These are made anew, or not missed.
		{kind: layout.KindAborted}, {kind: layout.KindProducerID}, {kind: layout.KindReceiptAge},
	}
}

func (c *namespaceCheck) checkRecords() error {
	for _, k := range recordKinds() {
		if err := c.checkKind(k); err != nil {
			return err
		}
	}
	return nil
}

func (c *namespaceCheck) checkKind(k recordKind) error {
	prefix := c.id.Key(k.kind)
	if k.all != "" && c.walk.store.MayHaveLost(prefix) {
		c.reportf(causeDoubted, k.afterwards, "%s", k.all)
	}
	return c.walk.records(prefix, func(suffix, value layout.Fields) error {
		if len(value) == 0 {
			return nil
		}
		c.walk.result.Whole.Records++
		c.note(k.kind, suffix, value)
		return c.walk.keep(store.Record(slices.Concat[[]byte](prefix, suffix), value))
	}, func(suffix layout.Fields) {
		switch {
		case k.one != nil:
			c.reportf(causeUnreadable, k.afterwards, "%s", k.one(suffix))
		case k.all != "":
			c.reportf(causeUnreadable, k.afterwards, "part of %s", k.all)
		default:
			c.reportf(causeUnreadable, "", "the record %q", slices.Concat[[]byte](prefix, suffix))
		}
	})
}

// note remembers what later steps check against.
func (c *namespaceCheck) note(kind byte, suffix, value layout.Fields) {
	switch kind {
	case layout.KindCheckpoint:
		checkpoint := layout.ParseCheckpoint(value)
		c.checkpoints[string(suffix)] = checkpoint
		for _, at := range checkpoint.Positions {
			if p := c.findPartition(at); p != nil {
				p.reached = max(p.reached, at.Offset)
			}
		}
	case layout.KindTransaction:
		producer, partitions := txn.OpenPartitions(c.id, value)
		c.transactions[producer] = partitions
	case layout.KindReceiptAge:
		c.head.Receipts = max(c.head.Receipts, suffix.U64()+1)
	}
}

// checkBlobs reports only the blobs that a checkpoint needs. The others are garbage.
func (c *namespaceCheck) checkBlobs() error {
	whole := map[log.BlobID]bool{}
	err := c.walk.records(c.id.Key(layout.KindBlob), func(suffix, value layout.Fields) error {
		id := log.BlobID{Space: suffix.Name(), Number: suffix.U64()}
		whole[id] = true
		c.walk.result.Whole.Blobs++
		return c.walk.keep(store.Bulk(c.id.BlobKey(id), value))
	}, ignore)
	for _, owner := range slices.Sorted(maps.Keys(c.checkpoints)) {
		c.checkState(owner, whole)
	}
	return err
}

// checkState reports an owner whose checkpoint needs blobs that are not whole.
func (c *namespaceCheck) checkState(owner string, whole map[log.BlobID]bool) {
	needed, err := c.walk.options.Needs(owner, c.checkpoints[owner])
	if err != nil {
		c.reportf(err.Error(), "", "the checkpoint of %q", owner)
		return
	}
	gone := 0
	for _, id := range needed {
		if !whole[id] {
			gone++
		}
	}
	if gone == 0 {
		return
	}
	role, name, _ := strings.Cut(owner, "/")
	cause := fmt.Sprintf("%d of its %d blobs missing or failing the checksum", gone, len(needed))
	advice := fmt.Sprintf("Before it runs, rebuild it from history with weir replay FILE %[1]s --apply, "+
		"or start it anew with weir run FILE --reset %[1]s.", name)
	c.reportf(cause, advice, "the state of %s %s", role, name)
}
