package queue_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
)

func TestALockHoldsUntilItRunsOutAlsoOverARestart(t *testing.T) {
	r := NewRig(t, Plain("a", 2))
	r.SetQueue(queue.Config{})
	r.Send("a", "1 2 3 4")
	first := r.Receives(3, "1 2 3")
	r.Restart()
	r.Ack(first[0])
	r.Pass(queue.DefaultLock - 1)
	_, lost, err := r.Queue().Renew(first[:2])
	r.OK(err)
	r.Equal(lost, first[:1])
	r.Ack(r.Receives(9, "4")...)

	r.Pass(1)
	r.Restart()
	r.Equal(Must(r.Queue().Ack([]string{first[2], "nonsense"})), []string{first[2], "nonsense"})
	again := Must(r.Queue().Receive(t.Context(), 9, 0))
	r.Equal([]any{len(again), string(again[0].Body), again[0].Attempt}, []any{1, "3", 2})
	r.Equal(Must(r.Queue().Ack(first[2:])), first[2:])
	r.Ack(first[1], again[0].Receipt)
	r.Equal(r.Queue().Status().Counts, queue.Counts{Delivered: 5, Acked: 4})
	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindMessage)), 0)
}

func TestANackDelaysAndTheLastOneBuries(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{Attempts: 2})
	r.Send("a", "k=1 k=2 k=3")
	r.Nack(time.Minute, r.Receives(1, "k=1")...)
	r.Restart()
	s := r.Queue().Status()
	r.Equal([]int64{s.Backlog, s.Waiting, s.Locked, s.Delayed}, []int64{2, 0, 0, 1})
	r.Ack(r.Receives(9, "k=2 k=3")...)
	r.Pass(time.Minute)
	r.Nack(time.Hour, r.Receives(9, "k=1")...)
	r.Holds("q.failed", "k=1")
	r.Equal(ReadAll(r, "q.failed")[0].Headers, []event.Header{
		{Name: "weir-reason", Value: []byte("out of attempts after 2: no luck")}, {Name: "weir-origin", Value: []byte("a/0/0")}})
}

func TestAnEventThatWasNeverSentKeepsItsAttempt(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{Attempts: 1})
	r.Send("a", "1 2")
	r.OK(r.Queue().Unreceive(Must(r.Queue().Receive(t.Context(), 2, 0))))
	r.Restart()
	r.Ack(r.Receives(2, "1 2")...)
}

func TestARedriveFeedsEachDeadLetterOnceToItsQueueAlone(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{Attempts: 1})
	r.Send("a", "0 1 2")
	r.Ack(r.Receives(3, "0 1 2")[0])
	r.Pass(queue.DefaultLock)
	r.Sweep()
	r.Holds("q.failed", "1 2")
	r.Receives(9, "")

	r.Equal([]int64{Must(r.Queue().Redrive()), Must(r.Queue().Redrive())}, []int64{2, 0})
	r.Restart()
	d := Must(r.Queue().Receive(t.Context(), 1, 0))[0]
	r.Equal([]any{d.Topic, d.Offset, d.Attempt, len(d.Headers)}, []any{"a", int64(1), 1, 0})
	r.Nack(0, d.Receipt)
	r.Ack(r.Receives(9, "2")...)
	r.Holds("a", "0 1 2")
	r.Equal(string(ReadAll(r, "q.failed")[2].Headers[1].Value), "a/0/1")
	r.Equal(Must(r.Queue().Redrive()), int64(1))
	r.Receives(9, "1")
}

func TestAFilterPicksEventsAndItsFailuresAreKept(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.Send("a", "yes-before")
	r.SetQueue(queue.Config{StartLatest: true, Filter: func(e *event.Event) (bool, error) {
		if string(e.Body) == "bad" {
			return false, errors.New("not JSON")
		}
		return strings.HasPrefix(string(e.Body), "yes"), nil
	}})
	r.Send("a", strings.Repeat("no ", 2*queue.LookStep)+"bad yes no")
	r.Restart()
	r.Receives(9, "yes")
	r.Holds("q.failed", "bad")
	r.Equal(string(ReadAll(r, "q.failed")[0].Headers[0].Value), "the queue's filter failed: not JSON")
}

func TestFIFOHoldsBackOnlyTheSameKey(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{FIFO: true, Attempts: 2})
	r.Send("a", "x=1 x=2 y=1 x=3 y=2")
	first := r.Receives(9, "x=1 y=1")
	r.Nack(time.Second, first[0])
	r.Ack(first[1])
	r.Restart()
	r.Ack(r.Receives(9, "y=2")...)
	r.Pass(time.Second)
	r.Nack(0, r.Receives(9, "x=1")...)
	r.Ack(r.Receives(9, "x=2")...)
	r.Receives(9, "x=3")
}

