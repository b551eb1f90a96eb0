package txn

import (
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
)

func appendProducer(k layout.Key, p log.Producer) layout.Key { return k.I64(p.ID).U16(int32(p.Epoch)) }

func readProducer(f *layout.Fields) log.Producer {
	return log.Producer{ID: f.I64(), Epoch: int16(f.U16())}
}

func appendPartition(k layout.Key, p *hub.Partition) layout.Key {
	return k.U64(p.Topic.ID).U16(p.Number)
}

func (tx *transaction) marshal() layout.Key {
	value := appendProducer(nil, tx.producer)
	value = appendProducer(value, tx.former)
	value = value.I64(int64(tx.timeout)).U16(int32(tx.phase)).I64(int64(tx.since))
	value = value.U16(int32(len(tx.written())))
	for p := range tx.written() {
		value = appendPartition(value, p)
	}
	for id, o := range tx.offsets {
		value = o.AppendTo(appendPartition(value.Name(id.Group), id.Partition))
	}
	return value
}

// readHeader reads the fields that come before the partitions.
func readHeader(f *layout.Fields) *transaction {
	return &transaction{
		producer: readProducer(f), former: readProducer(f),
		timeout: time.Duration(f.I64()), phase: phase(f.U16()), since: event.Time(f.I64()),
	}
}

// parseTransaction leaves out the partitions that are gone.
func parseTransaction(f layout.Fields, topics hub.TopicIndex) *transaction {
	tx := readHeader(&f)
	tx.earlier = map[*hub.Partition]bool{}
	if tx.phase == open {
		tx = tx.opened()
	}
	for range f.U16() {
		if p := topics.ReadPartition(&f); p != nil {
			tx.written()[p] = true
		}
	}
	for len(f) > 0 {
		id := group.OffsetID{Group: f.Name(), Partition: topics.ReadPartition(&f)}
		offset := group.ReadOffset(&f)
		if id.Partition != nil {
			tx.offsets[id] = offset
		}
	}
	return tx
}

// OpenPartitions reads the record of a transactional id in a namespace that is not loaded.
// It gives the id's producer, and the partitions of its transaction if one is open.
func OpenPartitions(n layout.Namespace, record layout.Fields) (producer int64, partitions []layout.Partition) {
	tx := readHeader(&record)
	if tx.phase == open {
		for range record.U16() {
			partitions = append(partitions, layout.Partition{Namespace: n, Topic: record.U64(), Number: record.U16()})
		}
	}
	return tx.producer.ID, partitions
}
