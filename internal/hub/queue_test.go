package hub

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

func (r *rig) setQueue(c QueueConfig) {
	c.Name, c.From = "q", "a"
	r.queues = []QueueConfig{c}
	r.ok(r.SetQueues(r.queues))
}

func (r *rig) queue() *Queue { return must(r.Queue("q")) }

// receives checks what a receive gives, and returns the receipts.
func (r *rig) receives(limit int, want string) (receipts []string) {
	r.t.Helper()
	var events []event.Event
	for _, d := range must(r.queue().Receive(r.t.Context(), limit, 0)) {
		events, receipts = append(events, d.Event), append(receipts, d.Receipt)
	}
	r.equal(format(events), want)
	return receipts
}

func (r *rig) ack(receipts ...string) {
	r.t.Helper()
	r.equal(len(must(r.queue().Ack(receipts))), 0)
}

func (r *rig) nack(delay time.Duration, receipts ...string) {
	r.t.Helper()
	r.equal(len(must(r.queue().Nack(receipts, delay, "no luck"))), 0)
}

func TestALockHoldsUntilItRunsOutAlsoOverARestart(t *testing.T) {
	r := newRig(t, plain("a", 2))
	r.setQueue(QueueConfig{})
	r.send("a", "1 2 3 4")
	first := r.receives(3, "1 2 3")
	r.restart()
	r.ack(first[0])
	r.pass(DefaultLock - 1)
	_, lost, err := r.queue().Renew(first[:2])
	r.ok(err)
	r.equal(lost, first[:1])
	r.ack(r.receives(9, "4")...)

	r.pass(1)
	r.restart()
	r.equal(must(r.queue().Ack([]string{first[2], "nonsense"})), []string{first[2], "nonsense"})
	again := must(r.queue().Receive(t.Context(), 9, 0))
	r.equal([]any{len(again), string(again[0].Body), again[0].Attempt}, []any{1, "3", 2})
	r.equal(must(r.queue().Ack(first[2:])), first[2:])
	r.ack(first[1], again[0].Receipt)
	r.equal(r.queue().Status().QueueCounts, QueueCounts{Delivered: 5, Acked: 4})
	r.equal(r.stored(r.key(kindMessage)), 0)
}

func TestANackDelaysAndTheLastOneBuries(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{Attempts: 2})
	r.send("a", "k=1 k=2 k=3")
	r.nack(time.Minute, r.receives(1, "k=1")...)
	r.restart()
	s := r.queue().Status()
	r.equal([]int64{s.Backlog, s.Waiting, s.Locked, s.Delayed}, []int64{2, 0, 0, 1})
	r.ack(r.receives(9, "k=2 k=3")...)
	r.pass(time.Minute)
	r.nack(time.Hour, r.receives(9, "k=1")...)
	r.holds("q.failed", "k=1")
	r.equal(readAll(r, "q.failed")[0].Headers, []event.Header{
		{Name: "weir-reason", Value: []byte("out of attempts after 2: no luck")}, {Name: "weir-origin", Value: []byte("a/0/0")}})
}

func TestAnEventThatWasNeverSentKeepsItsAttempt(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{Attempts: 1})
	r.send("a", "1 2")
	r.ok(r.queue().Unreceive(must(r.queue().Receive(t.Context(), 2, 0))))
	r.restart()
	r.ack(r.receives(2, "1 2")...)
}

func TestARedriveFeedsEachDeadLetterOnceToItsQueueAlone(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{Attempts: 1})
	r.send("a", "0 1 2")
	r.ack(r.receives(3, "0 1 2")[0])
	r.pass(DefaultLock)
	r.sweep()
	r.holds("q.failed", "1 2")
	r.receives(9, "")

	r.equal([]int64{must(r.queue().Redrive()), must(r.queue().Redrive())}, []int64{2, 0})
	r.restart()
	d := must(r.queue().Receive(t.Context(), 1, 0))[0]
	r.equal([]any{d.Topic, d.Offset, d.Attempt, len(d.Headers)}, []any{"a", int64(1), 1, 0})
	r.nack(0, d.Receipt)
	r.ack(r.receives(9, "2")...)
	r.holds("a", "0 1 2")
	r.equal(string(readAll(r, "q.failed")[2].Headers[1].Value), "a/0/1")
	r.equal(must(r.queue().Redrive()), int64(1))
	r.receives(9, "1")
}

func TestAFilterPicksEventsAndItsFailuresAreKept(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.send("a", "yes-before")
	r.setQueue(QueueConfig{StartLatest: true, Filter: func(e *event.Event) (bool, error) {
		if string(e.Body) == "bad" {
			return false, errors.New("not JSON")
		}
		return strings.HasPrefix(string(e.Body), "yes"), nil
	}})
	r.send("a", strings.Repeat("no ", 2*lookStep)+"bad yes no")
	r.restart()
	r.receives(9, "yes")
	r.holds("q.failed", "bad")
	r.equal(string(readAll(r, "q.failed")[0].Headers[0].Value), "the queue's filter failed: not JSON")
}

