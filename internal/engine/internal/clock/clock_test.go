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
				set.Observe(topic, p, &event.Event{Partition: p}, event.Time(i+dice.IntN(20)))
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

func TestAnEventOverAMinuteAheadMovesNoClock(t *testing.T) {
	set, topic := oneTopic(1)
	set.Observe(topic, 0, &event.Event{}, event.Time(time.Minute))
	set.Observe(topic, 0, &event.Event{}, event.Time(time.Minute)+1)
	if topic.Low() != event.Time(time.Minute) {
		t.Fatal(topic.Low())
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
		set.Observe(topic, 0, &event.Event{Arrived: event.Time(c.age)}, 0)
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
