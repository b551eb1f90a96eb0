package kafka

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestWeirAnswersAsKafkaDoes(t *testing.T) {
	t.Parallel()
	kafka, weir := startKafka(t), startBroker(t)
	for _, part := range []struct {
		name string
		play func(*script)
	}{
		{"topics", playTopics}, {"log", playLog}, {"idempotence", playIdempotence},
		{"groups", playGroups}, {"static members", playStaticMembers}, {"transactions", playTransactions},
	} {
		t.Run(part.name, func(t *testing.T) {
			answers := func(b *broker) []string {
				s := &script{connection: dial(t, b.addr), addr: b.addr}
				s.ask(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "group"})
				s.ask(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "transaction", CoordinatorType: 1})
				part.play(s)
				return s.answers
			}
			want, got := answers(kafka), answers(weir)
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("\nKafka: %s\nWeir:  %s", want[i], got[i])
				}
			}
			t.Logf("%d answers compared", len(want))
		})
	}
}

func playTopics(s *script) {
	s.ask(metadata("orders"))
	s.create("orders", 3, "retention.ms=3600000", "cleanup.policy=compact")
	s.ask(metadata("orders"))
	s.ask(createTopic("orders", 3))
	s.ask(createTopic("no spaces", 1))
	s.ask(createTopic(strings.Repeat("x", 250), 1))
	s.ask(createTopic("none", 0))
	s.ask(createTopic("odd", 1, "no.such.setting=1"))
	s.ask(createTopic("odd", 1, "retention.ms=soon"))
	trial := createTopic("trial", 1)
	trial.ValidateOnly = true
	s.ask(trial)
	s.ask(metadata("trial"))

	s.ask(describeSetting("orders", "cleanup.policy"))
	s.ask(describeSetting("absent", "retention.ms"))
	s.ask(alterSetting("orders", "retention.ms", "7200000"))
	s.note(s.until("Value=7200000", describeSetting("orders", "retention.ms")))
	s.ask(alterSetting("orders", "cleanup.policy", "shred"))
	s.ask(alterSetting("absent", "retention.ms", "7200000"))

	s.ask(produce("orders", 0, anyone().batch(-1, scriptTime, "keyless")))
	s.ask(deleteTopic("orders"))
	s.note(s.until("ErrorCode=3", metadata("orders")))
	s.ask(deleteTopic("orders"))
}

func anyone() writer { return writer{id: -1, epoch: -1} }

func playLog(s *script) {
	s.create("log", 2, "retention.ms=-1", "max.message.bytes=2048")
	s.ask(fetch("log", 0, 0, uncommitted))
	s.ask(produce("log", 0, anyone().batch(-1, scriptTime, "a", "", "null", "keyless")))
	s.ask(produce("log", 0, anyone().batch(-1, scriptTime+100, "b", "c")))
	s.ask(produce("log", 0, anyone().batch(-1, scriptTime+50, "late")))

	good := anyone().batch(-1, scriptTime, "refused")
	s.ask(produce("absent", 0, good))
	s.ask(produce("log", 2, good))
	oddAcks := produce("log", 0, good)
	oddAcks.Acks = 2
	s.ask(oddAcks)
	s.ask(produce("log", 0, anyone().batch(-1, scriptTime, strings.Repeat("big", 1000))))
	good[len(good)-1]++
	s.ask(produce("log", 0, good))

	for _, offset := range []int64{0, 5, 7, 8} {
		s.ask(fetch("log", 0, offset, uncommitted))
	}
	oneByte := fetch("log", 0, 0, committed)
	oneByte.MaxBytes = 1
	s.ask(oneByte)
	s.ask(fetch("log", 2, 0, uncommitted))
	s.ask(fetch("absent", 0, 0, uncommitted))

	for _, at := range []int64{earliest, latest, newest, 0, scriptTime + 2, scriptTime + 50, scriptTime + 101, scriptTime + 102} {
		s.ask(listOffsets("log", 0, at, uncommitted))
	}
	s.ask(listOffsets("log", 1, newest, uncommitted))
	s.ask(listOffsets("absent", 0, latest, uncommitted))

	s.ask(deleteRecords("log", 99))
	s.ask(deleteRecords("log", 5))
	s.ask(deleteRecords("absent", 0))
	s.ask(listOffsets("log", 0, earliest, uncommitted))
	s.ask(fetch("log", 0, 4, uncommitted))
	s.ask(fetch("log", 0, 6, uncommitted))
}

func playIdempotence(s *script) {
	s.create("once", 1, "retention.ms=-1")
	w := s.newWriter(nil)
	s.ask(w.produce("once", 0, "a", "b"))
	s.ask(w.produce("once", 0, "a", "b"))
	s.ask(w.produce("once", 3, "after a gap"))
	for sequence := range int32(5) {
		s.ask(w.produce("once", 2+sequence, "c"))
	}
	s.ask(w.produce("once", 2, "c"))
	s.ask(w.produce("once", 0, "a", "b"))

	newer := writer{id: w.id, epoch: w.epoch + 1}
	s.ask(newer.produce("once", 7, "not from zero"))
	s.ask(newer.produce("once", 0, "d"))
	s.ask(w.produce("once", 7, "of the old epoch"))
	s.ask(fetch("once", 0, 0, committed))
}

