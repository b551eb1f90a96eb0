// Package kafka is the door for Kafka's protocol. Each request has a file, in
// which it is checked with the gate, handed to the hub and answered.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/txn"
)

// Limits on clients.
const (
	MaxConnections = 4096
	// MaxProduceSize bounds a Produce request, MaxRequestSize any other, and
	// MaxGreetingSize those that come before the client is known.
	MaxProduceSize  = 16 << 20
	MaxRequestSize  = 1 << 20
	MaxGreetingSize = 16 << 10
	// MaxProduceExpanded bounds the compressed batches of one request together, once decompressed.
	MaxProduceExpanded = 128 << 20
	// MaxEntries bounds the topics and partitions that one Produce names, and the resources of a request about configs.
	MaxEntries = 16 << 10
	// MaxFetchSize bounds the batches of one answer, unless the first is larger.
	MaxFetchSize = 8 << 20
	MaxFetchWait = time.Minute

	GreetingTimeout = 30 * time.Second // until a client is known
	IdleTimeout     = 10 * time.Minute
	TransferTimeout = time.Minute // for one request or answer to pass

	// All connections share this much memory for requests, and as much for fetched batches.
	sharedMemory = 64 << 20
	// closeTimeout is how long the answers that are owed may take when a connection ends.
	closeTimeout = 3 * time.Second
)

// The cluster is one broker, which has always led every partition.
const (
	brokerID    = 1
	leaderEpoch = 0
)

// Namespace is what the door needs of a namespace.
type Namespace struct {
	Log          *hub.Namespace
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	// Advertise is the host, or host and port, that clients are sent to. Empty is where they reached the door.
	Advertise string
	// Declared reports whether the Weir file has a topic, which clients then cannot alter or delete.
	Declared func(topic string) bool
}

// Options says whom a door serves.
type Options struct {
	Gate       *access.Gate
	Namespaces map[string]Namespace // those behind the gate, by name
	TLS        *tls.Config          // nil for plain text
	Logger     *slog.Logger
}

// Door serves Kafka's protocol at one address.
type Door struct {
	options  Options
	apis     map[int16]api
	listener net.Listener

	requests, fetches *semaphore.Weighted // bytes
	decompressing     chan struct{}       // limits the requests whose batches are being checked at once
	decoding          sync.Mutex          // held for a large request, which may claim far more entries than it has
	buffers           buffers

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	mu           sync.Mutex
	conns        map[*conn]struct{}
	limitWarning rate.Sometimes
}

// Open serves the listener until Close.
func Open(listener net.Listener, o Options) *Door {
	d := &Door{
		options: o, apis: apis(), listener: listener, conns: map[*conn]struct{}{},
		limitWarning: rate.Sometimes{Interval: time.Minute},
		requests:     semaphore.NewWeighted(sharedMemory), fetches: semaphore.NewWeighted(sharedMemory),
		decompressing: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)),
	}
	d.running, d.stop = context.WithCancel(context.Background())
	d.tasks.Go(d.accept)
	return d
}

// Close answers the requests that have been read, and ends every connection.
func (d *Door) Close() {
	d.stop()
	_ = d.listener.Close()
	d.tasks.Wait()
}

func (d *Door) accept() {
	for {
		socket, err := d.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // such as being out of file descriptors, which passes
			d.options.Logger.Warn("cannot accept a Kafka client", "cause", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := newConn(d, socket)
		if !d.register(c) {
			c.disconnect(nil)
			continue
		}
		d.tasks.Go(func() {
			defer d.unregister(c)
			c.serve()
		})
	}
}

// register adds a connection. If the door is full, it drops the oldest client that has not logged in.
func (d *Door) register(c *conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.conns) >= MaxConnections {
		d.limitWarning.Do(func() {
			d.options.Logger.Warn(
				"closing Kafka connections that have not logged in, or else new ones, as there are too many",
				"limit", MaxConnections)
		})
		var oldest *conn
		for other := range d.conns {
			if !other.loggedIn.Load() && (oldest == nil || other.since.Before(oldest.since)) {
				oldest = other
			}
		}
		if oldest == nil {
			return false
		}
		oldest.disconnect(nil)
		delete(d.conns, oldest)
	}
	d.conns[c] = struct{}{}
	return true
}

func (d *Door) unregister(c *conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.conns, c)
}
