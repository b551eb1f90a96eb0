package event

import (
	"iter"
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/segmentio/encoding/json"
)

// Kind is the type of a [Value].
type Kind uint8

// The kinds are JSON's, with whole numbers, times and durations set apart.
const (
	KindNil Kind = iota
	KindBool
	KindInt
	KindFloat
	KindString
	KindTime
	KindDuration
	KindArray
	KindObject
)

// String names the kind as a message would, like "text" or "a number".
func (k Kind) String() string {
	return [...]string{
		KindNil: "nil", KindBool: "a boolean", KindInt: "a number", KindFloat: "a number", KindString: "text",
		KindTime: "a time", KindDuration: "a duration", KindArray: "an array", KindObject: "an object",
	}[k]
}

// Value is the value of a field or an expression. The zero Value is nil.
//
// A value that was read from JSON keeps its text and is written with the same
// text. An array or object is nothing but its JSON, so a time inside one is text
// and a duration a number. A method meant for one kind gives zero for the others.
type Value struct {
	text     string // of a string, see spelling; of other kinds, the JSON if there is any
	bits     uint64 // a boolean, number, time or duration; of text, an array or an object, its Locale
	kind     Kind
	spelling spelling
}

// spelling says what the text of a string holds.
type spelling uint8

const (
	computed spelling = iota // its characters, which JSON may have to escape
	plain                    // its characters, which JSON takes as they are
	escaped                  // its JSON, with quotes and escapes
)

// Member is one field of an object.
type Member struct {
	Name  string
	Value Value
}

// Bool makes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Int makes a whole number.
func Int(n int64) Value { return Value{kind: KindInt, bits: uint64(n)} }

// Float makes a number. NaN and the infinities give nil.
func Float(f float64) Value {
	if !(math.Abs(f) <= math.MaxFloat64) {
		return Value{}
	}
	return Value{kind: KindFloat, bits: math.Float64bits(f)}
}

// String makes text.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Instant makes a time.
func Instant(t Time) Value { return Value{kind: KindTime, bits: uint64(t)} }

// Duration makes a duration.
func Duration(d time.Duration) Value { return Value{kind: KindDuration, bits: uint64(d)} }

// Array makes an array.
func Array(elements ...Value) Value {
	size := 2
	for _, element := range elements {
		size += element.Size()
	}
	text := append(make([]byte, 0, size), '[')
	for _, element := range elements {
		text = append(element.AppendJSON(text), ',')
	}
	return Value{kind: KindArray, text: asString(closeList(text, ']'))}
}

// Object makes an object with the members in the order given.
func Object(members ...Member) Value {
	size := 2
	for _, member := range members {
		size += len(member.Name) + 3 + member.Value.Size()
	}
	text := append(make([]byte, 0, size), '{')
	for _, member := range members {
		text = append(appendQuoted(text, member.Name), ':')
		text = append(member.Value.AppendJSON(text), ',')
	}
	return Value{kind: KindObject, text: asString(closeList(text, '}'))}
}

// Size is about how many bytes v takes as JSON, for limits and for making room.
func (v Value) Size() int {
	if v.text == "" {
		return 24
	}
	return len(v.text) + 3
}

// Kind gives v's type.
func (v Value) Kind() Kind { return v.kind }

// IsNil reports whether v is JSON's null, or missing.
func (v Value) IsNil() bool { return v.kind == KindNil }

// IsNumber reports whether v is of KindInt or KindFloat.
func (v Value) IsNumber() bool { return v.kind == KindInt || v.kind == KindFloat }

// Bool reports whether v is true.
func (v Value) Bool() bool { return v.kind == KindBool && v.bits != 0 }

// Int gives a number without its fraction, or the nearest that an int64 holds.
func (v Value) Int() int64 {
	if v.kind == KindInt {
		return int64(v.bits)
	}
	f := v.Float()
	if f >= 1<<63 {
		return math.MaxInt64
	}
	return int64(max(f, -1<<63))
}

// Float gives a number of either kind.
func (v Value) Float() float64 {
	switch v.kind {
	case KindInt:
		return float64(int64(v.bits))
	case KindFloat:
		return math.Float64frombits(v.bits)
	}
	return 0
}

// Text gives the characters of a string.
func (v Value) Text() string {
	if v.spelling == escaped {
		return unescape(v.text)
	}
	if v.kind == KindString {
		return v.text
	}
	return ""
}

// unescape stays a call so that Text is small enough to inline.
//
//go:noinline
func unescape(quoted string) string { return asString(json.Unescape(asBytes(quoted))) }

// Time gives the instant of a time.
func (v Value) Time() Time {
	if v.kind != KindTime {
		return 0
	}
	return Time(v.bits)
}

// Duration gives the length of a duration.
func (v Value) Duration() time.Duration {
	if v.kind != KindDuration {
		return 0
	}
	return time.Duration(v.bits)
}

// Member gives an object's field, or nil. Of several with the name, the last counts.
func (v Value) Member(name string) (found Value) {
	if v.kind != KindObject {
		return found
	}
	if found, ok := flatMember(v.text, name); ok {
		return found.In(v.Locale())
	}
	walkObject(asBytes(v.text), func(key Value, value []byte) bool {
		if key.Text() == name {
			found = valueOf(value)
		}
		return true
	})
	return found.In(v.Locale())
}

// Members visits an object's fields as they are written.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.kind == KindObject {
			walkObject(asBytes(v.text), func(key Value, value []byte) bool {
				return yield(key.Text(), valueOf(value).In(v.Locale()))
			})
		}
	}
}

// Elements visits an array's elements.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		switch {
		case v.kind != KindArray:
		case v.Locale() == 0:
			walkArray(asBytes(v.text), yield)
		default:
			walkArray(asBytes(v.text), func(element Value) bool { return yield(element.In(v.Locale())) })
		}
	}
}

// Clone gives a copy that does not keep v's batch in memory.
func (v Value) Clone() Value {
	v.text = strings.Clone(v.text)
	return v
}

// asString and asBytes share memory. That is safe because no bytes that a Value
// is made of, or that it hands out, are written to again.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
