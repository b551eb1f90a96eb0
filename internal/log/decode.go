package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"github.com/weir/weir/engine/event"
)

// scanner reads numbers and bytes. After a fault it is bad and gives zeros, so
// that callers need check only once.
type scanner struct {
	data []byte
	at   int
	bad  bool
}

func (s *scanner) more() bool { return s.at < len(s.data) }

func (s *scanner) fail() { s.at, s.bad = len(s.data), true }

func (s *scanner) uvarint() uint64 {
	var n uint64
	for at, shift := s.at, uint(0); at < len(s.data); shift += 7 {
		b := s.data[at]
		n |= uint64(b&0x7f) << (shift & 63)
		if at++; b < 0x80 {
			s.at = at
			return n
		}
	}
	s.bad = true
	s.at = len(s.data)
	return 0
}

func (s *scanner) take(n uint64) []byte {
	if n > uint64(len(s.data)-s.at) {
		s.fail()
		return nil
	}
	s.at += int(n)
	return s.data[s.at-int(n) : s.at : s.at]
}

// nullable takes as many bytes as a zigzag length says, and gives nil for a negative one.
func (s *scanner) nullable(length uint64) []byte {
	if length&1 != 0 {
		return nil
	}
	return s.take(length >> 1)
}

// opened is a batch whose payload has been checked and decompressed.
type opened struct {
	*Batch
	records, seqs, times []byte
	baseMillis           int64
	appendTime           bool
}

func (b *Batch) open() (opened, error) {
	o := opened{Batch: b}
	plain, err := b.plain()
	if err != nil {
		return o, err
	}
	var kafka []byte
	err = eachSection(plain, func(tag uint64, data []byte) bool {
		switch tag {
		case sectionRecords:
			kafka = data
		case sectionSeqs:
			o.seqs = data
		case sectionTimes:
			o.times = data
		default:
			return false
		}
		return true
	})
	if err != nil {
		return o, err
	}
	be := binary.BigEndian
	if len(kafka) < kafkaHeaderSize || kafka[16] != kafkaMagic || int(be.Uint32(kafka[57:])) != b.Count {
		return o, errors.New("the record batch does not match its envelope")
	}
	attributes := be.Uint16(kafka[21:])
	if attributes&kafkaCodecBits != 0 {
		return o, errors.New("the records are compressed in a way that this Weir does not read")
	}
	o.appendTime = attributes&kafkaAppendTime != 0
	o.baseMillis = int64(be.Uint64(kafka[27:]))
	o.records = kafka[kafkaHeaderSize:]
	return o, nil
}

func (b *Batch) plain() ([]byte, error) {
	if checksum(b.payload) != b.payloadSum {
		return nil, errors.New("the batch fails its checksum")
	}
	if b.codec == codecPlain {
		return b.payload, nil
	}
	if size, err := s2.DecodedLen(b.payload); b.codec != codecS2 || err != nil || size != b.plainSize {
		return nil, fmt.Errorf("the batch cannot be decompressed with codec %d", b.codec)
	}
	return s2.Decode(nil, b.payload)
}

// nextSeq gives the Seq of a record from that of the one before it.
func (o *opened) nextSeq(seqs *scanner, previous uint64) uint64 {
	if o.seqs == nil {
		return previous + 1
	}
	return previous + 1 + seqs.uvarint()
}

var errRecords = errors.New("a record is malformed")

// decode puts each event into dst: at its rank, or in order if there are no ranks.
func (o *opened) decode(dst []event.Event, ranks *ranks) error {
	var (
		in, seqs, times = scanner{data: o.records}, scanner{data: o.seqs}, scanner{data: o.times}
		seq, offset     = o.FirstSeq - 1, o.FirstOffset - 1
		headers         []event.Header
	)
	for i := range o.Count {
		length := in.uvarint()
		end := uint64(in.at) + length>>1
		in.take(1) // attributes, which Kafka does not use
		millis := o.baseMillis + unzigzag(in.uvarint())
		nextOffset, nextSeq := o.FirstOffset+unzigzag(in.uvarint()), o.nextSeq(&seqs, seq)
		if nextOffset <= offset || nextOffset > o.LastOffset || nextSeq <= seq || nextSeq > o.LastSeq {
			return errRecords
		}
		offset, seq = nextOffset, nextSeq
		at := i
		if ranks != nil {
			at = ranks.of(seq)
		}

		e := &dst[at]
		e.Topic, e.Partition, e.Offset, e.Seq, e.Arrived = o.Topic, o.Partition, offset, seq, o.Arrived
		e.Time, e.HasTime = event.Time(millis*nanosPerMilli), !o.appendTime
		if o.times != nil {
			rest := times.uvarint()
			e.Time, e.HasTime = e.Time+event.Time(unzigzag(rest-1)), rest != 0
		}
		if !e.HasTime {
			e.Time = o.Arrived
		}
		e.Key = in.nullable(in.uvarint())
		e.Body = in.nullable(in.uvarint())
		e.Headers = nil
		if count := in.uvarint() >> 1; count > 0 {
			e.Headers, headers = in.headers(count, headers, o.Count-i)
		}
		if in.bad || uint64(in.at) != end {
			return errRecords
		}
	}
	if in.more() || seqs.bad || times.bad {
		return errRecords
	}
	return nil
}

// headers reads a record's headers into spare. When that runs out it allocates
// for all remaining records at once, taking them to be like this one.
func (s *scanner) headers(count uint64, spare []event.Header, records int) (headers, rest []event.Header) {
	const maxSpare = 1024
	if count > uint64(len(s.data)-s.at)/2 {
		s.fail()
		return nil, nil
	}
	if count > uint64(len(spare)) {
		spare = make([]event.Header, max(count, min(count*uint64(records), maxSpare)))
	}
	for i := range count {
		name := s.nullable(s.uvarint())
		spare[i] = event.Header{Name: unsafe.String(unsafe.SliceData(name), len(name)), Value: s.nullable(s.uvarint())}
	}
	return spare[:count:count], spare[count:]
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
