// Package work keeps a part running: it starts it again after an error, and
// carries requests to whichever attempt is alive.
package work

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/wake"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// stuckAfter is how many attempts in a row may fail before those who wait are told.
	stuckAfter = 3
)

// ErrStopped answers a request to a part that was stopped.
var ErrStopped = errors.New("stopped")

// permanentError marks an error that trying again will not mend.
type permanentError struct{ error }

// Permanent wraps err, so that the job gives up.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

func (e permanentError) Unwrap() error { return e.error }

// exhaustedError marks an error that has lasted through the attempt's own retries.
type exhaustedError struct{ error }

// Exhausted wraps err, so that those who wait for the job are told at once. The job goes on trying.
func Exhausted(err error) error { return exhaustedError{err} }

func (e exhaustedError) Unwrap() error { return e.error }

// Job is one running part.
type Job struct {
	name   string
	logger *slog.Logger
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed

	mu       sync.Mutex
	trouble  error
	failures int
	isStuck  bool
	stuck    chan struct{} // closed while isStuck
}

// NewJob makes a job that has not started.
func NewJob(name string, logger *slog.Logger) *Job {
	return &Job{name: name, logger: logger, done: make(chan struct{}), stuck: make(chan struct{})}
}

// Start calls attempt until it returns nil or a permanent error, which goes to gaveUp.
func (j *Job) Start(attempt func(context.Context) error, gaveUp func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	j.cancel = cancel
	go func() {
		defer close(j.done)
		if err := j.run(ctx, attempt); err != nil {
			j.err = fmt.Errorf("%s: %w", j.name, err)
			j.note(err)
			if ctx.Err() == nil { // or it is for Stop to tell
				gaveUp(j.err)
			}
		}
	}()
}

func (j *Job) run(ctx context.Context, attempt func(context.Context) error) error {
	for {
		err := attempt(ctx)
		switch {
		case err == nil, ctx.Err() != nil && errors.Is(err, context.Canceled):
			return nil
		case Interrupted(err): // also when stopping, so that a clean stop leaves nothing half done
			j.logger.Debug("restoring from the last commit", "cause", err)
			continue
		case errors.As(err, new(permanentError)), errors.Is(err, log.ErrCorrupt), ctx.Err() != nil:
			return err
		}
		backoff := wake.Backoff(firstBackoff, maxBackoff, j.note(err)-1)
		j.logger.Warn("trying again", "in", backoff, "cause", err)
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return nil
		}
	}
}

// Interrupted reports whether err only means that the part must be restored from its checkpoint.
func Interrupted(err error) bool {
	return errors.Is(err, log.ErrFenced) || errors.Is(err, log.ErrUnknown)
}

func (j *Job) note(err error) (failures int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.trouble = err
	j.failures++
	if !j.isStuck && (j.failures >= stuckAfter || errors.As(err, new(exhaustedError))) {
		j.isStuck = true
		close(j.stuck)
	}
	return j.failures
}

// Stuck is the trouble of a job that has failed too often to be waited for, or nil.
func (j *Job) Stuck() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.isStuck {
		return nil
	}
	return j.trouble
}

// Troubled is called by an attempt that waits for something to be put right.
func (j *Job) Troubled(cause error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.trouble = cause
}

// Recovered is called by an attempt that has made progress.
func (j *Job) Recovered() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isStuck {
		j.stuck = make(chan struct{})
	}
	j.trouble, j.failures, j.isStuck = nil, 0, false
}

// Trouble is why the last attempt failed, unless a later one has made progress.
func (j *Job) Trouble() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.trouble
}

// Running reports whether the job has yet to end.
func (j *Job) Running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// Wait returns when the job has ended.
func (j *Job) Wait(ctx context.Context) error {
	select {
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Stop ends the job cleanly, and returns what went wrong in doing so.
func (j *Job) Stop() error {
	wasRunning := j.Running()
	j.cancel()
	<-j.done
	if wasRunning {
		return j.err
	}
	return nil
}

// Catch, when deferred, turns a panic in a user's part into an error.
func Catch(err *error) {
	if cause := recover(); cause != nil {
		*err = Panicked(cause)
	}
}

// Panicked is the error for what recover gave.
func Panicked(cause any) error { return fmt.Errorf("panic: %v", cause) }