func TestFIFOHoldsBackOnlyTheSameKey(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{FIFO: true, Attempts: 2})
	r.send("a", "x=1 x=2 y=1 x=3 y=2")
	first := r.receives(9, "x=1 y=1")
	r.nack(time.Second, first[0])
	r.ack(first[1])
	r.restart()
	r.ack(r.receives(9, "y=2")...)
	r.pass(time.Second)
	r.nack(0, r.receives(9, "x=1")...)
	r.ack(r.receives(9, "x=2")...)
	r.receives(9, "x=3")
}

func TestAQueueCanBecomeFIFOWhileEventsAreLocked(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{})
	r.send("a", "x=1 x=2 x=3 x=4")
	locked := r.receives(3, "x=1 x=2 x=3")
	r.setQueue(QueueConfig{FIFO: true})
	r.ack(locked[1])
	r.nack(0, locked[2])
	r.receives(9, "")
	r.ack(locked[0])
	r.receives(9, "x=3")
}

func TestAWaitingReceiverIsWoken(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{FIFO: true})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wokenBy := func(cause func()) ([]Delivery, error) {
		q, done := r.queue(), make(chan struct{})
		go func() { defer close(done); cause() }()
		defer func() { <-done }()
		return q.Receive(ctx, 1, time.Hour)
	}
	d := must(wokenBy(func() { r.send("a", "k=1 k=2") }))
	d = must(wokenBy(func() { r.nack(0, d[0].Receipt) }))
	d = must(wokenBy(func() { r.ack(d[0].Receipt) }))
	r.equal(string(d[0].Body), "2")
	r.equal(len(must(r.queue().Receive(ctx, 1, time.Millisecond))), 0)
	r.is(errorOf(wokenBy(func() { r.ok(r.SetQueues(nil)) })), ErrNoQueue)
	r.ok(r.SetQueues(r.queues))
	r.is(errorOf(wokenBy(cancel)), context.Canceled)
}

func TestAQueueCountsWhatRetentionTookFromIt(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour})
	r.setQueue(QueueConfig{})
	r.send("a", "1 2 3")
	r.receives(1, "1")
	r.pass(time.Hour)
	r.send("a", "4")
	r.sweep()
	r.restart()
	r.receives(9, "4")
	r.equal(r.queue().Status().Expired, int64(3))
}

func TestADeadLetterWaitsForRoomOnTheDisk(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{Attempts: 1})
	r.send("a", "1 2")
	r.free.Store(100 << 20)
	r.nack(0, r.receives(1, "1")...)
	r.ack(r.receives(1, "2")...)
	r.is(r.hub.Sweep(), ErrDiskFull)
	r.restart()
	r.free.Store(1 << 30)
	r.sweep()
	r.holds("q.failed", "1")
}

func TestAQueueLosesNothingThatAFullDiskRefusedToSave(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.setQueue(QueueConfig{})
	r.send("a", "1 2 3")
	r.free.Store(-1 << 30) // beyond the reserve
	r.is(errorOf(r.queue().Receive(t.Context(), 2, 0)), ErrDiskFull)
	r.free.Store(1 << 40)
	r.ack(r.receives(1, "1")...)
	r.restart()
	r.receives(9, "2 3")
}

func TestEveryEventIsSettledOnceAndInOrderWhateverWorkersDo(t *testing.T) {
	const total = 1500
	r := newRig(t, plain("a", 3))
	r.setQueue(QueueConfig{FIFO: true, Attempts: 3})
	random := rand.New(rand.NewPCG(2, 2))
	var text strings.Builder
	for i := range total {
		fmt.Fprintf(&text, "%d=%d%s ", random.IntN(100), i, strings.Repeat("-", 4000)) // more than a queue holds in memory
	}
	r.send("a", text.String())

	settled, last := map[string]int{}, map[string]uint64{}
	for round := 0; ; round++ {
		if s := r.queue().Status(); s.Acked+s.Failed == total {
			break
		}
		var acks, nacks []string
		for _, d := range must(r.queue().Receive(t.Context(), 1+random.IntN(150), 0)) {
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
			r.restart()
		}
		r.ack(acks...)
		r.nack(time.Duration(random.IntN(2))*time.Second, nacks...)
		r.pass(DefaultLock / 2)
	}
	for _, e := range readAll(r, "q.failed") {
		settled[string(e.Body)]++
	}
	r.equal(len(settled), total)
	for body, times := range settled {
		if times != 1 {
			t.Errorf("%.6s was settled %d times", body, times)
		}
	}
}
