package peer

import (
	"sync"
	"time"
)

// Memory lends connections the bytes of messages, from their first frame until
// their sink has had them. No connection may hold more than it leaves free. When one is
// refused room for its only message, connections that are slow to finish theirs are closed.
type Memory struct {
	mu      sync.Mutex
	free    int
	refused time.Time // when a connection last got no room for its only message
}

// NewMemory makes one of so many bytes.
func NewMemory(bytes int) *Memory { return &Memory{free: bytes} }

// borrow is for a connection that holds some bytes already, which may be those of one message alone.
func (m *Memory) borrow(bytes, held int, alone bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if held+bytes <= m.free-bytes {
		m.free -= bytes
		return true
	}
	if alone {
		m.refused = time.Now()
	}
	return false
}

func (m *Memory) release(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.free += bytes
}

// shortSince reports whether a connection has been refused room for its only message after t.
func (m *Memory) shortSince(t time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refused.After(t)
}
