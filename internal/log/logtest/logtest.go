// Package logtest holds every log.Log to the same contract.
package logtest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// Open gives an empty log on a clock, and a way to get it again as after a restart.
type Open func(t *testing.T, now func() time.Time) (l log.Log, restart func() log.Log)

// Run tests a log.Log.
func Run(t *testing.T, open Open) {
	for name, test := range map[string]func(*suite){
		"topics keep their names and partitions": topics,
		"events come back as they went in":       roundTrip,
		"arrival never goes back":                arrival,
		"a refused commit stores nothing":        refusal,
		"a new claim fences the old":             fencing,
		"checkpoints and blobs last":             checkpoints,
		"a commit may be very wide":              wide,
		"a reader follows concurrent writers":    concurrency,
	} {
		t.Run(name, func(t *testing.T) {
			s := &suite{T: t, clock: time.Unix(1_700_000_000, 0)}
			s.log, s.reopen = open(t, func() time.Time { return s.clock })
			test(s)
		})
	}
}

type suite struct {
	*testing.T
	log    log.Log
	reopen func() log.Log
	clock  time.Time
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *suite) restart() { s.log = s.reopen() }

func (s *suite) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (s *suite) fails(c log.Commit, want error) {
	s.Helper()
	if _, err := s.log.Commit(c).Wait(); !errors.Is(err, want) {
		s.Fatalf("the commit gave %v, want %v", err, want)
	}
}

func (s *suite) declare(name string, partitions int32) {
	s.Helper()
	s.equal("declaring", s.log.Declare(log.TopicConfig{Name: name, Partitions: partitions}), nil)
}

func (s *suite) commit(c log.Commit) log.Receipt { return must(s.log.Commit(c).Wait()) }

func (s *suite) read(topics ...string) (events []event.Event) {
	var from []log.Position
	for _, topic := range topics {
		from = append(from, must(log.Oldest(s.log, topic))...)
	}
	reader := s.log.Follow(from, log.ReadOptions{})
	for chunk := must(reader.Next()); chunk != nil; chunk = must(reader.Next()) {
		events = must(chunk.Events(events))
	}
	return events
}

func sealed(events ...event.Event) *log.Sealed {
	d := log.NewDraft("")
	for i := range events {
		d.Topic(events[i].Topic).Add(events[i].Partition, &events[i])
	}
	return d.Seal()
}

func topics(s *suite) {
	config := log.TopicConfig{Name: "Orders", Partitions: 3}
	s.equal("declaring", s.log.Declare(config), nil)
	id := must(s.log.Topic("Orders")).ID
	config.Hash, config.Retention, config.Compact = log.HashEventHubs, time.Hour, true
	config.LookedUpBy, config.MaxSize = []string{"x"}, 9
	s.equal("changing", s.log.Declare(config), nil)
	s.restart()
	s.equal("the topic", must(s.log.Topic("Orders")), log.Topic{TopicConfig: config, ID: id})

	for _, wrong := range []struct {
		name       string
		partitions int32
		reason     string
	}{
		{"Orders", 4, "lose their order"}, {"orders", 3, "only in case"},
		{"x", 0, "1 to 1024"}, {"x", 1025, "1 to 1024"}, {"", 1, "needs a name"},
	} {
		err := s.log.Declare(log.TopicConfig{Name: wrong.name, Partitions: wrong.partitions})
		if err == nil || !strings.Contains(err.Error(), wrong.reason) {
			s.Errorf("declaring %+v gave %v", wrong, err)
		}
	}
	if _, err := s.log.Topic("orders"); !errors.Is(err, log.ErrNoTopic) {
		s.Errorf("another case gave %v", err)
	}
	if _, _, err := s.log.Bounds("Orders", 3); !errors.Is(err, log.ErrNoPartition) {
		s.Errorf("a partition too many gave %v", err)
	}
}

func roundTrip(s *suite) {
	s.declare("a", 2)
	s.declare("b", 1)
	now := event.TimeOf(s.clock)
	events := []event.Event{
		{Topic: "a", Partition: 1, Key: []byte{}, Body: []byte("empty key"), Time: now},
		{Topic: "b", Key: []byte("k"), Time: -1, HasTime: true},
		{Topic: "a", Body: bytes.Repeat([]byte("long "), 9000), Time: now + 1, HasTime: true},
		{
			Topic: "a", Partition: 1, Offset: 1, Body: []byte{},
			Headers: []event.Header{{Name: "h", Value: []byte("v")}, {Name: "h"}}, Time: now,
		},
	}
	s.equal("the first head", s.log.Head(), uint64(1))
	s.equal("the receipt", s.commit(log.Commit{Events: sealed(events...)}), log.Receipt{Seq: 1, Arrived: now,
		Starts: []log.Position{{Topic: "a", Partition: 1}, {Topic: "b"}, {Topic: "a"}}})
	for i := range events {
		events[i].Seq, events[i].Arrived = uint64(i+1), now
	}
	for range 2 {
		s.equal("the events", s.read("a", "b"), events)
		s.equal("the head", s.log.Head(), uint64(5))
		s.equal("the ends", must(log.Newest(s.log, "a")),
			[]log.Position{{Topic: "a", Offset: 1}, {Topic: "a", Partition: 1, Offset: 2}})
		s.restart()
	}
}

func arrival(s *suite) {
	s.declare("a", 1)
	first := s.commit(log.Commit{Events: sealed(event.Event{Topic: "a"})})
	s.clock = s.clock.Add(-time.Hour)
	s.restart()
	s.equal("the arrival", s.commit(log.Commit{Events: sealed(event.Event{Topic: "a"})}).Arrived, first.Arrived)
}

