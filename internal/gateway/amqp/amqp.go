// Package amqp is the door for Azure's Event Hubs SDKs and other AMQP 1.0
// clients. It gives addresses and messages their meaning; the protocol itself
// is in the packages below it.
package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/queue"
)

// Limits on clients, beside those of package peer.
const (
	MaxConnections = 4096
	// A message or batch may be as large as an event of its topic, within these two.
	MinMessageSize = 1 << 20
	MaxMessageSize = 16 << 20
	MaxBatchEvents = 100_000
	// maxKeyGrowth bounds a batch's key, once in each of its events, by the batch's own size.
	maxKeyGrowth = 16
	// MaxHeaders bounds the application properties of an event.
	MaxHeaders = 4096

	GreetingTimeout   = 30 * time.Second
	IdleTimeout       = 4 * time.Minute
	TransferTimeout   = time.Minute
	slowClientTimeout = 2 * time.Second

	// All connections share this much memory for messages that are yet to be stored.
	sharedMemory = 128 << 20
)

// Namespace is what the door needs of a namespace.
type Namespace struct {
	Log    *hub.Namespace
	Groups *group.Coordinator
	Queues *queue.Set
	// MaxReaders gives the present limit on a group's readers of one partition, or 0 for the default.
	MaxReaders func() int
}

// Options says whom a door serves.
type Options struct {
	Gate       *access.Gate
	Namespaces map[string]Namespace // by name; they include those behind the gate
	Logger     *slog.Logger
	Timeouts   *peer.Timeouts // nil for those above
}

// Door serves AMQP at one address.
type Door struct {
	options Options
	shared  peer.Options

	running context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup

	mu           sync.Mutex // orders register and Close
	clients      map[*client]struct{}
	limitWarning rate.Sometimes
}

// New makes a door, for [Door.Listen] or [Door.OverWebSocket].
func New(o Options) *Door {
	d := &Door{options: o, clients: map[*client]struct{}{}, limitWarning: rate.Sometimes{Interval: time.Minute}}
	d.shared = peer.Options{
		Timeouts: peer.Timeouts{
			Greeting: GreetingTimeout, Idle: IdleTimeout, Transfer: TransferTimeout, Hoard: slowClientTimeout,
		},
		Container: "weir", Mechanisms: []string{mechanismPlain, "ANONYMOUS", "MSSBCBS"}, Logger: o.Logger,
		Memory: peer.NewMemory(sharedMemory),
		Busy:   frame.Errorf(serverBusy, "the hub has too many messages on their way: try again"),
	}
	if o.Timeouts != nil {
		d.shared.Timeouts = *o.Timeouts
	}
	d.running, d.stop = context.WithCancelCause(context.Background())
	return d
}

// Close stores and answers the messages that have arrived, and ends every connection.
func (d *Door) Close() {
	d.mu.Lock()
	d.stop(errClosing())
	d.mu.Unlock()
	d.tasks.Wait()
}

// Listen serves a listener until Close, with TLS unless that is nil.
func (d *Door) Listen(listener net.Listener, secure *tls.Config) {
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	context.AfterFunc(d.running, func() { _ = listener.Close() })
	d.tasks.Go(func() {
		for {
			switch socket, err := listener.Accept(); {
			case err == nil:
				go d.serve(&client{door: d, socket: socket})
			case errors.Is(err, net.ErrClosed):
				return
			default: // such as being out of file descriptors, which passes
				d.options.Logger.Warn("cannot accept an AMQP client", "cause", err)
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
}

func (d *Door) serve(c *client) {
	c.since, c.grants = time.Now(), map[string]*access.Grant{}
	c.conn = peer.New(d.running, c.socket, &d.shared)
	if !d.register(c) {
		_ = c.socket.Close()
		return
	}
	defer d.unregister(c)
	cause := c.conn.Serve(c)
	fault, ours := errors.AsType[*frame.Error](cause)
	_, notTLS := errors.AsType[tls.RecordHeaderError](cause)
	clientAtFault := ours && fault.Condition != frame.ConnectionForced
	if notTLS || clientAtFault {
		d.options.Logger.Warn("closed an AMQP connection", "client", c.socket.RemoteAddr().String(), "cause", cause)
	}
}

// register adds a client. If the door is full, it drops the oldest client that has not authenticated.
func (d *Door) register(c *client) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running.Err() != nil {
		return false
	}
	if len(d.clients) >= MaxConnections {
		d.limitWarning.Do(func() {
			d.options.Logger.Warn(
				"closing AMQP connections that have not authenticated, or else new ones, as there are too many",
				"limit", MaxConnections)
		})
		isTrusted := func(other *client) bool { return other.conn.Trusted() }
		unauthenticated := slices.DeleteFunc(slices.Collect(maps.Keys(d.clients)), isTrusted)
		if len(unauthenticated) == 0 {
			return false
		}
		oldest := slices.MinFunc(unauthenticated, func(a, b *client) int { return a.since.Compare(b.since) })
		oldest.conn.Close(frame.Errorf(frame.ConnectionForced,
			"the door has %d connections, and this one has not authenticated", MaxConnections))
		delete(d.clients, oldest)
	}
	d.clients[c] = struct{}{}
	d.tasks.Add(1)
	return true
}

func (d *Door) unregister(c *client) {
	defer d.tasks.Done()
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.clients, c)
}
