package rest

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/access"
)

// Limits on the clients of one address.
const (
	MaxConnections = 10_000
	MaxHeaderBytes = 64 << 10

	headerTimeout  = 10 * time.Second // for the TLS handshake, and for a request's head
	requestTimeout = 5 * time.Minute  // for all of a request
	writeTimeout   = time.Minute      // for each chunk of an answer
	idleTimeout    = 2 * time.Minute  // between requests
)

// Server gives a server of the door, with the limits set.
func (d *Door) Server() *http.Server {
	open := &connections{
		logger: d.Logger, all: map[net.Conn]*connection{}, warnFull: rate.Sometimes{Interval: time.Minute},
	}
	return &http.Server{
		Handler:           d.handler(),
		MaxHeaderBytes:    MaxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       idleTimeout,
		ConnContext:       open.add,
		ConnState:         open.changed,
		ErrorLog:          slog.NewLogLogger(d.Logger.Handler(), slog.LevelWarn),
	}
}

type connections struct {
	logger   *slog.Logger
	mu       sync.Mutex
	all      map[net.Conn]*connection
	unused   list.List // of the net.Conns that wait for a request, or for the rest of its head; oldest first
	warnFull rate.Sometimes
}

// connection is closed when the publisher that last used it is revoked.
type connection struct {
	net.Conn
	admitted atomic.Pointer[admission]
	unused   *list.Element // under the lock of all connections

	mu      sync.Mutex
	unwatch func() // nil unless a publisher was the last to use it
	ended   bool
}

type connectionKey struct{}

// add makes room, if it must, by closing the connection that has gone longest without a request.
func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := &connection{Conn: conn, unused: cs.unused.PushBack(conn)}
	cs.all[conn] = c
	if len(cs.all) > MaxConnections {
		cs.warnFull.Do(func() {
			cs.logger.Warn("closing HTTP connections that have no request, or else new ones, as there are too many",
				"limit", MaxConnections)
		})
		oldest, _ := cs.unused.Remove(cs.unused.Front()).(net.Conn) // the server notices, and reports it closed
		if secured, ok := oldest.(*tls.Conn); ok {                  // whose own Close may wait for the client
			oldest = secured.NetConn()
		}
		_ = oldest.Close()
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		return
	}
	ended := state == http.StateClosed || state == http.StateHijacked
	cs.mu.Lock()
	c := cs.all[conn]
	if c != nil {
		cs.unused.Remove(c.unused)
	}
	if ended {
		delete(cs.all, conn)
	} else if c != nil && state == http.StateIdle {
		c.unused = cs.unused.PushBack(conn)
	}
	cs.mu.Unlock()
	if c != nil && ended {
		c.watchPublisher(nil, true)
	}
}

func (c *call) connection() *connection {
	conn, _ := c.Context().Value(connectionKey{}).(*connection) // every request has one
	return conn
}

// watchPublisher ties the request's connection to a publisher's grant, or to none.
func (c *call) watchPublisher(publisher *access.Grant) {
	c.connection().watchPublisher(publisher, false)
}

func (c *connection) watchPublisher(publisher *access.Grant, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unwatch != nil {
		c.unwatch()
	}
	c.unwatch = nil
	c.ended = c.ended || ended
	if publisher == nil || c.ended {
		return
	}
	c.unwatch = publisher.Watch(func(cause error) {
		// For any other cause, the next request may well bring a newer token.
		if errors.Is(cause, access.ErrRevoked) {
			go c.Close() // which under TLS may wait for the client
		}
	})
}
