package log

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/weir/weir/engine/event"
)

// Kafka's record batch, version 2.
const (
	kafkaMagic      = 2
	kafkaHeaderSize = 61
	kafkaCodecBits  = 0x07 // of the attributes
	kafkaAppendTime = 0x08 // of the attributes: no record has a time of its own
	minRecordSize   = 7
)

// Where the fields of its header start. The base offset is at 0.
const (
	lengthAt          = 8 // of all that follows this field
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17 // of all that follows this field
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimeAt        = 27
	maxTimeAt         = 35
	producerAt        = 43
	epochAt           = 51
	sequenceAt        = 53
	countAt           = 57
)

func setKafkaChecksum(kafka []byte) {
	binary.BigEndian.PutUint32(kafka[checksumAt:], checksum(kafka[attributesAt:]))
}

const (
	nanosPerMilli = 1_000_000
	// compressFrom is the size below which compression gains too little to pay.
	compressFrom = 512
	// recordsAt is where a builder's first record goes: after the section's tag,
	// its length (padded to five bytes, as it is filled in last) and Kafka's header.
	recordsAt = 1 + binary.MaxVarintLen32 + kafkaHeaderSize
	// maxPooled keeps a rare giant buffer from being handed round for ever.
	maxPooled = 2 << 20
)

// builder frames the events of one batch.
type builder struct {
	batch Batch // offsets count from 0, and Seqs from the start of the draft

	records     []byte
	seqs, times []byte // one number for each record
	nextSeq     uint64
	skipsSeqs   bool // else seqs is all zeros, and is left out
	timed       int  // how many records have a time of their own
	finerTimes  bool // some time is not the one in its record
	baseMillis  int64
	maxMillis   int64
}

var (
	builders = sync.Pool{New: func() any { return new(builder) }}
	scratch  = sync.Pool{New: func() any { return new([]byte) }}
)

func newBuilder(batch Batch) *builder {
	b := builders.Get().(*builder)
	*b = builder{
		batch: batch, nextSeq: batch.FirstSeq,
		records: append(b.records[:0], make([]byte, recordsAt)...), seqs: b.seqs[:0], times: b.times[:0],
	}
	return b
}

// add frames e, and returns the number of bytes that it took.
func (b *builder) add(e *event.Event, offsetDelta int64, seq uint64) int {
	b.skipsSeqs = b.skipsSeqs || seq != b.nextSeq
	b.seqs = binary.AppendUvarint(b.seqs, seq-b.nextSeq)
	b.nextSeq = seq + 1
	b.batch.Count++

	timeDelta := b.addTime(e)
	size := 1 + varintSize(timeDelta) + varintSize(offsetDelta) +
		bytesSize(len(e.Key)) + bytesSize(len(e.Body)) + varintSize(int64(len(e.Headers)))
	for _, h := range e.Headers {
		size += bytesSize(len(h.Name)) + bytesSize(len(h.Value))
	}
	out := b.records
	if need := size + binary.MaxVarintLen32; cap(out)-len(out) < need {
		out = slices.Grow(out, max(need, len(out))) // append alone would copy a large buffer many times
	}
	out = append(binary.AppendVarint(out, int64(size)), 0)
	out = binary.AppendVarint(out, timeDelta)
	out = binary.AppendVarint(out, offsetDelta)
	out = appendBytes(out, e.Key)
	out = appendBytes(out, e.Body)
	out = binary.AppendVarint(out, int64(len(e.Headers)))
	for _, h := range e.Headers {
		out = append(binary.AppendVarint(out, int64(len(h.Name))), h.Name...)
		out = appendBytes(out, h.Value)
	}
	size = len(out) - len(b.records)
	b.records = out
	return size
}

// addTime returns the record's timestamp delta, and notes in times what
// Kafka's whole milliseconds since 1970 cannot say.
func (b *builder) addTime(e *event.Event) int64 {
	if !e.HasTime {
		b.times = append(b.times, 0)
		return 0
	}
	millis := Millis(e.Time)
	if b.timed == 0 {
		b.baseMillis = millis
	}
	b.timed++
	b.maxMillis = max(b.maxMillis, millis)
	rest := int64(e.Time) - millis*nanosPerMilli
	b.finerTimes = b.finerTimes || rest != 0
	b.times = binary.AppendUvarint(b.times, zigzag(rest)+1)
	return millis - b.baseMillis
}

