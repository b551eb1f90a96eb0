package hub

import (
	"errors"

	"github.com/segmentio/encoding/json"
)

// tally is how far each namespace had come at the last sweep. It is kept beside
// the store, so that events can be named even when the keys that tell of them are lost.
type tally map[uint32]namespaceTally

type namespaceTally struct {
	Name   string                `json:"name"`
	Seq    uint64                `json:"seq"`
	Topics map[uint64]topicTally `json:"topics"`
}

type topicTally struct {
	topicRecord
	Next []int64 `json:"next"`
}

// tallyPerSweep is the bytes of tally that a sweep writes on average, at most.
const tallyPerSweep = 256 << 10

// tallyNowAndThen belongs to the janitor, as does saveTally.
func (h *Hub) tallyNowAndThen() error {
	if h.janitor.tallyRest--; h.janitor.tallyRest >= 0 {
		return nil
	}
	return h.saveTally()
}

func (h *Hub) saveTally() error {
	changes := h.commits.Load() + h.declarations.Load()
	if changes == h.janitor.tallied {
		return nil
	}
	all := tally{}
	h.mu.RLock()
	for _, n := range h.namespaces {
		all[n.id] = namespaceTally{n.name, n.head, map[uint64]topicTally{}}
		for _, t := range n.topics {
			next := make([]int64, len(t.partitions))
			for i, p := range t.partitions {
				next[i] = p.next
			}
			all[n.id].Topics[t.id] = topicTally{topicRecord{configRecord(t.config), t.created}, next}
		}
	}
	h.mu.RUnlock()
	encoded, err := json.Marshal(all)
	if err == nil {
		err = h.store.SetSummary(encoded)
	}
	if err != nil && errors.Is(h.Err(), ErrDiskFull) {
		return nil // the last one stays true
	}
	if err == nil {
		h.janitor.tallied, h.janitor.tallyRest = changes, len(encoded)/tallyPerSweep
	}
	return err
}
