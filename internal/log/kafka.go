package log

import (
	"encoding/binary"

	"github.com/weir/weir/engine/event"
)

// Role is what a batch has to do with a Kafka transaction.
type Role uint8

// The roles. A Log hands out neither markers nor the batches of a transaction that is open or aborted.
const (
	Plain Role = iota
	InTransaction
	Marker // the end of a transaction, which takes an offset and a Seq but is no event
)

// Of a Kafka batch's attributes.
const (
	kafkaTransactional = 0x10
	kafkaControl       = 0x20
)

func kafkaAttributes(kafka []byte) uint16 { return binary.BigEndian.Uint16(kafka[attributesAt:]) }

// UsesZstd reports whether a batch in Kafka's format needs a client that knows that codec.
func UsesZstd(kafka []byte) bool {
	return len(kafka) >= kafkaHeaderSize && kafkaAttributes(kafka)&kafkaCodecBits == kafkaZstd
}

// Markers seals the batches that end a producer's transaction, one for each partition.
func Markers(partitions []Position, producer Producer, commit bool, at event.Time) *Sealed {
	be, s := binary.BigEndian, &Sealed{}
	// The key is a version and the outcome, and the value a version and the coordinator's epoch.
	outcome := event.Event{Key: make([]byte, 4), Body: make([]byte, 6), Time: at, HasTime: true}
	if commit {
		outcome.Key[3] = 1
	}
	framed := newBuilder(Batch{})
	framed.add(&outcome, 0, 0)
	framed.frame()
	kafka := framed.records[recordsAt-kafkaHeaderSize:]
	be.PutUint16(kafka[attributesAt:], kafkaTransactional|kafkaControl)
	be.PutUint64(kafka[producerAt:], uint64(producer.ID))
	be.PutUint16(kafka[epochAt:], uint16(producer.Epoch))
	setKafkaChecksum(kafka)
	for _, p := range partitions {
		b := wrap(p.Topic, p.Partition, kafka, 1, len(kafka))
		b.FirstSeq, b.LastSeq, b.latest = uint64(s.count), uint64(s.count), noTimestamp
		b.Role, b.ProducerID = Marker, producer.ID
		s.batches = append(s.batches, b)
		s.count++
		s.size += b.Size()
	}
	return s
}

// LatestMillis is the greatest timestamp that a Kafka client will see in a batch that has just been stamped.
func (b *Batch) LatestMillis() int64 {
	if b.untimed {
		return max(b.latest, Millis(b.Arrived))
	}
	return b.latest
}

// Millis gives a time as Kafka's timestamp.
func Millis(t event.Time) int64 { return max(int64(t)/nanosPerMilli, 0) }

// AppendKafka appends b as a Kafka client reads it. The records are copied and
// not encoded, unless only some of them have a time of their own.
func (b *Batch) AppendKafka(dst []byte) ([]byte, error) {
	o, err := b.unwrap()
	if err != nil {
		return dst, b.damaged(err)
	}
	if o.times != nil && o.someUntimed() {
		if o.kafka, err = b.allTimed(); err != nil {
			return dst, err
		}
	}
	be, start := binary.BigEndian, len(dst)
	dst = append(dst, o.kafka...)
	kafka := dst[start:]
	be.PutUint64(kafka, uint64(b.FirstOffset))
	be.PutUint32(kafka[leaderEpochAt:], 0)
	if o.appendTime {
		be.PutUint64(kafka[baseTimeAt:], uint64(Millis(b.Arrived)))
		be.PutUint64(kafka[maxTimeAt:], uint64(Millis(b.Arrived)))
		setKafkaChecksum(kafka)
	}
	return dst, nil
}

func (o *opened) someUntimed() bool {
	for at := 0; at < len(o.times); {
		n, next := uvarint(o.times, at)
		if n == 0 {
			return true
		}
		at = next
	}
	return false
}

// allTimed frames b again, with the arrival in the records that have no time.
func (b *Batch) allTimed() ([]byte, error) {
	events, err := b.Events(nil)
	if err != nil {
		return nil, err
	}
	timed := newBuilder(Batch{FirstOffset: b.FirstOffset, LastOffset: b.LastOffset})
	for i := range events {
		events[i].HasTime = true
		timed.add(&events[i], events[i].Offset-b.FirstOffset, uint64(i))
	}
	timed.frame()
	return timed.records[recordsAt-kafkaHeaderSize:], nil
}

// AppendKafkaGap appends a batch with no records, which moves a client from one offset to another.
func AppendKafkaGap(dst []byte, from, to int64) []byte {
	const longest = 1 << 30 // a batch counts its offsets in 32 bits
	empty := newBuilder(Batch{LastOffset: min(to-from, longest) - 1})
	empty.frame()
	kafka := empty.records[recordsAt-kafkaHeaderSize:]
	binary.BigEndian.PutUint64(kafka, uint64(from))
	return append(dst, kafka...)
}

// KafkaSize is about the number of bytes that AppendKafka adds.
func (b *Batch) KafkaSize() int {
	if b.codec == codecKafka {
		return len(b.payload)
	}
	return b.plainSize
}

// PlainSize is about the number of bytes that b's events take uncompressed.
func (b *Batch) PlainSize() int { return b.plainSize }

// Commits reports whether a marker commits its transaction.
func (b *Batch) Commits() (bool, error) {
	outcome, err := b.Events(nil)
	return len(outcome) == 1 && len(outcome[0].Key) == 4 && outcome[0].Key[3] == 1, err
}
