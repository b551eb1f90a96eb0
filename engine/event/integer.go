package event

import (
	"math"
	"math/big"
)

// Integer makes a whole number of any size that a float64 reaches. A larger one gives nil.
func Integer(n *big.Int) Value {
	if n.IsInt64() {
		return Int(n.Int64())
	}
	if v := numberOf(n.String()); v.IsNumber() {
		return v
	}
	return Value{}
}

// IsBigInteger reports whether v is written as an integer, but is too large for KindInt.
// It is of KindFloat, and [Value.Integer] gives all its digits.
func (v Value) IsBigInteger() bool {
	return v.kind == KindFloat && len(v.text) >= len("9223372036854775808") && isLongInteger(v.text)
}

// isLongInteger stays a call so that IsBigInteger, which all arithmetic on floats asks, is small enough to inline.
//
//go:noinline
func isLongInteger(text string) bool { return isInteger(text) }

// Integer gives a number of KindInt or a big integer exactly, and nil for any other value.
func (v Value) Integer() *big.Int {
	if v.kind == KindInt {
		return big.NewInt(int64(v.bits))
	}
	if !v.IsBigInteger() {
		return nil
	}
	n, _ := new(big.Int).SetString(v.text, 10)
	return n
}

// exact gives a number from exactFloats up, where all are whole, as an integer.
func (v Value) exact() *big.Int {
	if n := v.Integer(); n != nil {
		return n
	}
	return bigInteger(v.Float())
}

// longestExact is the most characters in an integer whose excess is sure to fit an int64.
const longestExact = 34

// isHuge reports whether the excess of v may be capped.
func (v Value) isHuge() bool { return len(v.text) > longestExact && v.IsBigInteger() }

// excess is the difference between a large integer and its float, capped to what an int64 holds.
// It keeps long identifiers apart, also those that are too large for KindInt.
func (v Value) excess() int64 {
	f := v.Float()
	switch {
	case v.kind == KindInt && f > 0:
		return int64(v.bits - uint64(f))
	case v.kind == KindInt:
		return int64(v.bits) - int64(f)
	case !v.IsBigInteger():
		return 0
	}
	switch excess := new(big.Int).Sub(v.Integer(), bigInteger(f)); {
	case excess.IsInt64():
		return excess.Int64()
	case excess.Sign() < 0:
		return math.MinInt64
	}
	return math.MaxInt64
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
