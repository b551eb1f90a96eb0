package settings

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/chrono"
)

var (
	durationTerm = regexp.MustCompile(`(\d*\.?\d+)\s*(\pL*)`)
	sizeText     = regexp.MustCompile(`^(?i)(\d*\.?\d+) ?(?:([KMGT])i?B|B)?$`)
	bareNumber   = regexp.MustCompile(`^\d*\.?\d+$`)
)

// respell gives the likely fix for a duration like "5" or "5 minutes", or "".
func respell(text string) string {
	if bareNumber.MatchString(text) {
		return fmt.Sprintf("give it a unit, as in %[1]ss, %[1]sm or %[1]sh", text)
	}
	var fixed string
	for _, term := range durationTerm.FindAllStringSubmatch(strings.ToLower(text), -1) {
		switch unit := strings.TrimSuffix(term[2], "s"); unit {
		case "milli", "millisecond", "msec":
			fixed += term[1] + "ms"
		case "sec", "second", "min", "minute", "hr", "hour", "day", "wk", "week":
			fixed += term[1] + unit[:1]
		case "mo", "month", "y", "yr", "year":
			return "months and years vary in length, so write it in days, as in 30d"
		default:
			fixed += term[1] + term[2]
		}
	}
	if _, err := chrono.ParseDuration(fixed); fixed == text || err != nil {
		return ""
	}
	return "write " + fixed
}

func parseSize(text string) (int64, error) {
	m := sizeText.FindStringSubmatch(text)
	if m == nil {
		return 0, errors.New("write it like 512B, 256KB, 10MB or 2GB")
	}
	bytes, _ := strconv.ParseFloat(m[1], 64)
	if m[2] != "" {
		bytes = math.Ldexp(bytes, 10*(1+strings.Index("KMGT", strings.ToUpper(m[2]))))
	}
	if bytes >= math.MaxInt64 {
		return 0, errors.New("it is too large")
	}
	return int64(bytes), nil
}

// quantity is a number, duration or size. Whole ones are exact in whole.
type quantity struct {
	whole int64
	real  float64
}

func (q quantity) less(other quantity) bool { return q.whole < other.whole || q.real < other.real }

func (s *Shape) parseQuantity(text string) (q quantity, err error) {
	switch s.class {
	case duration:
		d, err := chrono.ParseDuration(text)
		return quantity{whole: int64(d)}, err
	case size:
		q.whole, err = parseSize(text)
		return q, err
	case integer:
		if q.whole, err = strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64); err == nil {
			return q, nil
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		return quantity{}, errors.New("write it in digits")
	case s.class == number:
		return quantity{real: value}, nil
	case value != math.Trunc(value):
		return quantity{}, errors.New("leave out the fraction")
	case math.Abs(value) > 1<<53:
		return quantity{}, errors.New("it is too large")
	}
	return quantity{whole: int64(value)}, nil // as 1e6
}

func (s *Shape) checkBounds() error {
	for _, bound := range []string{s.min, s.max} {
		if _, err := s.parseQuantity(bound); bound != "" && err != nil {
			return fmt.Errorf("the bound %q: %w", bound, err)
		}
	}
	return nil
}

// bounds says in words which values are allowed, or gives "".
func (s *Shape) bounds() string {
	switch {
	case s.min != "" && s.max != "":
		return "from " + s.min + " to " + s.max
	case s.min != "":
		return "at least " + s.min
	case s.max != "":
		return "at most " + s.max
	}
	return ""
}

func (s *Shape) inBounds(q quantity) bool {
	low, _ := s.parseQuantity(s.min)
	high, _ := s.parseQuantity(s.max)
	tooLow := s.min != "" && q.less(low)
	tooHigh := s.max != "" && high.less(q)
	return !tooLow && !tooHigh
}
