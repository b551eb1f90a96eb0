package hub

import (
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/logtest"
	"github.com/weir/weir/internal/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is a hub whose clock and free space the test moves, and which sweeps only when told.
type rig struct {
	*Namespace
	t      *testing.T
	dir    string
	now    func() time.Time
	clock  atomic.Int64
	free   atomic.Int64
	queues []QueueConfig
}

func newRig(t *testing.T, topics ...log.TopicConfig) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	r.clock.Store(1_700_000_000e9)
	r.now = func() time.Time { return time.Unix(0, r.clock.Load()) }
	r.start(topics)
	return r
}

func (r *rig) start(topics []log.TopicConfig) {
	r.free.Store(1 << 40)
	r.restart()
	r.t.Cleanup(func() { r.ok(r.hub.Close()) })
	for _, c := range topics {
		r.ok(r.Declare(c))
	}
}

func (r *rig) restart() {
	if r.Namespace != nil {
		r.ok(r.hub.Close())
	}
	h := must(Open(r.dir, Options{Now: r.now, SweepEvery: -1, FreeSpace: func() (int64, error) { return r.free.Load(), nil }}))
	r.Namespace = must(h.Namespace("test"))
	r.ok(r.SetQueues(r.queues))
}

func (r *rig) pass(d time.Duration) { r.clock.Add(int64(d)) }

func (r *rig) sweep() { r.t.Helper(); r.ok(r.hub.Sweep()) }

func (r *rig) ok(err error) { r.t.Helper(); r.is(err, nil) }

