package codec

import (
	"encoding/binary"
	"math"
)

// Writer appends values to Bytes, each in its shortest form. Lists, maps and
// arrays are the exception, since their size is known only afterwards.
type Writer struct {
	Bytes []byte
	count int // of the values in the innermost open list or map
}

// Encode gives what write writes.
func Encode(write func(*Writer)) []byte {
	var w Writer
	write(&w)
	return w.Bytes
}

// fixed writes a code, and as many of n's low bytes as it calls for.
func (w *Writer) fixed(code byte, n uint64) {
	var digits [8]byte
	binary.BigEndian.PutUint64(digits[:], n)
	w.Bytes = append(append(w.Bytes, code), digits[8-width(code):]...)
	w.count++
}

// Null writes a null.
func (w *Writer) Null() { w.fixed(0x40, 0) }

// Nulls writes n of them.
func (w *Writer) Nulls(n int) {
	for range n {
		w.Null()
	}
}

// Bool writes a boolean.
func (w *Writer) Bool(b bool) {
	if b {
		w.fixed(codeTrue, 0)
	} else {
		w.fixed(0x42, 0)
	}
}

// Unsigned writes a ubyte, ushort, uint or ulong.
func (w *Writer) Unsigned(t Type, n uint64) {
	zero, small, full := byte(0x43), byte(0x52), byte(0x70)
	if t == Ulong {
		zero, small, full = 0x44, 0x53, 0x80
	}
	switch {
	case t == Ubyte:
		w.fixed(0x50, n)
	case t == Ushort:
		w.fixed(0x60, n)
	case n == 0:
		w.fixed(zero, n)
	case n <= math.MaxUint8:
		w.fixed(small, n)
	default:
		w.fixed(full, n)
	}
}

// Uint writes a uint.
func (w *Writer) Uint(n uint32) { w.Unsigned(Uint, uint64(n)) }

// Signed writes a byte, short, int or long, or a timestamp from its milliseconds.
func (w *Writer) Signed(t Type, n int64) {
	code := byte(0x81)
	switch small := n == int64(int8(n)); {
	case t == Byte:
		code = 0x51
	case t == Short:
		code = 0x61
	case t == Timestamp:
		code = 0x83
	case t == Int && small:
		code = 0x54
	case t == Int:
		code = 0x71
	case small:
		code = 0x55
	}
	w.fixed(code, uint64(n))
}

// Float writes a float or a double.
func (w *Writer) Float(t Type, f float64) {
	if t == Float {
		w.fixed(0x72, uint64(math.Float32bits(float32(f))))
	} else {
		w.fixed(0x82, math.Float64bits(f))
	}
}

// UUID writes a uuid.
func (w *Writer) UUID(id [16]byte) {
	w.Bytes = append(append(w.Bytes, 0x98), id[:]...)
	w.count++
}

func sized[T string | []byte](w *Writer, code byte, content T) {
	if len(content) <= math.MaxUint8 {
		w.Bytes = append(w.Bytes, code, byte(len(content)))
	} else {
		w.Bytes = binary.BigEndian.AppendUint32(append(w.Bytes, code|wide), uint32(len(content)))
	}
	w.Bytes = append(w.Bytes, content...)
	w.count++
}

func codeOfText(t Type) byte {
	switch t {
	case String:
		return 0xa1
	case Symbol:
		return 0xa3
	}
	return 0xa0
}

// Text writes a binary, string or symbol.
func (w *Writer) Text(t Type, content []byte) { sized(w, codeOfText(t), content) }

// String writes a string.
func (w *Writer) String(s string) { sized(w, codeOfText(String), s) }

// Symbol writes a symbol.
func (w *Writer) Symbol(s string) { sized(w, codeOfText(Symbol), s) }

// Value writes one that is encoded already.
func (w *Writer) Value(v Value) {
	if len(v) == 0 {
		w.Null()
		return
	}
	w.Bytes = append(w.Bytes, v...)
	w.count++
}

// Describe makes the next value a described one.
func (w *Writer) Describe(descriptor uint8) {
	w.Bytes = append(w.Bytes, codeDescribed, 0x53, descriptor)
}

// List writes a list of what items writes.
func (w *Writer) List(items func()) {
	if at := len(w.Bytes); w.compound(0xd0, items) == 0 {
		w.Bytes = append(w.Bytes[:at], codeEmptyList)
	}
}

// Map writes a map of the keys and values that pairs writes.
func (w *Writer) Map(pairs func()) { w.compound(0xd1, pairs) }

// Texts writes an array of strings or symbols.
func (w *Writer) Texts(t Type, texts ...string) {
	w.compound(0xf0, func() {
		w.Bytes = append(w.Bytes, codeOfText(t)|wide)
		for _, text := range texts {
			w.Bytes = append(binary.BigEndian.AppendUint32(w.Bytes, uint32(len(text))), text...)
			w.count++
		}
	})
}

func (w *Writer) compound(code byte, content func()) (count int) {
	outer, at := w.count, len(w.Bytes)+1
	w.Bytes, w.count = append(w.Bytes, code, 0, 0, 0, 0, 0, 0, 0, 0), 0
	content()
	count, w.count = w.count, outer+1
	binary.BigEndian.PutUint32(w.Bytes[at:], uint32(len(w.Bytes)-at-4))
	binary.BigEndian.PutUint32(w.Bytes[at+4:], uint32(count))
	return count
}
