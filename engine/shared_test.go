package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/operators"
)

const recount = `{window: {tumbling: 5m}}, {aggregate: {rows: count()}}`

func fileOf(steps string) string {
	return `
topics:
  trips: {partitions: 3, key: car, time: t, lateness: 20s, idle: never}
  fares: {partitions: 2, key: id, time: t, lateness: 20s, idle: never}
  cars: {partitions: 2, key: car, compact: true}
  out: {partitions: 2}
pipelines:
  job: {from: trips, to: out, steps: ` + strings.ReplaceAll(steps, "\t", "  ") + "}\n"
}

// trips gives events whose rows depend on the order within a partition only. Some are late, and some fail.
func trips(dice *rand.Rand, count int) (inputs []rig.Input) {
	for car := range 6 {
		inputs = append(inputs, rig.Input{Topic: "cars", Body: fmt.Sprintf(`{"car":%d,"seats":%d}`, car, 2+car%3)})
	}
	inputs = append(inputs, rig.Input{Topic: "cars", Body: `{"seats":9}`})
	for id := range count {
		at := 1_700_000_000 + 3*float64(id-dice.IntN(5)) + float64(id)/1024
		if dice.IntN(25) == 0 {
			at -= 200
		}
		km := fmt.Sprint(dice.IntN(9))
		if dice.IntN(40) == 0 {
			km = `"far"`
		}
		inputs = append(inputs, rig.Input{Topic: "trips", Body: fmt.Sprintf(`{"id":%d,"car":%d,"zone":"%c","km":%s,"t":%v}`, id, dice.IntN(8), 'a'+dice.IntN(5), km, at)})
		if dice.IntN(3) > 0 {
			inputs = append(inputs, rig.Input{Topic: "fares", Body: fmt.Sprintf(`{"id":%d,"price":%d,"t":%v}`, id, dice.IntN(50), at+float64(dice.IntN(12)))})
		}
	}
	return inputs
}

func TestProcessesTogetherGiveTheRowsOfOne(t *testing.T) {
	cases := map[string]string{
		"no state": `[{filter: km > 2}, {lookup: {topic: cars, key: car, as: of}}, {map: {id: id, seats: of.seats}}]`,
		"windows of windows, with ties": `[{group: zone}, {window: {tumbling: 1m}}, {aggregate: {n: count(), km: sum(km), first: first(id)}}, {top: {n: 2, by: n}},
			{group: rank}, {window: {hopping: 4m, every: 2m}}, {aggregate: {zones: collect(zone)}}]`,
		"time order": `[{dedupe: {by: [car, zone], within: 30s}}, {group: zone}, {scan: {total: ($state.total ?? 0) + km}},
			{lookup: {topic: cars, key: car, as: of}}, {group: of.seats}, {window: {session: 20s}}, {aggregate: {ids: collect(id), most: max(total)}}]`,
		"a join after a regrouping": `[{group: car}, {scan: {before: $prev.id}}, {join: {topic: fares, as: fare, match: id == fare.id, within: 8s, optional: true}},
			{group: zone}, {window: {count: 7}}, {aggregate: {paid: sum(fare.price), before: collect(before)}}]`,
		"running totals": `[{group: car}, {aggregate: {km: sum(km), last: last(id)}}]`,
	}
	for name, steps := range cases {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && strings.Contains(steps, "join") {
				t.Skip("its many commits take a minute under the race detector")
			}
			f, dice := newFleet(t), rand.New(rand.NewPCG(uint64(len(name)), 6))
			file := fileOf(steps) + "  next: {from: out, to: sums, steps: [" + recount + "]}\n"
			inputs := trips(dice, 250)
			alone := rig.Run(t, operators.All(), file, inputs, 0)

			first := f.open(file)
			f.must(first.Load(first.plan, nil))
			f.publish(first.plan, inputs[:7]...)
			f.must(first.Start(nil))
			f.memory = 1 // which makes the others commit in the middle of their rounds
			var other *process
			for i, part := range slices.Collect(slices.Chunk(inputs[7:], 70)) {
				if f.publish(first.plan, part...); i%3 == 0 {
					other = f.start(file)
				} else if i%3 == 1 {
					f.must(other.Drain(t.Context(), false))
				} else {
					f.must(other.Stop())
				}
			}
			f.must(first.Drain(t.Context(), true))

			if len(alone.Rows("out")) < 10 {
				t.Fatalf("the case has only these rows: %v", alone.Rows("out"))
			}
			for _, topic := range []string{"out", "job.late", "job.failed"} {
				f.expect(topic, alone.Rows(topic)...)
			}
			// An old row that passes through is judged downstream by the partition that it came from.
			inOne := rig.Run(t, operators.All(), fileOf(strings.TrimSuffix(steps, "]")+", {group: []}, "+recount+"]"), inputs, 0)
			f.expect("sums", inOne.Rows("out")...)
			for _, pipeline := range []string{"job", "next"} {
				if found := f.differences(first, pipeline); found != nil {
					t.Errorf("the replay of %s differs from its live run: %s", pipeline, found[0].Replayed)
				}
			}
			sameOut := func(a, b status.Step) bool { return a.Out == b.Out }
			got, err := first.Status()
			want, _ := alone.Status()
			if f.must(err); got[0].Total != want[0].Total || !slices.EqualFunc(got[0].Steps, want[0].Steps, sameOut) || got[0].Lag != 0 {
				t.Errorf("the status is %+v, not %+v", got[0], want[0])
			}
		})
	}
}

