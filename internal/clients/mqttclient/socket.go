package mqttclient

import (
	"bufio"
	"net"
	"sync"
	"time"
)

// Socket buffers a connection. The client locks it around each packet that it
// writes, which is when the packet is sent, unless more are known to follow.
type Socket struct {
	net.Conn
	in        *bufio.Reader
	awaitRoom func() bool

	mu     sync.Mutex
	out    *bufio.Writer
	corked bool
}

func (s *Socket) Read(p []byte) (int, error) {
	if !s.awaitRoom() {
		return 0, net.ErrClosed
	}
	return s.in.Read(p)
}

func (s *Socket) Write(p []byte) (int, error) { return s.out.Write(p) }

// Lock is called by the client before it writes a packet.
func (s *Socket) Lock() {
	s.mu.Lock()
	_ = s.SetWriteDeadline(time.Now().Add(Timeout)) // if it is closed, the write says so
}

// Unlock sends the packet, unless the socket is corked.
func (s *Socket) Unlock() {
	if !s.corked && s.out.Flush() != nil {
		s.Close() // which the client's reader reports
	}
	s.mu.Unlock()
}

// Corked sends the packets that write writes in as few segments as it can.
func (s *Socket) Corked(write func() error) error {
	cork := func(on bool) {
		s.Lock()
		s.corked = on
		s.Unlock()
	}
	cork(true)
	defer cork(false)
	return write()
}
