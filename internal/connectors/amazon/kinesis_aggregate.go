package amazon

import (
	"bytes"
	"crypto/md5"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/engine/event"
)

// The Kinesis Producer Library packs many records into one: four magic bytes, a
// protobuf message, and that message's MD5. These are the fields that matter.
const (
	aggregateMagic                = "\xf3\x89\x9a\xc2"
	aggregateKey, aggregateRecord = 1, 3
	recordKeyIndex, recordData    = 1, 3
)

// eventsOf gives the records that are packed in record, or else record itself.
func eventsOf(record types.Record) []event.Event {
	if events, ok := unpack(record.Data); ok {
		return events
	}
	e := event.Event{Body: record.Data}
	if record.PartitionKey != nil {
		e.Key = []byte(*record.PartitionKey)
	}
	return []event.Event{e}
}

func unpack(data []byte) (events []event.Event, ok bool) {
	data, ok = bytes.CutPrefix(data, []byte(aggregateMagic))
	end := len(data) - md5.Size
	if !ok || end <= 0 || md5.Sum(data[:end]) != [md5.Size]byte(data[end:]) {
		return nil, false
	}
	var keys, records [][]byte
	ok = eachField(data[:end], func(field protowire.Number, _ uint64, value []byte) {
		switch field {
		case aggregateKey:
			keys = append(keys, value)
		case aggregateRecord:
			records = append(records, value)
		}
	})
	for i := 0; ok && i < len(records); i++ {
		var key uint64
		var body []byte
		ok = eachField(records[i], func(field protowire.Number, number uint64, value []byte) {
			switch field {
			case recordKeyIndex:
				key = number
			case recordData:
				body = value
			}
		})
		if ok = ok && key < uint64(len(keys)); ok {
			events = append(events, event.Event{Key: keys[key], Body: body})
		}
	}
	return events, ok && len(events) > 0
}

// eachField visits a protobuf message's numbers and byte strings, and reports whether it is well formed.
func eachField(data []byte, visit func(field protowire.Number, number uint64, value []byte)) bool {
	for len(data) > 0 {
		field, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return false
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		switch kind {
		case protowire.VarintType:
			number, _ := protowire.ConsumeVarint(data[tagSize:])
			visit(field, number, nil)
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(data[tagSize:])
			visit(field, 0, value)
		}
		data = data[size:]
	}
	return true
}