func TestAQueueCanBecomeFIFOWhileEventsAreLocked(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{})
	r.Send("a", "x=1 x=2 x=3 x=4")
	locked := r.Receives(3, "x=1 x=2 x=3")
	r.SetQueue(queue.Config{FIFO: true})
	r.Ack(locked[1])
	r.Nack(0, locked[2])
	r.Receives(9, "")
	r.Ack(locked[0])
	r.Receives(9, "x=3")
}

func TestAWaitingReceiverIsWoken(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{FIFO: true})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wokenBy := func(cause func()) ([]queue.Delivery, error) {
		q, done := r.Queue(), make(chan struct{})
		go func() { defer close(done); cause() }()
		defer func() { <-done }()
		return q.Receive(ctx, 1, time.Hour)
	}
	d := Must(wokenBy(func() { r.Send("a", "k=1 k=2") }))
	d = Must(wokenBy(func() { r.Nack(0, d[0].Receipt) }))
	d = Must(wokenBy(func() { r.Ack(d[0].Receipt) }))
	r.Equal(string(d[0].Body), "2")
	r.Equal(len(Must(r.Queue().Receive(ctx, 1, time.Millisecond))), 0)
	r.Is(ErrorOf(wokenBy(func() { r.OK(r.Queues.Configure(nil)) })), queue.ErrNoQueue)
	r.OK(r.Queues.Configure(r.QueueConfigs))
	r.Is(ErrorOf(wokenBy(cancel)), context.Canceled)
}

func TestAQueueCountsWhatRetentionTookFromIt(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour})
	r.SetQueue(queue.Config{})
	r.Send("a", "1 2 3")
	r.Receives(1, "1")
	r.Pass(time.Hour)
	r.Send("a", "4")
	r.Sweep()
	r.Restart()
	r.Receives(9, "4")
	r.Equal(r.Queue().Status().Expired, int64(3))
}

func TestADeadLetterWaitsForRoomOnTheDisk(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{Attempts: 1})
	r.Send("a", "1 2")
	r.Free.Store(100 << 20)
	r.Nack(0, r.Receives(1, "1")...)
	r.Ack(r.Receives(1, "2")...)
	r.Is(r.Hub.Sweep(), hub.ErrDiskFull)
	r.Restart()
	r.Free.Store(1 << 30)
	r.Sweep()
	r.Holds("q.failed", "1")
}

func TestAQueueLosesNothingThatAFullDiskRefusedToSave(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.SetQueue(queue.Config{})
	r.Send("a", "1 2 3")
	r.Free.Store(-1 << 30) // beyond the reserve
	r.Is(ErrorOf(r.Queue().Receive(t.Context(), 2, 0)), hub.ErrDiskFull)
	r.Free.Store(1 << 40)
	r.Ack(r.Receives(1, "1")...)
	r.Restart()
	r.Receives(9, "2 3")
}

func TestEveryEventIsSettledOnceAndInOrderWhateverWorkersDo(t *testing.T) {
	const total = 1500
	r := NewRig(t, Plain("a", 3))
	r.SetQueue(queue.Config{FIFO: true, Attempts: 3})
	random := rand.New(rand.NewPCG(2, 2))
	var text strings.Builder
	for i := range total {
		fmt.Fprintf(&text, "%d=%d%s ", random.IntN(100), i, strings.Repeat("-", 4000)) // more than a queue holds in memory
	}
	r.Send("a", text.String())

	settled, last := map[string]int{}, map[string]uint64{}
	for round := 0; ; round++ {
		if s := r.Queue().Status(); s.Acked+s.Failed == total {
			break
		}
		var acks, nacks []string
		for _, d := range Must(r.Queue().Receive(t.Context(), 1+random.IntN(150), 0)) {
			if d.Seq < last[string(d.Key)] {
				t.Fatalf("key %s went back to Seq %d", d.Key, d.Seq)
			}
			last[string(d.Key)] = d.Seq
			if luck := random.IntN(10); luck < 6 {
				acks = append(acks, d.Receipt)
				settled[string(d.Body)]++
			} else if luck < 9 {
				nacks = append(nacks, d.Receipt)
			}
		}
		if round%20 == 7 {
			r.Restart()
		}
		r.Ack(acks...)
		r.Nack(time.Duration(random.IntN(2))*time.Second, nacks...)
		r.Pass(queue.DefaultLock / 2)
	}
	for _, e := range ReadAll(r, "q.failed") {
		settled[string(e.Body)]++
	}
	r.Equal(len(settled), total)
	for body, times := range settled {
		if times != 1 {
			t.Errorf("%.6s was settled %d times", body, times)
		}
	}
}
