package hub

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/store"
)

// janitor is what Sweep remembers. Batches are deleted and space is reclaimed
// only under its lock, since a deletion during Reclaim can come undone.
type janitor struct {
	sync.Mutex
	commits     int64 // at the last sweep
	resting     int   // idle sweeps still to spend on giving memory back
	savedLitter int64
	tallied     int64 // commits and declarations, at the last tally
	tallyRest   int   // sweeps that may pass without one
}

func (h *Hub) sweepUntilClosed(every time.Duration) {
	var trouble string
	sweep := func(ctx context.Context, idle func() bool) {
		err := h.sweep(ctx, idle)
		if err == nil || ctx.Err() != nil {
			trouble = ""
		} else if err.Error() != trouble {
			trouble = err.Error()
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
	before := h.janitor.commits
	h.janitor.commits = h.commits.Load()
	return h.janitor.commits == before
}

func (h *Hub) sweep(ctx context.Context, isIdle func() bool) error {
	h.janitor.Lock()
	defer h.janitor.Unlock()
	var errs []error
	for _, name := range h.Namespaces() {
		n, err := h.Namespace(name)
		if err == nil {
			err = n.sweep(ctx, n.clock.now())
		}
		errs = append(errs, err)
	}
	errs = append(errs, h.tallyNowAndThen())
	idle, reclaimed := isIdle(), false
	if litter := h.litter.Load(); ctx.Err() == nil && h.store.WorthReclaiming(litter, idle) {
		err := h.store.Reclaim()
		if reclaimed = err == nil; reclaimed {
			h.litter.Add(-litter)
		}
		errs = append(errs, err)
	}
	h.rest(idle, reclaimed)
	return asCorrupt(errors.Join(append(errs, h.saveLitter())...))
}

// rest gives memory back when the hub falls idle after real work, and a few times
// more, since Badger lets go of its buffers one by one. The runtime alone would take minutes.
func (h *Hub) rest(idle, reclaimed bool) {
	const every, times = 4, 4
	h.mu.Lock()
	if reclaimed || h.fresh.bytes >= maxFreshBytes/16 {
		h.janitor.resting = every * times
	}
	if idle && h.janitor.resting > 0 {
		h.fresh.shrink(0)
	}
	h.mu.Unlock()
	if idle && h.janitor.resting > 0 {
		if h.janitor.resting%every == 0 {
			debug.FreeOSMemory()
		}
		h.janitor.resting--
	}
}

// sweep goes on after an error, so that one damaged topic does not fill the disk with the others.
func (n *Namespace) sweep(ctx context.Context, now event.Time) error {
	n.sweepGroups()
	errs := []error{n.saveClock(), n.sweepQueues(), n.forgetReceipts(now), n.sweepTransactions(now), n.forgetSequences(now), n.purgeDeleted()}
	topics := n.allTopics()
	for _, t := range topics {
		errs = append(errs, t.retain(ctx, now))
	}
	for _, t := range topics { // after retention, which frees the versions that expired events could see
		errs = append(errs, t.compact(ctx, now))
	}
	return errors.Join(errs...)
}

func (n *Namespace) purgeDeleted() error {
	n.hub.mu.RLock()
	deleted := slices.Clone(n.deleted)
	n.hub.mu.RUnlock()
	for _, id := range deleted {
		for _, kind := range []byte{kindBatch, kindStretch, kindAborted, kindLoss, kindSequence, kindPartition, kindTopic} {
			if err := n.hub.store.Purge(n.key(kind).u64(id), nil); err != nil {
				return err
			}
		}
		n.hub.mu.Lock()
		n.deleted = n.deleted[1:]
		n.hub.mu.Unlock()
	}
	return nil
}

func (h *Hub) loadLitter() error {
	return h.store.Records(key{kindLitter}, func(_, value []byte) error {
		f := fields(value)
		h.janitor.savedLitter = f.i64()
		h.litter.Store(h.janitor.savedLitter)
		return nil
	})
}

// saveLitter lets garbage add up over restarts.
func (h *Hub) saveLitter() error {
	const worthSaving = 64 << 10
	litter := h.litter.Load()
	if change := litter - h.janitor.savedLitter; change >= 0 && change < worthSaving {
		return nil
	}
	h.janitor.savedLitter = litter
	return h.store.Write(store.Record(key{kindLitter}, key(nil).i64(litter)))
}
