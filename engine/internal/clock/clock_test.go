package clock

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
)

type supply struct{ unread, filling bool }

func (s supply) FullyRead(string, int32) bool { return !s.unread }
func (s supply) Filling(string) bool          { return s.filling }

func oneTopic(partitions int32) (*Set, *Topic) {
	set, topic := &Set{}, NewTopic("in", partitions)
	set.Add(topic, Rules{Idle: 30 * time.Second})
	return set, topic
}

func TestLowIsTheSlowestPartition(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for partitions := int32(1); partitions < 20; partitions++ {
		set, topic := oneTopic(partitions)
		for i := range 300 {
			if p := dice.Int32N(partitions); dice.IntN(5) == 0 {
				set.Apply(Move{Kind: Follow, Topic: "in", Partitions: []int32{p}})
			} else {
				set.Observe(topic, p, 0, event.Time(i+dice.IntN(20)), 1000)
			}
			slowest := event.MaxTime
			for p := range partitions {
				slowest = min(slowest, topic.Partition(p))
			}
			if topic.Low() != slowest {
				t.Fatalf("with %d partitions, Low is %d and the slowest %d", partitions, topic.Low(), slowest)
			}
		}
	}
}

func TestAnEventMovesAClockNoFurtherThanItsArrival(t *testing.T) {
	set, topic := oneTopic(1)
	set.Observe(topic, 0, 0, event.Time(time.Minute), 0)
	if topic.Low() != 0 {
		t.Fatalf("an event a minute ahead moved the clock to %d", topic.Low())
	}
	set.Observe(topic, 0, 1, event.Time(time.Minute)+2, 1)
	if topic.Low() != 0 {
		t.Fatalf("an event over a minute ahead moved the clock to %d", topic.Low())
	}
}

func TestStragglersKeepTheClockAtOrBeforeAllThatIsToCome(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	times := make([]event.Time, 5000)
	var stragglers Stragglers
	for seq := range times {
		times[seq] = event.Time(10*seq + dice.IntN(40))
		stragglers = stragglers.Add(Straggler{uint64(seq), times[seq]})
	}
	set, topic := oneTopic(1)
	topic.Cap(Ceiling{At: event.MaxTime, Stragglers: stragglers.Thin()})
	if len(topic.Stragglers) > maxStragglers {
		t.Fatalf("%d stragglers are kept", len(topic.Stragglers))
	}
	for seq, at := range times {
		if low := topic.Low(); low > at || seq > 100 && low < at-1000 {
			t.Fatalf("event %d is dated %d, and the clock stands at %d", seq, at, low)
		}
		set.Observe(topic, 0, 0, at, event.MaxTime)
		topic.Consumed(uint64(seq))
	}
}

func TestWhenTimeGoesOnInSilence(t *testing.T) {
	for name, c := range map[string]struct {
		age    time.Duration
		supply supply
		passes bool
	}{
		"live data":               {59 * time.Minute, supply{}, true},
		"a backfill":              {time.Hour, supply{}, false},
		"with events unread":      {0, supply{unread: true}, false},
		"while a file is reading": {0, supply{filling: true}, false},
	} {
		set, topic := oneTopic(2)
		set.Observe(topic, 0, 0, 0, event.Time(c.age))
		silence, later := Watch(set, time.Unix(0, 0)), time.Unix(40, 0)
		for _, m := range silence.Moves(later, c.supply) {
			set.Apply(m)
		}
		m, passes := silence.Passing(later)
		if passes != c.passes || passes && m.By != 40*time.Second {
			t.Errorf("%s: got %+v, %t", name, m, passes)
		}
	}
}
