package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/rig"
)

// withoutJob cuts the last pipeline from one of scriptedFiles.
func withoutJob(file string) string {
	before, _, _ := strings.Cut(file, "  job:")
	return strings.TrimSuffix(before, "pipelines:\n")
}

// storeAll runs a file until its source has given all that it has.
func storeAll(t *testing.T, source *script, file string) *rig.Rig {
	r := rig.New(t, source.parts(), file, 0)
	must(t, r.Start(nil))
	eventually(t, func() bool { return readBy(t, r, "input") == int64(len(slices.Concat(source.inputs...))) })
	r.Settle(false)
	return r
}

func TestNoStoredEventIsLateForAWindowThatIsAddedLater(t *testing.T) {
	files := scriptedFiles(sumSteps)
	changes := map[string]struct{ before, after string }{
		"to a pipeline":     {scriptedFiles("[{filter: t > 0}]")["direct"], files["direct"]},
		"as a new pipeline": {withoutJob(files["direct"]), files["direct"]},
		"behind a pipeline": {withoutJob(files["followed"]), files["followed"]},
	}
	for _, kind := range []string{"finite", "merged"} {
		for name, change := range changes {
			t.Run(kind+" "+name, func(t *testing.T) {
				source := &script{inputs: partitions(rand.New(rand.NewPCG(1, 1))), endless: kind == "merged"}
				r := storeAll(t, source, change.before)
				replayed := r.Replayed(r.Compile(change.after), engine.Replay{Pipeline: "job", Flush: true})
				same(t, "the replay", sorted(replayed), asADatabase(t, sumSteps, source.inputs...))
			})
		}
	}
}

func TestAClockWaitsForAnUnfinishedSourceThatTheRunLeavesOut(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	source := &script{inputs: [][]reading{inOrder(dice, 200, 300, 4), inOrder(dice, 100, 200, 4)}, gateAt: 100}
	r := rig.New(t, source.parts(), strings.Replace(scriptedFiles(sumSteps)["direct"], ", key: k", "", 1), 0)
	must(t, r.Start(nil))
	eventually(t, func() bool { return readBy(t, r, "input") == 100 })
	must(t, r.Stop())
	must(t, r.Start([]string{"job"}))
	r.Settle(false)
	must(t, r.Stop())
	source.gateAt = 0
	r.Restart()
	r.Settle(true)
	same(t, "rows", sorted(r.Rows("out")), asADatabase(t, sumSteps, source.inputs...))
}

func TestAFlushOfOnePipelineWaitsForThoseBeforeIt(t *testing.T) {
	source := &script{inputs: [][]reading{shuffled(rand.New(rand.NewPCG(1, 1)), 100_000)}}
	r := rig.New(t, source.parts(), scriptedFiles(sumSteps)["parsed"], 0)
	must(t, r.Start([]string{"input"}))
	r.Settle(false)
	must(t, r.Stop())
	must(t, r.Start([]string{"copy", "job"}))
	must(t, r.Flush(t.Context(), []string{"job"}))
	r.Settle(true)
	if late := len(r.Rows("job.late")); late > 0 {
		t.Errorf("%d events were late", late)
	}
}
