package message

import (
	"time"
)

// Backoff is the pause after so many failures in a row, for a connector that
// tries again by itself so as not to repeat the part that went well.
func Backoff(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 7), 5*time.Second)
}
