package amqp_test

import (
	"fmt"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"

	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
)

func from(selector string, args ...any) *azure.ReceiverOptions {
	return &azure.ReceiverOptions{Filters: []azure.LinkFilter{azure.NewSelectorFilter("amqp.annotation.x-opt-" + fmt.Sprintf(selector, args...))}}
}

func level(n any) *azure.ReceiverOptions {
	return &azure.ReceiverOptions{Properties: map[string]any{"com.microsoft:epoch": n}}
}

func TestAReaderStartsWhereItsFilterSays(t *testing.T) {
	c := newRig(t).dial(nil)
	early := log.Millis(c.publish("0", "1").Arrived)
	c.until("the next millisecond", func() bool { return time.Now().UnixMilli() > early })
	late := log.Millis(c.publish("2").Arrived)
	starts := map[*azure.ReceiverOptions]string{
		nil: "0", from("offset > '-1'"): "0", from("offset >= '1'"): "1", from("offset > '1'"): "2", from("sequence-number>0"): "1",
		from("sequence-number > '2'"): "3", from("offset > '@latest'"): "3", from("offset >= '@latest'"): "3",
		from("enqueued-time >= '%d'", early): "0", from("enqueued-time > '%d'", early): "2", from("enqueued-time >= '%d'", late): "2",
	}
	receivers := map[*azure.Receiver]string{}
	for start, want := range starts {
		receivers[c.receiver(fmt.Sprintf("a/ConsumerGroups/g%d/Partitions/0", len(receivers)), start)] = want
	}
	c.publish("3")
	for receiver, want := range receivers {
		c.equal(c.nextBody(receiver), want)
	}

	c.refused(c.refusal(firstOfA, from("offset > '4'")), "argument-out-of-range", "0 up to 4")
	c.refused(c.refusal(firstOfA, from("offset < '4'")), "argument-error", "is not like")
	c.refused(c.refusal("a/ConsumerGroups/g/Partitions/01", nil), "argument-out-of-range")
	c.refused(c.refusal("wide", nil), "amqp:not-found", "TOPIC/ConsumerGroups")
}

func TestAnOwnerLevelTakesThePartitionFromThoseNoHigher(t *testing.T) {
	c := newRig(t).dial(nil)
	const stolen = "amqp:link:stolen"
	first, second := c.receiver(firstOfA, nil), c.receiver("A/consumergroups/$default/partitions/0", nil)
	c.refused(c.refusal(firstOfA, nil), "amqp:resource-limit-exceeded", "max_readers")
	c.ok(second.Close(c.ctx))
	second = c.receiver(firstOfA, nil)

	owner := c.receiver(firstOfA, level(int64(1)))
	c.refused(errorOf(first.Receive(c.ctx, nil)), stolen)
	c.refused(errorOf(second.Receive(c.ctx, nil)), stolen)
	c.refused(c.refusal(firstOfA, nil), stolen)
	c.refused(c.refusal(firstOfA, level(int64(0))), stolen)
	c.refused(c.refusal(firstOfA, level("high")), "argument-error")

	equal := c.receiver(firstOfA, level(int32(1)))
	c.refused(errorOf(owner.Receive(c.ctx, nil)), stolen)
	c.publish("x")
	c.equal(c.nextBody(equal), "x")
	c.ok(c.conn.Close())
	c.until("the place is free", func() bool { return len(must(c.Groups.Status("$default")).Members) == 0 })
	c.equal(c.nextBody(c.dial(nil).receiver(firstOfA, nil)), "x")
}

func TestCreditBoundsAReaderAndItsLagIsListed(t *testing.T) {
	c := newRig(t).dial(nil)
	c.publish("0", "1", "2", "3", "4")
	reader := c.receiver(firstOfA, &azure.ReceiverOptions{
		Credit: -1, Properties: map[string]any{"com.microsoft:receiver-name": "billing-1"},
		DesiredCapabilities: []string{"other", "com.microsoft:enable-receiver-runtime-metric"},
	})
	c.ok(reader.IssueCredit(2))
	notes := c.next(reader).DeliveryAnnotations
	c.equal([]any{notes["last_enqueued_sequence_number"], notes["last_enqueued_offset"], len(notes)}, []any{int64(4), "4", 4})
	c.equal(c.nextBody(reader), "1")
	c.until("the lag is 3", func() bool { return must(c.Groups.Status("$default")).Lag == 3 })
	c.equal(must(c.Groups.Status("$default")).Members[0].Client, "billing-1")

	c.ok(reader.IssueCredit(10))
	c.equal(c.nextBody(reader)+c.nextBody(reader)+c.nextBody(reader), "234")
	c.ok(reader.DrainCredit(c.ctx, nil))
	c.publish("5")
	c.ok(reader.IssueCredit(1))
	c.equal(c.nextBody(reader), "5")
}

func TestReadersOfOneSessionGetEverythingInOrder(t *testing.T) {
	c := newRig(t).dial(&azure.ConnOptions{MaxFrameSize: 512})
	bodies := make([]string, 6000) // more frames than the session's window
	for i := range bodies {
		bodies[i] = fmt.Sprintf("%600d", i)
	}
	options := &azure.ReceiverOptions{Credit: 300}
	readers := []*azure.Receiver{c.receiver(firstOfA, options), c.receiver(firstOfA, options)}
	c.publish(bodies...)
	for _, body := range bodies {
		for _, reader := range readers {
			c.equal(c.nextBody(reader), body)
		}
	}
}

