package hub

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/store"
)

// cleaner is what Sweep remembers. Its lock is held for a whole sweep, so that keys are never deleted while space
// is being reclaimed, which could undo the deletion. Only a sweep, a snapshot and Close take it.
type cleaner struct {
	mu            sync.Mutex
	commits       int64 // at the last sweep
	releaseSweeps int   // idle sweeps still to spend on giving memory back
	savedGarbage  int64
	tallied       int64 // commits and declarations, at the last tally
	tallyDelay    int   // sweeps that may pass without a tally
}

func (h *Hub) sweepUntilClosed(every time.Duration) {
	var lastError string
	sweep := func(ctx context.Context, idle func() bool) {
		err := h.sweep(ctx, idle)
		if err == nil || ctx.Err() != nil {
			lastError = ""
		} else if err.Error() != lastError {
			lastError = err.Error()
			h.logger.Error("retention or compaction failed, and will be tried again", "cause", err)
		}
	}
	// The first sweep waits too, so that a changed retention is declared before the stored one is applied.
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			sweep(h.running, h.idle)
		case <-h.running.Done():
			// A store that is only ever open for moments must be swept too.
			if h.commits.Load() > 0 {
				ctx, cancel := context.WithTimeout(context.Background(), every)
				defer cancel()
				sweep(ctx, func() bool { return false })
			}
			return
		}
	}
}

// Sweep does all that is due: retention, compaction, ending sessions and locks
// that have run out, and giving back disk and memory.
func (h *Hub) Sweep() error { return h.sweep(h.running, h.idle) }

// idle reports whether nothing has been committed since it was last called.
func (h *Hub) idle() bool {
	before := h.cleaner.commits
	h.cleaner.commits = h.commits.Load()
	return h.cleaner.commits == before
}

func (h *Hub) sweep(ctx context.Context, isIdle func() bool) error {
	h.cleaner.mu.Lock()
	defer h.cleaner.mu.Unlock()
	var errs []error
	for _, name := range h.Namespaces() {
		n := h.byName()[name]
		errs = append(errs, n.sweep(ctx, n.clock.Now()))
	}
	errs = append(errs, h.saveTallyIfDue())
	idle, reclaimed := isIdle(), false
	garbage := h.garbage.Load()
	if ctx.Err() == nil && h.store.WorthReclaiming(garbage, idle) {
		err := h.store.Reclaim()
		reclaimed = err == nil
		if reclaimed {
			h.garbage.Add(-garbage)
		}
		errs = append(errs, err)
	}
	h.releaseMemory(idle, reclaimed)
	errs = append(errs, h.saveGarbage())
	return AsCorrupt(errors.Join(errs...))
}

// releaseMemory gives memory back when the hub falls idle after real work, and a few times
// more, since Badger lets go of its buffers one by one. The runtime alone would take minutes.
func (h *Hub) releaseMemory(idle, reclaimed bool) {
	const every, times = 4, 4
	if reclaimed || h.cache.bytes.Load() >= maxCacheBytes/16 {
		h.cleaner.releaseSweeps = every * times
	}
	if !idle || h.cleaner.releaseSweeps == 0 {
		return
	}
	h.emptyCache()
	if h.cleaner.releaseSweeps%every == 0 {
		debug.FreeOSMemory()
	}
	h.cleaner.releaseSweeps--
}

// sweep goes on after an error, so that one damaged topic does not fill the disk with the others.
func (n *Namespace) sweep(ctx context.Context, now event.Time) error {
	n.cleaning.Lock()
	defer n.cleaning.Unlock()
	errs := []error{n.saveClock(), n.extension.Sweep(now), n.forgetReceipts(now), n.purgeDeleted()}
	topics := n.allTopics()
	for _, t := range topics {
		errs = append(errs, t.retain(ctx, now))
	}
	for _, t := range topics { // after retention, which frees the versions that expired events could see
		errs = append(errs, t.compact(ctx, now))
	}
	return errors.Join(errs...)
}

// purgeDeleted removes the keys of deleted topics. A topic's own record goes last, so that a restart finds the rest.
func (n *Namespace) purgeDeleted() error {
	n.mu.RLock()
	deleted := slices.Clone(n.deleted)
	n.mu.RUnlock()
	kinds := []byte{
		layout.KindBatch, layout.KindStretch, layout.KindAborted, layout.KindLoss,
		layout.KindSequence, layout.KindPartition, layout.KindTopic,
	}
	for _, id := range deleted {
		for _, kind := range kinds {
			if err := n.hub.store.Purge(n.id.Key(kind).U64(id), nil); err != nil {
				return err
			}
		}
		n.mu.Lock()
		n.deleted = n.deleted[1:]
		n.mu.Unlock()
	}
	return nil
}

func (h *Hub) loadGarbage() error {
	return h.store.Records(layout.Key{layout.KindGarbage}, func(_, value []byte) error {
		f := layout.Fields(value)
		h.cleaner.savedGarbage = f.I64()
		h.garbage.Store(h.cleaner.savedGarbage)
		return nil
	})
}

// saveGarbage stores the count, so that garbage adds up over restarts.
func (h *Hub) saveGarbage() error {
	const worthSaving = 64 << 10
	garbage := h.garbage.Load()
	if change := garbage - h.cleaner.savedGarbage; change >= 0 && change < worthSaving {
		return nil
	}
	h.cleaner.savedGarbage = garbage
	return h.store.Write(store.Record(layout.Key{layout.KindGarbage}, layout.Key(nil).I64(garbage)))
}
