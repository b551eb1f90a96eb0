package hub

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

var (
	hourLong = log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour}
	jobReads = log.Subscription{Role: "pipeline", Part: "job", ID: "job", Topic: "a"}
)

func (r *rig) subscribe(readers ...log.Subscription) {
	r.t.Helper()
	r.ok(r.SetReadership(log.Readership{Subscriptions: readers}))
}

// sendEach makes a batch of each event.
func (r *rig) sendEach(topic, text string) {
	for word := range strings.FieldsSeq(text) {
		r.send(topic, word)
	}
}

// keeps checks what is left of topic a after a long time, in a hub that has been opened with no file.
func (r *rig) keeps(want string) {
	r.t.Helper()
	queues := r.queues
	r.queues = nil
	r.pass(2 * time.Hour)
	r.restart()
	r.sweep()
	r.holds("a", want)
	r.queues = queues
	r.ok(r.SetQueues(queues))
}

func TestAgeWaitsForTheSlowestPartOfTheFile(t *testing.T) {
	r := newRig(t, hourLong)
	sink := log.Subscription{Role: "sink", Part: "out", ID: "out", Topic: "a"}
	r.subscribe(jobReads, sink)
	r.sendEach("a", "1 2 3")
	r.checkpoint("pipeline/job", at(0, 2))
	r.checkpoint("pipeline/removed", at(0, 0))
	r.equal(len(must(r.Holders("a"))), 0)
	r.keeps("1 2 3") // the sink has no checkpoint yet

	r.checkpoint("sink/out", at(0, 1))
	r.keeps("2 3")
	r.equal(must(r.Holders("a")), []status.Holder{
		{Role: status.Pipeline, Part: "job", Unread: 1}, {Role: status.Sink, Part: "out", Unread: 2},
	})
	r.subscribe(jobReads)
	r.keeps("3")
	r.checkpoint("pipeline/job", at(0, 3))
	r.keeps("")
	r.equal(len(must(r.Holders("a"))), 0)
}

func TestAHeldPartitionHoldsNoOther(t *testing.T) {
	config := hourLong
	config.Partitions = 2
	r := newRig(t, config)
	r.subscribe(jobReads)
	for i, body := range []string{"1", "2", "3", "4"} {
		must(r.Publish("a", []event.Event{{Partition: int32(i % 2), Body: []byte(body)}}))
	}
	r.checkpoint("pipeline/job", at(0, 0), at(1, 2))
	r.keeps("1 3")
}

func TestAPartThatStartsAtTheEndHoldsNothingUntilItHasBegun(t *testing.T) {
	r := newRig(t, hourLong)
	latest := jobReads
	latest.Latest = true
	r.subscribe(latest)
	r.send("a", "1")
	r.keeps("")
	r.checkpoint("pipeline/job", at(0, 1))
	r.send("a", "2")
	r.keeps("2")
}

func TestAgeWaitsUntilAQueueHasSettled(t *testing.T) {
	r := newRig(t, hourLong)
	r.setQueue(QueueConfig{Lock: 100 * time.Hour})
	r.subscribe(log.Subscription{Role: "queue", Part: "q", ID: "q", Topic: "a"})
	r.sendEach("a", "1 2 3 4")
	r.keeps("1 2 3 4")
	receipts := r.receives(3, "1 2 3")
	r.ack(receipts[0], receipts[2])
	r.keeps("2 3 4")
	r.ack(receipts[1])
	r.sweep()
	r.holds("a", "4")
}

func TestAgeWaitsForARedrive(t *testing.T) {
	r := newRig(t, plain("a", 1), log.TopicConfig{Name: "q.failed", Partitions: 1, Retention: time.Hour})
	r.setQueue(QueueConfig{Attempts: 1})
	r.subscribe(log.Subscription{Role: "queue", Part: "q", ID: "q", Topic: "q.failed", Latest: true})
	r.send("a", "1")
	r.nack(0, r.receives(1, "1")...)
	r.equal(must(r.queue().Redrive()), int64(1))
	r.keeps("1")
	r.ack(r.receives(1, "1")...)
}

func TestAgeRemovesNothingWhileTheReadersAreUnknown(t *testing.T) {
	r := newRig(t, hourLong)
	r.ExpectReadership()
	r.send("a", "1")
	r.pass(2 * time.Hour)
	r.sweep()
	r.holds("a", "1")
	r.subscribe()
	r.ExpectReadership()
	r.sweep()
	r.holds("a", "")
}

func TestCompactionWaitsForAPartThatIsNotRunning(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, Compact: true})
	r.subscribe(jobReads)
	r.sendEach("a", "k=1 k=2 k=3")
	r.keeps("k=1 k=2 k=3")
	r.checkpoint("pipeline/job", at(0, 3))
	r.keeps("k=3")
}

func TestSizeMakesASourceWaitAndOvertakesOnlyWhatClientsFill(t *testing.T) {
	r := newRig(t, plain("a", 1), plain("raw", 1))
	r.sendEach("a", "1 2 3 4")
	r.ok(r.Declare(log.TopicConfig{Name: "a", Partitions: 1, RetentionSize: r.Size("a", 0) / 2}))
	readers := log.Readership{Subscriptions: []log.Subscription{jobReads}, Streams: []log.Stream{{Topics: []string{"raw", "a"}}}}
	r.ok(r.SetReadership(readers))
	r.checkpoint("pipeline/job", at(0, 1))
	r.keeps("2 3 4")
	r.equal(r.Backlog("raw").Error(), "topic a has reached its retention_size with events that pipeline job has yet to read")
	r.equal(must(r.Holders("a")), []status.Holder{{Role: status.Pipeline, Part: "job", Unread: 3}})

	r.checkpoint("pipeline/job", at(0, 3))
	r.ok(r.Backlog("raw"))
	r.keeps("3 4")

	r.sendEach("a", "5 6 7")
	readers.Streams = []log.Stream{{Topics: []string{"raw", "a"}, Ahead: true}}
	r.ok(r.SetReadership(readers))
	r.ok(r.Backlog("raw"))
	r.keeps("4 5 6 7")

	r.subscribe(jobReads)
	r.keeps("6 7")
}
