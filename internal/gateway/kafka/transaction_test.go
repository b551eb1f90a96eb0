package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

func (r *rig) begin(id, words string, options ...kgo.Opt) *kgo.Client {
	c := r.client(append(options, kgo.TransactionalID(id), kgo.TransactionTimeout(time.Minute))...)
	r.again(c, words)
	return c
}

func (r *rig) again(c *kgo.Client, words string) {
	r.ok(c.BeginTransaction())
	r.ok(r.send(c, words))
}

func (r *rig) committedReader(topic string) *kgo.Client {
	return r.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func TestNobodySeesOpenOrAbortedEvents(t *testing.T) {
	r := newRig(t)
	must(r.Publish("a", []event.Event{{Body: []byte("before")}}))
	slow, doomed := r.begin("slow", "s1"), r.begin("doomed", "d1 d2")
	must(r.Publish("wide", []event.Event{{Body: []byte("elsewhere")}}))
	r.ok(doomed.EndTransaction(r.ctx, kgo.TryAbort))
	r.again(doomed, "saved")
	r.ok(doomed.EndTransaction(r.ctx, kgo.TryCommit))
	r.again(doomed, "d3")
	r.ok(doomed.EndTransaction(r.ctx, kgo.TryAbort))
	r.restart()

	// Events of other topics wait too, so that a live reader and a later one see the same order.
	live := r.reader("a", "wide")
	r.yields(live, "before")
	r.equal(live.Horizon(), uint64(2))
	r.receives(r.client(kgo.ConsumeTopics("a")), "before s1 d1 d2 saved d3")
	r.equal(must(kadm.NewClient(r.client()).ListCommittedOffsets(r.ctx, "a"))["a"][0].Offset, int64(1))

	changed, unwatch := r.Watch("a")
	defer unwatch()
	r.ok(slow.EndTransaction(r.ctx, kgo.TryCommit))
	<-changed
	r.yields(live, "s1 elsewhere saved")
	r.equal(live.Positions()[:1], must(log.Newest(r.Namespace, "a")))
	r.equal(live.Horizon(), r.Head())
	r.yields(r.reader("a", "wide"), "before s1 elsewhere saved")
	r.ok(r.send(r.client(), "after"))
	r.receives(r.committedReader("a"), "before s1 saved after")
}

func TestANewProducerOrATimeoutFencesTheOld(t *testing.T) {
	r := newRig(t)
	old := r.begin("job", "old")
	current := r.begin("job", "new")
	r.is(r.send(old, "zombie"), kerr.InvalidProducerEpoch)
	r.ok(current.EndTransaction(r.ctx, kgo.TryCommit))
	r.again(current, "late")
	r.restart()
	r.pass(time.Minute)
	r.is(current.EndTransaction(r.ctx, kgo.TryCommit), kerr.ProducerFenced)
	r.ok(r.send(r.client(), "plain"))
	r.yields(r.reader("a"), "new plain")
}

func TestOffsetsMoveWithTheirTransaction(t *testing.T) {
	r := newRig(t)
	p := ask[*kmsg.InitProducerIDResponse](r.dial(), &kmsg.InitProducerIDRequest{TransactionalID: new("tx"), TransactionTimeoutMillis: 60_000})
	offer := func(offset int64) {
		w := r.dial()
		r.code(ask[*kmsg.AddOffsetsToTxnResponse](w, &kmsg.AddOffsetsToTxnRequest{TransactionalID: "tx", ProducerID: p.ProducerID, Group: "g"}).ErrorCode, nil)
		r.code(ask[*kmsg.TxnOffsetCommitResponse](w, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: "tx", ProducerID: p.ProducerID, Group: "g",
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "a", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new("note")}}}},
		}).Topics[0].Partitions[0].ErrorCode, nil)
	}
	end := func(commit bool) int16 {
		return ask[*kmsg.EndTxnResponse](r.dial(), &kmsg.EndTxnRequest{TransactionalID: "tx", ProducerID: p.ProducerID, Commit: commit}).ErrorCode
	}
	stored := func() kmsg.OffsetFetchResponseTopicPartition {
		return ask[*kmsg.OffsetFetchResponse](r.dial(), &kmsg.OffsetFetchRequest{Version: 7, Group: "g", RequireStable: true}).Topics[0].Partitions[0]
	}
	r.code(end(true), kerr.InvalidTxnState)
	offer(5)
	r.code(r.dial().produce(batch("unlisted", from(p.ProducerID, 0, 0), func(b *kmsg.RecordBatch) { b.Attributes = 0x10 })).ErrorCode, kerr.InvalidTxnState)
	r.restart()
	r.code(stored().ErrorCode, kerr.UnstableOffsetCommit)
	r.code(end(true), nil)
	r.code(end(true), nil)
	r.code(end(false), kerr.InvalidTxnState)
	offer(9)
	r.code(end(false), nil)
	for range 2 {
		r.equal([]any{stored().ErrorCode, stored().Offset, *stored().Metadata}, []any{int16(0), int64(5), "note"})
		r.restart()
	}
}

func TestCompactionHeedsTransactions(t *testing.T) {
	r := newRig(t)
	must(kadm.NewClient(r.client()).CreateTopic(r.ctx, 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "table"))
	c := r.begin("job", "k=1 j=2 k=3", kgo.DefaultProduceTopic("table"))
	r.ok(c.EndTransaction(r.ctx, kgo.TryCommit))
	r.again(c, "k=aborted")
	r.ok(c.EndTransaction(r.ctx, kgo.TryAbort))
	r.again(c, "j=open")
	r.pass(0)
	r.yields(r.reader("table"), "2 3")
	r.ok(c.EndTransaction(r.ctx, kgo.TryAbort))
	r.pass(2 * time.Hour)
	r.pass(2 * time.Hour)
	r.equal(len(must(r.ReadStored(log.Position{Topic: "table", Offset: 3}, 1<<20, 0)).Batches), 0)

	consumer := r.committedReader("table")
	r.receives(consumer, "2 3")
	r.again(c, "k=4")
	r.ok(c.EndTransaction(r.ctx, kgo.TryCommit))
	r.receives(consumer, "4")
	r.is(r.send(r.client(kgo.DefaultProduceTopic("table")), "keyless"), kerr.InvalidRecord)
}

func TestATransactionOutlivesOneOfItsTopics(t *testing.T) {
	r := newRig(t)
	c := r.begin("job", "kept")
	r.ok(c.ProduceSync(r.ctx, &kgo.Record{Topic: "wide"}).FirstErr())
	r.ok(r.DeleteTopic("wide"))
	r.ok(r.Declare(log.TopicConfig{Name: "wide", Partitions: 3}))
	r.ok(c.EndTransaction(r.ctx, kgo.TryCommit))
	r.yields(r.reader("a", "wide"), "kept")
}
