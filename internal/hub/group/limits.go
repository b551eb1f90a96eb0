package group

import (
	"fmt"
	"iter"

	"github.com/weir/weir/internal/hub"
)

// quota is how many more of something all groups may hold, at the least. What they give up is found by counting anew.
type quota int

// take needs c.mu.
func (r *quota) take(wanted, limit int, c *Coordinator, held func(*group) int) bool {
	if int(*r) < wanted {
		*r = quota(limit)
		for _, g := range c.byName {
			*r -= quota(held(g))
		}
	}
	if int(*r) < wanted {
		return false
	}
	*r -= quota(wanted)
	return true
}

// reserveMember says why no group can take another. The caller holds the lock.
func (c *Coordinator) reserveMember() error {
	if !c.memberQuota.take(1, MaxAllMembers, c, (*group).size) {
		return fmt.Errorf("%w: the groups of a namespace hold %d members in all", hub.ErrLimit, MaxAllMembers)
	}
	return nil
}

// reserveOffsets says why a group cannot have a checkpoint in each of the partitions. The caller holds the lock.
func (c *Coordinator) reserveOffsets(of *group, partitions iter.Seq[*hub.Partition]) error {
	added := 0
	for p := range partitions {
		if _, has := of.offsets[p]; !has {
			added++
		}
	}
	if added > 0 && !c.offsetQuota.take(added, MaxAllOffsets, c, func(g *group) int { return len(g.offsets) }) {
		return fmt.Errorf("%w: the groups of a namespace hold %d checkpoints in all, so there is no room for those of %q", hub.ErrLimit, MaxAllOffsets, of.name)
	}
	return nil
}
