package totals

import (
	"math"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/operators/internal/pack"
)

// Stddev gives the sample standard deviation of numbers.
func Stddev() flow.Accumulator { return new(stddev) }

// stddev sums squared distances from the mean (Welford's method), and measures
// from the first value, so that large values close together keep their digits.
type stddev struct{ n, origin, mean, squares float64 }

func (*stddev) Check(args []event.Value) error { return checkFloat(args[0]) }

func (s *stddev) Add(args []event.Value, _ flow.Order) {
	s.merge(stddev{n: 1, origin: number(args[0])})
}

func (s *stddev) Merge(other flow.Accumulator) { s.merge(*other.(*stddev)) }

func (s *stddev) merge(other stddev) {
	switch {
	case s.n == 0:
		*s = other
	case other.n > 0:
		apart := other.origin - s.origin + (other.mean - s.mean)
		share := other.n / (s.n + other.n)
		// The conversions forbid fused operations, which only some processors have.
		s.squares += other.squares + float64(apart*apart*s.n*share)
		s.mean += float64(apart * share)
		s.n += other.n
	}
}

func (s *stddev) Result() (event.Value, error) {
	if s.n < 2 {
		return event.Value{}, nil
	}
	return event.Float(math.Sqrt(s.squares / (s.n - 1))), nil
}

func (s *stddev) Reset() { *s = stddev{} }

func (s *stddev) AppendBinary(b []byte) ([]byte, error) {
	w := pack.Writer(b)
	w.Uint(uint64(s.n))
	w.Float(s.origin)
	w.Float(s.mean)
	w.Float(s.squares)
	return w, nil
}

func (s *stddev) UnmarshalBinary(b []byte) error {
	r := pack.NewReader(b)
	*s = stddev{n: float64(r.Uint()), origin: r.Float(), mean: r.Float(), squares: r.Float()}
	return r.Done()
}
