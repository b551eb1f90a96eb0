package rest

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/access"
)

// Limits on the clients of one address.
const (
	MaxConnections = 10_000
	MaxHeaderBytes = 64 << 10

	headerPatience  = 10 * time.Second // for the TLS handshake, and for a request's head
	requestPatience = 5 * time.Minute  // for all of a request
	writePatience   = time.Minute      // for each piece of an answer
	idlePatience    = 2 * time.Minute  // between requests
)

// Server gives a server of the door, with the limits set.
func (d *Door) Server() *http.Server {
	open := &connections{logger: d.Logger, all: map[net.Conn]*connection{}}
	return &http.Server{
		Handler:           d.handler(),
		MaxHeaderBytes:    MaxHeaderBytes,
		ReadHeaderTimeout: headerPatience,
		ReadTimeout:       requestPatience,
		IdleTimeout:       idlePatience,
		ConnContext:       open.add,
		ConnState:         open.changed,
		ErrorLog:          slog.NewLogLogger(d.Logger.Handler(), slog.LevelWarn),
	}
}

type connections struct {
	logger *slog.Logger
	mu     sync.Mutex
	all    map[net.Conn]*connection
	warned time.Time
}

// connection is closed when the publisher that last used it is revoked.
type connection struct {
	net.Conn
	admitted atomic.Pointer[admission]

	mu      sync.Mutex
	unwatch func() // nil unless a publisher was the last to use it
	ended   bool
}

type connectionKey struct{}

func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.all) >= MaxConnections {
		if time.Since(cs.warned) > time.Minute {
			cs.warned = time.Now()
			cs.logger.Warn("closing new connections, as there are too many", "limit", MaxConnections)
		}
		_ = conn.Close() // the server notices, and reports it closed
	}
	cs.all[conn] = &connection{Conn: conn}
	return context.WithValue(ctx, connectionKey{}, cs.all[conn])
}

func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	cs.mu.Lock()
	c := cs.all[conn]
	delete(cs.all, conn)
	cs.mu.Unlock()
	if c != nil {
		c.follow(nil, true)
	}
}

func (c *call) connection() *connection {
	conn, _ := c.Context().Value(connectionKey{}).(*connection) // every request has one
	return conn
}

// follow ties the request's connection to a publisher's grant, or to none.
func (c *call) follow(publisher *access.Grant) { c.connection().follow(publisher, false) }

func (c *connection) follow(publisher *access.Grant, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unwatch != nil {
		c.unwatch()
	}
	c.unwatch, c.ended = nil, c.ended || ended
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
