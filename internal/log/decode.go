package log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"github.com/weir/weir/engine/event"
)

// The readers below take a place in data and give the next. A fault gives a place
// beyond the end, which they all pass on, so that callers need check only once.
// Places are values, and not fields, so that they stay in registers.

func uvarint(data []byte, at int) (n uint64, next int) {
	for shift := uint(0); uint(at) < uint(len(data)); shift += 7 {
		b := data[at]
		n |= uint64(b&0x7f) << (shift & 63)
		at++
		if b < 0x80 {
			return n, at
		}
	}
	return 0, len(data) + 1
}

func take(data []byte, at int, n uint64) (taken []byte, next int) {
	if at > len(data) || n > uint64(len(data)-at) {
		return nil, len(data) + 1
	}
	next = at + int(n)
	return data[at:next:next], next
}

// nullable takes as many bytes as a zigzag length says, and gives nil for a negative one.
func nullable(data []byte, at int, length uint64) (taken []byte, next int) {
	if length&1 != 0 {
		return nil, at
	}
	return take(data, at, length>>1)
}

// opened is a batch whose payload has been checked and decompressed.
type opened struct {
	batch                *Batch
	kafka                []byte
	records, seqs, times []byte
	baseMillis           int64
	appendTime           bool
}

func (b *Batch) open() (opened, error) {
	o, err := b.unwrap()
	switch {
	case err != nil:
	case kafkaAttributes(o.kafka)&kafkaCodecBits == kafkaPlain:
		o.records = o.kafka[kafkaHeaderSize:]
	default:
		o.records, err = decompress(make([]byte, 0, min(b.plainSize, MaxExpanded)+bytes.MinRead), o.kafka)
	}
	return o, err
}

// unwrap takes off the envelope, and leaves the records as Kafka has them.
func (b *Batch) unwrap() (opened, error) {
	o := opened{batch: b}
	plain, err := b.plain()
	switch {
	case err != nil:
	case b.codec == codecKafka:
		o.kafka = plain
	default:
		err = eachSection(plain, o.takeSection)
	}
	if err != nil {
		return o, err
	}
	be := binary.BigEndian
	isRecordBatch := len(o.kafka) >= kafkaHeaderSize && o.kafka[magicAt] == kafkaMagic
	if !isRecordBatch || int(be.Uint32(o.kafka[countAt:])) != b.Count {
		return o, errors.New("the record batch does not match its envelope")
	}
	o.appendTime = kafkaAttributes(o.kafka)&kafkaAppendTime != 0
	o.baseMillis = int64(be.Uint64(o.kafka[baseTimeAt:]))
	return o, nil
}

func (o *opened) takeSection(tag uint64, data []byte) (known bool) {
	switch tag {
	case sectionRecords:
		o.kafka = data
	case sectionSeqs:
		o.seqs = data
	case sectionTimes:
		o.times = data
	default:
		return false
	}
	return true
}

var errChecksum = errors.New("the batch fails its checksum")

func (b *Batch) intact() bool { return checksum(b.payload) == b.payloadSum }

// Check says whether the payload is as it was stored, without opening it.
func (b *Batch) Check() error {
	if !b.intact() {
		return b.damaged(errChecksum)
	}
	return nil
}

func (b *Batch) plain() ([]byte, error) {
	if !b.intact() {
		return nil, errChecksum
	}
	if b.codec == codecPlain || b.codec == codecKafka {
		return b.payload, nil
	}
	if size, err := s2.DecodedLen(b.payload); b.codec != codecS2 || err != nil || size != b.plainSize {
		return nil, fmt.Errorf("the batch cannot be decompressed with codec %d", b.codec)
	}
	return s2.Decode(nil, b.payload)
}

// skipped reads how many Seqs lie between a record and the one before it.
func (o *opened) skipped(at int) (seqs uint64, next int) {
	if o.seqs == nil {
		return 0, 0
	}
	return uvarint(o.seqs, at)
}

var errRecords = errors.New("a record is malformed")

// decode puts each event into dst: at its rank, or in order if there are no ranks.
func (o *opened) decode(dst []event.Event, ranks *ranks) error {
	var (
		data               = o.records
		at, seqsAt, timeAt int
		n                  uint64
		seq, offset        = o.batch.FirstSeq - 1, o.batch.FirstOffset - 1
		spare              []event.Header
	)
	for i := range o.batch.Count {
		n, seqsAt = o.skipped(seqsAt)
		if n >= o.batch.LastSeq-seq {
			return errRecords
		}
		seq += n + 1
		place := i
		if ranks != nil {
			place = ranks.of(seq)
		}
		e := &dst[place]
		e.Topic, e.Partition, e.Seq, e.Arrived = o.batch.Topic, o.batch.Partition, seq, o.batch.Arrived

		n, at = uvarint(data, at)
		end := uint64(at) + n>>1
		n, at = uvarint(data, at+1) // after the attributes, which Kafka does not use
		millis := o.baseMillis + unzigzag(n)
		time, hasTime := event.Time(millis*nanosPerMilli), !o.appendTime && millis != noTimestamp
		if o.times != nil {
			n, timeAt = uvarint(o.times, timeAt)
			time, hasTime = time+event.Time(unzigzag(n-1)), n != 0
		}
		if !hasTime {
			time = o.batch.Arrived
		}
		e.Time, e.HasTime = time, hasTime

		n, at = uvarint(data, at)
		before := offset
		offset = o.batch.FirstOffset + unzigzag(n)
		if offset <= before || offset > o.batch.LastOffset {
			return errRecords
		}
		e.Offset = offset

		n, at = uvarint(data, at)
		e.Key, at = nullable(data, at, n)
		n, at = uvarint(data, at)
		e.Body, at = nullable(data, at, n)
		e.Headers = nil
		n, at = uvarint(data, at)
		if n > 0 {
			e.Headers, at = readHeaders(data, at, n>>1, &spare, o.batch.Count-i)
		}
		if uint64(at) != end {
			return errRecords
		}
	}
	if at != len(data) || seqsAt > len(o.seqs) || timeAt > len(o.times) {
		return errRecords
	}
	return nil
}

// readHeaders takes a record's headers out of spare. When that runs out it
// allocates for all remaining records at once, taking them to be like this one.
func readHeaders(data []byte, at int, count uint64, spare *[]event.Header, records int) ([]event.Header, int) {
	const maxSpare = 1024
	if count > uint64(len(data)-at)/2 {
		return nil, len(data) + 1
	}
	if count > uint64(len(*spare)) {
		*spare = make([]event.Header, max(count, min(count*uint64(records), maxSpare)))
	}
	headers := (*spare)[:count:count]
	*spare = (*spare)[count:]
	for i := range headers {
		var name []byte
		n, next := uvarint(data, at)
		name, at = nullable(data, next, n)
		headers[i].Name = unsafe.String(unsafe.SliceData(name), len(name))
		n, next = uvarint(data, at)
		headers[i].Value, at = nullable(data, next, n)
	}
	return headers, at
}

// Events appends b's events to dst.
func (b *Batch) Events(dst []event.Event) ([]event.Event, error) {
	all := slices.Grow(dst, b.Count)[:len(dst)+b.Count]
	o, err := b.open()
	if err == nil {
		err = o.decode(all[len(dst):], nil)
	}
	if err != nil {
		return dst, b.damaged(err)
	}
	return all, nil
}
