package timetext

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestShortCutAgreesWithTheGeneralParser(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for i := range 50000 {
		text := []byte(time.Unix(random.Int64N(4e9), 0).UTC().Format(time.RFC3339))
		if i%2 == 1 {
			const others = "0123456789/:;-TZ \xff"
			text[random.IntN(len(text))] = others[random.IntN(len(others))]
		}
		got, taken := ParseWholeSecondUTC(string(text))
		var want wallClock
		if ok := readCalendar(text, &want); taken && (!ok || got != want.localSeconds()*1e9) || !taken && i%2 == 0 {
			t.Fatalf("%q gave %v, %v", text, got, taken)
		}
	}
}
