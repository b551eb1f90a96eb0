package hub

import (
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/store"
)

// Extension is what is built on a namespace's log: its consumer groups, queues and transactions.
// The core knows them only through this interface, and calls it without holding [Namespace.mu].
type Extension interface {
	// Load reads what the extension has stored. The topics have been loaded.
	Load() error
	// Sweep does what is due at a steady time, such as ending sessions that have run out.
	Sweep(now event.Time) error
	// ForgetTopic drops all positions in a topic that has been deleted.
	ForgetTopic(t *Topic) error
	// Positions sets, by partition, the first offset that a reader still needs, if the extension tracks that reader.
	Positions(t *Topic, s log.Subscription, offsets []int64) (tracked bool, err error)
	// OpenTransaction describes a producer's open transaction, without its position, or gives nil.
	OpenTransaction(producer int64) *log.OpenTransaction
}

// noExtension leaves a namespace a plain log.
type noExtension struct{}

func (noExtension) Load() error                                               { return nil }
func (noExtension) Sweep(event.Time) error                                    { return nil }
func (noExtension) ForgetTopic(*Topic) error                                  { return nil }
func (noExtension) Positions(*Topic, log.Subscription, []int64) (bool, error) { return false, nil }
func (noExtension) OpenTransaction(int64) *log.OpenTransaction                { return nil }

// Extension gives what [Options.Extend] made for the namespace.
func (n *Namespace) Extension() Extension { return n.extension }

// Env is what a namespace lends to its extension, for records of the extension's own.
type Env struct {
	Store  *store.Store
	Keys   layout.Namespace
	Clock  *Clock           // steady time, for all ages that are stored
	Now    func() time.Time // the wall clock
	Logger *slog.Logger
	// Garbage counts the bytes that newer records have replaced, so that the hub knows when to reclaim space.
	Garbage *atomic.Int64
	// Closing is closed when the hub begins to close.
	Closing <-chan struct{}
}

// Env gives what the namespace lends to its extension.
func (n *Namespace) Env() Env {
	h := n.hub
	return Env{
		Store: h.store, Keys: n.id, Clock: n.clock, Now: h.now, Logger: h.logger,
		Garbage: &h.garbage, Closing: h.running.Done(),
	}
}

// WriteInSteps queues small entries that need not be stored together, however many they are.
func (e Env) WriteInSteps(entries []store.Entry) (wait func() error) {
	const step = 4096
	var waits []func() error
	for some := range slices.Chunk(entries, step) {
		waits = append(waits, e.Store.Start(store.Job{Entries: some}))
	}
	return waitForAll(waits)
}

func waitForAll(waits []func() error) func() error {
	return func() (err error) {
		for _, wait := range waits {
			err = cmp.Or(err, wait())
		}
		return err
	}
}
