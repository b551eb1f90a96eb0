package engine_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

const countsByTime = `
topics:
  in: {partitions: 4, time: t, time_zone: Asia/Tokyo, idle: never}
pipelines:
  job:
    from: in
    steps:
      - group: at
      - window: {tumbling: 1m}
      - aggregate: {n: count(), wait: max(done) - window_start}
      - map: "[at, n, wait]"
    to: out
`

// manySpellings has one instant in so many spellings that, as written, they would lie in several lanes.
func manySpellings() (inputs []rig.Input, apart []string) {
	for hour := 1; hour <= 8; hour++ {
		at := fmt.Sprintf(`"2026-03-01T0%d:00:00+0%[1]d:00"`, hour)
		inputs = append(inputs, rig.Input{Topic: "in", Body: `{"t":1,"done":"1970-01-01 09:00:30","at":` + at + `}`})
		apart = append(apart, "["+at+",1,30]")
	}
	return inputs, apart
}

// dateBack makes a checkpoint one of store format 1, which says nothing of keys.
func dateBack(t *testing.T, l log.Log, owner string) log.Lease {
	t.Helper()
	lease, err := l.Claim(owner)
	if err != nil {
		t.Fatal(err)
	}
	checkpoint, err := l.Checkpoint(owner)
	flag := []byte(`"keys_by_value":true,`)
	if err != nil || !bytes.Contains(checkpoint.Data, flag) {
		t.Fatalf("the checkpoint is %s, %v", checkpoint.Data, err)
	}
	checkpoint.Data = bytes.Replace(checkpoint.Data, flag, nil, 1)
	if _, err := l.Commit(log.Commit{Lease: lease, Checkpoint: &checkpoint}).Wait(); err != nil {
		t.Fatal(err)
	}
	return lease
}

func TestAPipelineOfStoreFormat1KeepsItsKeysAsWritten(t *testing.T) {
	r := rig.New(t, operators.All(), countsByTime, 0)
	if err := r.Start(nil); err != nil {
		t.Fatal(err)
	}
	r.Settle(true)
	if err := r.Stop(); err != nil {
		t.Fatal(err)
	}
	dateBack(t, r.Log, "pipeline/job")
	r.Restart()
	inputs, apart := manySpellings()
	r.Publish(inputs...)
	r.Settle(true)
	if got := r.Rows("out"); !slices.Equal(got, apart) {
		t.Errorf("got %s", got)
	}
	r.CheckReplays()
}

func TestLanesAgreeOnTheKeysThatTheirPipelineWasBornWith(t *testing.T) {
	inputs, apart := manySpellings()
	for name, want := range map[string][]string{"by value": {`["2026-03-01T00:00:00Z",8,30]`}, "as written": apart} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			p := f.open(countsByTime)
			f.must(p.Load(p.plan, nil))
			if name == "as written" {
				f.log.Release(dateBack(t, f.log, "pipeline/job/book"))
			}
			f.must(p.Start(nil))
			f.publish(p.plan, inputs...)
			f.must(p.Drain(t.Context(), true))
			f.expect("out", want...)
			if found := f.differences(p, "job"); found != nil {
				t.Errorf("the replay differs: %s", found[0].Replayed)
			}
		})
	}
}
