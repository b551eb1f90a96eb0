package hub

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

const dropsPerJob = 2048

func (n *Namespace) blobKey(id log.BlobID) key { return n.key(kindBlob).name(id.Space).u64(id.Number) }

// Blob implements log.Log.
func (n *Namespace) Blob(id log.BlobID) ([]byte, error) {
	data, err := n.hub.store.Get(n.blobKey(id))
	if errors.Is(err, store.ErrNotFound) {
		err = log.ErrNoBlob
	}
	if err != nil {
		return nil, fmt.Errorf("blob %d of %q: %w", id.Number, id.Space, asCorrupt(err))
	}
	return data, nil
}

// Blobs implements log.Log.
func (n *Namespace) Blobs() ([]log.BlobID, error) {
	n.hub.mu.RLock()
	defer n.hub.mu.RUnlock()
	return slices.Collect(maps.Keys(n.blobs)), nil
}

func (n *Namespace) loadBlobs() error {
	prefix := n.key(kindBlob)
	return n.hub.store.Scan(prefix, prefix, func(i store.Item) (bool, error) {
		f := fields(i.Key()[len(prefix):])
		n.blobs[log.BlobID{Space: f.name(), Number: f.u64()}] = i.RoughSize()
		return true, nil
	})
}

// showBlobs is called with Hub.mu held.
func (n *Namespace) showBlobs(put []log.Blob, drop []log.BlobID) {
	for _, blob := range put {
		n.hub.litter.Add(n.blobs[blob.ID])
		n.blobs[blob.ID] = int64(len(blob.Data))
	}
	for _, id := range drop {
		n.hub.litter.Add(n.blobs[id])
		delete(n.blobs, id)
	}
}

func (n *Namespace) dropEntries(ids []log.BlobID) []store.Entry {
	entries := make([]store.Entry, len(ids))
	for i, id := range ids {
		entries[i] = store.Delete(n.blobKey(id))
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
