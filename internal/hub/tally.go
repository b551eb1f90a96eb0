package hub

import (
	"errors"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/hub/layout"
)

// tallyPerSweep is the bytes of tally that a sweep writes on average, at most.
const tallyPerSweep = 256 << 10

// saveTallyIfDue skips sweeps after a large tally. It needs the cleaner's lock, as does saveTally.
func (h *Hub) saveTallyIfDue() error {
	h.cleaner.tallyDelay--
	if h.cleaner.tallyDelay >= 0 {
		return nil
	}
	return h.saveTally()
}

func (h *Hub) saveTally() error {
	changes := h.commits.Load() + h.declarations.Load()
	if changes == h.cleaner.tallied {
		return nil
	}
	all := layout.Tally{}
	for _, n := range h.byName() {
		all[n.id] = n.tally()
	}
	encoded, err := json.Marshal(all)
	if err != nil {
		return err
	}
	if err := h.store.SetSummary(encoded); err != nil {
		if errors.Is(h.Err(), ErrDiskFull) {
			return nil // the last tally stays true
		}
		return err
	}
	h.cleaner.tallied = changes
	h.cleaner.tallyDelay = len(encoded) / tallyPerSweep
	return nil
}

func (n *Namespace) tally() layout.NamespaceTally {
	n.mu.RLock()
	defer n.mu.RUnlock()
	topics := map[uint64]layout.TopicTally{}
	for _, t := range n.topics {
		next := make([]int64, len(t.Partitions))
		for i, p := range t.Partitions {
			next[i] = p.visible.Next
		}
		record := layout.TopicRecord{ConfigRecord: layout.ConfigRecord(t.config), Created: t.created}
		topics[t.ID] = layout.TopicTally{TopicRecord: record, Next: next}
	}
	return layout.NamespaceTally{Name: n.name, Seq: n.head, Topics: topics}
}
