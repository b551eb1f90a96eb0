package kafkalog_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/kafkalog"
	"github.com/weir/weir/internal/kafkalog/kafkatest"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/memlog"
)

const changelog = log.InternalPrefix + "state.job"

type rig struct {
	*testing.T
	*kafkatest.Broker
	prefix string
	logged lines
}

type lines struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *lines) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

func (l *lines) count(part string) int {
	l.Lock()
	defer l.Unlock()
	return strings.Count(l.text.String(), part)
}

// newRig uses the brokers at $WEIR_TEST_KAFKA, if that is set, in place of a hub.
func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{T: t, Broker: kafkatest.Start(t), prefix: fmt.Sprintf("t%d-", time.Now().UnixNano())}
}

func (r *rig) open(changes ...func(*kafkalog.Options)) *kafkalog.Log {
	r.Helper()
	l := r.Open(append(changes, func(o *kafkalog.Options) {
		o.Prefix, o.Logger = r.prefix, slog.New(slog.NewTextHandler(&r.logged, nil))
		if address := os.Getenv("WEIR_TEST_KAFKA"); address != "" {
			o.Client = []kgo.Opt{kgo.SeedBrokers(address)}
		}
	})...)
	r.is(l.DeclareAll(log.TopicConfig{Name: "a", Partitions: 2}, log.TopicConfig{Name: changelog, Partitions: 2, Compact: true}), nil)
	return l
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func (r *rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got the error %v, want %v", err, want)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("waited in vain until " + what)
		}
	}
}

func sealed(writer string, partition int32, bodies ...string) *log.Sealed {
	draft := log.NewDraft(writer)
	for _, body := range bodies {
		draft.Topic("a").Add(partition, &event.Event{Body: []byte(body)})
	}
	return draft.Seal()
}

func drain(f log.Follower) (events []event.Event) {
	for chunk := must(f.Next()); chunk != nil; chunk = must(f.Next()) {
		events = must(chunk.Events(events))
	}
	return events
}

func readAll(l log.Log, writer string) []event.Event {
	return drain(l.Follow(must(log.Oldest(l, "a")), log.ReadOptions{Until: l.Head(), Writer: writer}))
}

func bodies(events []event.Event) string {
	var all []string
	for _, e := range events {
		all = append(all, string(e.Body))
	}
	return strings.Join(all, " ")
}

func TestAnEventKeepsItsPartsAndItsExactTime(t *testing.T) {
	r := newRig(t)
	l, draft := r.open(), log.NewDraft("pipeline/p")
	sent := event.Event{Key: []byte("k"), Body: []byte("old"), Headers: []event.Header{{Name: "h", Value: []byte("v")}}, Time: -1234567891, HasTime: true}
	draft.Topic("a").Add(1, &sent)
	receipt := must(l.Commit(log.Commit{Events: draft.Seal()}).Wait())
	r.equal(receipt.Starts, []log.Position{{Topic: "a", Partition: 1}})
	must(l.Commit(log.Commit{Events: sealed("source/s", 1, "new")}).Wait())

	got := readAll(r.open(), "")
	r.equal(bodies(got), "old new")
	sent.Topic, sent.Partition, sent.Arrived = "a", 1, got[0].Arrived
	r.equal(got[0], sent)
	r.equal([]any{got[1].HasTime, got[1].Time, len(got[1].Headers)}, []any{false, got[1].Arrived, 0})
	r.equal(time.Since(sent.Arrived.UTC()) < time.Hour, true)
	r.equal(bodies(readAll(l, "pipeline/p")), "old")
}

func TestAClaimFencesTheFormerOwner(t *testing.T) {
	r := newRig(t)
	first, second := r.open(), r.open()
	old := must(first.Claim("pipeline/p"))
	var pending []log.Pending
	for i := range 20 {
		pending = append(pending, first.Commit(log.Commit{Lease: old, Events: sealed("", 0, "x"), Checkpoint: &log.Checkpoint{Data: []byte{byte(i)}}}))
	}
	for _, p := range pending {
		must(p.Wait())
	}
	r.equal(must(first.Checkpoint("pipeline/p")).Data, []byte{19})

	lease := must(second.Claim("pipeline/p"))
	r.equal(must(second.Checkpoint("pipeline/p")).Data, []byte{19})
	for range 3 {
		r.is(errorOf(first.Commit(log.Commit{Lease: old, Events: sealed("", 0, "zombie")}).Wait()), log.ErrFenced)
	}
	r.equal(must(second.Owners()), []string{"pipeline/p"})
	must(second.Commit(log.Commit{Lease: lease, Events: sealed("", 0, "y"), Checkpoint: &log.Checkpoint{}}).Wait())
	r.equal(bodies(readAll(first, "")), strings.Repeat("x ", 20)+"y")
	r.is(first.Sync(t.Context()), nil)
	r.equal(len(must(first.Owners()))+len(must(second.Owners())), 0)
}

