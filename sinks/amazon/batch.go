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

// sender makes one request, and gives each entry's outcome: nil, a refusal, or an error that may pass.
type sender[T any] func(context.Context, []T) ([]error, error)

// refusal is the outcome of an entry that no further try can change.
type refusal struct{ error }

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
	*batchWriter[T]
	entries  []entry[T] // by the index of the event
	refusals []error    // likewise
	begun    atomic.Bool
}

// line is the indexes of a group's entries that are not yet settled.
type line []int

func (w *batchWriter[T]) MaxWrite() int { return w.maxWrite }

func (w *batchWriter[T]) Write(ctx context.Context, events []event.Event) error {
	d := &delivery[T]{batchWriter: w, entries: make([]entry[T], len(events)), refusals: make([]error, len(events))}
	var lines []line
	lineOf := map[string]int{}
	for i := range events {
		d.entries[i], d.refusals[i] = w.encode(&events[i], message.ID(w.outlet, i))
		if d.refusals[i] != nil {
			continue
		}
		group := d.entries[i].group
		if at, known := lineOf[group]; known && group != "" {
			lines[at] = append(lines[at], i)
		} else {
			lineOf[group] = len(lines)
			lines = append(lines, line{i})
		}
	}
	if err := d.sendAll(ctx, lines); err != nil {
		return err
	}
	for i, cause := range d.refusals {
		if cause != nil {
			w.outlet.Reject(events[i], cause)
		}
	}
	return nil
}

// sendAll shares the lines among as many senders as can fill a request.
func (d *delivery[T]) sendAll(ctx context.Context, lines []line) error {
	shares := make([][]line, min(maxRequests, (len(lines)+d.maxEntries-1)/d.maxEntries))
	for i, l := range lines {
		shares[i%len(shares)] = append(shares[i%len(shares)], l)
	}
	defer d.outlet.Trouble(nil)
	// A sender's failure does not cancel the others' requests, which may have been taken.
	var senders errgroup.Group
	var first sync.WaitGroup
	first.Add(len(shares))
	for _, share := range shares {
		senders.Go(func() error { return d.sendShare(ctx, share, &first) })
	}
	return senders.Wait()
}

// sendShare fails only if every sender's first request achieved nothing.
// From then on it tries again by itself, since a new Write would repeat what was taken.
func (d *delivery[T]) sendShare(ctx context.Context, lines []line, first *sync.WaitGroup) error {
	lines, err := d.request(ctx, lines)
	first.Done()
	first.Wait()
	if !d.begun.Load() {
		return err
	}
	for failures := 0; len(lines) > 0; {
		if err == nil {
			failures = 0
		} else {
			d.outlet.Trouble(err)
			if err := wake.After(ctx, message.Backoff(failures)); err != nil {
				return err
			}
			failures++
		}
		lines, err = d.request(ctx, lines)
	}
	return nil
}

// request sends the heads of the first lines. It gives the lines that are left, and why any head is still there.
func (d *delivery[T]) request(ctx context.Context, lines []line) (left []line, failure error) {
	var values []T
	size := 0
	for _, l := range lines[:min(len(lines), d.maxEntries)] {
		head := d.entries[l[0]]
		size += head.size
		if size > d.maxBytes && len(values) > 0 {
			break
		}
		values = append(values, head.value)
	}
	outcomes, err := d.send(ctx, values)
	if err != nil {
		return lines, err
	}
	left = lines[len(values):]
	for i, l := range lines[:len(values)] {
		if _, refused := errors.AsType[refusal](outcomes[i]); refused || outcomes[i] == nil {
			d.refusals[l[0]], l = outcomes[i], l[1:]
			d.begun.Store(true)
		} else {
			failure = outcomes[i]
		}
		if len(l) > 0 {
			left = append(left, l)
		}
	}
	return left, failure
}

func (*batchWriter[T]) Commit(context.Context) ([]byte, error) { return nil, nil }
func (*batchWriter[T]) Close() error                           { return nil }