// finish checksums and compresses. The builder must not be used again.
func (b *builder) finish() *Batch {
	b.frame()
	if b.skipsSeqs {
		b.records = appendSection(b.records, sectionSeqs, b.seqs)
	}
	partlyTimed := b.timed > 0 && b.timed < b.batch.Count
	if b.finerTimes || partlyTimed {
		b.records = appendSection(b.records, sectionTimes, b.times)
	}
	batch := b.batch
	batch.plainSize, batch.latest, batch.untimed = len(b.records), b.maxMillis, b.timed < batch.Count
	batch.codec, batch.payload = compress(b.records)
	batch.payloadSum = checksum(batch.payload)
	if cap(b.records) <= maxPooled {
		builders.Put(b)
	}
	return &batch
}

// frame fills in what comes before the records. The base offset stays 0:
// Kafka's checksum does not cover it, so whoever serves the batch can set it.
func (b *builder) frame() {
	be := binary.BigEndian
	kafka := b.records[recordsAt-kafkaHeaderSize:]
	b.records[0] = sectionRecords
	for i := range binary.MaxVarintLen32 {
		b.records[1+i] = byte(len(kafka)>>(7*i)) | 0x80
	}
	b.records[binary.MaxVarintLen32] &^= 0x80

	be.PutUint32(kafka[lengthAt:], uint32(len(kafka)-leaderEpochAt))
	kafka[magicAt] = kafkaMagic
	if b.timed == 0 {
		be.PutUint16(kafka[attributesAt:], kafkaAppendTime)
	}
	be.PutUint32(kafka[lastOffsetDeltaAt:], uint32(b.batch.LastOffset-b.batch.FirstOffset))
	be.PutUint64(kafka[baseTimeAt:], uint64(b.baseMillis))
	be.PutUint64(kafka[maxTimeAt:], uint64(b.maxMillis))
	for i := producerAt; i < countAt; i++ {
		kafka[i] = 0xff // no producer id, epoch or sequence
	}
	be.PutUint32(kafka[countAt:], uint32(b.batch.Count))
	setKafkaChecksum(kafka)
}

// compress gives a payload that shares nothing with plain.
func compress(plain []byte) (codec, []byte) {
	if len(plain) >= compressFrom {
		buffer := scratch.Get().(*[]byte)
		*buffer = s2.Encode((*buffer)[:cap(*buffer)], plain)
		if cap(*buffer) <= maxPooled {
			defer scratch.Put(buffer)
		}
		if len(*buffer) < len(plain)-len(plain)/16 {
			return codecS2, bytes.Clone(*buffer)
		}
	}
	return codecPlain, bytes.Clone(plain)
}

func appendBytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, 1) // a length of -1
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func zigzag(n int64) uint64    { return uint64(n<<1 ^ n>>63) }
func unzigzag(n uint64) int64  { return int64(n>>1) ^ -int64(n&1) }
func varintSize(n int64) int   { return (bits.Len64(zigzag(n)|1) + 6) / 7 }
func bytesSize(length int) int { return varintSize(int64(length)) + length }

// Keep gives b with only the events that keep accepts, each where it was. It
// gives b itself if those are all, and nil if they are none.
func (b *Batch) Keep(keep func(*event.Event) bool) (*Batch, error) {
	events, err := b.Events(nil)
	if err != nil {
		return nil, err
	}
	var kept []*event.Event
	for i := range events {
		if keep(&events[i]) {
			kept = append(kept, &events[i])
		}
	}
	switch len(kept) {
	case 0:
		return nil, nil
	case len(events):
		return b, nil
	}
	empty := *b
	empty.Count, empty.payload, empty.Role = 0, nil, Plain
	rest := newBuilder(empty)
	for _, e := range kept {
		rest.add(e, e.Offset-b.FirstOffset, e.Seq)
	}
	return rest.finish(), nil
}
