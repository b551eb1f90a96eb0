package operators_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/operators"
)

var lookupTrial = trial{steps: "lookup: {topic: table, key: k, as: row}"}

func TestLookupAgreesWithAModel(t *testing.T) {
	overSeeds(t, 6, func(t *testing.T, dice *rand.Rand, seed uint64) {
		samples := makeSamples(dice, 200, "in", "in", "table", "")
		rows := map[int]string{}
		var want, failed []string
		for _, s := range samples {
			switch {
			case s.topic == "in":
				want = append(want, s.with(`,"row":`+cmp.Or(rows[s.k], "null")))
			case s.topic == "table" && s.k == 0:
				failed = append(failed, s.String())
			case s.topic == "table":
				rows[s.k] = s.String()
			}
		}
		r := lookupTrial.run(t, seed, sampleInputs(samples))
		topicHolds(t, r, "out", want...)
		topicHolds(t, r, "job.failed", failed...)
	})
}

func TestLookupOfOldEventsSeesAKeysFirstRowUntilItHasHadOne(t *testing.T) {
	r := rig.New(t, operators.All(), lookupTrial.file(), 0)
	put := func(key, body string) {
		draft := log.NewDraft("")
		draft.Topic("table").Add(0, &event.Event{Key: []byte(key), Body: []byte(body)})
		if _, err := r.Log.Commit(log.Commit{Events: draft.Seal()}).Wait(); err != nil {
			t.Fatal(err)
		}
	}
	var want []string
	sees := func(key, row string) {
		r.Publish(toIn(`{"t":1,"k":` + key + `}`)...)
		want = append(want, `{"t":1,"k":`+key+`,"row":`+row+`}`)
	}
	sees("1.0", `"first"`)
	sees("2", "null")
	put("1", "")
	sees("1", `"first"`)
	put("1", `"first"`)
	put("1", `"second"`)
	put("1", "not JSON")
	sees(`"1"`, `"second"`)
	put("1", "")
	sees("1", "null")
	if err := r.Start(nil); err != nil {
		t.Fatal(err)
	}
	r.Settle(false)
	put("2", `"too late for the first event"`)
	sees("2", `"too late for the first event"`)
	r.Settle(false)
	topicHolds(t, r, "out", want...)
	if failed := r.Rows("job.failed"); !slices.Equal(failed, []string{"not JSON"}) {
		t.Errorf("failed = %q", failed)
	}
	stateHolds(t, r, `"key":"2","row":"too late`)
	r.CheckReplays()
}

func TestLookupAfterAStepThatHoldsRowsSeesTheTableAsOfTheirArrival(t *testing.T) {
	table := func(body string) []rig.Input { return rig.Events("table", body) }
	for seed := range uint64(8) {
		r := trial{steps: "scan: {n: 1}\nlookup: {topic: table, key: k, as: row}\nmap: {t: t, v: row.v}", lateness: 10}.run(t, seed,
			toIn(`{"t":3,"k":1}`), table(`{"k":1,"v":"a"}`), toIn(`{"t":2,"k":1}`), table(`{"k":1,"v":"b"}`),
			toIn(`{"t":1,"k":1}`, `{"t":20,"k":1}`), table(`{"k":1,"v":"c"}`), toIn(`{"t":40,"k":1}`))
		want := []string{`{"t":1,"v":"b"}`, `{"t":2,"v":"a"}`, `{"t":3,"v":null}`, `{"t":20,"v":"b"}`, `{"t":40,"v":"c"}`}
		if got := r.Rows("out"); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v", seed, got)
		}
	}
}
