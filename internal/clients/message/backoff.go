package message

import (
	"time"

	"github.com/weir/weir/internal/wake"
)

// Backoff is the pause after so many failures in a row, for a connector that
// tries again by itself so as not to repeat the part that went well.
func Backoff(failures int) time.Duration {
	return wake.Backoff(50*time.Millisecond, 5*time.Second, failures)
}
