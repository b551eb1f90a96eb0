package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/chrono"
)

// Duration travels in JSON as text like "1m30s". It is also read from a number of seconds.
type Duration time.Duration

// ParseDuration reads what a Weir file may have, or a number of seconds. None may be negative.
func ParseDuration(text string) (time.Duration, error) {
	if d, err := chrono.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	const second = float64(time.Second)
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 && n*second < math.MaxInt64 {
		return time.Duration(n * second), nil
	}
	return 0, fmt.Errorf("%q is not a duration like 500ms, 10s, 1h30m or 7d", text)
}

func (d Duration) String() string { return time.Duration(d).String() }

// Set and Type make a Duration a command-line flag.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// Type names the flag's kind.
func (d *Duration) Type() string { return "duration" }

// MarshalJSON implements [json.Marshaler].
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	return d.Set(strings.Trim(string(text), `"`))
}