func TestAFaultyCommitEndsALeaseButNotOtherPublishers(t *testing.T) {
	r := newRig(t)
	l := r.open()
	for _, lease := range []log.Lease{must(l.Claim("o")), {}} {
		before := l.Commit(log.Commit{Lease: lease, Events: sealed("", 0, "before")})
		faulty := l.Commit(log.Commit{Lease: lease, Events: sealed("", 7, "faulty")})
		after := l.Commit(log.Commit{Lease: lease, Events: sealed("", 0, "after")})
		must(before.Wait())
		r.is(errorOf(faulty.Wait()), log.ErrNoPartition)
		r.equal(errors.Is(errorOf(after.Wait()), log.ErrFenced), lease.Owner != "")
	}
	r.equal(bodies(readAll(l, "")), "before before after")
}

func TestStateMovesWithItsClaimAndACacheReadsOnlyTheTail(t *testing.T) {
	r := newRig(t)
	cache := memlog.New(time.Now)
	first, second := r.open(func(o *kafkalog.Options) { o.Cache = cache }), r.open()
	claim := func(l *kafkalog.Log) log.Log {
		state, _, err := l.ClaimState(t.Context(), "job/1", changelog, 1)
		r.is(err, nil)
		return state
	}
	id := func(n uint64) log.BlobID { return log.BlobID{Space: "a space", Number: n} }
	large := bytes.Repeat([]byte("state"), 800_000)
	must(first.Commit(log.Commit{Put: []log.Blob{{ID: id(9), Data: []byte("scratch")}}}).Wait())
	must(claim(first).Commit(log.Commit{Put: []log.Blob{{ID: id(1), Data: large}, {ID: id(2), Data: []byte("two")}}}).Wait())

	state := claim(second)
	r.equal(bytes.Equal(must(state.Blob(id(1))), large), true)
	must(state.Commit(log.Commit{Put: []log.Blob{{ID: id(3), Data: []byte("new")}}, Drop: []log.BlobID{id(2)}}).Wait())

	state = claim(first)
	r.equal(r.logged.count(" bytes=3 "), 1)
	r.equal(len(must(state.Blobs())), 2)
	r.is(errorOf(state.Blob(id(2))), log.ErrNoBlob)
	r.equal(must(first.Blobs()), []log.BlobID{id(9)})

	r.is(first.KeepCaches(changelog), nil)
	r.equal(len(must(cache.Blobs())), 3)
	r.is(first.KeepCaches(), nil)
	r.equal(len(must(cache.Blobs())), 1)
	r.equal(len(must(claim(first).Blobs())), 2)
}

func TestPostsAndCommitsWakeOtherProcesses(t *testing.T) {
	r := newRig(t)
	first, second := r.open(), r.open()
	changed, stop := second.Changes("plan/")
	defer stop()
	stamp := must(first.Post(t.Context(), "plan/p", []byte("v1")))
	<-changed
	data, seen := second.Posted("plan/p")
	r.equal([]any{string(data), seen}, []any{"v1", stamp})
	r.equal(must(second.Post(t.Context(), "plan/p", nil)) > stamp, true)
	data, seen = second.Posted("plan/p")
	r.equal([]any{data == nil, seen}, []any{true, int64(0)})

	written, unwatch := second.Watch("a")
	defer unwatch()
	follower := second.Follow(must(log.Newest(second, "a")), log.ReadOptions{})
	must(first.Commit(log.Commit{Events: sealed("", 1, "x")}).Wait())
	ticket := second.Head()
	got := drain(follower)
	for follower.Horizon() < ticket {
		<-written
		got = append(got, drain(follower)...)
	}
	r.equal(bodies(got), "x")
}

func TestAReaderIsToldWhatWasTrimmed(t *testing.T) {
	r := newRig(t)
	l := r.open()
	must(l.Commit(log.Commit{Events: sealed("", 0, "1", "2", "3")}).Wait())
	r.equal(bodies(readAll(l, "")), "1 2 3")
	r.is(l.Trim(t.Context(), log.Position{Topic: "a", Offset: 2}), nil)
	fetched := must(l.Fetch(t.Context(), log.Position{Topic: "a"}, 1<<20, nil))
	r.equal([]any{bodies(fetched.Events), fetched.Expired, fetched.Next}, []any{"3", int64(2), int64(4)})
	r.equal(must(l.Extents(t.Context(), "a"))["a"], []log.Extent{{First: 2, Stable: 4, Written: 4}, {}})
	r.is(errorOf(l.Fetch(t.Context(), log.Position{Topic: "a", Offset: 99}, 1, nil)), log.ErrCorrupt)
}

