package hub

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

func (r *rig) join(topics ...string) Assignment {
	return must(r.Join("g", JoinRequest{Topics: topics}))
}

func (r *rig) beat(a Assignment) Assignment { return must(r.Heartbeat("g", a.Member)) }

func at(partition int32, offset int64) log.Position {
	return log.Position{Topic: "a", Partition: partition, Offset: offset}
}

func (r *rig) commitAs(a Assignment, positions ...log.Position) error {
	return r.CommitOffsets("g", a.Member, a.Generation, positions)
}

func TestAPartitionPassesOnWithItsCheckpoint(t *testing.T) {
	r := newRig(t, plain("a", 2))
	r.send("a", "1 2 3 4 5 6")
	first, second := r.join("a"), r.join("a")
	r.equal(first.Partitions, []log.Position{at(0, 0), at(1, 0)})
	r.equal([]int{len(second.Partitions), second.Awaited}, []int{0, 1})
	r.is(r.commitAs(second, at(1, 1)), log.ErrFenced)

	r.ok(r.commitAs(first, at(0, 1), at(1, 2)))
	r.equal(r.beat(first).Partitions, []log.Position{at(0, 1)})
	second = r.beat(second)
	r.equal(second.Partitions, []log.Position{at(1, 2)})
	r.is(r.commitAs(first, at(0, 3), at(1, 3)), log.ErrFenced)
	r.equal(must(r.Group("g")).Lag, int64(3))
	r.ok(r.commitAs(first, at(0, 2)))
	r.is(r.commitAs(second, at(1, 4)), ErrInvalid)

	r.ok(r.Leave("g", second.Member))
	regained := r.beat(first)
	r.is(r.commitAs(first, at(1, 0)), log.ErrFenced) // from before it lost the partition
	r.ok(r.commitAs(regained, at(1, 3)))

	r.restart()
	r.is(errorOf(r.Heartbeat("g", first.Member)), ErrNoMember)
	r.equal(r.join("a").Partitions, []log.Position{at(0, 2), at(1, 3)})
}

func TestASilentMemberLosesItsPartitions(t *testing.T) {
	r := newRig(t, plain("a", 2))
	dead, alive := r.join("a"), r.join("a")
	r.pass(DefaultSession - 1)
	r.equal(len(r.beat(alive).Partitions), 0)
	r.pass(1)
	r.is(r.commitAs(dead, at(0, 0)), log.ErrFenced)
	r.equal(len(r.beat(alive).Partitions), 2)
	r.is(errorOf(r.Heartbeat("g", dead.Member)), ErrNoMember)
}

func TestNoTwoMembersBelieveTheyOwnAPartitionAndSharesEndEven(t *testing.T) {
	r := newRig(t, plain("a", 7), plain("b", 1), plain("c", 1))
	random := rand.New(rand.NewPCG(1, 1))
	var members []Assignment
	owned := func() map[log.Position]bool {
		all := map[log.Position]bool{}
		for _, m := range members {
			for _, p := range m.Partitions {
				r.equal(all[p], false)
				all[p] = true
			}
		}
		return all
	}
	for step := range 2000 {
		switch i := random.IntN(12); {
		case i >= len(members) && random.IntN(6) == 0:
			members = append(members, r.join("a", "b", "c"))
		case i < len(members) && random.IntN(6) == 0:
			r.ok(r.Leave("g", members[i].Member))
			members = slices.Delete(members, i, i+1)
		case i < len(members):
			members[i] = r.beat(members[i])
		}
		if owned(); step%50 != 0 || len(members) == 0 {
			continue
		}
		for i := range 2 * len(members) {
			members[i%len(members)] = r.beat(members[i%len(members)])
		}
		r.equal(len(owned()), 9)
		for _, m := range members {
			if share := len(m.Partitions) - 9/len(members); share != 0 && share != 1 {
				t.Fatalf("one of %d members has %d of 9 partitions", len(members), len(m.Partitions))
			}
		}
	}
}

func TestAGroupThatStartsAtTheEndSkipsNothingLater(t *testing.T) {
	r := newRig(t, plain("a", 1))
	r.send("a", "old")
	request := JoinRequest{Topics: []string{"a"}, Start: Latest()}
	must(r.Join("g", request))
	r.send("a", "new")
	r.restart()
	r.equal(must(r.Join("g", request)).Partitions, []log.Position{at(0, 1)})
}

func TestAGroupIsResetOrDeletedOnlyWithoutMembers(t *testing.T) {
	r := newRig(t, plain("a", 2))
	r.send("a", "1 2 3 4")
	r.pass(time.Minute)
	later := r.send("a", "5 6").Arrived
	m := r.join("a")
	r.is(r.ResetGroup("g", "a", Latest()), ErrConflict)
	r.is(r.DeleteGroup("g"), ErrConflict)
	r.is(r.CommitOffsets("g", "", 0, []log.Position{at(0, 1)}), ErrConflict)
	r.ok(r.Leave("g", m.Member))

	for _, step := range []struct {
		to  Start
		lag int64
	}{{Latest(), 0}, {AtTime(later), 2}, {AtOffset(1), 4}, {Start{}, 6}, {AtOffset(99), 0}, {AtTime(event.MinTime), 6}} {
		r.ok(r.ResetGroup("g", "", step.to))
		r.equal(must(r.Group("g")).Lag, step.lag)
	}
	r.ok(r.ResetGroup("g", "a", Latest(), 1))
	r.ok(r.CommitOffsets("g", "", 0, []log.Position{at(0, 1)}))
	r.equal(must(r.Group("g")).Lag, int64(2))
	r.ok(r.DeleteGroup("g"))
	r.restart()
	r.equal(len(r.Groups()), 0)
}

func TestPipelinesAndSinksAreListedAsGroups(t *testing.T) {
	r := newRig(t, plain("a", 1), plain(log.InternalPrefix+"own", 1))
	r.send("a", "1 2 3")
	r.checkpoint("pipeline/p", at(0, 1), log.Position{Topic: log.InternalPrefix + "own"})
	r.checkpoint("sink/s", at(0, 3))
	r.checkpoint("source/s", at(0, 0))
	var got []string
	for _, g := range r.Groups() {
		got = append(got, fmt.Sprintf("%s %s %d %d", g.Name, g.Kind, len(g.Partitions), g.Lag))
	}
	r.equal(got, []string{"pipeline/p pipeline 1 2", "sink/s sink 1 0"})
	r.is(r.ResetGroup("pipeline/p", "a", Latest()), ErrInvalid)
	r.is(errorOf(r.Join("sink/s", JoinRequest{Topics: []string{"a"}})), ErrInvalid)
}
