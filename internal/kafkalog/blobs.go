package kafkalog

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/log"
)

// The spaces of the cache's blobs start with one of these.
const (
	scratchSpace = "scratch/"
	stateSpace   = "state/" // and then the changelog and its partition
)

// maxCacheChanges keeps a commit to the cache within what a store takes at once.
const maxCacheChanges = 2000

// blobCache is the part of the local cache whose spaces have a prefix. Its callers do not see the prefix.
type blobCache struct {
	log    log.Log
	prefix string
}

// blobChanges has the latest change to each blob: its data, or nil to drop it.
type blobChanges map[log.BlobID][]byte

func (b blobChanges) add(c log.Commit) {
	for _, blob := range c.Put {
		b[blob.ID] = blob.Data
		if blob.Data == nil {
			b[blob.ID] = []byte{} // nil would drop it
		}
	}
	for _, id := range c.Drop {
		b[id] = nil
	}
}

// store makes the changes under c's lease. Its checkpoint goes with the last of them.
func (b blobCache) store(c log.Commit, changes blobChanges) error {
	part := log.Commit{Lease: c.Lease}
	for id, data := range changes {
		id.Space = b.prefix + id.Space
		if data == nil {
			part.Drop = append(part.Drop, id)
		} else {
			part.Put = append(part.Put, log.Blob{ID: id, Data: data})
		}
		if len(part.Put)+len(part.Drop) == maxCacheChanges {
			if _, err := b.log.Commit(part).Wait(); err != nil {
				return err
			}
			part = log.Commit{Lease: c.Lease}
		}
	}
	part.Checkpoint = c.Checkpoint
	_, err := b.log.Commit(part).Wait()
	return err
}

func (b blobCache) blob(id log.BlobID) ([]byte, error) {
	id.Space = b.prefix + id.Space
	return b.log.Blob(id)
}

func (b blobCache) list() (ids []log.BlobID, err error) {
	all, err := b.log.Blobs()
	for _, id := range all {
		if space, ours := strings.CutPrefix(id.Space, b.prefix); ours {
			ids = append(ids, log.BlobID{Space: space, Number: id.Number})
		}
	}
	return ids, err
}

// empty removes the checkpoint before the blobs, so that a crash in between does no harm.
func (b blobCache) empty(lease log.Lease) error {
	if err := b.store(log.Commit{Lease: lease, Checkpoint: &log.Checkpoint{}}, nil); err != nil {
		return err
	}
	ids, err := b.list()
	if err != nil || len(ids) == 0 {
		return err
	}
	changes := blobChanges{}
	changes.add(log.Commit{Drop: ids})
	return b.store(log.Commit{Lease: lease}, changes)
}

// Blob implements [log.Log].
func (l *Log) Blob(id log.BlobID) ([]byte, error) { return l.scratch.blob(id) }

// Blobs implements [log.Log].
func (l *Log) Blobs() ([]log.BlobID, error) { return l.scratch.list() }

// KeepCaches implements [log.Cluster].
func (l *Log) KeepCaches(changelogs ...string) error {
	cache := l.options.Cache
	owners, err := cache.Owners()
	if err != nil {
		return err
	}
	for _, prefix := range owners {
		isOf := func(changelog string) bool { return strings.HasPrefix(prefix, changelogSpace(changelog)) }
		if slices.ContainsFunc(changelogs, isOf) || !strings.HasPrefix(prefix, stateSpace) {
			continue
		}
		lease, err := cache.Claim(prefix)
		if err == nil {
			err = blobCache{cache, prefix}.empty(lease)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
