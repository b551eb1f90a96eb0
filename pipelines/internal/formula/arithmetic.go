package formula

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/timetext"
)

var (
	errOverflow  = errors.New("the result overflows a 64-bit integer")
	errTimeRange = errors.New("the result is out of range: " +
		"times go from the year 1678 to 2261, and durations up to 292 years")
)

func bothInts(a, b event.Value) bool { return a.Kind() == event.KindInt && b.Kind() == event.KindInt }

// The checked operations give false on an overflow.

func checkedAdd(x, y int64) (int64, bool) {
	sum := x + y
	return sum, (sum > x) == (y > 0)
}

func checkedSub(x, y int64) (int64, bool) {
	difference := x - y
	return difference, (difference < x) == (y > 0)
}

func checkedMul(x, y int64) (int64, bool) {
	product := x * y
	if x == -1 { // the division below would overflow too
		return product, y != math.MinInt64
	}
	return product, x == 0 || product/x == y
}

// exact, exactTime and exactDuration make a value of the result of a checked operation.
func exact(n int64, ok bool) (event.Value, error) {
	if !ok {
		return null, errOverflow
	}
	return event.Int(n), nil
}

func exactTime(n int64, ok bool) (event.Value, error) {
	if t := event.Time(n); ok && t != event.MinTime && t != event.MaxTime {
		return event.Instant(t), nil
	}
	return null, errTimeRange
}

func exactDuration(n int64, ok bool) (event.Value, error) {
	if !ok {
		return null, errTimeRange
	}
	return event.Duration(time.Duration(n)), nil
}

// add keeps all but the commonest cases in another function, which makes these faster.
func add(a, b event.Value) (event.Value, error) {
	switch {
	case bothInts(a, b):
		return exact(checkedAdd(a.Int(), b.Int()))
	case a.IsNumber() && b.IsNumber():
		if x, y := a.Float(), b.Float(); areSmall(x, y) {
			return event.Float(x + y), nil
		}
	}
	return addOthers(a, b)
}

// areSmall reports whether neither number can be a big integer.
func areSmall(x, y float64) bool { return math.Abs(x) < 1<<63 && math.Abs(y) < 1<<63 }

func addOthers(a, b event.Value) (event.Value, error) {
	switch {
	case (a.IsBigInteger() || b.IsBigInteger()) && areWhole(a, b):
		return exactly((*big.Int).Add, a, b)
	case a.IsNumber() && b.IsNumber():
		return event.Float(a.Float() + b.Float()), nil
	case a.Kind() == event.KindString && b.Kind() == event.KindString:
		if a.Size()+b.Size() > maxValueSize {
			return null, errTooLarge
		}
		return event.String(a.Text() + b.Text()), nil
	}
	length, other := b, a
	if a.Kind() == event.KindDuration {
		length, other = a, b
	}
	if length.Kind() == event.KindDuration {
		if d, ok := asDuration(other); ok {
			return exactDuration(checkedAdd(int64(d), int64(length.Duration())))
		}
		if t, ok := other.AsTime(); ok {
			return instant(t.Add(length.Duration()))
		}
	}
	return null, mismatch("cannot add %s and %s", a, b)
}

func subtract(a, b event.Value) (event.Value, error) {
	switch {
	case bothInts(a, b):
		return exact(checkedSub(a.Int(), b.Int()))
	case a.IsNumber() && b.IsNumber():
		if x, y := a.Float(), b.Float(); areSmall(x, y) {
			return event.Float(x - y), nil
		}
	default:
		if d, ok := quickTimeBetween(b, a); ok {
			return event.Duration(d), nil
		}
	}
	return subtractOthers(a, b)
}

func subtractOthers(a, b event.Value) (event.Value, error) {
	switch {
	case (a.IsBigInteger() || b.IsBigInteger()) && areWhole(a, b):
		return exactly((*big.Int).Sub, a, b)
	case a.IsNumber() && b.IsNumber():
		return event.Float(a.Float() - b.Float()), nil
	}
	if t, ok := a.AsTime(); ok {
		if b.Kind() == event.KindDuration {
			return instant(t.Add(-b.Duration()))
		}
		if since, ok := b.AsTime(); ok {
			return timeBetween(since, t), nil
		}
	}
	if x, y, ok := both(asDuration, a, b); ok {
		return exactDuration(checkedSub(int64(x), int64(y)))
	}
	return null, mismatch("cannot subtract %[2]s from %[1]s", a, b)
}

// quickTimeBetween is a short cut for timeBetween, for the commonest forms of a time.
func quickTimeBetween(from, to event.Value) (time.Duration, bool) {
	start, ok := quickTime(from)
	if !ok {
		return 0, false
	}
	end, ok := quickTime(to)
	if !ok {
		return 0, false
	}
	const limit = 1 << 62 // well within what timeBetween gives as a duration
	nanos, ok := checkedSub(end, start)
	return time.Duration(nanos), ok && nanos > -limit && nanos < limit
}

