// Package wake has the two ways in which a waiting goroutine goes on: another wakes it, or time passes.
package wake

import (
	"context"
	"time"
)

// Up wakes the goroutine that waits on c, now or when it next does. c has
// room for one signal, so those that are not taken in time merge.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// After waits for d, or until ctx ends. It gives ctx's error.
func After(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// Until asks done now and after each pause, and returns once it holds, or with ctx's error.
func Until(ctx context.Context, pause time.Duration, done func() bool) error {
	for !done() {
		if err := After(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// Backoff is a pause that starts at first and has doubled so many times, up to most.
func Backoff(first, most time.Duration, doublings int) time.Duration {
	const ample = 20 // takes a millisecond past a quarter of an hour, and does not overflow a minute
	return min(first<<min(doublings, ample), most)
}
