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

// shelf is the blobs in the cache whose spaces have a prefix, which it hides.
type shelf struct {
	cache  log.Log
	prefix string
}

// blobChanges has the last word on each blob: its data, or nil to drop it.
type blobChanges map[log.BlobID][]byte

func (b blobChanges) add(c log.Commit) {
	for _, blob := range c.Put {
		if b[blob.ID] = blob.Data; blob.Data == nil {
			b[blob.ID] = []byte{}
		}
	}
	for _, id := range c.Drop {
		b[id] = nil
	}
}

// store makes the changes under c's lease. Its checkpoint goes with the last of them.
func (s shelf) store(c log.Commit, changes blobChanges) error {
	part := log.Commit{Lease: c.Lease}
	for id, data := range changes {
		if id.Space = s.prefix + id.Space; data == nil {
			part.Drop = append(part.Drop, id)
		} else {
			part.Put = append(part.Put, log.Blob{ID: id, Data: data})
		}
		if len(part.Put)+len(part.Drop) == maxCacheChanges {
			if _, err := s.cache.Commit(part).Wait(); err != nil {
				return err
			}
			part = log.Commit{Lease: c.Lease}
		}
	}
	part.Checkpoint = c.Checkpoint
	_, err := s.cache.Commit(part).Wait()
	return err
}

func (s shelf) blob(id log.BlobID) ([]byte, error) {
	id.Space = s.prefix + id.Space
	return s.cache.Blob(id)
}

func (s shelf) list() (ids []log.BlobID, err error) {
	all, err := s.cache.Blobs()
	for _, id := range all {
		if space, ours := strings.CutPrefix(id.Space, s.prefix); ours {
			ids = append(ids, log.BlobID{Space: space, Number: id.Number})
		}
	}
	return ids, err
}

// empty forgets how far the shelf has come before it drops anything, so that a crash between does no harm.
func (s shelf) empty(lease log.Lease) error {
	if err := s.store(log.Commit{Lease: lease, Checkpoint: &log.Checkpoint{}}, nil); err != nil {
		return err
	}
	ids, err := s.list()
	if err != nil || len(ids) == 0 {
		return err
	}
	changes := blobChanges{}
	changes.add(log.Commit{Drop: ids})
	return s.store(log.Commit{Lease: lease}, changes)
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
		kept := slices.ContainsFunc(changelogs, func(name string) bool { return strings.HasPrefix(prefix, changelogSpace(name)) })
		if kept || !strings.HasPrefix(prefix, stateSpace) {
			continue
		}
		lease, err := cache.Claim(prefix)
		if err == nil {
			err = shelf{cache, prefix}.empty(lease)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
