package amazon

import (
	"bytes"
	"crypto/md5"
	"math/big"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/engine/event"
)

// The Kinesis Producer Library packs many records into one: four magic bytes, a
// protobuf message, and that message's MD5. These are the fields that matter.
const (
	aggregateMagic                                 = "\xf3\x89\x9a\xc2"
	aggregateKey                                   = 1
	aggregateHashKey                               = 2
	aggregateRecord                                = 3
	recordKeyIndex, recordHashKeyIndex, recordData = 1, 2, 3

	// libraryKey is the partition key that the library gives each of its aggregates.
	libraryKey = "a"
)

// subRecord is a record inside an aggregate.
type subRecord struct {
	key, data []byte
	hashKey   []byte // in decimal, if the producer chose one
}

// hashRange is the hash keys that belong in a shard. The zero value holds all.
type hashRange struct{ first, last *big.Int }

func hashRangeOf(shard types.Shard) hashRange {
	if shard.HashKeyRange == nil {
		return hashRange{}
	}
	first, _ := new(big.Int).SetString(aws.ToString(shard.HashKeyRange.StartingHashKey), 10)
	last, _ := new(big.Int).SetString(aws.ToString(shard.HashKeyRange.EndingHashKey), 10)
	return hashRange{first, last}
}

func (h hashRange) holds(p subRecord) bool {
	if h.first == nil || h.last == nil {
		return true
	}
	hash, chosen := new(big.Int).SetString(string(p.hashKey), 10)
	if !chosen {
		sum := md5.Sum(p.key)
		hash = new(big.Int).SetBytes(sum[:])
	}
	return h.first.Cmp(hash) <= 0 && hash.Cmp(h.last) <= 0
}

// eventsOf gives the records that are packed in record, or else record itself.
//
// After a split, an aggregate may land in a shard where some of its records do
// not belong. The library sends those again, so they are left out here. Other
// producers of the format mix shards freely and send nothing again.
func eventsOf(record types.Record, shard hashRange) (events []event.Event) {
	records, ok := unpack(record.Data)
	if !ok {
		e := event.Event{Body: record.Data}
		if record.PartitionKey != nil {
			e.Key = []byte(*record.PartitionKey)
		}
		return []event.Event{e}
	}
	resendsStrays := aws.ToString(record.PartitionKey) == libraryKey
	for _, p := range records {
		if !resendsStrays || shard.holds(p) {
			events = append(events, event.Event{Key: p.key, Body: p.data})
		}
	}
	return events
}

func unpack(data []byte) (records []subRecord, ok bool) {
	data, ok = bytes.CutPrefix(data, []byte(aggregateMagic))
	end := len(data) - md5.Size
	if !ok || end <= 0 || md5.Sum(data[:end]) != [md5.Size]byte(data[end:]) {
		return nil, false
	}
	var keys, hashKeys, messages [][]byte
	ok = eachField(data[:end], func(field protowire.Number, _ uint64, value []byte) {
		switch field {
		case aggregateKey:
			keys = append(keys, value)
		case aggregateHashKey:
			hashKeys = append(hashKeys, value)
		case aggregateRecord:
			messages = append(messages, value)
		}
	})
	for i := 0; ok && i < len(messages); i++ {
		var p subRecord
		p, ok = unpackRecord(messages[i], keys, hashKeys)
		records = append(records, p)
	}
	return records, ok && len(records) > 0
}

// unpackRecord takes the aggregate's tables, in which a record names its keys by their indexes.
func unpackRecord(message []byte, keys, hashKeys [][]byte) (p subRecord, ok bool) {
	var key uint64
	ok = eachField(message, func(field protowire.Number, number uint64, value []byte) {
		switch {
		case field == recordKeyIndex:
			key = number
		case field == recordHashKeyIndex && number < uint64(len(hashKeys)):
			p.hashKey = hashKeys[number]
		case field == recordData:
			p.data = value
		}
	})
	if !ok || key >= uint64(len(keys)) {
		return p, false
	}
	p.key = keys[key]
	return p, true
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
