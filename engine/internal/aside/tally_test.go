package aside

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/status"
)

func TestReasonsThatDifferOnlyInTheirValuesAreCountedTogether(t *testing.T) {
	kinds := [][]string{
		{`v * 2: cannot multiply the text "a" by 2`, `v * 2: cannot multiply the text "b \" c" by -7.5`, `v * 2: cannot multiply the text "lo… by 2`},
		{`v * 2: cannot multiply the array [1,["]"]] by 2`, `v * 2: cannot multiply the array [] by 2`, `v * 2: cannot multiply the array [{"a":"b… by 2`},
		{`v + 2: cannot add true and 2`, `v + 2: cannot add false and 2`},
		{`not JSON: unexpected 'x' at byte 1`, `not JSON: unexpected '"' at byte 31`},
		{`its partition's clock stood at 2026-03-01T08:00:00Z, set by event gps/0/1`, `its partition's clock stood at 1970-01-01T00:00:00.5Z, set by event gps/3/77`},
		{`its partition's clock stood at 2026-03-01T08:00:00Z, set by the silence`},
		{`Key (name)=(Ann) already exists`, `Key (name)=(Bo Li) already exists`},
	}
	tally := NewTally()
	var want []status.Reason
	for _, reasons := range kinds {
		for _, reason := range reasons {
			tally.add("1 (map)", reason)
		}
		want = append(want, status.Reason{Step: "1 (map)", Example: reasons[0], Count: int64(len(reasons))})
	}
	got := tally.Commonest(100)
	for _, kind := range want {
		if !slices.Contains(got, kind) {
			t.Errorf("%+v is not among %+v", kind, got)
		}
	}
}

func TestACommonReasonOutlastsAnyNumberOfRareOnesInBoundedMemory(t *testing.T) {
	tally, dice := NewTally(), rand.New(rand.NewPCG(1, 2))
	for n := range 20 * maxKinds {
		word := make([]byte, 8)
		for i := range word {
			word[i] = byte('a' + dice.IntN(26))
		}
		tally.add("to", string(word))
		if n >= 10*maxKinds && n%100 == 0 {
			tally.add("to", "zzzzzzzzz")
		}
	}
	want := status.Reason{Step: "to", Example: "zzzzzzzzz", Count: maxKinds / 10}
	if got := tally.Commonest(1)[0]; got != want || len(tally.kinds) > maxKinds {
		t.Fatalf("the commonest of %d kinds is %+v", len(tally.kinds), got)
	}
}

func FuzzAPatternIsNoLongerThanItsReason(f *testing.F) {
	f.Add(`cannot add "a\" and [{"b… =(`)
	f.Fuzz(func(t *testing.T, reason string) {
		if pattern := appendPattern(nil, reason); len(pattern) > len(reason) {
			t.Fatalf("%q gives %q", reason, pattern)
		}
	})
}
