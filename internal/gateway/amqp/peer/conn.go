package peer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
)

const (
	readBuffer = 16 << 10
	// Messages wait while writeAhead bytes are unwritten, and at twice that the client is read no further.
	writeAhead = 256 << 10
	// minHeartbeat is the shortest time between two heartbeats, whatever a client asks for.
	minHeartbeat = 50 * time.Millisecond
	// closeTimeout is how long a client has to take the last frames and hang up.
	closeTimeout = time.Second
)

// Conn is one client's connection.
//
// One goroutine reads frames, one writes them, each link has its own, and the
// caller of Serve watches the timeouts. All state is under mu, and a frame is queued
// under the same hold of it as the change that the frame tells of. The host is
// never called under mu, and nobody waits for the network with it.
//
// A detach, end or close is answered only once the links that it ends have
// finished. So a client that has closed knows that its messages are stored, its
// outcomes have taken effect and its place as a reader is free.
type Conn struct {
	options    *Options
	socket     net.Conn
	host       Host
	since      time.Time
	trusted    atomic.Bool
	trustEnded atomic.Int64 // when trust last ended, as nanoseconds after since
	lastFrame  atomic.Int64 // when the last frame came, likewise

	ctx      context.Context // ends when no more frames will be handled
	stop     context.CancelCauseFunc
	handling sync.Mutex // held by the reader for each frame; comes before mu
	tick     *time.Ticker

	mu         sync.Mutex
	room       sync.Cond // there is less to write or to store, a window has opened, or something has ended
	written    sync.Cond // there is more to write
	out        codec.Writer
	phase      phase
	maxFrame   int  // that the client takes
	heartbeats bool // it wants them
	sessions   map[uint16]*session
	links      int
	unfinished int // bytes of messages that have begun to arrive
	waiting    int // bytes of messages that their sinks have yet to store
}

type phase uint8

const (
	greeting phase = iota // no frame but SASL's can be sent
	opening               // the headers have been exchanged
	opened
	closed // nothing more will be queued
)

// errClosed stops a connection that the client has asked to close.
var errClosed = errors.New("the client has closed the connection")

// New prepares a connection, which ends with ctx. If the cause of that is a [*frame.Error], the client is told.
func New(ctx context.Context, socket net.Conn, o *Options) *Conn {
	c := &Conn{options: o, socket: socket, since: time.Now(), sessions: map[uint16]*session{}}
	c.room.L, c.written.L = &c.mu, &c.mu
	c.ctx, c.stop = context.WithCancelCause(ctx)
	return c
}

// Trust lifts the tighter limits on a stranger, which is a client that has not authenticated.
func (c *Conn) Trust() { c.trusted.Store(true) }

// Distrust makes the client a stranger again. It then has [Timeouts.Greeting] to authenticate anew.
func (c *Conn) Distrust() {
	if c.trusted.Swap(false) {
		c.trustEnded.Store(int64(time.Since(c.since)))
	}
}

// Trusted reports whether Trust is in force.
func (c *Conn) Trusted() bool { return c.trusted.Load() }

// Close starts to end the connection.
func (c *Conn) Close(cause *frame.Error) { c.stop(cause) }

func (c *Conn) limit(trusted, stranger int) int {
	if c.Trusted() {
		return trusted
	}
	return stranger
}

// Serve returns when the connection has ended, with the cause: a [*frame.Error] if that was on our side.
func (c *Conn) Serve(host Host) error {
	c.host, c.tick = host, time.NewTicker(c.options.tick())
	defer c.tick.Stop()
	var transport sync.WaitGroup
	transport.Go(c.write)
	transport.Go(func() {
		in := bufio.NewReaderSize(c.socket, readBuffer)
		c.guard(func() { c.stop(c.read(in)) })
		// To hang up on unread bytes would reset the connection, and the client might never see why.
		_, _ = io.Copy(io.Discard, in)
	})
	for c.ctx.Err() == nil {
		select {
		case <-c.tick.C:
			host.Review()
			c.checkTimeouts()
		case <-c.ctx.Done():
		}
	}
	cause, _ := errors.AsType[*frame.Error](context.Cause(c.ctx))
	c.finish(cause)
	forceClose := time.AfterFunc(closeTimeout, func() { _ = c.socket.Close() })
	transport.Wait()
	forceClose.Stop()
	_ = c.socket.Close()
	return context.Cause(c.ctx)
}

