package hub

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

func TestAnEventGoesByPartitionThenKeyThenTurn(t *testing.T) {
	r := newRig(t, plain("a", 4))
	r.SetKey("a", func(e *event.Event) []byte {
		if string(e.Body) == "found" {
			return []byte("foobar")
		}
		return nil
	})
	events := parse("found abc=found found x x x")
	events[0].Partition = 3
	must(r.Publish("a", events))
	must(r.PublishWith("a", parse("y y"), PublishOptions{Together: true}))
	var got []string
	for _, e := range readAll(r, "a") {
		got = append(got, fmt.Sprint(e.Partition, string(e.Key)))
	}
	r.equal(strings.Join(got, " "), "3 3abc 2foobar 0 1 2 3 3")
	r.equal(events[2].Key, []byte(nil))
}

func TestAPublicationIsAllOrNothing(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, MaxSize: 4})
	r.is(errorOf(r.Publish("a", parse("fits k=long"))), ErrTooLarge)
	r.is(errorOf(r.Publish("a", append(parse("fits"), event.Event{Partition: 1}))), log.ErrNoPartition)
	r.holds("a", "")
}

func TestSmallPublicationsAreJoinedAndEachLearnsItsPlace(t *testing.T) {
	const publishers = 40
	r := newRig(t, plain("a", 2))
	topic := must(r.findTopic("a"))
	topic.joiner.turn.Lock() // as if a commit were under way
	receipts := make([]log.Receipt, publishers)
	var wg sync.WaitGroup
	for i := range receipts {
		wg.Go(func() { receipts[i] = r.send("a", fmt.Sprint(i, i, i)) })
	}
	for joined := 0; joined < publishers; runtime.Gosched() {
		topic.joiner.mu.Lock()
		if topic.joiner.open != nil {
			joined = len(topic.joiner.open.members)
		}
		topic.joiner.mu.Unlock()
	}
	topic.joiner.turn.Unlock()
	wg.Wait()

	r.equal(r.stored(r.key(kindBatch)), 2)
	events := readAll(r, "a")
	for i, receipt := range receipts {
		own := events[receipt.Seq-1:][:3]
		r.equal(format(own), fmt.Sprint(i, i, i))
		r.equal(receipt.Starts[0], log.Position{Topic: "a", Partition: own[0].Partition, Offset: own[0].Offset})
	}
}

func TestAnIdempotencyKeyStoresOnce(t *testing.T) {
	r := newRig(t, plain("a", 2), plain("b", 1))
	publish := func(topic, text string) (Published, error) {
		return r.PublishWith(topic, parse(text), PublishOptions{IdempotencyKey: "once"})
	}
	var (
		wg    sync.WaitGroup
		first atomic.Pointer[Published]
	)
	for range 16 {
		wg.Go(func() {
			if p := must(publish("a", "1 2 3")); !p.Duplicate {
				first.Store(&p)
			}
		})
	}
	wg.Wait()
	r.restart()
	r.pass(IdempotencyWindow - 1)
	r.sweep()
	r.equal(must(publish("a", "1 2 3")), Published{Receipt: first.Load().Receipt, Duplicate: true})
	r.is(errorOf(publish("a", "1 23")), ErrConflict)
	r.holds("a", "1 2 3")
	r.equal(must(publish("b", "1 2 3")).Duplicate, false)

	r.pass(1)
	r.sweep()
	r.equal(r.stored(r.key(kindReceipt))+r.stored(r.key(kindReceiptAge)), 2) // those of b
	r.equal(must(publish("a", "4")).Duplicate, false)
}

func TestTheOldestIdempotencyKeysMakeRoom(t *testing.T) {
	r := newRig(t, plain("a", 1))
	duplicate := func(key string) bool {
		return must(r.PublishWith("a", parse("x"), PublishOptions{IdempotencyKey: key})).Duplicate
	}
	duplicate("old")
	duplicate("newer")
	r.receipts.next.Add(MaxIdempotencyKeys - 1)
	r.sweep()
	r.equal([]bool{duplicate("newer"), duplicate("old")}, []bool{true, false})
}

func TestACommitBeyondTheStoresLimitIsRefusedWhole(t *testing.T) {
	r := newRig(t, plain("a", 1))
	d := log.NewDraft("")
	d.Topic("a").Add(0, &event.Event{})
	c := log.Commit{Events: d.Seal()}
	for i := range uint64(store.MaxWeight / store.EntryWeight) {
		c.Put = append(c.Put, log.Blob{ID: log.BlobID{Number: i}})
	}
	r.is(errorOf(r.Commit(c).Wait()), ErrTooLarge)
	r.equal(r.send("a", "next").Seq, uint64(1))
}

func BenchmarkPublishSingleEvents(b *testing.B) {
	h := must(Open(b.TempDir(), Options{}))
	defer h.Close()
	n := must(h.Namespace("bench"))
	if err := n.Declare(plain("a", 4)); err != nil {
		b.Fatal(err)
	}
	events := parse(strings.Repeat("x", 200))
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			must(n.Publish("a", events))
		}
	})
}
