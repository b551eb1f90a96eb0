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
