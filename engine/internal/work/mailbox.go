package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

var errAttemptEnded = errors.New("the attempt ended")

// Mailbox carries requests into the loop of a part of type T, which serves each
// once it has read all that was there when the request was made.
type Mailbox[T any] struct {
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

// NewMailbox makes a mailbox for job.
func NewMailbox[T any](job *Job) *Mailbox[T] { return &Mailbox[T]{C: make(chan Request[T]), job: job} }

// Ask has do called in the part's loop once it has read every event below head.
// It outlasts restarts of the part, unless the part keeps failing.
func (m *Mailbox[T]) Ask(ctx context.Context, head uint64, do func(T) error) error {
	request := Request[T]{head, do, make(chan error, 1)}
	submit := m.C
	for {
		m.job.mu.Lock()
		stuck := m.job.stuck
		m.job.mu.Unlock()
		select {
		case submit <- request:
			submit = nil
		case err := <-request.reply:
			if !errors.Is(err, errAttemptEnded) {
				return err
			}
			submit = m.C
		case <-stuck:
			if trouble := m.job.Trouble(); trouble != nil {
				return fmt.Errorf("%s: %w", m.job.name, trouble)
			}
		case <-m.job.done:
			return cmp.Or(m.job.err, fmt.Errorf("%s: %w", m.job.name, ErrStopped))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Accept holds a request until Serve.
func (m *Mailbox[T]) Accept(r Request[T]) { m.waiting = append(m.waiting, r) }

// Serve does the requests that waited for no more than horizon. An error ends the attempt.
func (m *Mailbox[T]) Serve(part T, horizon uint64) error {
	for {
		i := slices.IndexFunc(m.waiting, func(r Request[T]) bool { return r.head <= horizon })
		if i < 0 {
			return nil
		}
		if err := m.waiting[i].do(part); err != nil {
			return err
		}
		m.waiting[i].reply <- nil
		m.waiting = slices.Delete(m.waiting, i, i+1)
	}
}

// Leave sends what is still waiting on to the next attempt.
func (m *Mailbox[T]) Leave() {
	for _, r := range m.waiting {
		r.reply <- errAttemptEnded
	}
	m.waiting = nil
}
