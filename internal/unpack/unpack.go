// Package unpack reads the numbers and byte strings of which Weir's stored values and state are made.
package unpack

import (
	"encoding/binary"
	"errors"
)

// ErrShort says that the bytes ended before a field did.
var ErrShort = errors.New("the bytes end too soon")

// Reader reads fields one after another. After the first error every method gives
// a zero value, so a caller need check [Reader.Err] only once, at the end.
type Reader struct {
	data []byte
	next int // an index, because moving the slice on would cost a write barrier
	err  error
}

// NewReader reads data. The bytes that it returns point into data.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Err gives the first error.
func (r *Reader) Err() error { return r.err }

// Fail records err, unless it is nil or not the first.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		*r = Reader{err: err}
	}
}

// Rest gives the bytes that have not been read.
func (r *Reader) Rest() []byte { return r.data[r.next:] }

// More reports whether bytes are left.
func (r *Reader) More() bool { return r.next < len(r.data) }

// Take reads n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.data)-r.next) {
		r.Fail(ErrShort)
		return nil
	}
	start := r.next
	r.next += int(n)
	return r.data[start:r.next:r.next]
}

// Uint reads what [binary.AppendUvarint] wrote.
func (r *Reader) Uint() uint64 {
	if r.next < len(r.data) && r.data[r.next] < 0x80 { // most numbers take one byte
		r.next++
		return uint64(r.data[r.next-1])
	}
	n, size := binary.Uvarint(r.Rest())
	if size <= 0 {
		r.Fail(ErrShort)
		return 0
	}
	r.next += size
	return n
}

// Int reads what [binary.AppendVarint] wrote.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Fixed64 reads a little-endian number of eight bytes.
func (r *Reader) Fixed64() uint64 {
	b := r.Take(8)
	if b == nil {
		return 0
	}
	return binary.LittleEndian.Uint64(b)
}

// Len reads a count of items that each take at least a byte.
// It is never more than the bytes left, so it is safe to allocate by.
func (r *Reader) Len() int {
	n := r.Uint()
	if n > uint64(len(r.data)-r.next) {
		r.Fail(ErrShort)
		return 0
	}
	return int(n)
}

// Bytes reads a length, as Uint does, and so many bytes.
func (r *Reader) Bytes() []byte { return r.Take(r.Uint()) }
