package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

var errAttemptEnded = errors.New("the attempt ended")

// Desk carries requests into the loop of a part of type T, which serves each
// once it has read all that was there when the request was made.
type Desk[T any] struct {
	// C delivers requests. The loop passes each to Accept.
	C       chan Request[T]
	job     *Job
	waiting []Request[T] // the loop's own
}

// Request is work for a part's loop. It may be done more than once.
type Request[T any] struct {
	head  uint64
	do    func(T) error
	reply chan error
}

// NewDesk makes a desk for job.
func NewDesk[T any](job *Job) *Desk[T] { return &Desk[T]{C: make(chan Request[T]), job: job} }

// Ask has do called in the part's loop once it has read every event below head.
// It outlasts restarts of the part, unless the part keeps failing.
func (d *Desk[T]) Ask(ctx context.Context, head uint64, do func(T) error) error {
	request := Request[T]{head, do, make(chan error, 1)}
	submit := d.C
	for {
		d.job.mu.Lock()
		stuck := d.job.stuck
		d.job.mu.Unlock()
		select {
		case submit <- request:
			submit = nil
		case err := <-request.reply:
			if !errors.Is(err, errAttemptEnded) {
				return err
			}
			submit = d.C
		case <-stuck:
			if trouble := d.job.Trouble(); trouble != nil {
				return fmt.Errorf("%s: %w", d.job.name, trouble)
			}
		case <-d.job.done:
			return cmp.Or(d.job.err, fmt.Errorf("%s: %w", d.job.name, ErrStopped))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Accept holds a request until Serve.
func (d *Desk[T]) Accept(r Request[T]) { d.waiting = append(d.waiting, r) }

// Serve does the requests that waited for no more than horizon. An error ends the attempt.
func (d *Desk[T]) Serve(part T, horizon uint64) error {
	for {
		i := slices.IndexFunc(d.waiting, func(r Request[T]) bool { return r.head <= horizon })
		if i < 0 {
			return nil
		}
		if err := d.waiting[i].do(part); err != nil {
			return err
		}
		d.waiting[i].reply <- nil
		d.waiting = slices.Delete(d.waiting, i, i+1)
	}
}

// Leave sends what is still waiting on to the next attempt.
func (d *Desk[T]) Leave() {
	for _, r := range d.waiting {
		r.reply <- errAttemptEnded
	}
	d.waiting = nil
}