func TestEventsInTheWrongPartitionStillMeetTheirGroup(t *testing.T) {
	f, dice := newFleet(t), rand.New(rand.NewPCG(7, 6))
	file := strings.Replace(fileOf(`[{filter: zone != "a"}, {group: [zone, car]}, {window: {tumbling: 2m}}, {aggregate: {km: sum(km), ids: collect(id)}}]`), "20s", "1h", 1)
	inputs := append(trips(dice, 250), rig.Events("trips", `{"car":1,"t":"never"}`, `not JSON`)...)
	alone := rig.Run(t, operators.All(), file, inputs, 0)

	p := f.start(file)
	unkeyed := f.compile(strings.Replace(file, "key: car, time", "time", 1)) // whose events all go to partition 0
	for i, part := range slices.Collect(slices.Chunk(inputs, 60)) {
		f.publish([]*plan.Plan{p.plan, unkeyed}[i%2], part...)
	}
	f.must(p.Drain(t.Context(), true))
	for _, topic := range []string{"out", "job.failed"} {
		f.expect(topic, alone.Rows(topic)...)
	}
	if found := f.differences(p, "job"); found != nil {
		t.Errorf("the replay differs: %s", found[0].Replayed)
	}
	if _, ok := errors.AsType[*engine.Misfit](p.Load(unkeyed, nil)); !ok {
		t.Error("a file that would look for the groups in other lanes was loaded")
	}
}

func countsFile(idle, steps string) string {
	return `
topics:
  in: {partitions: 3, key: k, time: t, lateness: 0s, idle: ` + idle + `}
pipelines:
  job: {from: in, to: out, steps: [` + steps + `, {drop: [window_start, window_end]}]}
`
}

const sumByMinute = `{group: k}, {window: {tumbling: 1m}}, {aggregate: {sum: sum(v)}}`

func TestSilenceClosesWindowsAcrossProcessesAndInAReplay(t *testing.T) {
	f := newFleet(t)
	file := countsFile("1s", `{group: k}, {window: {tumbling: 1s}}, {aggregate: {sum: sum(v)}}`)
	p, _ := f.start(file), f.start(file)
	at := func(when time.Time, v int) rig.Input {
		return rig.Input{Topic: "in", Body: fmt.Sprintf(`{"k":"a","v":%d,"t":%d}`, v, when.UnixMilli())}
	}
	now := time.Now()
	f.publish(p.plan, at(now.Add(-time.Minute), 1), at(now, 2)) // the other partitions stay empty
	f.awaitRows("out", 2)
	f.publish(p.plan, at(now, 4))
	f.awaitRows("job.late", 1)
	f.expect("out", `{"k":"a","sum":1}`, `{"k":"a","sum":2}`)
	if found := f.differences(p, "job"); found != nil {
		t.Errorf("the replay differs: %+v", found)
	}
	patient := f.open(strings.Replace(file, "lateness: 0s", "lateness: 1h", 1))
	if found := f.differences(patient, "job"); len(found) != 2 || found[0].Replayed != nil {
		t.Errorf("with an hour's lateness no window should have closed, but the differences are %+v", found)
	}
}

