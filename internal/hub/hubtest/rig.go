// Package hubtest is the rig that the tests of package hub, and of the packages beside it, share.
package hubtest

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Must panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Rig is a hub whose clock and free space the test moves, and which sweeps only when told.
type Rig struct {
	*hub.Namespace
	Hub          *hub.Hub
	Groups       *group.Coordinator
	Queues       *queue.Set
	Transactions *txn.Coordinator

	T            *testing.T
	Dir          string
	Now          func() time.Time
	Free         atomic.Int64   // bytes on the disk
	QueueConfigs []queue.Config // what Restart configures

	clock atomic.Int64
}

// NewRig starts a rig with some topics, in the namespace "test".
func NewRig(t *testing.T, topics ...log.TopicConfig) *Rig {
	r := &Rig{T: t, Dir: t.TempDir()}
	r.clock.Store(1_700_000_000e9)
	r.Now = func() time.Time { return time.Unix(0, r.clock.Load()) }
	r.Start(topics)
	return r
}

// Restart closes the hub if it is open, and opens it.
func (r *Rig) Restart() {
	if r.Hub != nil {
		r.OK(r.Hub.Close())
	}
	freeSpace := func() (int64, error) { return r.Free.Load(), nil }
	r.Hub = Must(broker.Open(r.Dir, hub.Options{Now: r.Now, SweepEvery: -1, FreeSpace: freeSpace}))
	b := broker.Of(Must(r.Hub.Namespace("test")))
	r.Namespace, r.Groups, r.Queues, r.Transactions = b.Log, b.Groups, b.Queues, b.Transactions
	r.OK(r.Queues.Configure(r.QueueConfigs))
}

// Start opens the hub of a rig that has its T, Dir and Now.
func (r *Rig) Start(topics []log.TopicConfig) {
	r.Free.Store(1 << 40)
	r.Restart()
	r.T.Cleanup(func() { r.OK(r.Hub.Close()) })
	for _, c := range topics {
		r.OK(r.Declare(c))
	}
}

// Pass moves the clock on.
func (r *Rig) Pass(d time.Duration) { r.clock.Add(int64(d)) }

// Sweep sweeps, and demands that it succeeds.
func (r *Rig) Sweep() { r.T.Helper(); r.OK(r.Hub.Sweep()) }

// OK demands that there is no error.
func (r *Rig) OK(err error) { r.T.Helper(); r.Is(err, nil) }

// Is demands an error of some kind.
func (r *Rig) Is(err, want error) {
	r.T.Helper()
	if !errors.Is(err, want) {
		r.T.Fatalf("got the error %v, want %v", err, want)
	}
}

