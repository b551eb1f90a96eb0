package totals

import (
	"errors"
	"math"
	"math/big"
	"math/bits"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Sum adds numbers up. It is an integer as long as they all are.
func Sum() flow.Accumulator { return new(sum) }

// Avg gives the mean of numbers.
func Avg() flow.Accumulator { return new(avg) }

// wide is a 128-bit integer, so that neither a mean nor a merge can overflow.
type wide struct {
	high int64
	low  uint64
}

func widen(n int64) wide { return wide{n >> 63, uint64(n)} }

// mostWideBits is the largest size of a sum. It leaves room to add two of them without overflow.
const mostWideBits = 125

// widenBig converts an integer beyond 64 bits, and reports whether it fits in mostWideBits.
func widenBig(v event.Value) (wide, bool) {
	n := v.Integer()
	low := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	return wide{new(big.Int).Rsh(n, 64).Int64(), low}, n.BitLen() <= mostWideBits
}

func (a wide) big() *big.Int {
	n := big.NewInt(a.high)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(a.low))
}

func (a wide) plus(b wide) wide {
	low, carry := bits.Add64(a.low, b.low, 0)
	return wide{a.high + b.high + int64(carry), low}
}

func (a wide) isNarrow() bool { return a == widen(int64(a.low)) }

func (a wide) float() float64 {
	if a.isNarrow() {
		return float64(int64(a.low))
	}
	return math.Ldexp(float64(a.high), 64) + float64(a.low)
}

// sum keeps integers and floats apart: the first are exact, and what rounding
// takes from the second is gathered in lost (Neumaier's summation).
type sum struct {
	n            int64
	whole        wide
	floats, lost float64
	hasFloat     bool
	hasBig       bool // an integer was beyond 64 bits, so the sum may be too
}

var (
	errOverflow      = errors.New("the sum overflows a 64-bit integer")
	errTooManyDigits = errors.New("the sum has over 37 digits; float(x) would round them")
)

func (s *sum) Check(args []event.Value) error {
	if args[0].Kind() != event.KindInt {
		return s.checkWide(args[0])
	}
	if !s.hasFloat && !s.hasBig && !s.whole.plus(widen(args[0].Int())).isNarrow() {
		return errOverflow
	}
	return nil
}

func (s *sum) checkWide(v event.Value) error {
	if !v.IsBigInteger() {
		return checkNumber(v)
	}
	if n, ok := widenBig(v); !ok || s.whole.plus(n).big().BitLen() > mostWideBits {
		return errTooManyDigits
	}
	return nil
}

func (s *sum) Add(args []event.Value, _ flow.Order) {
	s.n++
	switch v := args[0]; {
	case v.Kind() == event.KindInt:
		s.whole = s.whole.plus(widen(v.Int()))
	case v.IsBigInteger():
		n, _ := widenBig(v)
		s.whole, s.hasBig = s.whole.plus(n), true
	default:
		s.addFloat(number(v))
	}
}

func (s *sum) addFloat(x float64) {
	total := s.floats + x
	if math.Abs(s.floats) >= math.Abs(x) {
		s.lost += s.floats - total + x
	} else {
		s.lost += x - total + s.floats
	}
	s.floats, s.hasFloat = total, true
}

func (s *sum) Merge(other flow.Accumulator) { s.merge(other.(*sum)) }

func (s *sum) merge(other *sum) {
	s.n += other.n
	s.hasBig = s.hasBig || other.hasBig
	s.whole = s.whole.plus(other.whole)
	if s.hasBig && s.whole.big().BitLen() > mostWideBits {
		s.whole = wide{}
		s.addFloat(math.Inf(1)) // which Result reports
	}
	if other.hasFloat {
		s.addFloat(other.floats)
		s.lost += other.lost
	}
}

func (s *sum) float() float64 { return s.whole.float() + s.floats + s.lost }

func (s *sum) Result() (event.Value, error) {
	switch {
	case s.n == 0:
		return event.Value{}, nil
	case s.hasBig && math.IsInf(s.floats, 0):
		return event.Value{}, errTooManyDigits
	case s.hasFloat:
		return event.Float(s.float()), nil
	case s.hasBig:
		return event.Integer(s.whole.big()), nil
	case !s.whole.isNarrow():
		return event.Value{}, errOverflow
	}
	return event.Int(int64(s.whole.low)), nil
}

func (s *sum) Reset() { *s = sum{} }

// The flags of a stored sum.
const (
	sumHasFloat = 1 << iota
	sumHasBig
)

func (s *sum) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Int(s.n)
	w.Int(s.whole.high)
	w.Int(int64(s.whole.low))
	var has uint64
	if s.hasFloat {
		has |= sumHasFloat
	}
	if s.hasBig {
		has |= sumHasBig
	}
	w.Uint(has)
	if s.hasFloat {
		w.Float(s.floats)
		w.Float(s.lost)
	}
	return w, nil
}

func (s *sum) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	s.n, s.whole = r.Int(), wide{r.Int(), uint64(r.Int())}
	has := r.Uint()
	s.hasFloat, s.hasBig = has&sumHasFloat != 0, has&sumHasBig != 0
	if s.hasFloat {
		s.floats, s.lost = r.Float(), r.Float()
	}
	return r.Done()
}

type avg struct{ sum }

func (a *avg) Check(args []event.Value) error { return a.checkWide(args[0]) }

func (a *avg) Merge(other flow.Accumulator) { a.merge(&other.(*avg).sum) }

func (a *avg) Result() (event.Value, error) {
	if a.n == 0 || a.hasBig && math.IsInf(a.floats, 0) {
		return a.sum.Result()
	}
	return event.Float(a.float() / float64(a.n)), nil
}
