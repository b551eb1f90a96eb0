// Package codec reads and writes the type system of AMQP 1.0.
//
// Reading builds no tree. [Split] checks a value where it lies, in time that
// grows with its bytes alone, and the methods of [Value] look into it.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Limits on a value.
const (
	MaxDepth = 32
	// maxBodiless bounds an array whose elements take no bytes, such as one of nulls.
	maxBodiless = 255
)

// Type is one of AMQP's, by the name that the standard gives it.
type Type string

// The types.
const (
	Null      Type = "null"
	Boolean   Type = "boolean"
	Ubyte     Type = "ubyte"
	Ushort    Type = "ushort"
	Uint      Type = "uint"
	Ulong     Type = "ulong"
	Byte      Type = "byte"
	Short     Type = "short"
	Int       Type = "int"
	Long      Type = "long"
	Float     Type = "float"
	Double    Type = "double"
	Decimal   Type = "decimal" // of any width
	Char      Type = "char"
	Timestamp Type = "timestamp"
	UUID      Type = "uuid"
	Binary    Type = "binary"
	String    Type = "string"
	Symbol    Type = "symbol"
	List      Type = "list"
	Map       Type = "map"
	Array     Type = "array"
	Described Type = "described"
)

// A value starts with a code. The upper four bits say how its end is found.
const (
	codeDescribed = 0x00
	codeTrue      = 0x41
	codeEmptyList = 0x45
	firstSized    = 0xa0 // from here on a size follows the code
	wide          = 0x10 // in those: the size and any count have four bytes, and not one
)

var types = [256]Type{
	codeDescribed: Described, 0x40: Null, codeTrue: Boolean, 0x42: Boolean, 0x56: Boolean,
	0x50: Ubyte, 0x60: Ushort, 0x43: Uint, 0x52: Uint, 0x70: Uint, 0x44: Ulong, 0x53: Ulong, 0x80: Ulong,
	0x51: Byte, 0x61: Short, 0x54: Int, 0x71: Int, 0x55: Long, 0x81: Long,
	0x72: Float, 0x82: Double, 0x74: Decimal, 0x84: Decimal, 0x94: Decimal,
	0x73: Char, 0x83: Timestamp, 0x98: UUID,
	0xa0: Binary, 0xb0: Binary, 0xa1: String, 0xb1: String, 0xa3: Symbol, 0xb3: Symbol,
	codeEmptyList: List, 0xc0: List, 0xd0: List, 0xc1: Map, 0xd1: Map, 0xe0: Array, 0xf0: Array,
}

var (
	errShort = errors.New("a value is cut short")
	errDeep  = fmt.Errorf("values are nested more than %d deep", MaxDepth)
	errCount = errors.New("the count of a list, map or array does not fit its size")
)

// Split checks the value that data starts with, and all that is in it. Both results point into data.
func Split(data []byte) (v Value, rest []byte, err error) {
	if rest, err = check(data, 0); err != nil {
		return nil, nil, err
	}
	size := len(data) - len(rest)
	return data[:size:size], rest, nil
}

func check(data []byte, depth int) (rest []byte, err error) {
	code, data, depth, err := checkConstructor(data, depth)
	if err != nil {
		return nil, err
	}
	return checkContent(code, data, depth)
}

// checkConstructor reads a code, and the descriptors before it, each of which is a level of nesting.
func checkConstructor(data []byte, depth int) (code byte, rest []byte, inner int, err error) {
	for ; ; depth++ {
		switch {
		case depth > MaxDepth:
			return 0, nil, 0, errDeep
		case len(data) == 0:
			return 0, nil, 0, errShort
		case types[data[0]] == "":
			return 0, nil, 0, fmt.Errorf("no type has the code %#02x", data[0])
		case data[0] != codeDescribed:
			return data[0], data[1:], depth, nil
		}
		if data, err = check(data[1:], depth+1); err != nil {
			return 0, nil, 0, err
		}
	}
}

func checkContent(code byte, data []byte, depth int) (rest []byte, err error) {
	content, rest, ok := cut(code, data)
	if !ok {
		return nil, errShort
	}
	if code < 0xc0 {
		return rest, nil
	}
	count, items, ok := cutNumber(code, content)
	switch {
	case !ok, types[code] == Map && count%2 != 0:
		return nil, errCount
	case types[code] == Array:
		items, err = checkElements(items, count, depth+1)
	default:
		for ; count > 0 && err == nil; count-- {
			items, err = check(items, depth+1)
		}
	}
	if err == nil && len(items) > 0 {
		err = errCount
	}
	return rest, err
}

func checkElements(data []byte, count uint64, depth int) (rest []byte, err error) {
	if count == 0 && len(data) == 0 {
		return nil, nil
	}
	code, data, depth, err := checkConstructor(data, depth)
	if err == nil && code < firstSized && width(code) == 0 {
		if count > maxBodiless {
			return nil, errCount
		}
		return data, nil
	}
	for ; count > 0 && err == nil; count-- {
		data, err = checkContent(code, data, depth)
	}
	return data, err
}

// cut takes the content of a value, without its size, from the bytes after its code.
func cut(code byte, data []byte) (content, rest []byte, ok bool) {
	var size uint64
	if code < firstSized {
		size = width(code)
	} else {
		size, data, ok = cutNumber(code, data)
		if !ok {
			return nil, nil, false
		}
	}
	if size > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size:size], data[size:], true
}

// cutNumber reads a size or a count.
func cutNumber(code byte, data []byte) (n uint64, rest []byte, ok bool) {
	switch {
	case code&wide == 0 && len(data) >= 1:
		return uint64(data[0]), data[1:], true
	case code&wide != 0 && len(data) >= 4:
		return uint64(binary.BigEndian.Uint32(data)), data[4:], true
	}
	return 0, nil, false
}

// width gives the bytes that follow a code below firstSized: 0, 1, 2, 4, 8 or 16.
func width(code byte) uint64 { return 1 << (code>>4 - 4) >> 1 }
