package totals

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

type maker = func() flow.Accumulator

func percentileOf(t *testing.T, fraction float64) maker {
	t.Helper()
	empty, err := Percentile(event.Float(fraction))
	if err != nil {
		t.Fatal(err)
	}
	return empty
}

// feed adds values in time order, from the given turn on.
func feed(t *testing.T, a flow.Accumulator, turn int, values ...event.Value) flow.Accumulator {
	t.Helper()
	for i, v := range values {
		args := []event.Value{v, v}
		if err := a.Check(args); err != nil {
			t.Fatalf("refused %s: %v", v, err)
		}
		a.Add(args, flow.Order{Turn: uint64(turn + i)})
	}
	return a
}

func result(t *testing.T, a flow.Accumulator) event.Value {
	t.Helper()
	v, err := a.Result()
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func reload(t *testing.T, a flow.Accumulator, empty maker) flow.Accumulator {
	t.Helper()
	encoded, err := a.AppendBinary(nil)
	if err != nil {
		t.Fatal(err)
	}
	decoded := empty()
	if err := decoded.UnmarshalBinary(encoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func values(t *testing.T, array string) []event.Value {
	t.Helper()
	v, err := event.Parse([]byte(array))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(v.Elements())
}

func TestResultsAreTheSameAddedOrMerged(t *testing.T) {
	for _, c := range []struct {
		name               string
		empty              maker
		input, want, ofNil string
	}{
		{"count", Count, `[1,"a",[]]`, `3`, `0`},
		{"countIf", CountIf, `[true,false,true]`, `2`, `0`},
		{"sum of integers", Sum, `[9007199254740992,1,-4]`, `9007199254740989`, `null`},
		{"sum that cancels", Sum, `[1e100,1.5,-1e100,2]`, `3.5`, `null`},
		{"avg past 64 bits", Avg, `[9e18,9000000000000000000,9000000000000000000]`, `9000000000000000000`, `null`},
		{"min of text", Min, `["b","a","c"]`, `"a"`, `null`},
		{"max of numbers", Max, `[9007199254740992,9007199254740993,2.5]`, `9007199254740993`, `null`},
		{"stddev far from zero", Stddev, `[1e15,1000000000000002,1000000000000004]`, `2`, `null`},
		{"stddev of one", Stddev, `[5]`, `null`, `null`},
		{"first", First, `["a",2,{"c":3}]`, `"a"`, `null`},
		{"last", Last, `["a",2,{"c":3}]`, `{"c":3}`, `null`},
		{"minBy keeps the earlier", MinBy, `[2,1.0,1.00]`, `1.0`, `null`},
		{"maxBy keeps the earlier", MaxBy, `[2.0,1,2.00]`, `2.0`, `null`},
		{"collect", Collect, `[3,"x",1.50]`, `[3,"x",1.50]`, `[]`},
		{"countDistinct", CountDistinct, `[1,1.0,"1",2]`, `3`, `0`},
		{"approxDistinct", ApproxDistinct, `[1,1.0,"1",2]`, `3`, `0`},
		{"median", percentileOf(t, 0.5), `[9,1,5,7]`, `5`, `null`},
		{"percentile", percentileOf(t, 0.95), `[100,1,2]`, `100`, `null`},
	} {
		t.Run(c.name, func(t *testing.T) {
			input := values(t, c.input)
			for cut := range len(input) + 1 {
				later := reload(t, feed(t, c.empty(), cut, input[cut:]...), c.empty)
				later.Merge(reload(t, feed(t, c.empty(), 0, input[:cut]...), c.empty))
				if got := result(t, later).String(); got != c.want {
					t.Errorf("cut at %d: got %s, want %s", cut, got, c.want)
				}
				later.(interface{ Reset() }).Reset()
				if got := result(t, later).String(); got != c.ofNil {
					t.Errorf("after Reset: got %s, want %s", got, c.ofNil)
				}
			}
		})
	}
}

func TestCheckNamesWhatCannotBeAdded(t *testing.T) {
	for _, c := range []struct {
		empty       maker
		input, want string // the last value is refused
	}{
		{Sum, `[9223372036854775807,1]`, "overflows"},
		{Sum, `[-9223372036854775808,-1]`, "overflows"},
		{Sum, `["3"]`, "needs a number"},
		{Avg, `[true]`, "needs a number"},
		{Stddev, `[[1]]`, "needs a number"},
		{CountIf, `[1]`, "true or false"},
		{Max, `[1,"a"]`, "cannot compare"},
		{Min, `[{}]`, "cannot compare"},
		{MaxBy, `["a",1]`, "cannot compare"},
		{percentileOf(t, 0.5), `[1.797e308]`, "too large"},
	} {
		input := values(t, c.input)
		last := input[len(input)-1]
		err := feed(t, c.empty(), 0, input[:len(input)-1]...).Check([]event.Value{last, last})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.input, err, c.want)
		}
	}
}

func TestAMergeThatCannotWorkFailsTheResult(t *testing.T) {
	for _, c := range []struct {
		empty maker
		input string
	}{{Sum, `[9223372036854775807,1]`}, {Max, `[1,"a"]`}, {MinBy, `[1,"a"]`}} {
		input := values(t, c.input)
		a := feed(t, c.empty(), 0, input[0])
		a.Merge(feed(t, c.empty(), 1, input[1]))
		if v, err := reload(t, a, c.empty).Result(); err == nil {
			t.Errorf("%s: got %s, want an error", c.input, v)
		}
	}
}

func TestCollectStopsAtItsLimit(t *testing.T) {
	large := event.String(strings.Repeat("x", MaxCollectedBytes/2))
	full := feed(t, Collect(), 0, large, large)
	if full.Check([]event.Value{event.Int(1)}) == nil {
		t.Error("took a value past the limit")
	}
	full.Merge(feed(t, Collect(), 2, event.Int(1)))
	if _, err := full.Result(); err == nil {
		t.Error("gave a result past the limit")
	}
}

func TestSketchesDoNotNoticeBeingReloaded(t *testing.T) {
	for name, empty := range map[string]maker{"approxDistinct": ApproxDistinct, "percentile": percentileOf(t, 0.9)} {
		random := rand.New(rand.NewPCG(1, 2))
		kept, reloaded := empty(), empty()
		for i := range 3 * MaxHashes {
			v := event.Float(random.NormFloat64() * 100)
			feed(t, kept, i, v)
			feed(t, reloaded, i, v)
			if random.IntN(1+i/10) == 0 {
				reloaded = reload(t, reloaded, empty)
			}
			if random.IntN(1+i/10) == 0 {
				if a, b := result(t, kept), result(t, reloaded); !event.Equal(a, b) {
					t.Fatalf("%s after %d values: %s, but %s when reloaded", name, i+1, a, b)
				}
			}
		}
	}
}

func TestApproxDistinctIsWithinTwoPercent(t *testing.T) {
	whole, part := ApproxDistinct(), ApproxDistinct()
	for n, next := 1, 1; n <= 400_000; n++ {
		feed(t, part, n, event.String(fmt.Sprint("user-", n)), event.String(fmt.Sprint("user-", n/2+1)))
		if n == next {
			whole.Merge(part)
			if got := result(t, whole).Float(); math.Abs(got/float64(n)-1) > 0.02 {
				t.Errorf("got %v for %d", got, n)
			}
			part, next = ApproxDistinct(), next+next/4+1
		}
	}
}

func TestPercentileIsWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{1, 100, MaxExact, MaxExact + 1, 5000} {
		for _, percent := range []int{0, 1, 7, 30, 50, 95, 100} {
			empty := percentileOf(t, float64(percent)/100)
			parts, all := [2]flow.Accumulator{empty(), empty()}, make([]float64, n)
			for i := range all {
				all[i] = float64(random.IntN(4)-1) * math.Exp(random.Float64()*20)
				feed(t, parts[random.IntN(2)], i, event.Float(all[i]))
			}
			parts[0].Merge(parts[1])
			slices.Sort(all)
			want := all[max((percent*n+99)/100-1, 0)]
			if got := result(t, parts[0]).Float(); math.Abs(got-want) > 0.01*math.Abs(want) {
				t.Errorf("%d%% of %d values: got %v, want %v", percent, n, got, want)
			}
		}
	}
}

func TestSketchesOfFewValuesAreSmall(t *testing.T) {
	for _, empty := range []maker{ApproxDistinct, percentileOf(t, 0.5)} {
		if encoded, _ := feed(t, empty(), 0, values(t, `[1,2000,3e9]`)...).AppendBinary(nil); len(encoded) > 40 {
			t.Errorf("three values take %d bytes", len(encoded))
		}
	}
}