func TestAFlushNeedsNoRunningProcess(t *testing.T) {
	f := newFleet(t)
	p := f.start(countsFile("never", sumByMinute))
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":1,"t":1}`, `{"k":"b","v":2,"t":2}`)...)
	f.must(p.Drain(t.Context(), false))
	f.must(p.Stop())
	f.expect("out")

	command := f.open(countsFile("never", sumByMinute))
	f.must(command.Adopt(command.plan))
	var open []string
	f.must(command.State(t.Context(), "job", new("b"), func(row []byte) error { open = append(open, string(row)); return nil }))
	if len(open) != 1 || !strings.Contains(open[0], `"sum":2`) {
		t.Errorf("the state of b is %v", open)
	}
	f.must(command.Flush(t.Context(), nil))
	f.expect("out", `{"k":"a","sum":1}`, `{"k":"b","sum":2}`)
}

func TestAllProcessesFollowTheLastFileThatFits(t *testing.T) {
	f := newFleet(t)
	old := f.start(countsFile("never", `{set: {v: v}}, `+sumByMinute))
	f.publish(old.plan, rig.Events("in", `{"k":"a","v":1,"t":1}`, `{"k":"a","v":"20","t":2}`, `{"k":"b","v":"7","t":2}`)...)
	f.must(old.Drain(t.Context(), false))

	misfit := f.open(countsFile("never", strings.Replace(sumByMinute, "1m", "2m", 1)))
	if _, ok := errors.AsType[*engine.Misfit](misfit.Load(misfit.plan, nil)); !ok {
		t.Fatal("a file with another window was loaded")
	}
	mended := f.open(countsFile("never", `{filter: k != nil}, {set: {v: int(v)}}, `+sumByMinute))
	f.must(mended.Load(mended.plan, nil)) // and never started
	for _, want := range []int64{2, 0} {
		if count, err := mended.Redrive(t.Context(), "job"); count != want || err != nil {
			t.Fatalf("redrove %d events, not %d: %v", count, want, err)
		}
	}
	f.must(old.Drain(t.Context(), true))
	f.expect("out", `{"k":"a","sum":21}`, `{"k":"b","sum":7}`)
	if found := f.differences(mended, "job"); found != nil {
		t.Errorf("the replay counts the redriven events twice: %s", found[0].Replayed)
	}
}

func TestApplyTakesOverFromRunningProcesses(t *testing.T) {
	f := newFleet(t)
	p := f.start(countsFile("never", sumByMinute))
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":1,"t":1}`, `{"k":"a","v":5,"t":2}`, `{"k":"a","v":"x","t":2}`)...)
	f.must(p.Drain(t.Context(), true))
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":2,"t":61}`, `{"k":"b","v":3,"t":62}`)...)
	f.must(p.Drain(t.Context(), false))

	changed := countsFile("never", `{dedupe: {by: v, within: 1h}}, {group: k}, {window: {tumbling: 1m}}, {aggregate: {most: max(v), n: count()}}`)
	command := f.open(changed)
	_, err := command.Replay(t.Context(), command.plan, engine.Replay{Pipeline: "job", Apply: true})
	f.must(err)
	f.must(p.Drain(t.Context(), true))
	f.expect("out", `{"k":"a","sum":6}`, `{"k":"a","most":2,"n":1}`, `{"k":"b","most":3,"n":1}`)
	f.publish(p.plan, rig.Events("in", `{"k":"a","v":5,"t":63}`, `{"k":"a","v":4,"t":64}`)...)
	f.must(p.Drain(t.Context(), true))
	f.expect("out", `{"k":"a","sum":6}`, `{"k":"a","most":2,"n":1}`, `{"k":"b","most":3,"n":1}`, `{"k":"a","most":4,"n":1}`)
	if parts, err := p.Status(); err != nil || parts[0].Total.Read != 7 || parts[0].Total.Written != 4 {
		t.Errorf("the counts do not go on: %+v, %v", parts, err)
	}

	again := f.open(changed)
	f.must(again.Load(again.plan, []string{"job"}))
	f.must(p.Drain(t.Context(), true))
	if rows := f.rows("out"); len(rows) != 7 {
		t.Errorf("after a reset, the rows are %v", rows)
	}
}
