package service

import (
	"context"
	"sync"

	"github.com/weir/weir/internal/service/api"
)

// Calls keeps a store open for as long as calls use it.
//
// A process stops in two steps. After Close no new call begins, and reads of topics end, as their callers
// can go on elsewhere. All other calls may finish, unless Abort cancels them. The store is closed after Wait.
type Calls struct {
	closing, aborted context.Context
	close, abort     context.CancelFunc

	mu     sync.Mutex // keeps a call from beginning after Close
	active sync.WaitGroup
}

// NewCalls accepts calls until Close.
func NewCalls() *Calls {
	c := &Calls{}
	c.closing, c.close = context.WithCancel(context.Background())
	c.aborted, c.abort = context.WithCancel(context.Background())
	return c
}

// Closing ends with Close.
func (c *Calls) Closing() context.Context { return c.closing }

// Aborted ends with Abort.
func (c *Calls) Aborted() context.Context { return c.aborted }

// Err is nil until Close.
func (c *Calls) Err() error {
	if c.closing.Err() != nil {
		return errClosing()
	}
	return nil
}

func errClosing() error { return api.Errorf(api.Unavailable, "the hub is closing") }

// Go keeps the store open while task runs in the background. The task must return once Closing ends.
func (c *Calls) Go(task func()) { c.active.Go(task) }

// Begin keeps the store open until done is called, and gives a context that Abort cancels.
func (c *Calls) Begin(ctx context.Context) (_ context.Context, done func(), err error) {
	if err := c.add(); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.aborted, cancel)
	return ctx, func() {
		stop()
		cancel()
		c.done()
	}, nil
}

// add is Begin for a call that cannot be canceled. The call ends with done.
func (c *Calls) add() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Err(); err != nil {
		return err
	}
	c.active.Add(1)
	return nil
}

func (c *Calls) done() { c.active.Done() }

// untilClosing gives a context that also ends with Close, for a call that waits for events.
func (c *Calls) untilClosing(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.closing, func() { cancel(errClosing()) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Close refuses new calls.
func (c *Calls) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close()
}

// Abort cancels the calls that are under way.
func (c *Calls) Abort() { c.abort() }

// Wait returns when all calls and tasks have ended.
func (c *Calls) Wait() { c.active.Wait() }
