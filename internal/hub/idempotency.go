package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// A namespace remembers an idempotency key for IdempotencyWindow, or until MaxIdempotencyKeys newer ones have come.
const (
	IdempotencyWindow       = 24 * time.Hour
	MaxIdempotencyKeys      = 10_000_000
	MaxIdempotencyKeyLength = 1024
)

const (
	receiptsPerSweepStep = 4096
	receiptSizeOnDisk    = 150 // about what one takes on disk
)

// receiptID stands for a topic and an idempotency key.
type receiptID [16]byte

// idempotencyKey identifies a publication that is to be stored only once.
type idempotencyKey struct {
	id          receiptID
	fingerprint uint32 // of the events
}

// receipts are stored twice: under their ids, and numbered by age so that the oldest can be found.
type receipts struct {
	next   atomic.Uint64 // moved by the store's commit loop
	oldest uint64        // belongs to the cleaner

	mu   sync.Mutex
	busy map[receiptID]chan struct{}
}

func newIdempotencyKey(t *Topic, key string, events []event.Event) (*idempotencyKey, error) {
	if len(key) > MaxIdempotencyKeyLength {
		return nil, fmt.Errorf("%w: an idempotency key has at most %d bytes", ErrInvalid, MaxIdempotencyKeyLength)
	}
	sum := sha256.Sum256(layout.Key(nil).U64(t.ID).Text(key))
	c := &idempotencyKey{id: receiptID(sum[:])}
	// Headers and times are left out: a client may well stamp them afresh for a retry.
	sizes := make(layout.Key, 0, 16)
	for i := range events {
		e := &events[i]
		for _, part := range [][]byte{sizes.I64(int64(len(e.Key))).I64(int64(len(e.Body))), e.Key, e.Body} {
			c.fingerprint = crc32.Update(c.fingerprint, crc32.IEEETable, part)
		}
	}
	return c, nil
}

// lock makes a retry that overtakes its original wait for the outcome.
func (r *receipts) lock(id receiptID) (unlock func()) {
	r.mu.Lock()
	for r.busy[id] != nil {
		other := r.busy[id]
		r.mu.Unlock()
		<-other
		r.mu.Lock()
	}
	done := make(chan struct{})
	r.busy[id] = done
	r.mu.Unlock()
	return func() {
		r.mu.Lock()
		delete(r.busy, id)
		r.mu.Unlock()
		close(done)
	}
}

func (n *Namespace) receiptKey(id []byte) layout.Key {
	return append(n.id.Key(layout.KindReceipt), id...)
}

func (n *Namespace) earlierReceipt(t *Topic, c *idempotencyKey) (r log.Receipt, found bool, err error) {
	value, err := n.hub.store.Get(n.receiptKey(c.id[:]))
	if errors.Is(err, store.ErrNotFound) {
		return r, false, nil
	} else if err != nil {
		return r, false, AsCorrupt(err)
	}
	f := layout.Fields(value)
	if f.U64() != uint64(c.fingerprint) {
		return r, false, fmt.Errorf("%w: the idempotency key has been used for other events in topic %q",
			ErrConflict, t.Name)
	}
	r.Seq, r.Arrived = f.U64(), event.Time(f.I64())
	for len(f) > 0 {
		r.Starts = append(r.Starts, log.Position{Topic: t.Name, Partition: f.U16(), Offset: f.I64()})
	}
	return r, true, nil
}

func receiptWeight(partitions int) int { return 2*store.EntryWeight + 10*partitions }

func (n *Namespace) stageReceipt(entries []store.Entry, c *idempotencyKey, r log.Receipt) []store.Entry {
	value := make(layout.Key, 0, 34).U64(uint64(c.fingerprint)).U64(r.Seq).I64(int64(r.Arrived))
	for _, start := range r.Starts {
		value = value.U16(start.Partition).I64(start.Offset)
	}
	age := n.id.Key(layout.KindReceiptAge).U64(n.receipts.next.Add(1) - 1)
	return append(entries,
		store.Record(n.receiptKey(c.id[:]), value),
		store.Record(age, append(make(layout.Key, 0, 24).I64(int64(n.staged.Steady)), c.id[:]...)))
}

// forgetReceipts removes those that are too old or too many.
func (n *Namespace) forgetReceipts(now event.Time) error {
	r, prefix := &n.receipts, n.id.Key(layout.KindReceiptAge)
	for r.oldest < r.next.Load() {
		var gone []store.Entry
		oldest := r.oldest
		err := n.hub.store.Scan(prefix, n.id.Key(layout.KindReceiptAge).U64(oldest), func(i store.Item) (bool, error) {
			value, err := i.Value()
			if err != nil {
				return false, err
			}
			k, f := layout.Fields(i.Key()[len(prefix):]), layout.Fields(value)
			number, came := k.U64(), event.Time(f.I64())
			if came.Add(IdempotencyWindow) > now && r.next.Load()-number <= MaxIdempotencyKeys {
				oldest = number
				return false, nil
			}
			gone = append(gone, store.Delete(n.receiptKey(f)), store.Delete(n.id.Key(layout.KindReceiptAge).U64(number)))
			oldest = number + 1
			return len(gone) < 2*receiptsPerSweepStep, nil
		})
		if err == nil && len(gone) > 0 {
			err = n.hub.store.Write(gone...)
		}
		if err != nil {
			return err
		}
		r.oldest = oldest
		if len(gone) == 0 {
			break
		}
		n.hub.garbage.Add(int64(len(gone)/2) * receiptSizeOnDisk)
	}
	return nil
}
