package message

import (
	"context"
	"time"
)

// Backoff is the pause after so many failures in a row, for a connector that
// tries again by itself so as not to repeat the part that went well.
func Backoff(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 7), 5*time.Second)
}

// Pause waits for d, or fails when ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
