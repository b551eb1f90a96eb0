package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// Why a producer's batch is refused.
var (
	// ErrBatchDamaged means that the bytes are not a whole batch, or not those that were sent.
	ErrBatchDamaged = errors.New("the batch is damaged")
	// ErrBatchInvalid means that the batch breaks a rule, and would do so again.
	ErrBatchInvalid = errors.New("the batch is invalid")
	// ErrBatchTooLarge means that the batch or an event in it is over its limit.
	ErrBatchTooLarge = errors.New("the batch is too large")
	// ErrBatchTime means that a timestamp cannot be an event's time.
	ErrBatchTime = errors.New("the batch has an invalid timestamp")
)

// RecordError is a refusal for the sake of one record.
type RecordError struct {
	Index int
	kind  error
	cause string
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("%v: record %d %s", e.kind, e.Index, e.cause)
}
func (e *RecordError) Unwrap() error { return e.kind }

// NoProducer is the id in a batch whose producer is not idempotent.
const NoProducer = -1

const (
	noTimestamp = -1
	maxMillis   = math.MaxInt64/nanosPerMilli - 1
)

// Producer is one life of a Kafka producer. A later epoch fences the earlier ones.
type Producer struct {
	ID    int64
	Epoch int16
}

// Produced is a batch that a Kafka producer made, and that has been checked.
type Produced struct {
	Events        *Sealed
	Producer      Producer
	Sequence      int32 // of the first record
	Transactional bool
	// Expanded is the bytes that decompression made, also when the batch is refused.
	Expanded int
}

// ProduceRules is what a topic asks of a producer's batch.
type ProduceRules struct {
	TopicConfig
	// AppendTime gives the events their arrival in place of their timestamps.
	AppendTime bool
	// Measure is told the size of each event.
	Measure func(size int)
}

// Produce checks every record of a batch in Kafka's format, so that no reader
// can be stopped by it later, and seals it as it is. It corrects the header in
// place, and needs kafka to stay unchanged until the commit has ended.
func Produce(kafka []byte, partition int32, rules ProduceRules) (p Produced, err error) {
	be := binary.BigEndian
	if err := checkKafkaHeader(kafka); err != nil {
		return p, err
	}
	attributes, records := kafkaAttributes(kafka), kafka[kafkaHeaderSize:]
	p.Producer = Producer{int64(be.Uint64(kafka[producerAt:])), int16(be.Uint16(kafka[epochAt:]))}
	p.Sequence, p.Transactional = int32(be.Uint32(kafka[sequenceAt:])), attributes&kafkaTransactional != 0
	if !p.hasValidProducer() {
		return p, fmt.Errorf("%w: its producer id, epoch or sequence is negative", ErrBatchInvalid)
	}
	if attributes&kafkaCodecBits != kafkaPlain {
		buffer := scratch.Get().(*[]byte)
		records, err = decompress((*buffer)[:0], kafka)
		p.Expanded = len(records)
		if cap(records) <= maxPooled {
			*buffer = records
			defer scratch.Put(buffer)
		}
		if errors.Is(err, ErrBatchTooLarge) {
			p.Expanded = MaxExpanded
			return p, err
		} else if err != nil {
			return p, fmt.Errorf("%w: its records cannot be decompressed: %w", ErrBatchDamaged, err)
		}
	}
	count := int(be.Uint32(kafka[countAt:]))
	latest, err := rules.check(records, count, int64(be.Uint64(kafka[baseTimeAt:])))
	if err != nil {
		return p, err
	}
	if rules.AppendTime {
		attributes, latest = attributes|kafkaAppendTime, noTimestamp
	}
	wrongMaxTime := latest != int64(be.Uint64(kafka[maxTimeAt:])) // some clients leave it out
	if attributes != kafkaAttributes(kafka) || wrongMaxTime {
		be.PutUint16(kafka[attributesAt:], attributes)
		be.PutUint64(kafka[maxTimeAt:], uint64(latest))
		setKafkaChecksum(kafka)
	}
	b := wrap(rules.Name, partition, kafka, count, len(records))
	b.latest, b.untimed = latest, rules.AppendTime
	if p.Transactional {
		b.Role, b.ProducerID = InTransaction, p.Producer.ID
	}
	p.Events = &Sealed{batches: []*Batch{b}, count: count, size: b.Size()}
	return p, nil
}

func (p Produced) hasValidProducer() bool {
	if p.Producer.ID < 0 {
		return p.Producer.ID == NoProducer && !p.Transactional
	}
	return p.Sequence >= 0 && p.Producer.Epoch >= 0
}

func wrap(topic string, partition int32, kafka []byte, count, plainSize int) *Batch {
	return &Batch{
		Topic: topic, Partition: partition, LastOffset: int64(count - 1), LastSeq: uint64(count - 1), Count: count,
		codec: codecKafka, plainSize: plainSize, payload: kafka, payloadSum: checksum(kafka),
	}
}

