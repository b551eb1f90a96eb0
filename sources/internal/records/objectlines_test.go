package records

import (
	"slices"
	"strings"
	"testing"
)

func TestNonFiniteWordsAreFoundAtEveryOffset(t *testing.T) {
	filler := strings.Repeat("aNanInf", 2400)
	for _, word := range []string{"NaN", "Infinity"} {
		for _, near := range []int{0, 8<<10 - 10, 16<<10 - 10} {
			for at := near; at < near+12; at++ {
				before := filler[:at] + " "
				if !mentionsNonFinite([]byte(before+word)) || !mentionsNonFinite([]byte(before+word+filler)) {
					t.Errorf("%s was missed after %d bytes", word, len(before))
				}
				if mentionsNonFinite([]byte(before + word[:len(word)-1])) {
					t.Errorf("%s was found, though cut short, after %d bytes", word, len(before))
				}
			}
		}
	}
}

func TestALineThatNeedsRepairIsFoundAmongManyPlainOnes(t *testing.T) {
	const plain = `{"n":1}`
	for odd, bodies := range map[string][]string{
		`{"a":1}{"a":2}`:  {`{"a":1}`, `{"a":2}`},
		`{"a":1} {"a":2}`: {`{"a":1}`, `{"a":2}`},
		`{"a":{"b":2}}`:   {`{"a":{"b":2}}`},
		`{"a":-Infinity}`: {`{"a":null}`},
		"{\"a\":\n1}":     {`{"a":1}`},
		"{\"a\":1}\r":     {`{"a":1}`},
	} {
		for _, count := range []int{1, blockSize/len(plain+"\n") - 1, 40_000} {
			around := slices.Repeat([]string{plain}, count)
			text := strings.Join(slices.Concat(around, []string{odd}, around), "\n") + "\n"
			source := File(write(t, t.TempDir(), "a.jsonl", text), Options{})
			new(store).expect(t, source, slices.Concat(around, bodies, around)...)
		}
	}
}
