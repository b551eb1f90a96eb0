package hub

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/log"
)

var _ log.Transactional = (*Namespace)(nil)

// Holding implements [log.Transactional]. Readers go in arrival order, so it is the transaction that wrote first.
func (n *Namespace) Holding(positions []log.Position) *log.OpenTransaction {
	var first *openTransaction
	var reader log.Position
	for _, at := range positions {
		p, err := n.findPartition(at.Topic, at.Partition)
		if err != nil {
			continue
		}
		if open := p.visible().open; len(open) > 0 && (first == nil || open[0].seq < first.seq) {
			first, reader = &open[0], at
		}
	}
	if first == nil || reader.Offset < first.offset {
		return nil
	}
	for _, tx := range n.openTransactions() {
		if tx.Producer == first.producer {
			tx.Position = log.Position{Topic: reader.Topic, Partition: reader.Partition, Offset: first.offset}
			return &tx
		}
	}
	return nil
}

// openTransactions lists them all, with no positions.
func (n *Namespace) openTransactions() (all []log.OpenTransaction) {
	n.producers.mu.Lock()
	transactors := slices.Collect(maps.Values(n.producers.byName))
	n.producers.mu.Unlock()
	for _, t := range transactors {
		t.Lock()
		tx := t.now
		t.Unlock()
		if tx != nil && tx.phase == open {
			age := n.clock.now().UTC().Sub(tx.since.UTC()) // in steady time
			all = append(all, log.OpenTransaction{ID: t.name, Producer: tx.producer.ID, Since: n.hub.now().Add(-age)})
		}
	}
	return all
}
