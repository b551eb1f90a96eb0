// Package amazon holds the sinks for Amazon's SQS, SNS and Kinesis Data Streams.
package amazon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message"
	"github.com/weir/weir/internal/wake"
)

// maxRequests is how many requests a sink has under way.
const maxRequests = 8

// entry is an event as a service takes it.
type entry[T any] struct {
	value T
	size  int
	group string // entries that share one must arrive in order; empty if it has none
}

// sender makes one request, and gives each entry's outcome: nil, a [permanentError], or an error that may pass.
type sender[T any] func(context.Context, []T) ([]error, error)

// permanentError is the outcome of an entry that no further try can change.
type permanentError struct{ error }

// batchWriter is the writer of every service whose requests hold several
// entries, each of which may fail by itself.
//
// Entry 2 may be taken while entry 1 is not, so a request holds at most one
// entry of a group, and the group's next waits until that one is settled.
type batchWriter[T any] struct {
	outlet               flow.Outlet
	maxWrite             int
	maxEntries, maxBytes int // of a request; a single entry may be larger
	// encode fails for an event that the service could never take.
	encode func(e *event.Event, id string) (entry[T], error)
	send   sender[T]
}

// delivery is the state of one Write.
type delivery[T any] struct {
	writer   *batchWriter[T]
	entries  []entry[T] // by the index of the event
	refusals []error    // likewise
	begun    atomic.Bool
}

// groupQueue is the indexes of a group's entries that are not yet settled.
type groupQueue []int

func (w *batchWriter[T]) MaxWrite() int { return w.maxWrite }

func (w *batchWriter[T]) Write(ctx context.Context, events []event.Event) error {
	d := &delivery[T]{writer: w, entries: make([]entry[T], len(events)), refusals: make([]error, len(events))}
	var queues []groupQueue
	queueOf := map[string]int{}
	for i := range events {
		d.entries[i], d.refusals[i] = w.encode(&events[i], message.ID(w.outlet, i))
		if d.refusals[i] != nil {
			continue
		}
		group := d.entries[i].group
		if at, known := queueOf[group]; known && group != "" {
			queues[at] = append(queues[at], i)
		} else {
			queueOf[group] = len(queues)
			queues = append(queues, groupQueue{i})
		}
	}
	if err := d.sendAll(ctx, queues); err != nil {
		return err
	}
	for i, cause := range d.refusals {
		if cause != nil {
			w.outlet.Reject(events[i], cause)
		}
	}
	return nil
}

// sendAll shares the queues among as many senders as can fill a request.
func (d *delivery[T]) sendAll(ctx context.Context, queues []groupQueue) error {
	shares := make([][]groupQueue, min(maxRequests, (len(queues)+d.writer.maxEntries-1)/d.writer.maxEntries))
	for i, queue := range queues {
		shares[i%len(shares)] = append(shares[i%len(shares)], queue)
	}
	defer d.writer.outlet.Trouble(nil)
	// A sender's failure does not cancel the others' requests, which may have been taken.
	var senders errgroup.Group
	var first sync.WaitGroup
	first.Add(len(shares))
	for _, share := range shares {
		senders.Go(func() error { return d.sendShare(ctx, share, &first) })
	}
	return senders.Wait()
}

// sendShare sends one sender's queues. It fails only if no sender's first request settled an entry.
// After that it retries by itself, since a new Write would repeat the entries that were taken.
func (d *delivery[T]) sendShare(ctx context.Context, queues []groupQueue, first *sync.WaitGroup) error {
	queues, err := d.request(ctx, queues)
	first.Done()
	first.Wait()
	if !d.begun.Load() {
		return err
	}
	for failures := 0; len(queues) > 0; {
		if err == nil {
			failures = 0
		} else {
			d.writer.outlet.Trouble(err)
			if err := wake.After(ctx, message.Backoff(failures)); err != nil {
				return err
			}
			failures++
		}
		queues, err = d.request(ctx, queues)
	}
	return nil
}

// request sends the first entry of as many queues as fit in one request.
// It gives the queues that still have entries, and the cause if any entry must be sent again.
func (d *delivery[T]) request(ctx context.Context, queues []groupQueue) (left []groupQueue, failure error) {
	var values []T
	size := 0
	for _, queue := range queues[:min(len(queues), d.writer.maxEntries)] {
		head := d.entries[queue[0]]
		size += head.size
		if size > d.writer.maxBytes && len(values) > 0 {
			break
		}
		values = append(values, head.value)
	}
	outcomes, err := d.writer.send(ctx, values)
	if err != nil {
		return queues, err
	}
	left = queues[len(values):]
	for i, queue := range queues[:len(values)] {
		if _, refused := errors.AsType[permanentError](outcomes[i]); refused || outcomes[i] == nil {
			d.refusals[queue[0]], queue = outcomes[i], queue[1:]
			d.begun.Store(true)
		} else {
			failure = outcomes[i]
		}
		if len(queue) > 0 {
			left = append(left, queue)
		}
	}
	return left, failure
}

func (*batchWriter[T]) Commit(context.Context) ([]byte, error) { return nil, nil }
func (*batchWriter[T]) Close() error                           { return nil }
