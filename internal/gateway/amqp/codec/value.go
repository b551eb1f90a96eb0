package codec

import (
	"iter"
	"math"
	"slices"
)

// Value is one encoded value that [Split] has checked or a [Writer] has made.
// An empty Value is null. A method that does not fit the type gives a zero.
type Value []byte

// Type gives the type.
func (v Value) Type() Type {
	if len(v) == 0 {
		return Null
	}
	return types[v[0]]
}

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v.Type() == Null }

// next splits off the first of some values that have been checked.
func next(data []byte) (v Value, rest []byte) {
	for rest = data; rest[0] == codeDescribed; {
		_, rest = next(rest[1:])
	}
	_, rest, _ = cut(rest[0], rest[1:])
	size := len(data) - len(rest)
	return data[:size:size], rest
}

func (v Value) content() []byte {
	content, _, _ := cut(v[0], v[1:])
	return content
}

func (v Value) bits() (n uint64) {
	for _, b := range v[1:] {
		n = n<<8 | uint64(b)
	}
	return n
}

// Bool reports whether v is true.
func (v Value) Bool() bool { return v.Type() == Boolean && (v[0] == codeTrue || v.bits() != 0) }

// Uint gives an unsigned integer of any width.
func (v Value) Uint() (n uint64, ok bool) {
	switch v.Type() {
	case Ubyte, Ushort, Uint, Ulong:
		return v.bits(), true
	}
	return 0, false
}

// Int gives any integer that fits, or the milliseconds of a timestamp.
func (v Value) Int() (n int64, ok bool) {
	switch v.Type() {
	case Byte, Short, Int, Long, Timestamp:
		unused := 64 - 8*len(v[1:])
		return int64(v.bits()<<unused) >> unused, true
	}
	unsigned, ok := v.Uint()
	return int64(unsigned), ok && unsigned <= math.MaxInt64
}

// Float gives a float or a double.
func (v Value) Float() float64 {
	switch v.Type() {
	case Float:
		return float64(math.Float32frombits(uint32(v.bits())))
	case Double:
		return math.Float64frombits(v.bits())
	}
	return 0
}

// Bytes gives those of a binary, string, symbol or UUID, which are never nil. They point into v.
func (v Value) Bytes() []byte {
	switch v.Type() {
	case Binary, String, Symbol, UUID:
		return v.content()
	}
	return nil
}

// Text is a copy of Bytes.
func (v Value) Text() string { return string(v.Bytes()) }

// Described takes a described value apart. Any other is its own inner value.
func (v Value) Described() (descriptor, inner Value) {
	if v.Type() != Described {
		return nil, v
	}
	return next(v[1:])
}

// items gives the encoded items of a list, or the keys and values of a map.
func (v Value) items(of Type) []byte {
	if v.Type() != of {
		return nil
	}
	_, items, _ := cutNumber(v[0], v.content())
	return items
}

// Pairs visits a map.
func (v Value) Pairs() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for items := v.items(Map); len(items) > 0; {
			var key, value Value
			key, items = next(items)
			value, items = next(items)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Get gives what a map has under a string or symbol.
func (v Value) Get(name string) Value {
	for key, value := range v.Pairs() {
		if string(key.Bytes()) == name {
			return value
		}
	}
	return nil
}

// Texts gives an array of symbols or strings. One alone counts as an array of one, as in AMQP's frames.
func (v Value) Texts() (texts []string) {
	if v.Bytes() != nil {
		return []string{v.Text()}
	}
	elements := v.items(Array)
	if len(elements) == 0 || !slices.Contains([]Type{Symbol, String}, types[elements[0]]) {
		return nil
	}
	for code, rest := elements[0], elements[1:]; len(rest) > 0; {
		var text []byte
		text, rest, _ = cut(code, rest)
		texts = append(texts, string(text))
	}
	return texts
}
