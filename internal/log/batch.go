package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/weir/weir/engine/event"
)

// Batch is events of one partition that were committed together. It never changes.
//
// Its stored form, drawn in docs/internals/storage.md, is a header and a payload, each
// with its own checksum. All that a commit decides (offsets, Seq, arrival) is
// in the header, and the payload counts from there, so that the payload can be
// finished before the commit and need not be opened to find a batch's place.
type Batch struct {
	Topic     string
	Partition int32
	// The offsets and Seqs of its events lie within these bounds, which compaction leaves as they were.
	FirstOffset, LastOffset int64
	FirstSeq, LastSeq       uint64
	Arrived                 event.Time
	Count                   int
	Writer                  string
	Role                    Role
	ProducerID              int64 // unless the role is Plain

	codec      codec
	plainSize  int
	payloadSum uint32
	payload    []byte

	// Known only until the batch is stored.
	latest  int64 // of the records' timestamps
	untimed bool  // some record has none
}

type codec uint8

const (
	codecPlain codec = iota
	codecS2
	codecKafka // the payload has no sections, and is a batch as its producer sent it
)

const (
	envelopeVersion = 1
	headerSize      = 58 // up to the header's sections

	// Bounds on what a header may claim, so that none can make us allocate without limit.
	maxPlainSize = 1 << 30
	maxSeqSpan   = 1 << 24
)

// A section is a tag, a length and bytes. A reader passes over one that it does
// not know if the tag is odd, and refuses the batch if it is even.
const (
	sectionWriter  = 1 // in the header
	sectionRole    = 8 // in the header
	sectionRecords = 2 // this and the rest are in the payload
	sectionSeqs    = 4
	sectionTimes   = 6
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Size is about the number of bytes that b takes in memory or on disk.
func (b *Batch) Size() int { return headerSize + len(b.Writer) + len(b.payload) }

// Stamp gives a sealed batch its place: its first offset, and its commit's first Seq and arrival.
func (b *Batch) Stamp(offset int64, seq uint64, arrived event.Time) *Batch {
	stamped := *b
	stamped.FirstOffset += offset
	stamped.LastOffset += offset
	stamped.FirstSeq += seq
	stamped.LastSeq += seq
	stamped.Arrived = arrived
	return &stamped
}

// Marshal gives the stored form.
func (b *Batch) Marshal() []byte {
	be := binary.BigEndian
	out := make([]byte, 4, b.Size()+2*binary.MaxVarintLen64)
	out = append(out, envelopeVersion, byte(b.codec))
	out = be.AppendUint64(out, uint64(b.FirstOffset))
	out = be.AppendUint64(out, b.FirstSeq)
	out = be.AppendUint64(out, uint64(b.Arrived))
	out = be.AppendUint32(out, uint32(b.LastOffset-b.FirstOffset))
	out = be.AppendUint32(out, uint32(b.LastSeq-b.FirstSeq))
	out = be.AppendUint32(out, uint32(b.Count))
	out = be.AppendUint32(out, uint32(b.plainSize))
	out = be.AppendUint32(out, uint32(len(b.payload)))
	out = be.AppendUint32(out, b.payloadSum)
	out = be.AppendUint32(out, 0)
	if b.Writer != "" {
		out = appendSection(out, sectionWriter, []byte(b.Writer))
	}
	if b.Role != Plain {
		out = appendSection(out, sectionRole, be.AppendUint64([]byte{byte(b.Role)}, uint64(b.ProducerID)))
	}
	be.PutUint32(out[headerSize-4:], uint32(len(out)-headerSize))
	be.PutUint32(out, checksum(out[4:]))
	return append(out, b.payload...)
}

// Store is Marshal for a batch that nobody else has yet. The batch then lives
// in the stored form, and lets go of the bytes that it was made from.
func (b *Batch) Store() []byte {
	stored := b.Marshal()
	b.payload = stored[len(stored)-len(b.payload):]
	return stored
}

// ParseBatch reads and checks the header of a stored batch, and keeps hold of
// stored. The payload is checked when events are taken from it.
func ParseBatch(topic string, partition int32, stored []byte) (*Batch, error) {
	b := &Batch{Topic: topic, Partition: partition}
	if err := b.parse(stored); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return b, nil
}

func (b *Batch) parse(stored []byte) error {
	be := binary.BigEndian
	if len(stored) < headerSize {
		return errors.New("the batch is missing or cut short")
	}
	end := headerSize + int64(be.Uint32(stored[54:]))
	if end > int64(len(stored)) || checksum(stored[4:end]) != be.Uint32(stored) {
		return errors.New("the batch's header fails its checksum")
	}
	if stored[4] != envelopeVersion {
		return fmt.Errorf("the batch has version %d, and this Weir reads %d", stored[4], envelopeVersion)
	}
	b.codec = codec(stored[5])
	b.FirstOffset = int64(be.Uint64(stored[6:]))
	b.FirstSeq = be.Uint64(stored[14:])
	b.Arrived = event.Time(be.Uint64(stored[22:]))
	b.LastOffset = b.FirstOffset + int64(be.Uint32(stored[30:]))
	b.LastSeq = b.FirstSeq + uint64(be.Uint32(stored[34:]))
	count, plainSize := be.Uint32(stored[38:]), be.Uint32(stored[42:])
	b.Count, b.plainSize = int(count), int(plainSize)
	b.payload, b.payloadSum = stored[end:], be.Uint32(stored[50:])
	seqsFit := b.FirstSeq != 0 && b.LastSeq >= b.FirstSeq && b.LastSeq-b.FirstSeq < maxSeqSpan
	offsetsFit := b.FirstOffset >= 0 && b.LastOffset >= b.FirstOffset
	countFits := count <= plainSize/minRecordSize && uint64(count) <= b.LastSeq-b.FirstSeq+1
	switch {
	case int64(len(b.payload)) != int64(be.Uint32(stored[46:])):
		return errors.New("the batch is cut short")
	case !seqsFit || !offsetsFit || !countFits || plainSize > maxPlainSize:
		return errors.New("the batch's header is impossible")
	}
	return eachSection(stored[headerSize:end], func(tag uint64, data []byte) bool {
		switch {
		case tag == sectionWriter:
			b.Writer = string(data)
		case tag == sectionRole && len(data) == 9:
			b.Role, b.ProducerID = Role(data[0]), int64(be.Uint64(data[1:]))
		default:
			return false
		}
		return true
	})
}

// damaged says where b is, and what is wrong with it.
func (b *Batch) damaged(cause error) error {
	return fmt.Errorf("%w: topic %q, partition %d, offsets %d to %d: %w",
		ErrCorrupt, b.Topic, b.Partition, b.FirstOffset, b.LastOffset, cause)
}

func appendSection(dst []byte, tag uint64, data []byte) []byte {
	dst = binary.AppendUvarint(dst, tag)
	dst = binary.AppendUvarint(dst, uint64(len(data)))
	return append(dst, data...)
}

// eachSection calls use, which reports whether it knows the tag.
func eachSection(sections []byte, use func(tag uint64, data []byte) bool) error {
	for at := 0; at < len(sections); {
		tag, sizeAt := uvarint(sections, at)
		length, dataAt := uvarint(sections, sizeAt)
		var data []byte
		data, at = take(sections, dataAt, length)
		if at > len(sections) {
			return errors.New("a section is cut short")
		}
		if !use(tag, data) && tag%2 == 0 {
			return fmt.Errorf("section %d is unknown to this Weir", tag)
		}
	}
	return nil
}
