package event

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/weir/weir/internal/unpack"
)

// The encodings here are stored, so they must stay readable.

var errDamaged = errors.New("a stored value is damaged")

// A stored value starts with a byte that has its kind in the low half and its spelling above that.
// storesLocale is set in that byte if a Locale follows.
const storesLocale = 0x80

// Encode appends v in a form from which [Decode] restores its kind, its JSON text and its locale.
func (v Value) Encode(dst []byte) []byte {
	head := byte(v.kind) | byte(v.spelling)<<4
	if locale := v.Locale(); locale != 0 {
		return appendText(binary.AppendVarint(append(dst, head|storesLocale), int64(locale)), v.text)
	}
	dst = append(dst, head)
	switch v.kind {
	case KindBool, KindInt, KindDuration:
		dst = binary.AppendVarint(dst, int64(v.bits))
	case KindFloat, KindTime:
		dst = binary.LittleEndian.AppendUint64(dst, v.bits)
	}
	return appendText(dst, v.text)
}

// Decode reads a value that Encode wrote. It shares b's memory.
func Decode(b []byte) (v Value, rest []byte, err error) {
	in := unpack.NewReader(b)
	head := at(in.Take(1), 0)
	v.kind, v.spelling = Kind(head&0xf), spelling(head&^storesLocale>>4)
	if head&storesLocale != 0 {
		v = v.In(Locale(in.Int()))
	}
	switch v.kind {
	case KindBool, KindInt, KindDuration:
		v.bits = uint64(in.Int())
	case KindFloat, KindTime:
		v.bits = in.Fixed64()
	}
	v.text = readText(&in)
	if in.Err() != nil || v.kind > KindObject || v.spelling > escaped {
		return Value{}, nil, errDamaged
	}
	return v, in.Rest(), nil
}

// These flags say what a stored row holds of its Event.
const (
	storesEvent     = 1 << iota
	storesPublished // the published body, which differs from the row's
	storesHasTime
)

// AppendBinary appends all of the row but Clock and Vars.
func (r *Row) AppendBinary(dst []byte) ([]byte, error) {
	body, e := r.Body(), r.Event
	var stores int64
	if e != nil {
		stores = storesEvent
		if !bytes.Equal(e.Body, body) {
			stores |= storesPublished
		}
		if e.HasTime {
			stores |= storesHasTime
		}
	}
	dst = appendNumbers(dst, stores, int64(r.Time), int64(r.Turn))
	dst = appendBytes(appendBytes(dst, r.Key), body)
	if e == nil {
		return dst, nil
	}
	if stores&storesPublished != 0 {
		dst = appendBytes(dst, e.Body)
	}
	dst = appendText(appendBytes(dst, e.Key), e.Topic)
	dst = appendNumbers(dst, int64(e.Time), int64(e.Arrived), int64(e.Partition), e.Offset, int64(e.Seq))
	dst = appendNumbers(dst, int64(len(e.Headers)))
	for _, header := range e.Headers {
		dst = appendBytes(appendText(dst, header.Name), header.Value)
	}
	return dst, nil
}

// UnmarshalBinary reads what AppendBinary wrote, with Clock at MinTime. The row shares b's memory.
func (r *Row) UnmarshalBinary(b []byte) error {
	in := unpack.NewReader(b)
	stores := in.Int()
	r.Event, r.Clock = nil, MinTime
	r.Time, r.Turn, r.Key = Time(in.Int()), uint64(in.Int()), readBytes(&in)
	r.rebase(readBytes(&in))
	if stores&storesEvent != 0 {
		e := &Event{Body: r.base, HasTime: stores&storesHasTime != 0}
		if stores&storesPublished != 0 {
			e.Body = readBytes(&in)
		}
		e.Key, e.Topic = readBytes(&in), readText(&in)
		e.Time, e.Arrived = Time(in.Int()), Time(in.Int())
		e.Partition, e.Offset, e.Seq = int32(in.Int()), in.Int(), uint64(in.Int())
		for n := in.Int(); n > 0 && in.Err() == nil; n-- {
			e.Headers = append(e.Headers, Header{readText(&in), readBytes(&in)})
		}
		r.Event = e
	}
	if in.Err() != nil {
		return errDamaged
	}
	return nil
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

// appendBytes keeps nil apart from empty, as a length of -1.
func appendBytes(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, -1)
	}
	return appendText(dst, asString(b))
}

// readBytes reads what appendBytes wrote.
func readBytes(in *unpack.Reader) []byte {
	length := in.Int()
	if length == -1 {
		return nil
	}
	return in.Take(uint64(length))
}

// readText reads what appendText wrote. Empty text does not keep the bytes in memory.
func readText(in *unpack.Reader) string {
	if b := readBytes(in); len(b) > 0 {
		return asString(b)
	}
	return ""
}
