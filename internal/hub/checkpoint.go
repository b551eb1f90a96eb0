package hub

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Claim implements log.Log. When it returns, every commit under an earlier lease has ended or will be fenced.
// Epochs are not stored: only one process holds the store, and no lease outlives it.
func (n *Namespace) Claim(owner string) (log.Lease, error) {
	lease := log.Lease{Owner: owner}
	err := n.hub.store.Do(store.Job{Prepare: func(entries []store.Entry) ([]store.Entry, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.epochs[owner]++
		lease.Epoch = n.epochs[owner]
		return entries, nil
	}})
	return lease, err
}

// isCurrent reports whether a lease has not been fenced. A commit with no lease never is.
func (n *Namespace) isCurrent(lease log.Lease) bool {
	if lease == (log.Lease{}) {
		return true
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	return lease.Epoch != 0 && n.epochs[lease.Owner] == lease.Epoch
}

// revoke fences the commits that follow a failed one, since they build on it.
func (n *Namespace) revoke(lease log.Lease) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if lease.Epoch != 0 && n.epochs[lease.Owner] == lease.Epoch {
		n.epochs[lease.Owner]++
	}
}

// Checkpoint implements log.Log.
func (n *Namespace) Checkpoint(owner string) (log.Checkpoint, error) {
	n.mu.RLock()
	c := n.checkpoints[owner]
	n.mu.RUnlock()
	return c.Clone(), nil
}

// Owners implements log.Log.
func (n *Namespace) Owners() ([]string, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return slices.Sorted(maps.Keys(n.checkpoints)), nil
}

// Checkpoints gives every owner's checkpoint. The caller must not change their contents.
func (n *Namespace) Checkpoints() map[string]log.Checkpoint {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return maps.Clone(n.checkpoints)
}

func (n *Namespace) checkpointRecord(owner string, c log.Checkpoint) store.Entry {
	value := layout.CheckpointValue(c)
	n.hub.garbage.Add(int64(len(value))) // for the one that it replaces
	return store.Record(n.id.Key(layout.KindCheckpoint).Text(owner), value)
}

// applyCheckpoint makes a checkpoint visible. The caller holds Namespace.mu.
func (n *Namespace) applyCheckpoint(owner string, c log.Checkpoint) {
	if c.IsZero() {
		delete(n.checkpoints, owner)
	} else {
		n.checkpoints[owner] = c.Clone()
	}
}

func (n *Namespace) loadCheckpoints() error {
	return n.hub.store.Records(n.id.Key(layout.KindCheckpoint), func(owner, value []byte) error {
		n.checkpoints[string(owner)] = layout.ParseCheckpoint(value)
		return nil
	})
}

// forgetPositions takes a topic out of every checkpoint, so that one created in its place inherits nothing.
func (n *Namespace) forgetPositions(topic string) error {
	inTopic := func(p log.Position) bool { return p.Topic == topic }
	for owner, c := range n.Checkpoints() {
		if !slices.ContainsFunc(c.Positions, inTopic) {
			continue
		}
		lease, err := n.Claim(owner)
		if err != nil {
			return err
		}
		if c, err = n.Checkpoint(owner); err != nil {
			return err
		}
		c.Positions = slices.DeleteFunc(c.Positions, inTopic)
		if _, err := n.Commit(log.Commit{Lease: lease, Checkpoint: &c}).Wait(); err != nil {
			return err
		}
	}
	return nil
}
