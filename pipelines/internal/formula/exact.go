package formula

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/weir/weir/engine/event"
)

// longestNumber bounds the characters of a number that is read digit by digit.
const longestNumber = 400

var errTooManyDigits = errors.New("the result has over 308 digits")

func areWhole(a, b event.Value) bool { return bigOf(a) != nil && bigOf(b) != nil }

// bigOf takes 2 and 2.0 alike, and gives nil for what is not whole.
func bigOf(v event.Value) *big.Int {
	if n, ok := wholeNumber(v); ok {
		return big.NewInt(n)
	}
	return v.Integer()
}

// exactly applies one of big.Int's operations to two integers.
func exactly(op func(z, x, y *big.Int) *big.Int, a, b event.Value) (event.Value, error) {
	return integer(op(new(big.Int), bigOf(a), bigOf(b)))
}

func integer(n *big.Int) (event.Value, error) {
	v := event.Integer(n)
	if v.IsNil() {
		return null, errTooManyDigits
	}
	return v, nil
}

func parseBigInteger(text string) (event.Value, error) {
	if len(text) > longestNumber {
		return null, errTooManyDigits
	}
	n, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return null, errOverflow
	}
	return integer(n)
}

func round(args []event.Value) (event.Value, error) {
	number, ok := asNumber(args[0])
	digits := int64(0)
	if ok && len(args) > 1 {
		digits, ok = wholeNumber(args[1])
	}
	if !ok {
		return null, errWrongKind
	}
	const mostDigits = 308 // of a float64
	digits = max(-mostDigits, min(digits, mostDigits))
	isWhole := number.Kind() == event.KindInt || number.IsBigInteger()
	if digits < 0 {
		return roundToTens(number, -digits, isWhole)
	}

	const exactPowers = 22 // of ten, in a float64
	scale := math.Pow10(int(digits))
	scaled := number.Float() * scale
	size := math.Abs(scaled)
	isClearOfHalf := math.Abs(size-math.Floor(size)-0.5) > size*1e-14
	switch {
	case isWhole || size >= 1<<53:
		return number, nil
	case isClearOfHalf && digits <= exactPowers:
		return event.Float(math.Round(scaled) / scale), nil
	}
	unit := new(big.Rat).SetFrac(big.NewInt(1), powerOfTen(digits))
	f, _ := nearestMultiple(asWritten(number), unit).Float64()
	return event.Float(f), nil
}

func roundToTens(number event.Value, zeros int64, isWhole bool) (event.Value, error) {
	rounded := nearestMultiple(asWritten(number), new(big.Rat).SetInt(powerOfTen(zeros)))
	switch {
	case number.Kind() == event.KindInt:
		return exact(rounded.Num().Int64(), rounded.Num().IsInt64())
	case isWhole:
		return integer(rounded.Num())
	}
	f, _ := rounded.Float64()
	return event.Float(f), nil
}

func powerOfTen(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(n), nil) }

// asWritten gives the decimal number that v's JSON spells, which its float only comes near.
func asWritten(v event.Value) *big.Rat {
	text := v.String()
	if len(text) > longestNumber || strings.ContainsAny(text, "eE") { // 1e-999999999 would take all memory
		text = strconv.FormatFloat(v.Float(), 'e', -1, 64)
	}
	exact, _ := new(big.Rat).SetString(text)
	return exact
}

// nearestMultiple takes halves away from zero.
func nearestMultiple(x, unit *big.Rat) *big.Rat {
	units := new(big.Rat).Quo(x, unit)
	units.Add(units, big.NewRat(int64(x.Sign()), 2))
	whole := new(big.Int).Quo(units.Num(), units.Denom())
	return units.Mul(units.SetInt(whole), unit)
}
