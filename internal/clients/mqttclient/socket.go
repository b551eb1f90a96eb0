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

func (w *Socket) Read(p []byte) (int, error) {
	if !w.awaitRoom() {
		return 0, net.ErrClosed
	}
	return w.in.Read(p)
}

func (w *Socket) Write(p []byte) (int, error) { return w.out.Write(p) }

func (w *Socket) Lock() {
	w.mu.Lock()
	_ = w.SetWriteDeadline(time.Now().Add(Timeout)) // if it is closed, the write says so
}

func (w *Socket) Unlock() {
	if !w.corked && w.out.Flush() != nil {
		w.Close() // which the client's reader reports
	}
	w.mu.Unlock()
}

// Corked sends the packets that write writes in as few segments as it can.
func (w *Socket) Corked(write func() error) error {
	cork := func(on bool) {
		w.Lock()
		w.corked = on
		w.Unlock()
	}
	cork(true)
	defer cork(false)
	return write()
}
