package kafka

import (
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// slowClientTimeout is how long a client may sit on shared memory while others wait for it.
const slowClientTimeout = 2 * time.Second

// reservation is a connection's share of some of the door's memory.
type reservation struct {
	conn  *conn
	from  *semaphore.Weighted
	bytes int64
}

// reserve waits for shared memory. Meanwhile it drops the clients who hold some and are slow
// to send or receive, so that they cannot starve the others.
func (c *conn) reserve(from *semaphore.Weighted, bytes int64) (*reservation, error) {
	if !from.TryAcquire(bytes) {
		if err := c.awaitMemory(from, bytes); err != nil {
			return nil, err
		}
	}
	c.reserved.Add(bytes)
	return &reservation{c, from, bytes}, nil
}

func (c *conn) awaitMemory(from *semaphore.Weighted, bytes int64) error {
	acquired := make(chan error, 1)
	go func() { acquired <- from.Acquire(c.ctx, bytes) }()
	for {
		select {
		case err := <-acquired:
			return err
		case <-time.After(slowClientTimeout / 4):
			c.door.dropSlowClients()
		}
	}
}

// shrinkTo gives back all but so many bytes. A nil reservation has none.
func (l *reservation) shrinkTo(bytes int64) {
	if l != nil && bytes < l.bytes {
		l.from.Release(l.bytes - bytes)
		l.conn.reserved.Add(bytes - l.bytes)
		l.bytes = bytes
	}
}

func (d *Door) dropSlowClients() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for c := range d.conns {
		if c.reserved.Load() > 0 && max(c.reading.elapsed(), c.answering.elapsed()) > slowClientTimeout {
			c.disconnect(errors.New("it is too slow with memory that other clients are waiting for"))
		}
	}
}

// stopwatch times something that a client can drag out.
type stopwatch struct{ started atomic.Pointer[time.Time] }

func (s *stopwatch) start() { s.started.Store(new(time.Now())) }
func (s *stopwatch) stop()  { s.started.Store(nil) }

func (s *stopwatch) elapsed() time.Duration {
	if started := s.started.Load(); started != nil {
		return time.Since(*started)
	}
	return 0
}

// buffers pools byte slices by size, in powers of two.
type buffers [25]sync.Pool

// get gives an empty buffer with at least that much room.
func (b *buffers) get(size int) *[]byte {
	class := bits.Len(uint(max(size, 512) - 1))
	if class >= len(b) {
		return new(make([]byte, 0, size))
	}
	if spare, ok := b[class].Get().(*[]byte); ok {
		return spare
	}
	return new(make([]byte, 0, 1<<class))
}

func (b *buffers) put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class < len(b) {
		*buffer = (*buffer)[:0]
		b[class].Put(buffer)
	}
}
