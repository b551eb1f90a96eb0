package state

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/log"
)

// maxSweepDrops is how many blobs one commit of a sweep removes.
const maxSweepDrops = 4096

// Sweep drops every blob that no manifest in live, which is by space, refers to:
// what crashes left behind, and the spaces of pipelines that are gone. No store
// may be saving meanwhile, as what it writes ahead looks just the same.
func Sweep(l log.Log, live map[string][]byte) error {
	runs := map[string][]*run{}
	for space, encoded := range live {
		m, err := decodeManifest(encoded)
		if err != nil {
			return fmt.Errorf("state %s: %w", space, err)
		}
		for _, list := range slices.Concat(m.tables, m.queues) {
			runs[space] = append(runs[space], list.runs...)
		}
	}
	ids, err := l.Blobs()
	if err != nil {
		return fmt.Errorf("listing state: %w", err)
	}
	var garbage []log.BlobID
	for _, id := range ids {
		owns := func(r *run) bool { return r.first <= id.Number && id.Number < r.last.end() }
		if !slices.ContainsFunc(runs[id.Space], owns) {
			garbage = append(garbage, id)
		}
	}
	for drop := range slices.Chunk(garbage, maxSweepDrops) {
		if _, err := l.Commit(log.Commit{Drop: drop}).Wait(); err != nil {
			return fmt.Errorf("dropping unused state: %w", err)
		}
	}
	return nil
}
