package totals

import (
	"errors"
	"math"
	"math/bits"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/operators/internal/pack"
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
}

var errOverflow = errors.New("the sum overflows a 64-bit integer")

func (s *sum) Check(args []event.Value) error {
	if args[0].Kind() != event.KindInt {
		return checkNumber(args[0])
	}
	if !s.hasFloat && !s.whole.plus(widen(args[0].Int())).isNarrow() {
		return errOverflow
	}
	return nil
}

func (s *sum) Add(args []event.Value, _ flow.Order) {
	s.n++
	if args[0].Kind() == event.KindInt {
		s.whole = s.whole.plus(widen(args[0].Int()))
	} else {
		s.addFloat(number(args[0]))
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
	s.whole = s.whole.plus(other.whole)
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
	case s.hasFloat:
		return event.Float(s.float()), nil
	case !s.whole.isNarrow():
		return event.Value{}, errOverflow
	}
	return event.Int(int64(s.whole.low)), nil
}

func (s *sum) Reset() { *s = sum{} }

func (s *sum) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Int(s.n)
	w.Int(s.whole.high)
	w.Int(int64(s.whole.low))
	w.Bool(s.hasFloat)
	if s.hasFloat {
		w.Float(s.floats)
		w.Float(s.lost)
	}
	return w, nil
}

func (s *sum) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	s.n, s.whole = r.Int(), wide{r.Int(), uint64(r.Int())}
	if s.hasFloat = r.Bool(); s.hasFloat {
		s.floats, s.lost = r.Float(), r.Float()
	}
	return r.Done()
}

type avg struct{ sum }

func (*avg) Check(args []event.Value) error { return checkNumber(args[0]) }

func (a *avg) Merge(other flow.Accumulator) { a.merge(&other.(*avg).sum) }

func (a *avg) Result() (event.Value, error) {
	if a.n == 0 {
		return event.Value{}, nil
	}
	return event.Float(a.float() / float64(a.n)), nil
}
