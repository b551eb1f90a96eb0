package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

type reading struct{ t, k, v int }

func (r reading) String() string { return fmt.Sprintf(`{"t":%d,"k":%d,"v":%d}`, r.t, r.k, r.v) }

// disorderly makes readings whose times mostly grow, with some far behind.
func disorderly(dice *rand.Rand, count int) (readings []reading, inputs []rig.Input) {
	now := 100
	for range count {
		now += dice.IntN(3)
		r := reading{now - dice.IntN(1+dice.IntN(25)), dice.IntN(5), dice.IntN(10)}
		readings, inputs = append(readings, r), append(inputs, rig.Input{Topic: "in", Body: r.String()})
	}
	return readings, inputs
}

// totals is the naive model: ten-second sums by k, by window and then by k.
func totals(readings []reading) (rows []string) {
	sums := map[[2]int]int{}
	for _, r := range readings {
		sums[[2]int{r.t / 10 * 10, r.k}] += r.v
	}
	for _, key := range slices.SortedFunc(maps.Keys(sums), func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) }) {
		rows = append(rows, fmt.Sprintf(`{"k":%d,"window_start":%q,"window_end":%q,"total":%d}`, key[1], stamp(key[0]), stamp(key[0]+10), sums[key]))
	}
	return rows
}

func stamp(seconds int) string { return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339) }

const sumSteps = `[{group: k}, {window: {tumbling: 10s}}, {aggregate: {total: sum(v)}}]`

func same(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// forSeeds runs a property under each seed, on one core and on several.
func forSeeds(t *testing.T, count uint64, property func(t *testing.T, seed uint64, dice *rand.Rand)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	if testing.Short() {
		count = 4
	}
	for seed := range count {
		runtime.GOMAXPROCS(1 + int(seed%4))
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { property(t, seed, rand.New(rand.NewPCG(seed, 2))) })
	}
}

func TestAnEventIsLateByItsOwnPartitionsClock(t *testing.T) {
	forSeeds(t, 60, func(t *testing.T, seed uint64, dice *rand.Rand) {
		partitions, lateness := 1+dice.IntN(5), dice.IntN(12)
		readings, inputs := disorderly(dice, 300)
		clocks := slices.Repeat([]int{math.MinInt}, partitions)
		var counted []reading
		var late []string
		for i, r := range readings {
			clock := &clocks[i%partitions]
			if r.v > 0 && r.t/10*10+10 <= *clock {
				late = append(late, r.String())
			} else if r.v > 0 {
				counted = append(counted, r)
			}
			*clock = max(*clock, r.t-lateness)
		}
		r := rig.Run(t, operators.All(), fmt.Sprintf(`
topics: {in: {partitions: %d, time: t, lateness: %ds}}
pipelines:
  job: {from: in, steps: [{filter: v > 0}, %s, to: out}
`, partitions, lateness, sumSteps[1:]), inputs, seed)
		same(t, "rows", r.Rows("out"), totals(counted))
		same(t, "late", r.Rows("job.late"), late)
	})
}

func TestATopicFollowsItsWritersClockExactly(t *testing.T) {
	forSeeds(t, 60, func(t *testing.T, seed uint64, dice *rand.Rand) {
		lateness := dice.IntN(12)
		readings, inputs := disorderly(dice, 300)
		clock := math.MinInt
		var counted []reading
		var late []string
		for _, r := range readings {
			if r.t/10*10+10 <= clock {
				late = append(late, r.String())
			} else {
				counted = append(counted, r)
			}
			clock = max(clock, r.t-lateness)
		}
		r := rig.Run(t, operators.All(), fmt.Sprintf(`
topics:
  in: {time: t, lateness: %ds}
  between: {partitions: 3}
pipelines:
  job: {from: between, steps: %s, to: out}
  copy: {from: in, steps: [{filter: v >= 0}], to: between}
`, lateness, sumSteps), inputs, seed)
		same(t, "rows", r.Rows("out"), totals(counted))
		same(t, "late", r.Rows("job.late"), late)
	})
}

func TestEveryEventIsAccountedFor(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, seed uint64, dice *rand.Rand) {
		var inputs []rig.Input
		var small, all, failed []string
		for i := range 200 {
			body := fmt.Sprintf(`{"t":%d,"v":%d}`, i, dice.IntN(10))
			switch dice.IntN(8) {
			case 0:
				body = []string{"plain text", `{"t":1`, `{"v":1}`, `{"t":1,"v":"3"}`}[dice.IntN(4)]
				failed = append(failed, body)
			case 1, 2, 3:
				body = fmt.Sprintf(`{"t":%d,"v":-1}`, i)
				small = append(small, body)
				fallthrough
			default:
				all = append(all, body)
			}
			inputs = append(inputs, rig.Input{Topic: []string{"a", "b"}[dice.IntN(2)], Body: body})
		}
		r := rig.Run(t, operators.All(), `
topics: {a: {time: t, partitions: 2}, b: {time: t}}
pipelines:
  job: {from: [a, b], to: [all, {topic: small, when: v < 0}]}
`, inputs, seed)
		same(t, "all", r.Rows("all"), all)
		same(t, "small", r.Rows("small"), small)
		same(t, "failed", r.Rows("job.failed"), failed)
	})
}
