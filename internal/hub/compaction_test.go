package hub

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

func compacted(lookedUpBy ...string) log.TopicConfig {
	return log.TopicConfig{Name: "a", Partitions: 1, Compact: true, LookedUpBy: lookedUpBy}
}

func TestCompactionKeepsEachKeysNewestWhereItWas(t *testing.T) {
	r := newRig(t, compacted())
	r.send("a", "x=1 y=1 keyless z=1")
	r.send("a", "x=2")
	r.send("a", "x=3 y=2")
	r.send("a", "z=")
	before := readAll(r, "a")
	r.sweep()
	r.equal(readAll(r, "a"), []event.Event{before[2], before[5], before[6], before[7]})

	r.restart()
	r.pass(TombstoneLife)
	r.sweep()
	r.holds("a", "keyless x=3 y=2")
	r.equal(must(r.Read(at(0, 7), 0)), log.Fetch{End: 8})
	var size int
	for _, b := range must(r.Read(at(0, 0), 1<<20)).Batches {
		size += len(b.Marshal())
	}
	r.equal(r.Size("a", 0), int64(size))
}

func TestCompactionWaitsForPipelines(t *testing.T) {
	r := newRig(t, compacted())
	for _, text := range []string{"x=1 x=2", "x=3", "x="} {
		r.send("a", text)
	}
	r.checkpoint("pipeline/p", at(0, 2))
	r.sweep()
	r.holds("a", "x=2 x=3 x=")

	r.restart() // the pipeline no longer runs, but may come back
	r.pass(TombstoneLife)
	r.sweep()
	r.holds("a", "x=")
	r.checkpoint("pipeline/p", at(0, 4))
	r.pass(compactEvery)
	r.sweep()
	r.holds("a", "")
}

func TestCompactionKeepsWhatRetainedEventsLookedUp(t *testing.T) {
	r := newRig(t, compacted("orders"), log.TopicConfig{Name: "orders", Partitions: 2, Retention: time.Hour})
	r.send("a", "x=1 x=2")
	r.send("orders", "first")
	r.send("a", "x=3")
	r.send("orders", "second")
	r.send("a", "x=4 x=5 y=1 y=2 y=3")
	r.sweep()
	r.holds("a", "x=2 x=3 x=5 y=1 y=3")
	r.pass(time.Hour)
	r.sweep()
	r.holds("a", "x=5 y=3")
}

// lookUp is the row that an event sees: the last before it or, if the key had none, the first after.
func lookUp(table []event.Event, e event.Event) (row string) {
	for _, version := range table {
		if string(version.Key) == string(e.Key) && (version.Seq < e.Seq || row == "") {
			row = string(version.Body)
		}
	}
	return row
}

func TestLookupsGiveTheSameAfterCompaction(t *testing.T) {
	r := newRig(t, compacted("orders"), log.TopicConfig{Name: "orders", Partitions: 2, Retention: 30 * time.Hour})
	random := rand.New(rand.NewPCG(3, 3))
	var history []event.Event
	for round := range 120 {
		for range random.IntN(4) {
			events := parse(fmt.Sprintf("%d=%d", random.IntN(6), len(history)))
			if random.IntN(3) == 0 {
				events[0].Body = nil
			}
			events[0].Seq = must(r.Publish("a", events)).Seq
			history = append(history, events[0])
		}
		if round%20 < 8 {
			r.send("orders", "0=x 1=x 2=x 3=x 4=x 5=x")
		}
		r.pass(4 * time.Hour)
		r.sweep()
		table := readAll(r, "a")
		for _, e := range readAll(r, "orders") {
			r.equal(lookUp(table, e), lookUp(history, e))
		}
	}
	if left := len(readAll(r, "a")); left > 6 {
		t.Errorf("%d versions of 6 keys are left", left)
	}
}

func TestCompactionTakesSeveralPassesOverManyKeys(t *testing.T) {
	r := newRig(t, compacted())
	var old, latest []string
	for key := range 200 {
		old, latest = append(old, fmt.Sprint(key, "=old")), append(latest, fmt.Sprint(key, "=new"))
	}
	r.send("a", strings.Join(old, " "))
	r.send("a", strings.Join(latest, " "))
	c := compaction{partition: must(r.findPartition("a", 0)), to: 400, floor: math.MaxUint64, maxKeys: 30}
	r.ok(c.run(t.Context()))
	r.holds("a", strings.Join(latest, " "))
	r.equal(c.shares >= 8, true)
}
