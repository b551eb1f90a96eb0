package chrono

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestDaysAndWeeksAddUpWithOtherUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1.5d": 36 * time.Hour, "-2w1d30m": -15*day - 30*time.Minute, ".5s": time.Second / 2} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %v (%v), want %v", text, got, err, want)
		}
	}
}

func TestBadSpellingIsToldFromOverflow(t *testing.T) {
	for want, texts := range map[error][]string{
		ErrSyntax:  {"", "-", "5", "d", ".d", "1.2.3s", "1 h", "1h30", "1mo", "1h-5m", "-+1s"},
		ErrTooLong: {"99999999h", "20000w", "15000w15000w"},
	} {
		for _, text := range texts {
			if _, err := ParseDuration(text); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
}

func FuzzParseAgreesWithGo(f *testing.F) {
	for _, text := range []string{"1h30m", "-1.5ms", "+0", "3.s", "1µs", "1x"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		want, goErr := time.ParseDuration(text)
		alike := !strings.ContainsAny(text, "dw") && !errors.Is(err, ErrTooLong)
		if alike && (got != want || (err == nil) != (goErr == nil)) {
			t.Errorf("%q: got %v (%v), want %v (%v)", text, got, err, want, goErr)
		}
	})
}
