package hub_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

var (
	hourLong = log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour}
	jobReads = log.Subscription{Role: "pipeline", Part: "job", ID: "job", Topic: "a"}
)

func subscribe(r *Rig, readers ...log.Subscription) {
	r.T.Helper()
	r.OK(r.SetReadership(log.Readership{Subscriptions: readers}))
}

// sendEach makes a batch of each event, in topic a.
func sendEach(r *Rig, text string) {
	for word := range strings.FieldsSeq(text) {
		r.Send("a", word)
	}
}

// keeps checks what is left of topic a after a long time, in a hub that has been opened with no file.
func keeps(r *Rig, want string) {
	r.T.Helper()
	queues := r.QueueConfigs
	r.QueueConfigs = nil
	r.Pass(2 * time.Hour)
	r.Restart()
	r.Sweep()
	r.Holds("a", want)
	r.QueueConfigs = queues
	r.OK(r.Queues.Configure(queues))
}

func TestAgeWaitsForTheSlowestPartOfTheFile(t *testing.T) {
	r := NewRig(t, hourLong)
	sink := log.Subscription{Role: "sink", Part: "out", ID: "out", Topic: "a"}
	subscribe(r, jobReads, sink)
	sendEach(r, "1 2 3")
	r.SaveCheckpoint("pipeline/job", At(0, 2))
	r.SaveCheckpoint("pipeline/removed", At(0, 0))
	r.Equal(len(Must(r.Holders("a"))), 0)
	keeps(r, "1 2 3") // the sink has no checkpoint yet

	r.SaveCheckpoint("sink/out", At(0, 1))
	keeps(r, "2 3")
	r.Equal(Must(r.Holders("a")), []status.Holder{
		{Role: status.Pipeline, Part: "job", Unread: 1}, {Role: status.Sink, Part: "out", Unread: 2},
	})
	subscribe(r, jobReads)
	keeps(r, "3")
	r.SaveCheckpoint("pipeline/job", At(0, 3))
	keeps(r, "")
	r.Equal(len(Must(r.Holders("a"))), 0)
}

func TestAHeldPartitionHoldsNoOther(t *testing.T) {
	config := hourLong
	config.Partitions = 2
	r := NewRig(t, config)
	subscribe(r, jobReads)
	for i, body := range []string{"1", "2", "3", "4"} {
		Must(r.Publish("a", []event.Event{{Partition: int32(i % 2), Body: []byte(body)}}))
	}
	r.SaveCheckpoint("pipeline/job", At(0, 0), At(1, 2))
	keeps(r, "1 3")
}

func TestAPartThatStartsAtTheEndHoldsNothingUntilItHasBegun(t *testing.T) {
	r := NewRig(t, hourLong)
	latest := jobReads
	latest.Latest = true
	subscribe(r, latest)
	r.Send("a", "1")
	keeps(r, "")
	r.SaveCheckpoint("pipeline/job", At(0, 1))
	r.Send("a", "2")
	keeps(r, "2")
}

func TestAgeWaitsUntilAQueueHasSettled(t *testing.T) {
	r := NewRig(t, hourLong)
	r.SetQueue(queue.Config{Lock: 100 * time.Hour})
	subscribe(r, log.Subscription{Role: "queue", Part: "q", ID: "q", Topic: "a"})
	sendEach(r, "1 2 3 4")
	keeps(r, "1 2 3 4")
	receipts := r.Receives(3, "1 2 3")
	r.Ack(receipts[0], receipts[2])
	keeps(r, "2 3 4")
	r.Ack(receipts[1])
	r.Sweep()
	r.Holds("a", "4")
}

func TestAgeWaitsForARedrive(t *testing.T) {
	r := NewRig(t, Plain("a", 1), log.TopicConfig{Name: "q.failed", Partitions: 1, Retention: time.Hour})
	r.SetQueue(queue.Config{Attempts: 1})
	subscribe(r, log.Subscription{Role: "queue", Part: "q", ID: "q", Topic: "q.failed", Latest: true})
	r.Send("a", "1")
	r.Nack(0, r.Receives(1, "1")...)
	r.Equal(Must(r.Queue().Redrive()), int64(1))
	keeps(r, "1")
	r.Ack(r.Receives(1, "1")...)
}

func TestAgeRemovesNothingWhileTheReadersAreUnknown(t *testing.T) {
	r := NewRig(t, hourLong)
	r.ExpectReadership()
	r.Send("a", "1")
	r.Pass(2 * time.Hour)
	r.Sweep()
	r.Holds("a", "1")
	subscribe(r)
	r.ExpectReadership()
	r.Sweep()
	r.Holds("a", "")
}

func TestCompactionWaitsForAPartThatIsNotRunning(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, Compact: true})
	subscribe(r, jobReads)
	sendEach(r, "k=1 k=2 k=3")
	keeps(r, "k=1 k=2 k=3")
	r.SaveCheckpoint("pipeline/job", At(0, 3))
	keeps(r, "k=3")
}

func TestSizeMakesASourceWaitAndOvertakesOnlyWhatClientsFill(t *testing.T) {
	r := NewRig(t, Plain("a", 1), Plain("raw", 1))
	sendEach(r, "1 2 3 4")
	r.OK(r.Declare(log.TopicConfig{Name: "a", Partitions: 1, RetentionSize: r.Size("a", 0) / 2}))
	readers := log.Readership{Subscriptions: []log.Subscription{jobReads}, Streams: []log.Stream{{Topics: []string{"raw", "a"}}}}
	r.OK(r.SetReadership(readers))
	r.SaveCheckpoint("pipeline/job", At(0, 1))
	keeps(r, "2 3 4")
	r.Equal(r.Backlog("raw").Error(), "topic a has reached its retention_size with events that pipeline job has yet to read")
	r.Equal(Must(r.Holders("a")), []status.Holder{{Role: status.Pipeline, Part: "job", Unread: 3}})

	r.SaveCheckpoint("pipeline/job", At(0, 3))
	r.OK(r.Backlog("raw"))
	keeps(r, "3 4")

	sendEach(r, "5 6 7")
	readers.Streams = []log.Stream{{Topics: []string{"raw", "a"}, Ahead: true}}
	r.OK(r.SetReadership(readers))
	r.OK(r.Backlog("raw"))
	keeps(r, "4 5 6 7")

	subscribe(r, jobReads)
	keeps(r, "6 7")
}
