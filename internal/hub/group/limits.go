package group

import (
	"fmt"
	"iter"

	"github.com/weir/weir/internal/hub"
)

// quota is how many more of something all groups may hold, at the least.
// It is only counted down. What groups have given up is found by counting anew when it runs out.
type quota int

// take needs c.mu.
func (q *quota) take(wanted, limit int, groups map[string]*group, held func(*group) int) bool {
	if int(*q) < wanted {
		*q = quota(limit)
		for _, g := range groups {
			*q -= quota(held(g))
		}
	}
	if int(*q) < wanted {
		return false
	}
	*q -= quota(wanted)
	return true
}

// reserveMember takes room for one more member in any group. The caller holds c.mu.
func (c *Coordinator) reserveMember() error {
	if !c.memberQuota.take(1, MaxAllMembers, c.byName, (*group).size) {
		return fmt.Errorf("%w: the groups of a namespace hold %d members in all", hub.ErrLimit, MaxAllMembers)
	}
	return nil
}

// reserveOffsets takes room for a group's offsets in the partitions where it has none. The caller holds c.mu.
func (c *Coordinator) reserveOffsets(of *group, partitions iter.Seq[*hub.Partition]) error {
	added := 0
	for p := range partitions {
		if _, has := of.offsets[p]; !has {
			added++
		}
	}
	held := func(g *group) int { return len(g.offsets) }
	if added > 0 && !c.offsetQuota.take(added, MaxAllOffsets, c.byName, held) {
		return fmt.Errorf(
			"%w: the groups of a namespace hold %d checkpoints in all, so there is no room for those of %q",
			hub.ErrLimit, MaxAllOffsets, of.name)
	}
	return nil
}
