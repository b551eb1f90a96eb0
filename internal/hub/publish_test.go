package hub_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

func TestAnEventGoesByPartitionThenKeyThenTurn(t *testing.T) {
	r := NewRig(t, Plain("a", 4))
	r.SetKey("a", func(e *event.Event) []byte {
		if string(e.Body) == "found" {
			return []byte("foobar")
		}
		return nil
	})
	events := Parse("found abc=found found x x x")
	events[0].Partition = 3
	Must(r.Publish("a", events))
	Must(r.PublishWith("a", Parse("y y"), hub.PublishOptions{Together: true}))
	var got []string
	for _, e := range ReadAll(r, "a") {
		got = append(got, fmt.Sprint(e.Partition, string(e.Key)))
	}
	r.Equal(strings.Join(got, " "), "3 3abc 2foobar 0 1 2 3 3")
	r.Equal(events[2].Key, []byte(nil))
}

func TestAPublicationIsAllOrNothing(t *testing.T) {
	r := NewRig(t, log.TopicConfig{Name: "a", Partitions: 1, MaxSize: 4})
	r.Is(ErrorOf(r.Publish("a", Parse("fits k=long"))), hub.ErrTooLarge)
	r.Is(ErrorOf(r.Publish("a", append(Parse("fits"), event.Event{Partition: 1}))), log.ErrNoPartition)
	r.Holds("a", "")
}

func TestSmallPublicationsAreJoinedAndEachLearnsItsPlace(t *testing.T) {
	const publishers = 40
	r := NewRig(t, Plain("a", 2))
	topic := Must(r.FindTopic("a"))
	resume := topic.PauseCommits() // as if a commit were under way
	receipts := make([]log.Receipt, publishers)
	var wg sync.WaitGroup
	for i := range receipts {
		wg.Go(func() { receipts[i] = r.Send("a", fmt.Sprint(i, i, i)) })
	}
	for joined := 0; joined < publishers; runtime.Gosched() {
		joined = topic.WaitingPublications()
	}
	resume()
	wg.Wait()

	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindBatch)), 2)
	events := ReadAll(r, "a")
	for i, receipt := range receipts {
		own := events[receipt.Seq-1:][:3]
		r.Equal(Format(own), fmt.Sprint(i, i, i))
		r.Equal(receipt.Starts[0], log.Position{Topic: "a", Partition: own[0].Partition, Offset: own[0].Offset})
	}
}

func TestAnIdempotencyKeyStoresOnce(t *testing.T) {
	r := NewRig(t, Plain("a", 2), Plain("b", 1))
	publish := func(topic, text string) (hub.Published, error) {
		return r.PublishWith(topic, Parse(text), hub.PublishOptions{IdempotencyKey: "once"})
	}
	var (
		wg    sync.WaitGroup
		first atomic.Pointer[hub.Published]
	)
	for range 16 {
		wg.Go(func() {
			if p := Must(publish("a", "1 2 3")); !p.Duplicate {
				first.Store(&p)
			}
		})
	}
	wg.Wait()
	r.Restart()
	r.Pass(hub.IdempotencyWindow - 1)
	r.Sweep()
	r.Equal(Must(publish("a", "1 2 3")), hub.Published{Receipt: first.Load().Receipt, Duplicate: true})
	r.Is(ErrorOf(publish("a", "1 23")), hub.ErrConflict)
	r.Holds("a", "1 2 3")
	r.Equal(Must(publish("b", "1 2 3")).Duplicate, false)

	r.Pass(1)
	r.Sweep()
	r.Equal(r.CountKeys(r.Env().Keys.Key(layout.KindReceipt))+r.CountKeys(r.Env().Keys.Key(layout.KindReceiptAge)), 2) // those of b
	r.Equal(Must(publish("a", "4")).Duplicate, false)
}

func TestTheOldestIdempotencyKeysMakeRoom(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	duplicate := func(key string) bool {
		return Must(r.PublishWith("a", Parse("x"), hub.PublishOptions{IdempotencyKey: key})).Duplicate
	}
	duplicate("old")
	duplicate("newer")
	r.SkipReceipts(hub.MaxIdempotencyKeys - 1)
	r.Sweep()
	r.Equal([]bool{duplicate("newer"), duplicate("old")}, []bool{true, false})
}

func TestACommitBeyondTheStoresLimitIsRefusedWhole(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	d := log.NewDraft("")
	d.Topic("a").Add(0, &event.Event{})
	c := log.Commit{Events: d.Seal()}
	for i := range uint64(store.MaxWeight / store.EntryWeight) {
		c.Put = append(c.Put, log.Blob{ID: log.BlobID{Number: i}})
	}
	r.Is(ErrorOf(r.Commit(c).Wait()), hub.ErrTooLarge)
	r.Equal(r.Send("a", "next").Seq, uint64(1))
}

func BenchmarkPublishSingleEvents(b *testing.B) {
	h := Must(broker.Open(b.TempDir(), hub.Options{}))
	defer h.Close()
	n := Must(h.Namespace("bench"))
	if err := n.Declare(Plain("a", 4)); err != nil {
		b.Fatal(err)
	}
	events := Parse(strings.Repeat("x", 200))
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			Must(n.Publish("a", events))
		}
	})
}
