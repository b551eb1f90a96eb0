package totals

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAKeySetAgreesWithAMapAcrossSaves(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	var set keySet
	model := map[string]bool{}
	for i := range 20_000 {
		key := strconv.Itoa(dice.IntN(2 + i))[1:] // some are empty
		if set.has([]byte(key)) != model[key] {
			t.Fatalf("after %d keys, has(%q) is %v", i, key, !model[key])
		}
		set.add([]byte(key))
		if model[key] = true; dice.IntN(2+i/10) == 0 {
			set.adopt(set.packed)
		}
		if set.count != len(model) {
			t.Fatalf("after %d keys, the count is %d and not %d", i, set.count, len(model))
		}
	}
}