func checkKafkaHeader(kafka []byte) error {
	be := binary.BigEndian
	if len(kafka) == 0 || len(kafka) > magicAt && kafka[magicAt] != kafkaMagic {
		return fmt.Errorf("%w: each partition of a request needs one batch, in version %d of the format",
			ErrBatchInvalid, kafkaMagic)
	}
	if len(kafka) < kafkaHeaderSize {
		return fmt.Errorf("%w: it is cut short", ErrBatchDamaged)
	}
	length, attributes := int64(be.Uint32(kafka[lengthAt:]))+leaderEpochAt, kafkaAttributes(kafka)
	switch count := int64(be.Uint32(kafka[countAt:])); {
	case length < kafkaHeaderSize || length > int64(len(kafka)):
		return fmt.Errorf("%w: it claims %d bytes and has %d", ErrBatchDamaged, length, len(kafka))
	case length < int64(len(kafka)):
		return fmt.Errorf("%w: each partition of a request has only one batch", ErrBatchInvalid)
	case checksum(kafka[attributesAt:]) != be.Uint32(kafka[checksumAt:]):
		return fmt.Errorf("%w: it fails its checksum", ErrBatchDamaged)
	case attributes&kafkaControl != 0:
		return fmt.Errorf("%w: only the broker writes control batches", ErrBatchInvalid)
	case attributes&kafkaAppendTime != 0:
		return fmt.Errorf("%w: only the broker sets the append time", ErrBatchTime)
	case count == 0 || count > MaxExpanded/minRecordSize || count != int64(be.Uint32(kafka[lastOffsetDeltaAt:]))+1:
		return fmt.Errorf("%w: its count of records, %d, does not fit its offsets or its size", ErrBatchInvalid, count)
	}
	return nil
}

// check walks the records more strictly than any client does, and gives their latest timestamp.
func (r *ProduceRules) check(records []byte, count int, baseMillis int64) (latest int64, err error) {
	in := strictReader{data: records}
	latest = noTimestamp
	for i := range count {
		length := in.varint(binary.MaxVarintLen32)
		start := in.at
		in.take(1)
		millis := baseMillis + in.varint(binary.MaxVarintLen64)
		offset := in.varint(binary.MaxVarintLen32)
		key, body := in.bytes(), in.bytes()
		size := len(key) + len(body)
		headers := in.varint(binary.MaxVarintLen32)
		for h := int64(0); h < headers && !in.bad; h++ {
			name := in.bytes()
			if name == nil || !utf8.Valid(name) {
				in.fail()
			}
			size += len(name) + len(in.bytes())
		}
		switch {
		case in.bad || headers < 0 || length != int64(in.at-start) || offset != int64(i):
			return 0, fmt.Errorf("%w: record %d is malformed", ErrBatchInvalid, i)
		case millis < -maxMillis || millis > maxMillis:
			return 0, &RecordError{i, ErrBatchTime, "is outside the years 1678 to 2262"}
		case r.MaxSize > 0 && size > r.MaxSize:
			return 0, fmt.Errorf("%w: record %d has %d bytes, and the max_size of topic %q is %d",
				ErrBatchTooLarge, i, size, r.Name, r.MaxSize)
		case key == nil && r.Compact:
			return 0, &RecordError{i, ErrBatchInvalid, fmt.Sprintf("has no key, and topic %q is compacted", r.Name)}
		}
		latest = max(latest, millis)
		r.Measure(size)
	}
	if in.more() {
		return 0, fmt.Errorf("%w: it has more than the %d records that it claims", ErrBatchInvalid, count)
	}
	return latest, nil
}

// strictReader reads bytes from outside. After a fault it is bad and gives zeros, so that callers need check only once.
type strictReader struct {
	data []byte
	at   int
	bad  bool
}

func (s *strictReader) more() bool { return s.at < len(s.data) }

func (s *strictReader) fail() { s.at, s.bad = len(s.data), true }

func (s *strictReader) take(n uint64) []byte {
	if n > uint64(len(s.data)-s.at) {
		s.fail()
		return nil
	}
	s.at += int(n)
	return s.data[s.at-int(n) : s.at]
}

// varint reads a signed number of at most so many bytes.
func (s *strictReader) varint(longest int) int64 {
	n, size := binary.Varint(s.data[s.at:])
	overflows := longest == binary.MaxVarintLen32 && n != int64(int32(n))
	if size <= 0 || size > longest || overflows {
		s.fail()
		return 0
	}
	s.at += size
	return n
}

func (s *strictReader) bytes() []byte {
	length := s.varint(binary.MaxVarintLen32)
	if length == -1 {
		return nil
	}
	return s.take(uint64(length))
}
