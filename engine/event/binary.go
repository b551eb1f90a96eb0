package event

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// The encodings here are stored, so they must stay readable.

var errDamaged = errors.New("a stored value is damaged")

// storesLocale is set in the first byte of a value that its Locale follows.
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
	d := decoder{data: b}
	head := at(d.take(1), 0)
	v.kind, v.spelling = Kind(head&0xf), spelling(head&^storesLocale>>4)
	if head&storesLocale != 0 {
		v = v.In(Locale(d.number()))
	}
	switch v.kind {
	case KindBool, KindInt, KindDuration:
		v.bits = uint64(d.number())
	case KindFloat, KindTime:
		if word := d.take(8); word != nil {
			v.bits = binary.LittleEndian.Uint64(word)
		}
	}
	v.text = d.text()
	if d.damaged || v.kind > KindObject || v.spelling > escaped {
		return Value{}, nil, errDamaged
	}
	return v, b[d.at:], nil
}

// What a stored row holds of its Event.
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
	dst = appendNumbers(dst, int64(e.Time), int64(e.Arrived), int64(e.Partition), e.Offset, int64(e.Seq), int64(len(e.Headers)))
	for _, header := range e.Headers {
		dst = appendBytes(appendText(dst, header.Name), header.Value)
	}
	return dst, nil
}

// UnmarshalBinary reads what AppendBinary wrote, with Clock at MinTime. The row shares b's memory.
func (r *Row) UnmarshalBinary(b []byte) error {
	d := decoder{data: b}
	stores := d.number()
	r.Event, r.Clock = nil, MinTime
	r.Time, r.Turn, r.Key = Time(d.number()), uint64(d.number()), d.bytes()
	r.rebase(d.bytes())
	if stores&storesEvent != 0 {
		e := &Event{Body: r.base, HasTime: stores&storesHasTime != 0}
		if stores&storesPublished != 0 {
			e.Body = d.bytes()
		}
		e.Key, e.Topic = d.bytes(), d.text()
		e.Time, e.Arrived = Time(d.number()), Time(d.number())
		e.Partition, e.Offset, e.Seq = int32(d.number()), d.number(), uint64(d.number())
		for n := d.number(); n > 0 && !d.damaged; n-- {
			e.Headers = append(e.Headers, Header{d.text(), d.bytes()})
		}
		r.Event = e
	}
	if d.damaged {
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

// decoder gives zeros for what is not there, so that damage is checked for once, at the end.
type decoder struct {
	data    []byte
	at      int // an index, as moving a slice on would cost a write barrier
	damaged bool
}

func (d *decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.data)-d.at) {
		d.damaged = true
		return nil
	}
	d.at += int(n)
	return d.data[d.at-int(n) : d.at : d.at]
}

func (d *decoder) number() int64 {
	if d.at < len(d.data) && d.data[d.at] < 0x80 {
		small := int64(d.data[d.at])
		d.at++
		return small>>1 ^ -(small & 1)
	}
	n, size := binary.Varint(d.data[d.at:])
	if size <= 0 {
		d.damaged = true
		return 0
	}
	d.at += size
	return n
}

func (d *decoder) bytes() []byte {
	if n := d.number(); n != -1 {
		return d.take(n)
	}
	return nil
}

func (d *decoder) text() string {
	if b := d.bytes(); len(b) > 0 {
		return asString(b)
	}
	return ""
}
