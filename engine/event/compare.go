package event

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strings"
)

// Equal reports whether a and b are the same value, however they are spelled:
// 1 equals 1.0, and the order of an object's fields does not count.
func Equal(a, b Value) bool {
	switch {
	case a.IsNumber() && b.IsNumber():
		return compareNumbers(a, b) == 0
	case a.kind != b.kind:
		return false
	case a.kind == KindString:
		return a.Text() == b.Text()
	case a.kind == KindArray || a.kind == KindObject:
		return a.text == b.text || bytes.Equal(a.AppendKey(nil), b.AppendKey(nil))
	}
	return a.bits == b.bits
}

// Compare gives -1, 0 or 1 as a is less than, equal to or more than b. Both must
// be numbers, text, times, durations or booleans.
func Compare(a, b Value) (int, error) {
	if a.IsNumber() && b.IsNumber() {
		return compareNumbers(a, b), nil
	}
	if a.kind == b.kind {
		switch a.kind {
		case KindString:
			return strings.Compare(a.Text(), b.Text()), nil
		case KindBool, KindTime, KindDuration:
			return cmp.Compare(int64(a.bits), int64(b.bits)), nil
		}
	}
	return 0, fmt.Errorf("cannot compare %s with %s", a.kind, b.kind)
}

// exactFloats is the size from which a float64 no longer holds every integer.
const exactFloats = 1 << 53

func compareNumbers(a, b Value) int {
	if a.kind == KindInt && b.kind == KindInt {
		return cmp.Compare(int64(a.bits), int64(b.bits))
	}
	x, y := a.Float(), b.Float()
	if x != y || math.Abs(x) < exactFloats {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(a.excess(), b.excess())
}

// longestExact is the most characters in an integer whose excess fits an int64.
const longestExact = 34

// excess is what a large integer loses by becoming a float. It keeps long
// identifiers apart, also those that are too large for KindInt.
func (v Value) excess() int64 {
	f := v.Float()
	switch {
	case v.kind == KindInt && f > 0:
		return int64(v.bits - uint64(f))
	case v.kind == KindInt:
		return int64(v.bits) - int64(f)
	case len(v.text) > longestExact || !isInteger(v.text):
		return 0
	}
	exact, ok := new(big.Int).SetString(v.text, 10)
	if !ok {
		return 0
	}
	return exact.Sub(exact, bigInteger(f)).Int64()
}

// withExcess is the number with the given Float and excess.
func withExcess(f float64, excess int64) Value {
	switch size := math.Abs(f); {
	case size < 1<<63 && f == math.Trunc(f):
		return Int(int64(f) + excess)
	case size < 1<<63 || size > 1<<64 && excess == 0:
		return Float(f)
	}
	exact := bigInteger(f)
	return numberOf(exact.Add(exact, big.NewInt(excess)).String())
}

func bigInteger(f float64) *big.Int {
	n, _ := big.NewFloat(f).Int(nil)
	return n
}
