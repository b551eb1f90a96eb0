package operators_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

// BenchmarkWindows replays 200 groups with six events an hour each.
func BenchmarkWindows(b *testing.B) {
	dice := rand.New(rand.NewPCG(1, 1))
	inputs := make([]rig.Input, 300_000)
	for i := range inputs {
		inputs[i] = rig.Input{Topic: "in", Body: fmt.Sprintf(`{"t":%d,"k":"K%d","v":%d}`, i*3, dice.IntN(200), dice.IntN(500))}
	}
	for _, window := range []string{
		"tumbling: 1h", "hopping: 6h, every: 1h", "hopping: 60h, every: 1h", "sliding: 1h", "sliding: 10h", "session: 20m", "count: 6",
	} {
		b.Run(window, func(b *testing.B) {
			file := windowFile(5, 0, "group: k", "window: {"+window+"}", "aggregate: {n: count(), mean: avg(v), high: max(v)}")
			r := rig.New(b, operators.All(), file, 0)
			r.Publish(inputs...)
			b.ReportAllocs()
			for b.Loop() {
				replay := engine.Replay{Pipeline: "job", Flush: true, Rows: func([]event.Event) error { return nil }}
				if counts, err := r.Replay(b.Context(), r.Plan, replay); err != nil {
					b.Fatal(counts, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(inputs)), "ns/event")
		})
	}
}
