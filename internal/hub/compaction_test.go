package hub_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/log"
)

func compacted(lookedUpBy ...string) log.TopicConfig {
	return log.TopicConfig{Name: "a", Partitions: 1, Compact: true, LookedUpBy: lookedUpBy}
}

func TestCompactionKeepsEachKeysNewestWhereItWas(t *testing.T) {
	r := NewRig(t, compacted())
	r.Send("a", "x=1 y=1 keyless z=1")
	r.Send("a", "x=2")
	r.Send("a", "x=3 y=2")
	r.Send("a", "z=")
	before := ReadAll(r, "a")
	r.Sweep()
	r.Equal(ReadAll(r, "a"), []event.Event{before[2], before[5], before[6], before[7]})

	r.Restart()
	r.Pass(hub.TombstoneLife)
	r.Sweep()
	r.Holds("a", "keyless x=3 y=2")
	r.Equal(Must(r.Read(At(0, 7), 0)), log.Fetch{End: 8})
	var size int
	for _, b := range Must(r.Read(At(0, 0), 1<<20)).Batches {
		size += len(b.Marshal())
	}
	r.Equal(r.Size("a", 0), int64(size))
}

func TestCompactionWaitsForPipelines(t *testing.T) {
	r := NewRig(t, compacted())
	for _, text := range []string{"x=1 x=2", "x=3", "x="} {
		r.Send("a", text)
	}
	r.SaveCheckpoint("pipeline/p", At(0, 2))
	r.Sweep()
	r.Holds("a", "x=2 x=3 x=")

	r.Restart() // the pipeline no longer runs, but may come back
	r.Pass(hub.TombstoneLife)
	r.Sweep()
	r.Holds("a", "x=")
	r.SaveCheckpoint("pipeline/p", At(0, 4))
	r.Pass(hub.CompactEvery)
	r.Sweep()
	r.Holds("a", "")
}

func TestCompactionKeepsWhatRetainedEventsLookedUp(t *testing.T) {
	r := NewRig(t, compacted("orders"), log.TopicConfig{Name: "orders", Partitions: 2, Retention: time.Hour})
	r.Send("a", "x=1 x=2")
	r.Send("orders", "first")
	r.Send("a", "x=3")
	r.Send("orders", "second")
	r.Send("a", "x=4 x=5 y=1 y=2 y=3")
	r.Sweep()
	r.Holds("a", "x=2 x=3 x=5 y=1 y=3")
	r.Pass(time.Hour)
	r.Sweep()
	r.Holds("a", "x=5 y=3")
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
	r := NewRig(t, compacted("orders"), log.TopicConfig{Name: "orders", Partitions: 2, Retention: 30 * time.Hour})
	random := rand.New(rand.NewPCG(3, 3))
	var history []event.Event
	for round := range 120 {
		for range random.IntN(4) {
			events := Parse(fmt.Sprintf("%d=%d", random.IntN(6), len(history)))
			if random.IntN(3) == 0 {
				events[0].Body = nil
			}
			events[0].Seq = Must(r.Publish("a", events)).Seq
			history = append(history, events[0])
		}
		if round%20 < 8 {
			r.Send("orders", "0=x 1=x 2=x 3=x 4=x 5=x")
		}
		r.Pass(4 * time.Hour)
		r.Sweep()
		table := ReadAll(r, "a")
		for _, e := range ReadAll(r, "orders") {
			r.Equal(lookUp(table, e), lookUp(history, e))
		}
	}
	if left := len(ReadAll(r, "a")); left > 6 {
		t.Errorf("%d versions of 6 keys are left", left)
	}
}

func TestCompactionTakesSeveralPassesOverManyKeys(t *testing.T) {
	r := NewRig(t, compacted())
	var old, latest []string
	for key := range 200 {
		old, latest = append(old, fmt.Sprint(key, "=old")), append(latest, fmt.Sprint(key, "=new"))
	}
	r.Send("a", strings.Join(old, " "))
	r.Send("a", strings.Join(latest, " "))
	passes, err := Must(r.FindPartition("a", 0)).Compact(t.Context(), 400, 30)
	r.OK(err)
	r.Holds("a", strings.Join(latest, " "))
	r.Equal(passes >= 8, true)
}
