package hub_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
)

func TestEventsExpireByArrivalAndOffsetsGoOn(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour}, Plain("forever", 1))
	r.Send("forever", "kept")
	r.Send("a", "1 2")
	r.Pass(time.Minute)
	Must(r.Publish("a", []event.Event{{Body: []byte("3"), HasTime: true}}))
	r.Pass(59*time.Minute - 1)
	r.Sweep()
	r.Holds("a", "1 2 3")
	r.Pass(1)
	r.Sweep()
	r.Holds("a", "3")
	r.Equal(Must(r.Read(At(0, 1), 0)).Expired, int64(1))

	r.Pass(time.Minute)
	r.Sweep()
	r.Restart()
	r.Equal([]int64{r.Size("a", 0), Must(log.Oldest(r, "a"))[0].Offset}, []int64{0, 3})
	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindBatch)), 1)
	r.Equal(r.Send("a", "4").Starts, []log.Position{At(0, 3)})
	r.Holds("forever", "kept")
}

func TestSizeRemovesTheOldestAcrossPartitions(t *testing.T) {
	config := Plain("a", log.MaxPartitions)
	r := NewRig(t, config)
	const total, kept = 300, 40
	for i := range total {
		r.Pass(time.Second)
		Must(r.Publish("a", []event.Event{{Partition: int32(i % 5 / 4), Body: fmt.Appendf(nil, "%03d", i)}}))
	}
	config.RetentionSize = (r.Size("a", 0) + r.Size("a", 1)) / total * kept
	r.OK(r.Declare(config))
	r.Sweep()
	events := ReadAll(r, "a")
	r.Equal([]any{len(events), string(events[0].Body)}, []any{kept, "260"})
	r.Equal(r.Size("a", 0)+r.Size("a", 1), config.RetentionSize)
}

func TestReadersRacingRetentionSeeEveryEventOrItsExpiry(t *testing.T) {
	const total = 150
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Second})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range total {
			r.Send("a", "x")
			r.Pass(time.Second / 3)
			r.Sweep()
		}
	}()
	for accounted := int64(0); accounted < total; {
		f := Must(r.Read(At(0, 0), 1<<20))
		accounted = f.Expired
		for _, b := range f.Batches {
			r.Equal(b.FirstOffset, accounted)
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
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 4, Retention: live * time.Second}, Plain("forever", 1))
	body := make([]byte, megabyte/4)
	Must(rand.NewChaCha8([32]byte{}).Read(body))
	used := func() int64 {
		used, _, err := r.Hub.Disk()
		r.OK(err)
		return used / megabyte
	}
	var peak int64
	for second := range total {
		e := event.Event{Partition: hub.AnyPartition, Body: body}
		Must(r.Publish("a", []event.Event{e, e, e, e}))
		Must(r.Publish("forever", []event.Event{{Body: body[:2000]}})) // so that every file has something live
		if r.Pass(time.Second); second%8 == 0 {
			peak = max(peak, used())
			r.Sweep()
		}
	}
	r.Pass(live * time.Second)
	r.Restart()
	r.Sweep()
	idle := used()
	t.Logf("%d MB at most, and %d MB when idle", peak, idle)
	if peak > 2*live+128 || idle > 40 {
		t.Errorf("the store took %d MB for %d MB of events, and %d MB for almost none", peak, live, idle)
	}
	r.Equal(len(ReadAll(r, "forever")), total)
	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindBatch)), total)
}