func TestDeletingATopicDetachesItsReaders(t *testing.T) {
	c := newRig(t).dial(nil)
	reader := c.receiver("wide/ConsumerGroups/g/Partitions/0", nil)
	c.ok(c.DeleteTopic("wide"))
	c.refused(errorOf(reader.Receive(c.ctx, nil)), "amqp:not-found")
}

func TestManagementDescribesTopicsAndPartitions(t *testing.T) {
	began := time.Now().Truncate(time.Millisecond)
	c := newRig(t).dial(nil)
	read := func(kind, name, partition string) *azure.Message {
		return c.ask(name+"/$management", "", map[string]any{"operation": "READ", "type": "com.microsoft:" + kind, "name": name, "partition": partition})
	}
	topic := read("eventhub", "WIDE", "").Value.(map[string]any)
	c.equal([]any{topic["name"], topic["partition_ids"], topic["created_at"].(time.Time).Before(began)}, []any{"wide", []string{"0", "1", "2"}, false})

	span := func() []any {
		p := read("partition", "a", "0").Value.(map[string]any)
		return []any{p["begin_sequence_number"], p["last_enqueued_sequence_number"], p["is_partition_empty"], p["last_enqueued_time_utc"].(time.Time).UnixMilli()}
	}
	c.equal(span(), []any{int64(-1), int64(-1), true, int64(0)})
	arrived := log.Millis(c.publish("0", "1").Arrived)
	c.equal(span(), []any{int64(0), int64(1), false, arrived})

	c.equal([]any{status(read("eventhub", "none", "")), status(read("partition", "a", "1")), status(read("other", "a", ""))}, []any{int32(404), int32(400), int32(400)})
	c.equal(status(c.ask("$management", "", map[string]any{"operation": "DELETE"})), int32(501))
	c.refused(c.send("$management", text("")), "amqp:precondition-failed")
}

func (r *rig) jobs() queue.Status { return must(r.Queues.Get("jobs")).Status() }

func TestAQueueTakesAcceptReleaseAndReject(t *testing.T) {
	c := newRig(t).dial(nil)
	c.ok(c.send("a", text("good"), text("bad"), text("hard")))
	worker := c.receiver("jobs", &azure.ReceiverOptions{SettlementMode: azure.ReceiverSettleModeSecond.Ptr()})
	c.ok(worker.AcceptMessage(c.ctx, c.next(worker)))
	c.ok(worker.RejectMessage(c.ctx, c.next(worker), &azure.Error{Condition: "app:bad", Description: "no such customer"}))
	for attempt := range uint32(3) {
		m := c.next(worker)
		c.equal([]any{string(m.GetData()), m.Header.DeliveryCount}, []any{"hard", attempt})
		if attempt == 0 {
			c.ok(worker.ModifyMessage(c.ctx, m, &azure.ModifyMessageOptions{DeliveryFailed: true}))
		} else {
			c.ok(worker.ReleaseMessage(c.ctx, m))
		}
	}
	c.equal(c.jobs().Counts, queue.Counts{Delivered: 5, Acked: 1, Failed: 2})
	failed := c.stored("jobs.failed")
	c.equal(string(failed[0].Body)+" "+string(failed[1].Body), "bad hard")
	c.refused(fmt.Errorf("%s", failed[0].Headers[0].Value), "no such customer")
	c.refused(c.refusal("jobs", from("offset > '1'")), "amqp:not-implemented")
}

func TestWhatAWorkerLeavesUnsettledGoesToTheNextAtOnce(t *testing.T) {
	r := newRig(t, func(r *rig) { r.lock = time.Hour })
	r.publish("done", "left")
	c := r.dial(nil)
	worker := c.receiver("jobs", &azure.ReceiverOptions{Credit: 2})
	done := c.next(worker)
	c.next(worker)
	c.ok(worker.AcceptMessage(c.ctx, done))
	c.ok(c.conn.Close())

	careless := r.dial(nil).receiver("jobs", &azure.ReceiverOptions{RequestedSenderSettleMode: azure.SenderSettleModeSettled.Ptr()})
	r.equal(r.nextBody(careless), "left")
	r.ok(careless.Close(r.ctx))
	r.equal(r.jobs().Counts, queue.Counts{Delivered: 3, Acked: 2})
}

func TestAnOutcomeAfterTheLockHasRunOutIsRefused(t *testing.T) {
	c := newRig(t, func(r *rig) { r.lock = time.Millisecond }).dial(nil)
	c.publish("slow")
	worker := c.receiver("jobs", &azure.ReceiverOptions{SettlementMode: azure.ReceiverSettleModeSecond.Ptr()})
	m := c.next(worker)
	c.until("the lock runs out", func() bool { return c.jobs().Locked == 0 })
	c.refused(worker.AcceptMessage(c.ctx, m), "message-lock-lost")
}
