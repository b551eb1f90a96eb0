package event

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"
)

// A key starts with one of these tags, which also order the kinds. Keys are
// stored, so the encoding must stay as it is.
const (
	keyEnd byte = iota // closes text, an array or an object
	keyNil
	keyFalse
	keyTrue
	keyNumber // the float, followed from exactFloats up by its excess
	keyString
	keyTime
	keyDuration
	keyArray
	keyObject // names and values, by name

	// keyEscape and a byte one higher stand for a keyEnd or keyEscape in text.
	keyEscape = 1
	signBit   = 1 << 63
)

// AppendKey appends v as a key for state. Keys are the same when the values are
// [Equal], sort as [Compare] does but for texts that are times, and can be strung together.
func (v Value) AppendKey(dst []byte) []byte {
	switch v.kind {
	case KindString:
		return appendStringKey(dst, v.Text())
	case KindInt, KindFloat:
		return v.appendNumberKey(dst)
	case KindBool:
		return append(dst, keyFalse+byte(v.bits))
	case KindTime:
		return binary.BigEndian.AppendUint64(append(dst, keyTime), v.bits^signBit)
	case KindDuration:
		return binary.BigEndian.AppendUint64(append(dst, keyDuration), v.bits^signBit)
	case KindArray, KindObject:
		return v.appendListKey(dst)
	}
	return append(dst, keyNil)
}

func appendStringKey(dst []byte, s string) []byte {
	dst = append(dst, keyString)
	for _, c := range asBytes(s) {
		if c <= keyEscape {
			dst = append(dst, keyEscape)
			c++
		}
		dst = append(dst, c)
	}
	return append(dst, keyEnd)
}

func (v Value) appendNumberKey(dst []byte) []byte {
	f := v.Float()
	word := math.Float64bits(f) | signBit // which also makes -0 and 0 one key
	if f < 0 {
		word = ^word
	}
	dst = binary.BigEndian.AppendUint64(append(dst, keyNumber), word)
	if math.Abs(f) < exactFloats {
		return dst
	}
	excess := v.excess()
	dst = binary.BigEndian.AppendUint64(dst, uint64(excess)^signBit)
	if isCapped(excess) {
		raised := new(big.Int).Add(v.exact(), hugeBias)
		dst = append(dst, raised.FillBytes(make([]byte, hugeSize))...)
	}
	return dst
}

// isCapped reports whether an excess was too large for an int64, and so does not identify its integer.
// In a key the whole integer then follows, in hugeSize bytes, with hugeBias added to make it positive.
func isCapped(excess int64) bool { return excess == math.MinInt64 || excess == math.MaxInt64 }

const hugeSize = 129

var hugeBias = new(big.Int).Lsh(big.NewInt(1), 1024)

func (v Value) appendListKey(dst []byte) []byte {
	if v.kind == KindArray {
		dst = append(dst, keyArray)
		for _, element := range slices.Collect(v.Elements()) {
			dst = element.AppendKey(dst)
		}
		return append(dst, keyEnd)
	}
	dst = append(dst, keyObject)
	members := maps.Collect(v.Members())
	for _, name := range slices.Sorted(maps.Keys(members)) {
		dst = members[name].AppendKey(appendStringKey(dst, name))
	}
	return append(dst, keyEnd)
}

// ReadKey reads the value that key starts with, which AppendKey must have
// written. The value does not share key's memory.
func ReadKey(key []byte) (v Value, rest []byte) {
	tag, rest := key[0], key[1:]
	switch tag {
	case keyString:
		return readStringKey(rest)
	case keyNumber:
		return readNumberKey(rest)
	case keyFalse, keyTrue:
		return Bool(tag == keyTrue), rest
	case keyTime:
		return Instant(Time(readSigned(rest))), rest[8:]
	case keyDuration:
		return Duration(time.Duration(readSigned(rest))), rest[8:]
	case keyArray:
		var elements []Value
		for rest[0] != keyEnd {
			v, rest = ReadKey(rest)
			elements = append(elements, v)
		}
		return Array(elements...), rest[1:]
	case keyObject:
		var members []Member
		for rest[0] != keyEnd {
			var name Value
			name, rest = ReadKey(rest)
			v, rest = ReadKey(rest)
			members = append(members, Member{name.text, v})
		}
		return Object(members...), rest[1:]
	}
	return Value{}, rest
}

func readSigned(b []byte) int64 { return int64(binary.BigEndian.Uint64(b) ^ signBit) }

func readStringKey(key []byte) (Value, []byte) {
	end := bytes.IndexByte(key, keyEnd)
	text := make([]byte, 0, end)
	for i := 0; i < end; i++ {
		c := key[i]
		if c == keyEscape {
			i++
			c = key[i] - 1
		}
		text = append(text, c)
	}
	return String(asString(text)), key[end+1:]
}

func readNumberKey(key []byte) (Value, []byte) {
	word := binary.BigEndian.Uint64(key)
	if word&signBit == 0 {
		word = ^word
	} else {
		word &^= signBit
	}
	f := math.Float64frombits(word)
	if math.Abs(f) < exactFloats {
		return withExcess(f, 0), key[8:]
	}
	excess, rest := readSigned(key[8:]), key[16:]
	if !isCapped(excess) {
		return withExcess(f, excess), rest
	}
	raised := new(big.Int).SetBytes(rest[:hugeSize])
	return Integer(raised.Sub(raised, hugeBias)), rest[hugeSize:]
}
