package hub

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Claim implements log.Log. When it returns, every commit under an earlier lease has ended or will be fenced.
// Epochs are not stored: only one process holds the store, and no lease outlives it.
func (n *Namespace) Claim(owner string) (log.Lease, error) {
	lease := log.Lease{Owner: owner}
	err := n.hub.store.Do(store.Job{Prepare: func(entries []store.Entry) ([]store.Entry, error) {
		n.hub.mu.Lock()
		defer n.hub.mu.Unlock()
		n.epochs[owner]++
		lease.Epoch = n.epochs[owner]
		return entries, nil
	}})
	return lease, err
}

func (n *Namespace) holds(lease log.Lease) bool {
	if lease == (log.Lease{}) {
		return true
	}
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return lease.Epoch != 0 && n.epochs[lease.Owner] == lease.Epoch
}

// revoke fences the commits that follow a failed one, since they build on it.
func (n *Namespace) revoke(lease log.Lease) {
	n.hub.mu.Lock()
	defer n.hub.mu.Unlock()
	if lease.Epoch != 0 && n.epochs[lease.Owner] == lease.Epoch {
		n.epochs[lease.Owner]++
	}
}

// Checkpoint implements log.Log.
func (n *Namespace) Checkpoint(owner string) (log.Checkpoint, error) {
	n.hub.mu.RLock()
	c := n.checkpoints[owner]
	n.hub.mu.RUnlock()
	return c.Clone(), nil
}

// Owners implements log.Log.
func (n *Namespace) Owners() ([]string, error) {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return slices.Sorted(maps.Keys(n.checkpoints)), nil
}

func (n *Namespace) allCheckpoints() map[string]log.Checkpoint {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return maps.Clone(n.checkpoints)
}

func (n *Namespace) checkpointRecord(owner string, c log.Checkpoint) store.Entry {
	var value key
	if !c.IsZero() {
		value = append(appendPositions(nil, c.Positions), c.Data...)
	}
	n.hub.litter.Add(int64(len(value))) // for the one that it replaces
	return store.Record(n.key(kindCheckpoint).text(owner), value)
}

// showCheckpoint is called with Hub.mu held.
func (n *Namespace) showCheckpoint(owner string, c log.Checkpoint) {
	if c.IsZero() {
		delete(n.checkpoints, owner)
	} else {
		n.checkpoints[owner] = c.Clone()
	}
}

func (n *Namespace) loadCheckpoints() error {
	return n.hub.store.Records(n.key(kindCheckpoint), func(owner, value []byte) error {
		n.checkpoints[string(owner)] = parseCheckpoint(value)
		return nil
	})
}

func parseCheckpoint(f fields) log.Checkpoint {
	c := log.Checkpoint{Positions: f.positions()}
	if len(f) > 0 {
		c.Data = f
	}
	return c
}

// forgetPositions takes a topic out of every checkpoint, so that one created in its place inherits nothing.
func (n *Namespace) forgetPositions(topic string) error {
	inTopic := func(p log.Position) bool { return p.Topic == topic }
	for owner, c := range n.allCheckpoints() {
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

// appendPositions leaves a topic's name empty where it is that of the position before.
func appendPositions(k key, positions []log.Position) key {
	k = k.u64(uint64(len(positions)))
	for i, p := range positions {
		name := p.Topic
		if i > 0 && name == positions[i-1].Topic {
			name = ""
		}
		k = k.name(name).u16(p.Partition).i64(p.Offset)
	}
	return k
}

func (f *fields) positions() (positions []log.Position) {
	var topic string
	for range f.u64() {
		if name := f.name(); name != "" {
			topic = name
		}
		positions = append(positions, log.Position{Topic: topic, Partition: f.u16(), Offset: f.i64()})
	}
	return positions
}