// quickTime gives nanoseconds since 1970.
func quickTime(v event.Value) (int64, bool) {
	if v.Kind() == event.KindTime {
		return int64(v.Time()), true
	}
	if v.Locale() != 0 || !v.MayBeTime() {
		return 0, false
	}
	return timetext.Locale(0).ReadQuickly(v.Text())
}

// timeBetween gives a duration or, where none is long enough, a number of seconds.
func timeBetween(from, to time.Time) event.Value {
	const longest = math.MaxInt64 / int64(time.Second)
	seconds, nanos := to.Unix()-from.Unix(), int64(to.Nanosecond()-from.Nanosecond())
	if seconds <= -longest || seconds >= longest {
		return event.Float(float64(seconds) + float64(nanos)/1e9)
	}
	return event.Duration(time.Duration(seconds*1e9 + nanos))
}

func multiply(a, b event.Value) (event.Value, error) {
	if bothInts(a, b) {
		return exact(checkedMul(a.Int(), b.Int()))
	}
	if a.IsNumber() && b.IsNumber() {
		if x, y := a.Float(), b.Float(); areSmall(x, y) {
			return event.Float(x * y), nil
		}
	}
	if (a.IsBigInteger() || b.IsBigInteger()) && areWhole(a, b) {
		return exactly((*big.Int).Mul, a, b)
	}
	x, y, ok := both(asNumber, a, b)
	if !ok {
		return null, mismatch("cannot multiply %s by %s", a, b)
	}
	return scaled(event.Float(x.Float()*y.Float()), a.IsNumber() != b.IsNumber()), nil
}

func divide(a, b event.Value) (event.Value, error) {
	x, y, ok := both(asNumber, a, b)
	if !ok {
		return null, mismatch("cannot divide %s by %s", a, b)
	}
	return scaled(event.Float(x.Float()/y.Float()), !a.IsNumber() && b.IsNumber()), nil
}

// scaled makes a duration of a number of seconds, if it is meant as one and is not too long for that.
func scaled(seconds event.Value, isDuration bool) event.Value {
	if isDuration {
		if d, ok := asDuration(seconds); ok {
			return event.Duration(d)
		}
	}
	return seconds
}

func remainder(a, b event.Value) (event.Value, error) {
	x, y, ok := both(asNumber, a, b)
	switch {
	case !ok:
		return null, mismatch("cannot divide %s by %s", a, b)
	case y.Float() == 0:
		return null, nil
	case (a.IsBigInteger() || b.IsBigInteger()) && areWhole(a, b):
		return exactly((*big.Int).Rem, a, b)
	case a.Kind() == event.KindDuration:
		if d, ok := asDuration(b); ok && d != 0 {
			return event.Duration(a.Duration() % d), nil
		}
	}
	if m, n, ok := both(wholeNumber, x, y); ok {
		return event.Int(m % n), nil
	}
	return event.Float(math.Mod(x.Float(), y.Float())), nil
}

func power(a, b event.Value) (event.Value, error) {
	x, y, ok := both(asNumber, a, b)
	if !ok {
		return null, mismatch("cannot raise %s to the power of %s", a, b)
	}
	return event.Float(math.Pow(x.Float(), y.Float())), nil
}

func negate(v event.Value) (event.Value, error) {
	switch v.Kind() {
	case event.KindInt:
		return exact(checkedSub(0, v.Int()))
	case event.KindFloat:
		if v.IsBigInteger() {
			return exactly((*big.Int).Sub, event.Int(0), v)
		}
		return event.Float(-v.Float()), nil
	case event.KindDuration:
		return exactDuration(checkedSub(0, int64(v.Duration())))
	}
	return null, fmt.Errorf("cannot negate %s", describe(v))
}

// order compares two values, of which neither is nil.
func order(a, b event.Value) (int, error) {
	if bothInts(a, b) {
		return cmp.Compare(a.Int(), b.Int()), nil
	}
	x, y := a, b
	if a.Kind() != b.Kind() {
		x, y = alike(a, b)
	}
	sign, err := event.Compare(x, y)
	if err != nil {
		return 0, mismatch("cannot compare %s with %s", a, b)
	}
	return sign, nil
}

// equal is ==. Two spellings of one instant are equal, and so are a duration and its seconds.
func equal(a, b event.Value) bool {
	if a.Kind() == event.KindString && b.Kind() == event.KindString && !isTime(b) {
		return a.Text() == b.Text()
	}
	if isTimeOrText(a) && isTimeOrText(b) {
		sign, err := event.Compare(a, b)
		return sign == 0 && err == nil
	}
	return event.Equal(alike(a, b))
}

func isTimeOrText(v event.Value) bool {
	return v.Kind() == event.KindString || v.Kind() == event.KindTime
}
