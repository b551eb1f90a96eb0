package logtest

import (
	"sync"
	"time"
	"unsafe"
)

// WallClock is a clock that can jump. Like those of [time.Now], its readings
// also carry a monotonic time, which only Pass moves.
type WallClock struct {
	mu  sync.Mutex
	now time.Time
}

// NewWallClock starts at the present.
func NewWallClock() *WallClock { return &WallClock{now: time.Now()} }

// Now reads the clock.
func (c *WallClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Pass lets time go by.
func (c *WallClock) Pass(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// Jump sets the clock, as an operator does.
func (c *WallClock) Jump(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	moved := c.now.Add(d)
	// Package time has no call that moves one reading without the other.
	(*struct {
		wall      uint64
		monotonic time.Duration
	})(unsafe.Pointer(&moved)).monotonic -= d
	if moved.Sub(c.now) != 0 || moved.UnixNano()-c.now.UnixNano() != int64(d) {
		panic("the layout of time.Time has changed")
	}
	c.now = moved
}
