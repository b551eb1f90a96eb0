package hub

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/store"
)

const (
	backupReadSize = 1 << 20
	// namespacePrefix is the length of a key's kind and namespace.
	namespacePrefix = 1 + 4
)

// inNamespace reports whether the keys of a kind continue with a namespace's id.
func inNamespace(kind byte) bool {
	return !slices.Contains([]byte{0x00, 0xff, layout.KindNamespace, layout.KindGarbage}, kind)
}

// Snapshot gives a read-only view of the store at this moment. Commits go on meanwhile.
func (h *Hub) Snapshot() (snapshot *store.Store, release func(), err error) {
	h.cleaner.mu.Lock() // so that no space is being reclaimed
	defer h.cleaner.mu.Unlock()
	return h.store.Snapshot()
}

// Store gives the hub's store, for checking its files or filling it.
func (h *Hub) Store() *store.Store { return h.store }

// Backup writes one moment of a namespace, or of all if the name is empty.
// It checks all that it reads, and stops at any damage. Commits go on meanwhile.
func (h *Hub) Backup(ctx context.Context, namespace string, to io.Writer) (backup.Summary, error) {
	snapshot, release, err := h.Snapshot()
	if err != nil {
		return backup.Summary{}, err
	}
	defer release()
	readOnly := &Hub{store: snapshot, now: time.Now, logger: slog.New(slog.DiscardHandler)}
	header := backup.Header{StoreFormat: store.Format, Taken: h.now().UTC()}
	return backup.Write(to, header, func(add func(backup.Entry) error) error {
		addUnlessCanceled := func(e backup.Entry) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return add(e)
		}
		return AsCorrupt(snapshot.Records(layout.Key{layout.KindNamespace}, func(name, id []byte) error {
			if namespace != "" && namespace != string(name) {
				return nil
			}
			return readOnly.newNamespace(string(name), layout.ParseNamespace(id)).backUp(addUnlessCanceled)
		}))
	})
}

func (n *Namespace) backUp(add func(backup.Entry) error) error {
	if err := add(backup.Entry{Kind: backup.Namespace, Key: []byte(n.name)}); err != nil {
		return err
	}
	for kind := range byte(0xff) {
		if !inNamespace(kind) || kind == layout.KindBatch {
			continue
		}
		err := n.hub.store.Scan(n.id.Key(kind), n.id.Key(kind), func(i store.Item) (bool, error) {
			value, err := i.Value()
			if err != nil {
				return false, err
			}
			return true, add(backup.Entry{Kind: backup.Record, Key: withoutNamespace(i.Key()), Value: value})
		})
		if err != nil {
			return err
		}
	}
	if err := n.loadTopics(); err != nil {
		return err
	}
	for _, t := range n.allTopics() {
		for _, p := range t.Partitions {
			if err := p.backUp(add); err != nil {
				return err
			}
		}
	}
	return nil
}

// backUp reads as a reader does, so it notices missing events, and leaves out those that have expired.
func (p *Partition) backUp(add func(backup.Entry) error) error {
	for from := p.visible.First; from < p.visible.Next; {
		batches, err := p.readStored(from, p.visible, backupReadSize)
		if err != nil || len(batches) == 0 {
			return err
		}
		times, err := p.steadyTimes(batches)
		if err != nil {
			return err
		}
		for i, b := range batches {
			if err := b.Check(); err != nil {
				return err
			}
			key := withoutNamespace(p.Keys().BatchKey(b.LastOffset, times[i]))
			if err := add(backup.Entry{Kind: backup.Batch, Key: key, Value: b.Marshal()}); err != nil {
				return err
			}
			from = b.LastOffset + 1
		}
	}
	return nil
}

// withoutNamespace leaves out the id, which is another in the store that a backup is restored to.
func withoutNamespace(k []byte) []byte { return slices.Concat(k[:1], k[namespacePrefix:]) }
