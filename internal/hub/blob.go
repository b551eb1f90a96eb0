package hub

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

const dropsPerJob = 2048

// Blob implements log.Log.
func (n *Namespace) Blob(id log.BlobID) ([]byte, error) {
	data, err := n.hub.store.Get(n.id.BlobKey(id))
	if errors.Is(err, store.ErrNotFound) {
		err = log.ErrNoBlob
	}
	if err != nil {
		return nil, fmt.Errorf("blob %d of %q: %w", id.Number, id.Space, AsCorrupt(err))
	}
	return data, nil
}

// Blobs implements log.Log.
func (n *Namespace) Blobs() ([]log.BlobID, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return slices.Collect(maps.Keys(n.blobs)), nil
}

func (n *Namespace) loadBlobs() error {
	prefix := n.id.Key(layout.KindBlob)
	return n.hub.store.Scan(prefix, prefix, func(i store.Item) (bool, error) {
		f := layout.Fields(i.Key()[len(prefix):])
		n.blobs[log.BlobID{Space: f.Name(), Number: f.U64()}] = i.RoughSize()
		return true, nil
	})
}

// applyBlobs makes a commit's blobs visible. The caller holds Namespace.mu.
func (n *Namespace) applyBlobs(put []log.Blob, drop []log.BlobID) {
	for _, blob := range put {
		n.hub.garbage.Add(n.blobs[blob.ID])
		n.blobs[blob.ID] = int64(len(blob.Data))
	}
	for _, id := range drop {
		n.hub.garbage.Add(n.blobs[id])
		delete(n.blobs, id)
	}
}

func (n *Namespace) dropEntries(ids []log.BlobID) []store.Entry {
	entries := make([]store.Entry, len(ids))
	for i, id := range ids {
		entries[i] = store.Delete(n.id.BlobKey(id))
	}
	return entries
}

// dropRest deletes blobs after c, unless c is refused.
func (c *commit) dropRest(drops []store.Entry) {
	for some := range slices.Chunk(drops, dropsPerJob) {
		c.namespace.hub.store.Submit(store.Job{
			Entries: some,
			Prepare: func(entries []store.Entry) ([]store.Entry, error) {
				if !c.staged {
					return nil, log.ErrFenced
				}
				return entries, nil
			},
			Done: func(error) {}, // a blob that is left is found again by Blobs after the next start
		})
	}
}