func refusal(s *suite) {
	s.declare("a", 1)
	lease := must(s.log.Claim("me"))
	s.fails(log.Commit{Events: sealed(event.Event{Topic: "a", Partition: 1})}, log.ErrNoPartition)
	s.fails(log.Commit{
		Lease: lease, Events: sealed(event.Event{Topic: "a"}, event.Event{Topic: "none"}),
		Checkpoint: &log.Checkpoint{Data: []byte("x")}, Put: []log.Blob{{Data: []byte("x")}},
	}, log.ErrNoTopic)
	s.fails(log.Commit{Lease: lease, Events: sealed(event.Event{Topic: "a"})}, log.ErrFenced)
	s.restart()
	s.equal("what was stored", len(s.read("a"))+len(must(s.log.Owners()))+len(must(s.log.Blobs()))+int(s.log.Head()-1), 0)
}

func fencing(s *suite) {
	old, other := must(s.log.Claim("me")), must(s.log.Claim("other"))
	var pending []log.Pending
	for i := range 50 {
		pending = append(pending, s.log.Commit(log.Commit{Lease: old, Checkpoint: &log.Checkpoint{Data: []byte{byte(i)}}}))
	}
	lease := must(s.log.Claim("me"))
	s.equal("the checkpoint after the claim", must(s.log.Checkpoint("me")).Data, []byte{49})
	for _, p := range pending {
		must(p.Wait())
	}
	s.fails(log.Commit{Lease: old, Checkpoint: &log.Checkpoint{Data: []byte("stale")}}, log.ErrFenced)
	s.commit(log.Commit{Lease: lease})
	s.commit(log.Commit{Lease: other})
	s.equal("the checkpoint", must(s.log.Checkpoint("me")).Data, []byte{49})
}

func checkpoints(s *suite) {
	c := log.Checkpoint{
		Positions: []log.Position{{Topic: "a", Offset: 7}, {Topic: "a", Partition: 1023}, {Topic: "b", Offset: 1 << 40}},
		Data:      []byte("cursor"),
	}
	blobs := []log.Blob{
		{ID: log.BlobID{Space: "s", Number: 1}, Data: []byte("small")},
		{ID: log.BlobID{Space: "s", Number: 2}, Data: make([]byte, 3<<20)},
	}
	s.commit(log.Commit{Lease: must(s.log.Claim("me")), Checkpoint: &c, Put: blobs})
	s.restart()
	s.equal("the checkpoint", must(s.log.Checkpoint("me")), c)
	s.equal("the owners", must(s.log.Owners()), []string{"me"})
	for _, blob := range blobs {
		clear(must(s.log.Blob(blob.ID)))
		s.equal("a blob", bytes.Equal(must(s.log.Blob(blob.ID)), blob.Data), true)
	}
	s.commit(log.Commit{Lease: must(s.log.Claim("me")), Checkpoint: &log.Checkpoint{}, Drop: []log.BlobID{blobs[1].ID}})
	s.restart()
	s.equal("the owners left", len(must(s.log.Owners())), 0)
	s.equal("the blobs left", must(s.log.Blobs()), []log.BlobID{blobs[0].ID})
	if _, err := s.log.Blob(blobs[1].ID); !errors.Is(err, log.ErrNoBlob) {
		s.Errorf("a dropped blob gave %v", err)
	}
}

func wide(s *suite) {
	var (
		random = rand.NewChaCha8([32]byte{})
		names  = []string{"a", "b", "c", "d"}
		events []event.Event
		blobs  []log.Blob
		ids    []log.BlobID
	)
	for _, name := range names {
		s.declare(name, log.MaxPartitions)
		for p := range int32(log.MaxPartitions) {
			body := make([]byte, 800)
			must(random.Read(body))
			events = append(events, event.Event{Topic: name, Partition: p, Body: body})
			ids = append(ids, log.BlobID{Space: name, Number: uint64(p)})
			blobs = append(blobs, log.Blob{ID: ids[len(ids)-1], Data: body})
		}
	}
	s.commit(log.Commit{Events: sealed(events...), Put: blobs})
	s.restart()
	sameBody := func(a, b event.Event) bool { return bytes.Equal(a.Body, b.Body) }
	s.equal("the bodies", slices.EqualFunc(s.read(names...), events, sameBody), true)
	s.equal("a blob", must(s.log.Blob(ids[5])), blobs[5].Data)
	s.commit(log.Commit{Drop: ids})
	s.restart()
	s.equal("the blobs left", len(must(s.log.Blobs())), 0)
}

func concurrency(s *suite) {
	const writers, each = 8, 100
	s.declare("a", 4)
	changed, stop := s.log.Watch("a")
	defer stop()
	reader := s.log.Follow(must(log.Oldest(s.log, "a")), log.ReadOptions{})
	var wg sync.WaitGroup
	defer wg.Wait()
	for w := range writers {
		wg.Go(func() {
			for i := range each {
				e := event.Event{Topic: "a", Partition: int32(i % 4), Key: []byte{byte(w)}, Body: fmt.Append(nil, i)}
				s.log.Commit(log.Commit{Events: sealed(e)})
			}
		})
	}
	var seen [writers]int
	for seq := uint64(1); seq <= writers*each; {
		chunk := must(reader.Next())
		if chunk == nil {
			<-changed
			continue
		}
		for _, e := range must(chunk.Events(nil)) {
			s.equal("the Seq", e.Seq, seq)
			s.equal("a writer's next event", string(e.Body), fmt.Sprint(seen[e.Key[0]]))
			seq++
			seen[e.Key[0]]++
		}
	}
}
