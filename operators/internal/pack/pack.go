// Package pack writes and reads the binary form of the steps' state cells.
package pack

import (
	"encoding"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/unpack"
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

// Reader reads what a [Writer] wrote. After an error every method gives a zero
// value, so that a caller need only check [Reader.Done].
type Reader struct{ unpack.Reader }

// NewReader reads b. Bytes and values that it returns point into b.
func NewReader(b []byte) *Reader { return &Reader{unpack.NewReader(b)} }

// Done returns the first error. Bytes left unread are one.
func (r *Reader) Done() error {
	switch err := r.Err(); {
	case err == nil && r.More():
		return errLong
	case err != nil && errors.Is(err, unpack.ErrShort):
		return errShort
	}
	return r.Err()
}

// Bool reads what [Writer.Bool] wrote.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Time reads what [Writer.Time] wrote.
func (r *Reader) Time() event.Time { return event.Time(r.Fixed64()) }

// Float reads what [Writer.Float] wrote.
func (r *Reader) Float() float64 { return math.Float64frombits(r.Fixed64()) }

// Value reads what [Writer.Value] wrote.
func (r *Reader) Value() event.Value {
	if !r.More() {
		r.Fail(errShort)
		return event.Value{}
	}
	v, rest, err := event.Decode(r.Rest())
	if err != nil {
		r.Fail(err)
		return event.Value{}
	}
	r.Take(uint64(len(r.Rest()) - len(rest)))
	return v
}

// Nested reads what [Writer.Nested] wrote.
func (r *Reader) Nested(inner encoding.BinaryUnmarshaler) {
	b := r.Bytes()
	if r.Err() == nil {
		r.Fail(inner.UnmarshalBinary(b))
	}
}
