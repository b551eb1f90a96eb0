package hub

import (
	"fmt"
	"iter"
)

// room is how many more of something all groups may hold, at the least. What they give up is found by counting anew.
type room int

// take needs the groups' lock.
func (r *room) take(wanted, limit int, gs *groups, held func(*group) int) bool {
	if int(*r) < wanted {
		*r = room(limit)
		for _, g := range gs.byName {
			*r -= room(held(g))
		}
	}
	if int(*r) < wanted {
		return false
	}
	*r -= room(wanted)
	return true
}

// roomForMember says why no group can take another. The caller holds the lock.
func (gs *groups) roomForMember() error {
	if !gs.memberRoom.take(1, MaxAllMembers, gs, (*group).size) {
		return fmt.Errorf("%w: the groups of a namespace hold %d members in all", ErrLimit, MaxAllMembers)
	}
	return nil
}

// roomForOffsets says why a group cannot have a checkpoint in each of the partitions. The caller holds the lock.
func (gs *groups) roomForOffsets(of *group, partitions iter.Seq[*partition]) error {
	added := 0
	for p := range partitions {
		if _, has := of.offsets[p]; !has {
			added++
		}
	}
	if added > 0 && !gs.offsetRoom.take(added, MaxAllOffsets, gs, func(g *group) int { return len(g.offsets) }) {
		return fmt.Errorf("%w: the groups of a namespace hold %d checkpoints in all, so there is no room for those of %q", ErrLimit, MaxAllOffsets, of.name)
	}
	return nil
}
