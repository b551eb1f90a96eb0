package harness

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy passes loopback connections on to a server. Stopping it is an outage
// that the server's data outlives.
type Proxy struct {
	Address string
	server  string
	cut     context.CancelFunc
	running sync.WaitGroup
}

// StartProxy puts a proxy in front of the server at this host and port.
func StartProxy(t *testing.T, server string) *Proxy {
	t.Helper()
	p := &Proxy{Address: "127.0.0.1:" + FreePort(t), server: server}
	p.Start(t)
	t.Cleanup(p.Stop)
	return p
}

// Start listens again, at the same address.
func (p *Proxy) Start(t *testing.T) {
	t.Helper()
	listener, err := net.Listen("tcp", p.Address)
	Must(t, err)
	ctx, cut := context.WithCancel(context.Background())
	p.cut = cut
	context.AfterFunc(ctx, func() { listener.Close() })
	p.running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.running.Go(func() { p.relay(ctx, client) })
		}
	})
}

// Stop cuts every connection, and refuses new ones.
func (p *Proxy) Stop() {
	p.cut()
	p.running.Wait()
}

func (p *Proxy) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, done := context.WithCancel(ctx)
	defer done()
	for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
		p.running.Go(func() {
			_, _ = io.Copy(way[0], way[1]) // either end's failure ends the relay
			done()
		})
	}
	<-ctx.Done()
}