func (t Timeouts) tick() time.Duration { return min(t.Greeting, t.Idle, t.Transfer) / 8 }

// guard keeps a fault in serving one client from stopping the server for all.
func (c *Conn) guard(do func()) {
	defer func() {
		if fault := recover(); fault != nil {
			c.options.Logger.Error("an AMQP connection met a bug", "cause", fault, "stack", string(debug.Stack()))
			c.Close(frame.Errorf(frame.InternalError, "the server met a bug"))
		}
	}()
	do()
}

func (c *Conn) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *Conn) checkTimeouts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	age, trustEnded, limits := time.Since(c.since), time.Duration(c.trustEnded.Load()), c.options.Timeouts
	switch began := c.oldestUnfinished(); {
	case !c.Trusted() && trustEnded == 0 && age > limits.Greeting:
		c.Close(frame.Errorf(frame.Unauthorized, "the client did not authenticate within %v", limits.Greeting))
	case !c.Trusted() && age-trustEnded > limits.Greeting: // forced, so that an SDK that was idle connects again
		c.Close(frame.Errorf(frame.ConnectionForced, "the client has had no valid token for %v", limits.Greeting))
	case age-time.Duration(c.lastFrame.Load()) > limits.Idle:
		c.Close(frame.Errorf(frame.ConnectionForced, "the client has sent nothing for %v", limits.Idle))
	case time.Since(began) > limits.Transfer:
		c.Close(frame.Errorf(frame.ConnectionForced, "a message has taken more than %v to arrive", limits.Transfer))
	case c.options.Memory.shortSince(began.Add(limits.Hoard)):
		c.Close(frame.Errorf(frame.ConnectionForced,
			"a message has taken more than %v to arrive, in memory that other clients need", limits.Hoard))
	case c.heartbeats && len(c.out.Bytes) == 0:
		c.queue(0, nil)
	}
}

// oldestUnfinished gives when the oldest message that is still arriving began, or else now.
func (c *Conn) oldestUnfinished() time.Time {
	oldest := time.Now()
	if c.unfinished == 0 {
		return oldest
	}
	for _, s := range c.sessions {
		for _, l := range s.links {
			if l.in != nil && l.in.arriving != nil && l.in.arriving.began.Before(oldest) {
				oldest = l.in.arriving.began
			}
		}
	}
	return oldest
}

// finish ends the links, and queues the last frame.
func (c *Conn) finish(cause *frame.Error) {
	c.locked(c.room.Broadcast)
	c.handling.Lock()
	defer c.handling.Unlock()
	var links []*Link
	for _, s := range c.sessions {
		links = s.appendLinks(links)
	}
	c.endLinks(links...)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == opening {
		c.sendOpen() // an error can be told in no other way
	}
	if c.phase == opened {
		c.queue(0, &frame.Close{Error: cause})
	}
	c.phase = closed
	c.written.Signal()
}

// queue needs mu.
func (c *Conn) queue(channel uint16, p frame.Performative) {
	if c.phase != closed {
		frame.Append(&c.out, channel, p)
		c.written.Signal()
	}
}

func (c *Conn) write() {
	var frames []byte
	for {
		frames = c.takeQueued(frames)
		if len(frames) == 0 {
			break
		}
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.options.Transfer))
		if _, err := c.socket.Write(frames); err != nil {
			c.stop(err)
			_ = c.socket.Close()
			return
		}
		_ = c.socket.SetWriteDeadline(time.Time{})
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// takeQueued waits for frames, and leaves spare in their place. It gives none once the last are taken.
func (c *Conn) takeQueued(spare []byte) (queued []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.out.Bytes) == 0 && c.phase != closed {
		c.written.Wait()
	}
	queued, c.out.Bytes = c.out.Bytes, spare[:0]
	c.room.Broadcast()
	return queued
}
