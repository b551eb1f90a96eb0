// Package pack writes and reads the binary form of the steps' state cells.
package pack

import (
	"encoding"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
)

// Writer appends to the slice that it was converted from.
type Writer []byte

// Uint writes a number that is never negative.
func (w *Writer) Uint(n uint64) { *w = binary.AppendUvarint(*w, n) }

// Int writes a signed number.
func (w *Writer) Int(n int64) { *w = binary.AppendVarint(*w, n) }

// Len writes how many items follow, each of which must take at least a byte.
func (w *Writer) Len(n int) { w.Uint(uint64(n)) }

// Bool writes one byte.
func (w *Writer) Bool(b bool) {
	var n uint64
	if b {
		n = 1
	}
	w.Uint(n)
}

// Time writes eight bytes, which is less than a varint of today's date.
func (w *Writer) Time(t event.Time) { *w = binary.LittleEndian.AppendUint64(*w, uint64(t)) }

// Float writes f bit for bit.
func (w *Writer) Float(f float64) { *w = binary.LittleEndian.AppendUint64(*w, math.Float64bits(f)) }

// Bytes writes b after its length.
func (w *Writer) Bytes(b []byte) {
	w.Len(len(b))
	*w = append(*w, b...)
}

// Value writes v with its kind and its JSON text.
func (w *Writer) Value(v event.Value) { *w = v.Encode(*w) }

// Nested writes something that encodes itself, after its length.
func (w *Writer) Nested(inner encoding.BinaryAppender) error {
	start := len(*w)
	b, err := inner.AppendBinary(append(*w, 0))
	if err != nil {
		return err
	}
	var length [binary.MaxVarintLen64]byte
	*w = slices.Replace(b, start, start+1, binary.AppendUvarint(length[:0], uint64(len(b)-start-1))...)
	return nil
}

var (
	errShort = errors.New("a state cell is cut short")
	errLong  = errors.New("a state cell has bytes left over")
)

// Reader reads what a [Writer] wrote. After a mistake every method gives a zero
// value, so that a caller need only check [Reader.Done].
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads b. Bytes and values that it returns point into b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Done returns the first mistake. Bytes left unread are one.
func (r *Reader) Done() error {
	if r.err == nil && len(r.rest) > 0 {
		return errLong
	}
	return r.err
}

// More reports whether bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Fail records err, unless it is nil or not the first.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		r.rest, r.err = nil, err
	}
}

// Uint reads what [Writer.Uint] wrote.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail(errShort)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads what [Writer.Int] wrote.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Len reads a count. It is never more than the bytes left, so it is safe to allocate by.
func (r *Reader) Len() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail(errShort)
		return 0
	}
	return int(n)
}

// Bool reads what [Writer.Bool] wrote.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Time reads what [Writer.Time] wrote.
func (r *Reader) Time() event.Time { return event.Time(r.fixed()) }

// Float reads what [Writer.Float] wrote.
func (r *Reader) Float() float64 { return math.Float64frombits(r.fixed()) }

func (r *Reader) fixed() uint64 {
	if len(r.rest) < 8 {
		r.Fail(errShort)
		return 0
	}
	n := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return n
}

// Bytes reads what [Writer.Bytes] wrote.
func (r *Reader) Bytes() []byte {
	n := r.Len()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Value reads what [Writer.Value] wrote.
func (r *Reader) Value() event.Value {
	if len(r.rest) == 0 {
		r.Fail(errShort)
		return event.Value{}
	}
	v, rest, err := event.Decode(r.rest)
	if err != nil {
		r.Fail(err)
		return event.Value{}
	}
	r.rest = rest
	return v
}

// Nested reads what [Writer.Nested] wrote.
func (r *Reader) Nested(inner encoding.BinaryUnmarshaler) {
	if b := r.Bytes(); r.err == nil {
		r.Fail(inner.UnmarshalBinary(b))
	}
}
