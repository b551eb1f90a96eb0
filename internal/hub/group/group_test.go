package group_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/log"
)

func commitAs(r *Rig, a group.Assignment, positions ...log.Position) error {
	return r.Groups.CommitOffsets("g", a.Member, a.Generation, positions)
}

func TestAPartitionPassesOnWithItsCheckpoint(t *testing.T) {
	r := NewRig(t, Plain("a", 2))
	r.Send("a", "1 2 3 4 5 6")
	first, second := r.Join("a"), r.Join("a")
	r.Equal(first.Partitions, []log.Position{At(0, 0), At(1, 0)})
	r.Equal([]int{len(second.Partitions), second.Awaited}, []int{0, 1})
	r.Is(commitAs(r, second, At(1, 1)), log.ErrFenced)

	r.OK(commitAs(r, first, At(0, 1), At(1, 2)))
	r.Equal(r.Beat(first).Partitions, []log.Position{At(0, 1)})
	second = r.Beat(second)
	r.Equal(second.Partitions, []log.Position{At(1, 2)})
	r.Is(commitAs(r, first, At(0, 3), At(1, 3)), log.ErrFenced)
	r.Equal(Must(r.Groups.Status("g")).Lag, int64(3))
	r.OK(commitAs(r, first, At(0, 2)))
	r.Is(commitAs(r, second, At(1, 4)), hub.ErrInvalid)

	r.OK(r.Groups.Leave("g", second.Member))
	regained := r.Beat(first)
	r.Is(commitAs(r, first, At(1, 0)), log.ErrFenced) // from before it lost the partition
	r.OK(commitAs(r, regained, At(1, 3)))

	r.Restart()
	r.Is(ErrorOf(r.Groups.Heartbeat("g", first.Member)), group.ErrNoMember)
	r.Equal(r.Join("a").Partitions, []log.Position{At(0, 2), At(1, 3)})
}

func TestASilentMemberLosesItsPartitions(t *testing.T) {
	r := NewRig(t, Plain("a", 2))
	dead, alive := r.Join("a"), r.Join("a")
	r.Pass(group.DefaultSession - 1)
	r.Equal(len(r.Beat(alive).Partitions), 0)
	r.Pass(1)
	r.Is(commitAs(r, dead, At(0, 0)), log.ErrFenced)
	r.Equal(len(r.Beat(alive).Partitions), 2)
	r.Is(ErrorOf(r.Groups.Heartbeat("g", dead.Member)), group.ErrNoMember)
}

func TestNoTwoMembersBelieveTheyOwnAPartitionAndSharesEndEven(t *testing.T) {
	r := NewRig(t, Plain("a", 7), Plain("b", 1), Plain("c", 1))
	random := rand.New(rand.NewPCG(1, 1))
	var members []group.Assignment
	owned := func() map[log.Position]bool {
		all := map[log.Position]bool{}
		for _, m := range members {
			for _, p := range m.Partitions {
				r.Equal(all[p], false)
				all[p] = true
			}
		}
		return all
	}
	for step := range 2000 {
		switch i := random.IntN(12); {
		case i >= len(members) && random.IntN(6) == 0:
			members = append(members, r.Join("a", "b", "c"))
		case i < len(members) && random.IntN(6) == 0:
			r.OK(r.Groups.Leave("g", members[i].Member))
			members = slices.Delete(members, i, i+1)
		case i < len(members):
			members[i] = r.Beat(members[i])
		}
		if owned(); step%50 != 0 || len(members) == 0 {
			continue
		}
		for i := range 2 * len(members) {
			members[i%len(members)] = r.Beat(members[i%len(members)])
		}
		r.Equal(len(owned()), 9)
		for _, m := range members {
			if share := len(m.Partitions) - 9/len(members); share != 0 && share != 1 {
				t.Fatalf("one of %d members has %d of 9 partitions", len(members), len(m.Partitions))
			}
		}
	}
}

func TestAGroupThatStartsAtTheEndSkipsNothingLater(t *testing.T) {
	r := NewRig(t, Plain("a", 1))
	r.Send("a", "old")
	request := group.JoinRequest{Topics: []string{"a"}, Start: hub.Latest()}
	Must(r.Groups.Join("g", request))
	r.Send("a", "new")
	r.Restart()
	r.Equal(Must(r.Groups.Join("g", request)).Partitions, []log.Position{At(0, 1)})
}

func TestAGroupIsResetOrDeletedOnlyWithoutMembers(t *testing.T) {
	r := NewRig(t, Plain("a", 2))
	r.Send("a", "1 2 3 4")
	r.Pass(time.Minute)
	later := r.Send("a", "5 6").Arrived
	m := r.Join("a")
	r.Is(r.Groups.Reset("g", "a", hub.Latest()), hub.ErrConflict)
	r.Is(r.Groups.Delete("g"), hub.ErrConflict)
	r.Is(r.Groups.CommitOffsets("g", "", 0, []log.Position{At(0, 1)}), hub.ErrConflict)
	r.OK(r.Groups.Leave("g", m.Member))

	for _, step := range []struct {
		to  hub.Start
		lag int64
	}{{hub.Latest(), 0}, {hub.AtTime(later), 2}, {hub.AtOffset(1), 4}, {hub.Start{}, 6}, {hub.AtOffset(99), 0}, {hub.AtTime(event.MinTime), 6}} {
		r.OK(r.Groups.Reset("g", "", step.to))
		r.Equal(Must(r.Groups.Status("g")).Lag, step.lag)
	}
	r.OK(r.Groups.Reset("g", "a", hub.Latest(), 1))
	r.OK(r.Groups.CommitOffsets("g", "", 0, []log.Position{At(0, 1)}))
	r.Equal(Must(r.Groups.Status("g")).Lag, int64(2))
	r.OK(r.Groups.Delete("g"))
	r.Restart()
	r.Equal(len(r.Groups.List()), 0)
}

func TestPipelinesAndSinksAreListedAsGroups(t *testing.T) {
	r := NewRig(t, Plain("a", 1), Plain(log.InternalPrefix+"own", 1))
	r.Send("a", "1 2 3")
	r.SaveCheckpoint("pipeline/p", At(0, 1), log.Position{Topic: log.InternalPrefix + "own"})
	r.SaveCheckpoint("sink/s", At(0, 3))
	r.SaveCheckpoint("source/s", At(0, 0))
	var got []string
	for _, g := range r.Groups.List() {
		got = append(got, fmt.Sprintf("%s %s %d %d", g.Name, g.Kind, len(g.Partitions), g.Lag))
	}
	r.Equal(got, []string{"pipeline/p pipeline 1 2", "sink/s sink 1 0"})
	r.Is(r.Groups.Reset("pipeline/p", "a", hub.Latest()), hub.ErrInvalid)
	r.Is(ErrorOf(r.Groups.Join("sink/s", group.JoinRequest{Topics: []string{"a"}})), hub.ErrInvalid)
}