func (r *rig) is(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// parse reads events written as "key=body" or "body", with spaces between.
func parse(text string) (events []event.Event) {
	for word := range strings.FieldsSeq(text) {
		e := event.Event{Partition: AnyPartition, Body: []byte(word)}
		if key, body, keyed := strings.Cut(word, "="); keyed {
			e.Key, e.Body = []byte(key), []byte(body)
		}
		events = append(events, e)
	}
	return events
}

func format(events []event.Event) string {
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

func (r *rig) send(topic, text string) log.Receipt { return must(r.Publish(topic, parse(text))) }

func readAll(l log.Log, topic string) (events []event.Event) {
	reader := l.Follow(must(log.Oldest(l, topic)), log.ReadOptions{})
	for chunk := must(reader.Next()); chunk != nil; chunk = must(reader.Next()) {
		events = must(chunk.Events(events))
	}
	return events
}

func (r *rig) holds(topic, want string) { r.t.Helper(); r.equal(format(readAll(r, topic)), want) }

func (r *rig) checkpoint(owner string, at ...log.Position) {
	must(r.Commit(log.Commit{Lease: must(r.Claim(owner)), Checkpoint: &log.Checkpoint{Positions: at}}).Wait())
}

func plain(name string, partitions int32) log.TopicConfig {
	return log.TopicConfig{Name: name, Partitions: partitions}
}

func TestContract(t *testing.T) {
	logtest.Run(t, func(t *testing.T, now func() time.Time) (log.Log, func() log.Log) {
		r := newRig(t)
		r.now = now
		restart := func() log.Log { r.restart(); return r.Namespace }
		return restart(), restart
	})
}

func TestNamespacesShareNothing(t *testing.T) {
	r := newRig(t, plain("a", 1))
	other := must(r.hub.Namespace("other"))
	r.ok(other.Declare(plain("a", 2)))
	r.send("a", "ours")
	r.equal(must(other.Publish("a", parse("theirs"))).Seq, uint64(1))
	r.ok(other.SetSetting("s", []byte("x")))
	r.restart()
	r.equal(r.hub.Namespaces(), []string{"other", "test"})
	r.holds("a", "ours")
	r.equal(format(readAll(must(r.hub.Namespace("other")), "a")), "theirs")
	r.equal(len(must(r.Settings(""))), 0)
}

func TestSettingsLast(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"revoked/a", "revoked/ab", "revoked/c", "units"} {
		r.ok(r.SetSetting(name, []byte(name)))
	}
	r.ok(r.SetSetting("revoked/c", nil))
	r.restart()
	r.equal(must(r.Settings("revoked/")), map[string][]byte{"revoked/a": []byte("revoked/a"), "revoked/ab": []byte("revoked/ab")})
	r.equal(must(r.Setting("units")), []byte("units"))
	r.equal(must(r.Setting("unit")), []byte(nil))
	r.equal(must(r.Setting("revoked/c")), []byte(nil))
}

func TestOutsidersNameTopicsInAnyCaseAndSeeNoneOfWeirsOwn(t *testing.T) {
	r := newRig(t, plain("Orders", 1), plain(log.InternalPrefix+"journal", 1))
	r.equal(must(r.Resolve("ORDERS")).Name, "Orders")
	r.is(errorOf(r.Resolve("__WEIR.journal")), log.ErrNoTopic)
	r.equal(len(r.Topics()), 1)
}

func TestARecreatedTopicInheritsNothing(t *testing.T) {
	r := newRig(t, plain("a", 2), plain("b", 1))
	old := must(r.Topic("a")).ID
	r.send("a", "1 2 3")
	r.checkpoint("pipeline/p", log.Position{Topic: "a", Offset: 2}, log.Position{Topic: "b"})
	r.ok(r.ResetGroup("g", "a", Latest()))
	r.ok(r.DeleteTopic("a"))
	r.is(errorOf(r.Publish("a", parse("x"))), log.ErrNoTopic)
	r.restart()
	r.ok(r.Declare(plain("a", 1)))
	r.equal(r.send("a", "new").Starts, []log.Position{{Topic: "a"}})
	r.sweep()
	r.holds("a", "new")
	r.equal(must(r.Checkpoint("pipeline/p")).Positions, []log.Position{{Topic: "b"}})
	r.is(errorOf(r.Group("g")), ErrNoGroup)
	r.equal(r.stored(r.key(kindBatch).u64(old)), 0)
}

func (r *rig) stored(prefix []byte) (keys int) {
	r.ok(r.hub.store.Scan(prefix, prefix, func(store.Item) (bool, error) { keys++; return true, nil }))
	return keys
}

func TestATimeFindsItsOffset(t *testing.T) {
	r := newRig(t, plain("a", 1))
	var arrivals []event.Time
	for i := range 20 {
		r.pass(time.Duration(i%3) * time.Second)
		arrived := r.send("a", strings.Repeat("x ", 1+i%4)).Arrived
		for range 1 + i%4 {
			arrivals = append(arrivals, arrived)
		}
	}
	for at := arrivals[0].Add(-time.Second); at < arrivals[len(arrivals)-1].Add(2*time.Second); at = at.Add(time.Second / 2) {
		want := 0
		for want < len(arrivals) && arrivals[want] < at {
			want++
		}
		r.equal(must(r.OffsetAt("a", 0, at)), int64(want))
	}
}

func TestDamageIsReportedWithItsPlace(t *testing.T) {
	for name, damage := range map[string]func(k key, stored []byte) store.Entry{
		"missing":        func(k key, _ []byte) store.Entry { return store.Delete(k) },
		"emptied":        func(k key, _ []byte) store.Entry { return store.SelfChecked(k, []byte{}) },
		"flipped header": func(k key, stored []byte) store.Entry { stored[9]++; return store.SelfChecked(k, stored) },
		"flipped body":   func(k key, stored []byte) store.Entry { stored[len(stored)-3]++; return store.SelfChecked(k, stored) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, plain("a", 1))
			for range 3 {
				r.send("a", "one two")
			}
			b := must(r.Read(log.Position{Topic: "a", Offset: 2}, 0)).Batches[0]
			r.ok(r.hub.store.Write(damage(must(r.findPartition("a", 0)).batchKey(b.LastOffset, b.Arrived), b.Marshal())))
			r.restart()
			chunk, err := log.NewReader(r, must(log.Oldest(r, "a")), log.ReadOptions{}).Next()
			if err == nil {
				_, err = chunk.Events(nil)
			}
			r.is(err, log.ErrCorrupt)
			r.equal(strings.Contains(err.Error(), `topic "a", partition 0, offsets 2 to 3`), true)
		})
	}
}

func TestAFullDiskRefusesEventsUntilThereIsRoom(t *testing.T) {
	r := newRig(t, log.TopicConfig{Name: "a", Partitions: 1, Retention: time.Hour})
	r.send("a", "1")
	r.free.Store(100 << 20)
	r.is(errorOf(r.Publish("a", parse("2"))), ErrDiskFull)
	r.is(r.hub.Err(), ErrDiskFull)
	r.holds("a", "1")
	r.ok(r.ResetGroup("g", "a", Latest()))
	r.pass(time.Hour)
	r.sweep()
	r.free.Store(1 << 30)
	r.equal(r.send("a", "3").Seq, uint64(2))
	r.holds("a", "3")
}

func TestAClosedHubSaysSo(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.is(errorOf(Open(r.dir, Options{})), ErrLocked)
	r.ok(r.hub.Close())
	r.is(errorOf(r.Publish("a", parse("x"))), ErrClosed)
	r.is(errorOf(r.Setting("x")), ErrClosed)
}