func TestOnlyTopicsThatWeirCreatedAreAltered(t *testing.T) {
	r := newRig(t)
	l, config := r.open(), log.TopicConfig{Name: "b", Partitions: 1, Retention: time.Hour}
	r.is(errorOf(l.Topic("b")), log.ErrNoTopic)
	r.is(l.Declare(config), nil)
	config.Retention *= 2
	r.is(r.open().Declare(config), nil)
	r.until("the retention has changed", func() bool { return must(r.open().Topic("b")).Retention == 2*time.Hour })

	config.Retention *= 2
	r.is(r.open(func(o *kafkalog.Options) { o.Namespace = "other" }).Declare(config), nil)
	r.equal(r.logged.count("setting=retention.ms"), 1)
	r.equal(must(r.open().Topic("b")).Retention, 2*time.Hour)
	r.equal(must(l.TopicNames(t.Context())), []string{"a", "b"})

	r.equal(l.Created(), []string{"a", "b"})
	r.equal(must(l.OffsetsAt(t.Context(), "b", 0)), []int64{0})

	config.Partitions = 3
	r.equal(strings.Contains(l.Declare(config).Error(), "cannot change to 3"), true)
	r.is(l.Declare(log.TopicConfig{Name: log.InternalPrefix + "redrive.sink/" + strings.Repeat("x", 250), Partitions: 1}), nil)
	r.is(l.DeleteTopic("b"), nil)
	r.until("the topic is gone", func() bool { return errors.Is(errorOf(r.open().Topic("b")), log.ErrNoTopic) })
}

type duties struct {
	sync.Mutex
	held []string
}

func (d *duties) Take(topic string, partitions []int32) {
	d.Lock()
	defer d.Unlock()
	for _, p := range partitions {
		d.held = append(d.held, fmt.Sprint(topic, p))
	}
}

func (d *duties) Drop(topic string, partitions []int32) {
	d.Lock()
	defer d.Unlock()
	for _, p := range partitions {
		i := slices.Index(d.held, fmt.Sprint(topic, p))
		d.held = slices.Delete(d.held, i, i+1)
	}
}

func (d *duties) count() int {
	d.Lock()
	defer d.Unlock()
	return len(d.held)
}

func TestJobsAreDealtAmongThoseWhoOffer(t *testing.T) {
	r := newRig(t)
	l := r.open()
	r.equal(len(must(l.Offered(t.Context()))), 0)
	var one, two duties
	first := must(l.Join([]string{"a", changelog}, &one))
	defer first.Leave()
	r.until("the first has all", func() bool { return one.count() == 4 })
	second := must(r.open().Join([]string{"a"}, &two))
	r.until("they share", func() bool { return one.count() == 2 && two.count() == 2 })
	r.is(second.Confirm(t.Context()), nil)
	r.equal(must(l.Offered(t.Context())), []string{changelog, "a"})
	second.Leave()
	r.equal(two.count(), 0)
	r.equal(second.Confirm(t.Context()) != nil, true)
	r.until("the first has all again", func() bool { return one.count() == 4 })
}

func TestLosingTheBrokersIsToldOnceAndLosesNothing(t *testing.T) {
	if os.Getenv("WEIR_TEST_KAFKA") != "" {
		t.Skip("it stops the broker")
	}
	r := newRig(t)
	l := r.open()
	lease := must(l.Claim("o"))
	r.Stop()
	pending := l.Commit(log.Commit{Lease: lease, Events: sealed("", 0, "x")})
	r.until("the loss is noticed", func() bool { return errors.Is(l.Err(), log.ErrUnreachable) })
	r.Resume()
	r.until("the brokers are back", func() bool { return l.Err() == nil })
	must(pending.Wait())
	r.equal(bodies(readAll(l, "")), "x")
	r.equal([]int{r.logged.count("cannot be reached"), r.logged.count("reached again")}, []int{1, 1})
}

func TestAProcessDoesNotSeeItsOwnNoteBeforeEarlierOnes(t *testing.T) {
	r := newRig(t)
	l := r.open()
	other := must(kgo.NewClient(kgo.SeedBrokers(cmp.Or(os.Getenv("WEIR_TEST_KAFKA"), r.Address)), kgo.TransactionalID(r.prefix+"other")))
	defer other.Close()
	r.is(other.BeginTransaction(), nil)
	first := &kgo.Record{Topic: r.prefix + "weir.default.board", Key: []byte("post/first"), Value: []byte{1, '?'}}
	r.is(other.ProduceSync(t.Context(), first).FirstErr(), nil)

	posted := make(chan error, 1)
	go func() { posted <- errorOf(l.Post(t.Context(), "second", []byte("?"))) }()
	r.until("the note is stored", func() bool { return must(log.Newest(l, log.InternalPrefix+"board"))[0].Offset > first.Offset+1 })
	r.equal(len(l.Posts("")), 0)
	r.is(other.EndTransaction(t.Context(), kgo.TryCommit), nil)
	r.is(<-posted, nil)
	r.equal(len(l.Posts("")), 2)
}