// Equal demands deep equality.
func (r *Rig) Equal(got, want any) {
	r.T.Helper()
	if !reflect.DeepEqual(got, want) {
		r.T.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

// ErrorOf drops a result and keeps its error.
func ErrorOf[T any](_ T, err error) error { return err }

// Parse reads events written as "key=body" or "body", with spaces between.
func Parse(text string) (events []event.Event) {
	for word := range strings.FieldsSeq(text) {
		e := event.Event{Partition: hub.AnyPartition, Body: []byte(word)}
		if key, body, keyed := strings.Cut(word, "="); keyed {
			e.Key, e.Body = []byte(key), []byte(body)
		}
		events = append(events, e)
	}
	return events
}

// Format is the reverse of Parse.
func Format(events []event.Event) string {
	var words []string
	for _, e := range events {
		if e.Key != nil {
			words = append(words, string(e.Key)+"="+string(e.Body))
		} else {
			words = append(words, string(e.Body))
		}
	}
	return strings.Join(words, " ")
}

// Send publishes what Parse reads from text.
func (r *Rig) Send(topic, text string) log.Receipt { return Must(r.Publish(topic, Parse(text))) }

// ReadAll gives the events of a topic in arrival order.
func ReadAll(l log.Log, topic string) (events []event.Event) {
	reader := l.Follow(Must(log.Oldest(l, topic)), log.ReadOptions{})
	for chunk := Must(reader.Next()); chunk != nil; chunk = Must(reader.Next()) {
		events = Must(chunk.Events(events))
	}
	return events
}

// Holds demands that a topic's events are those of want.
func (r *Rig) Holds(topic, want string) { r.T.Helper(); r.Equal(Format(ReadAll(r, topic)), want) }

// SaveCheckpoint stores an owner's positions.
func (r *Rig) SaveCheckpoint(owner string, at ...log.Position) {
	Must(r.Commit(log.Commit{Lease: Must(r.Claim(owner)), Checkpoint: &log.Checkpoint{Positions: at}}).Wait())
}

// Plain is a topic with default settings.
func Plain(name string, partitions int32) log.TopicConfig {
	return log.TopicConfig{Name: name, Partitions: partitions}
}

// CountKeys counts the stored keys that have a prefix.
func (r *Rig) CountKeys(prefix []byte) (keys int) {
	r.OK(r.Env().Store.Scan(prefix, prefix, func(store.Item) (bool, error) { keys++; return true, nil }))
	return keys
}

// At is a position in the topic "a".
func At(partition int32, offset int64) log.Position {
	return log.Position{Topic: "a", Partition: partition, Offset: offset}
}

// Join adds a member to the group "g".
func (r *Rig) Join(topics ...string) group.Assignment {
	return Must(r.Groups.Join("g", group.JoinRequest{Topics: topics}))
}

// Beat sends a member's heartbeat.
func (r *Rig) Beat(a group.Assignment) group.Assignment {
	return Must(r.Groups.Heartbeat("g", a.Member))
}

// SetQueue configures the queue "q" on the topic "a".
func (r *Rig) SetQueue(c queue.Config) {
	c.Name, c.From = "q", "a"
	r.QueueConfigs = []queue.Config{c}
	r.OK(r.Queues.Configure(r.QueueConfigs))
}

// Queue gives the queue "q".
func (r *Rig) Queue() *queue.Queue { return Must(r.Queues.Get("q")) }

// Receives checks what a receive gives, and returns the receipts.
func (r *Rig) Receives(limit int, want string) (receipts []string) {
	r.T.Helper()
	var events []event.Event
	for _, d := range Must(r.Queue().Receive(r.T.Context(), limit, 0)) {
		events, receipts = append(events, d.Event), append(receipts, d.Receipt)
	}
	r.Equal(Format(events), want)
	return receipts
}

// Ack settles events, and demands that their locks held.
func (r *Rig) Ack(receipts ...string) {
	r.T.Helper()
	r.Equal(len(Must(r.Queue().Ack(receipts))), 0)
}

// Nack gives events back, and demands that their locks held.
func (r *Rig) Nack(delay time.Duration, receipts ...string) {
	r.T.Helper()
	r.Equal(len(Must(r.Queue().Nack(receipts, delay, "no luck"))), 0)
}

// BackUp gives a backup of a namespace, or of all.
func (r *Rig) BackUp(namespace string) []byte {
	var out bytes.Buffer
	Must(r.Hub.Backup(r.T.Context(), namespace, &out))
	return out.Bytes()
}

// Restore puts the rig on a new store that holds the backups.
func (r *Rig) Restore(backups ...[]byte) {
	r.Dir = r.T.TempDir()
	h := Must(broker.Open(r.Dir, hub.Options{Now: r.Now, SweepEvery: -1}))
	for _, b := range backups {
		Must(h.Restore(r.T.Context(), bytes.NewReader(b)))
	}
	r.OK(h.Close())
	r.Restart()
}

// Anyone grants every right.
func Anyone(string, int32) bool { return true }

// Transact writes to the topic "a" in a transaction, and leaves it open.
func (r *Rig) Transact(name, text string) txn.Client {
	who := txn.Client{Name: name, Producer: log.Producer{ID: log.NoProducer}, MaySend: Anyone, MayRead: Anyone}
	who.Producer = Must(r.Transactions.InitProducer(who, time.Minute))
	r.OK(r.Transactions.AddPartitions(who, []log.Position{At(0, 0)}))
	draft := log.NewDraft("")
	for _, e := range Parse(text) {
		draft.Topic("a").Add(0, &e)
	}
	sealed := draft.Seal()
	sealed.Batches()[0].Role, sealed.Batches()[0].ProducerID = log.InTransaction, who.ID
	Must(r.Transactions.Produce([]log.Produced{{Events: sealed, Producer: who.Producer, Transactional: true}})[0].Wait())
	return who
}

// BodyEvents gives events for partition 0.
func BodyEvents(bodies ...string) (events []event.Event) {
	for _, body := range bodies {
		events = append(events, event.Event{Body: []byte(body)})
	}
	return events
}