func playGroups(s *script) {
	s.create("work", 1)
	s.ask(produce("work", 0, anyone().batch(-1, scriptTime, "a", "b", "c")))
	stranger, outsider := seat{group: "crew", id: "stranger"}, seat{group: "crew", generation: -1}
	s.ask(outsider.describeGroup())
	s.ask(outsider.deleteGroup())
	s.ask(fetchOffset("crew", "work"))
	s.ask(stranger.heartbeat())
	s.ask(seat{}.join("even"))
	hasty := outsider.join("even")
	hasty.SessionTimeoutMillis = 1
	s.ask(hasty)

	ann := outsider.joined(s.ask(outsider.join("even")))
	ann = ann.joined(s.ask(ann.join("even")))
	s.ask(ann.sync(ann))
	s.ask(ann.heartbeat())
	s.ask(outsider.describeGroup())
	s.ask(stranger.join("even"))
	s.ask(outsider.join("another protocol"))
	s.ask(ann.commit("work", 0, 2, "a note"))
	s.ask(ann.commit("work", 1, 2, ""))
	s.ask(ann.commit("absent", 0, 2, ""))
	s.ask(ann.commit("work", 0, 3, strings.Repeat("long", 2000)))
	s.ask(stranger.commit("work", 0, 3, ""))
	s.ask(outsider.commit("work", 0, 3, ""))
	s.ask(fetchOffset("crew", "work"))
	s.ask(outsider.deleteGroup())

	bob := outsider.joined(s.ask(outsider.join("even")))
	bobsTurn := dial(s.t, s.addr).send(bob.join("even"))
	s.note(s.until("ErrorCode=27", ann.heartbeat()))
	s.ask(ann.commit("work", 0, 3, "while rebalancing"))
	stale := ann
	ann = ann.joined(s.ask(ann.join("even")))
	bob = bob.joined(s.note(bobsTurn()))
	s.ask(ann.commit("work", 0, 3, "before the shares are known"))
	s.ask(ann.sync(ann, bob))
	s.ask(bob.sync())
	s.ask(outsider.describeGroup())
	s.ask(stale.heartbeat())
	s.ask(stale.sync())
	s.ask(stale.commit("work", 0, 1, ""))

	s.ask(stranger.leave())
	s.ask(bob.leave())
	s.ask(ann.heartbeat())
	s.ask(ann.leave())
	s.ask(outsider.describeGroup())
	s.ask(&kmsg.ListGroupsRequest{Version: 4, StatesFilter: []string{"Empty"}})
	s.ask(outsider.commit("work", 0, 1, "rewound"))
	s.ask(&kmsg.OffsetFetchRequest{Version: 7, Group: "crew"})
	s.ask(outsider.deleteGroup())
	s.ask(fetchOffset("crew", "work"))
}

func playStaticMembers(s *script) {
	host := seat{group: "fixed", instance: new("host-1")}
	before := host.joined(s.ask(host.join("even")))
	s.ask(before.sync(before))
	after := host.joined(s.ask(host.join("even")))
	s.ask(after.sync())
	s.ask(after.heartbeat())
	s.ask(before.heartbeat())
	s.ask(before.join("even"))
	s.ask(host.leave())
	s.ask(after.heartbeat())
}

func playTransactions(s *script) {
	s.create("books", 1, "retention.ms=-1", "segment.ms=9000000000000") // a fetch from Kafka ends with its segment
	// Kafka writes a transaction's marker after it has answered EndTxn.
	readUpTo := func(offset string) {
		s.note(s.until("LastStableOffset="+offset+" ", fetch("books", 0, 0, committed)))
	}
	s.ask(initProducer(new(""), 60_000))
	s.ask(initProducer(new("clerk"), 1<<30))
	w := s.newWriter(new("clerk"))
	s.ask(w.end(true))
	s.ask(w.produce("books", 0, "outside a transaction"))
	s.ask(w.addPartition("absent"))
	s.ask(writer{w.name, w.id + 1000, w.epoch}.addPartition("books"))

	s.ask(w.addPartition("books"))
	s.ask(w.produce("books", 0, "kept", "kept"))
	s.ask(w.addGroup("audit"))
	s.ask(w.commit("audit", "books", 1))
	s.ask(fetchOffset("audit", "books"))
	s.ask(fetch("books", 0, 0, committed))
	s.ask(fetch("books", 0, 0, uncommitted))
	s.ask(listOffsets("books", 0, latest, committed))
	s.ask(w.end(true))
	readUpTo("3")
	s.note(s.until("Offset=1 ", fetchOffset("audit", "books")))
	s.ask(w.end(true))
	s.ask(w.end(false))

	s.ask(w.addPartition("books"))
	s.ask(w.produce("books", 2, "undone"))
	s.ask(w.addGroup("audit"))
	s.ask(w.commit("audit", "books", 2))
	s.ask(w.end(false))
	readUpTo("5")
	s.note(s.until("Offset=1 ", fetchOffset("audit", "books")))

	successor := s.newWriter(w.name)
	s.ask(w.addPartition("books"))
	s.ask(w.addGroup("audit"))
	s.ask(w.end(true))
	s.ask(successor.addPartition("books"))
	s.ask(successor.produce("books", 0, "left open"))
	s.ask(w.produce("books", 3, "fenced"))
	s.until("ErrorCode=0", initProducer(w.name, 60_000))
	s.ask(successor.end(true))
	s.note(s.until("Offset=7 ", listOffsets("books", 0, latest, committed)))
}
