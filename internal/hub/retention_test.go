package hub

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

func TestEventsExpireByArrivalAndOffsetsGoOn(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour}, plain("forever", 1))
	r.send("forever", "kept")
	r.send("a", "1 2")
	r.pass(time.Minute)
	must(r.Publish("a", []event.Event{{Body: []byte("3"), HasTime: true}}))
	r.pass(59*time.Minute - 1)
	r.sweep()
	r.holds("a", "1 2 3")
	r.pass(1)
	r.sweep()
	r.holds("a", "3")
	r.equal(must(r.Read(at(0, 1), 0)).Expired, int64(1))

	r.pass(time.Minute)
	r.sweep()
	r.restart()
	r.equal([]int64{r.Size("a", 0), must(log.Oldest(r, "a"))[0].Offset}, []int64{0, 3})
	r.equal(r.stored(r.key(kindBatch)), 1)
	r.equal(r.send("a", "4").Starts, []log.Position{at(0, 3)})
	r.holds("forever", "kept")
}

func TestSizeRemovesTheOldestAcrossPartitions(t *testing.T) {
	config := plain("a", log.MaxPartitions)
	r := newRig(t, config)
	const total, kept = 300, 40
	for i := range total {
		r.pass(time.Second)
		must(r.Publish("a", []event.Event{{Partition: int32(i % 5 / 4), Body: fmt.Appendf(nil, "%03d", i)}}))
	}
	config.RetentionSize = (r.Size("a", 0) + r.Size("a", 1)) / total * kept
	r.ok(r.Declare(config))
	r.sweep()
	events := readAll(r, "a")
	r.equal([]any{len(events), string(events[0].Body)}, []any{kept, "260"})
	r.equal(r.Size("a", 0)+r.Size("a", 1), config.RetentionSize)
}

func TestReadersRacingRetentionSeeEveryEventOrItsExpiry(t *testing.T) {
	const total = 150
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Second})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range total {
			r.send("a", "x")
			r.pass(time.Second / 3)
			r.sweep()
		}
	}()
	for accounted := int64(0); accounted < total; {
		f := must(r.Read(at(0, 0), 1<<20))
		accounted = f.Expired
		for _, b := range f.Batches {
			r.equal(b.FirstOffset, accounted)
			accounted++
		}
	}
	<-done
}

func TestTheDiskLevelsOffAndFallsWhenIdle(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a quarter of a gigabyte")
	}
	const megabyte, live, total = 1 << 20, 16, 256
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 4, Retention: live * time.Second}, plain("forever", 1))
	body := make([]byte, megabyte/4)
	must(rand.NewChaCha8([32]byte{}).Read(body))
	used := func() int64 {
		used, _, err := r.hub.Disk()
		r.ok(err)
		return used / megabyte
	}
	var peak int64
	for second := range total {
		e := event.Event{Partition: AnyPartition, Body: body}
		must(r.Publish("a", []event.Event{e, e, e, e}))
		must(r.Publish("forever", []event.Event{{Body: body[:2000]}})) // so that every file has something live
		if r.pass(time.Second); second%8 == 0 {
			peak = max(peak, used())
			r.sweep()
		}
	}
	r.pass(live * time.Second)
	r.restart()
	r.sweep()
	idle := used()
	t.Logf("%d MB at most, and %d MB when idle", peak, idle)
	if peak > 2*live+128 || idle > 40 {
		t.Errorf("the store took %d MB for %d MB of events, and %d MB for almost none", peak, live, idle)
	}
	r.equal(len(readAll(r, "forever")), total)
	r.equal(r.stored(r.key(kindBatch)), total)
}
