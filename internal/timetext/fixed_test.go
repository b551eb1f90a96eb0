package timetext

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/itchyny/timefmt-go"
)

func TestAFixedFormReadsWhatItsPatternDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, format := range []string{"%d/%m/%Y %H:%M:%S", "%Y%m%d%H%M", "%m-%d-%Y", "%F 1%S", "%Hh %d.%m.%Y"} {
		p, err := compilePattern(format)
		if err != nil || p.fixed == nil {
			t.Fatalf("%q has no fixed form: %v", format, err)
		}
		general := *p
		general.fixed = nil
		for i := range 20000 {
			text := []byte(timefmt.Format(time.Unix(random.Int64N(4e9), 0).UTC(), format))
			if i%2 == 1 {
				const others = "0123456789/:;- x"
				text[random.IntN(len(text))] = others[random.IntN(len(others))]
			}
			got, ok := p.read(string(text), leapYear)
			want, wantOK := general.read(string(text), leapYear)
			if ok != wantOK || ok && got != want {
				t.Fatalf("%q by %q gave %v, %v; want %v, %v", text, format, got, ok, want, wantOK)
			}
		}
	}
}
