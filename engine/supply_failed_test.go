package engine_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/rig"
)

func TestNoFailedEventOfAFiniteSourceIsLateForThePipelineThatReadsIt(t *testing.T) {
	const steps = "[{group: k}, {window: {tumbling: 10s}}, {aggregate: {n: count()}}]"
	const file = `
sources: {input: {script: {}, to: first}}
pipelines:
  strict: {from: first, to: unused, steps: [{map: missing}]}
  job: {from: strict.failed, time: t, to: out, steps: ` + steps + "}\n"
	forSeeds(t, 3, func(t *testing.T, seed uint64, dice *rand.Rand) {
		source := &script{inputs: [][]reading{shuffled(dice, 200)}}
		r := rig.New(t, source.parts(), file, seed)
		must(t, r.Start(nil))
		r.Settle(true)
		must(t, r.Stop())
		same(t, "late", r.Rows("job.late"), nil)
		same(t, "rows", sorted(r.Rows("out")), asADatabase(t, steps, source.inputs...))
		r.CheckReplays()
	})
}
