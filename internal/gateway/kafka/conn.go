package kafka

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/access"
)

// maxPipelined is how many Produce requests of one connection may wait for the disk.
const maxPipelined = 64

// conn is one client's connection.
//
// One goroutine reads requests, and another writes the answers in order. The reader queues a Produce with the hub
// and goes on, so that the requests that follow share its sync. The writer handles any other request once all before
// it are answered, and nothing more is read until that one is answered too. So the fields that requests use need no
// lock, and to a client its requests take effect one by one.
type conn struct {
	door   *Door
	raw    net.Conn
	socket net.Conn // raw, or TLS over it
	in     *bufio.Reader
	since  time.Time

	ctx       context.Context // ends when no more will be read
	cancel    context.CancelFunc
	replies   chan func()
	closeOnce sync.Once

	loggedIn           atomic.Bool // it has a grant and has made a request
	reserved           atomic.Int64
	reading, answering stopwatch

	serverName  string // as asked for over TLS
	client      string // the id in the request being handled
	sasl        saslStep
	grant       *access.Grant // nil until the client is admitted
	unwatch     func()
	namespace   Namespace
	afterAnswer func() // if set, is called once the request's answer has gone
	answerSize  int    // about, if the answer is large
}

func newConn(d *Door, socket net.Conn) *conn {
	c := &conn{
		door: d, raw: socket, socket: socket, since: time.Now(), replies: make(chan func(), maxPipelined),
		unwatch: func() {},
	}
	c.ctx, c.cancel = context.WithCancel(d.running)
	return c
}

func (c *conn) serve() {
	var writer sync.WaitGroup
	writer.Go(func() {
		for reply := range c.replies {
			c.recovering(reply)
		}
	})
	stop := context.AfterFunc(c.door.running, func() {
		_ = c.raw.SetReadDeadline(time.Now())
		time.AfterFunc(closeTimeout, func() { c.disconnect(nil) })
	})
	var err error
	c.recovering(func() { err = c.readAll() })
	c.cancel()
	close(c.replies)
	writer.Wait()
	stop()
	c.unwatch()
	if _, lost := errors.AsType[*net.OpError](err); lost || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		err = nil
	}
	c.disconnect(err)
}

// recovering runs do, and keeps a panic in handling one client from stopping the hub for all.
func (c *conn) recovering(do func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.door.options.Logger.Error("a Kafka request met a bug", "cause", cause, "stack", string(debug.Stack()))
			c.disconnect(nil)
		}
	}()
	do()
}

// disconnect ends the connection at once, and logs the cause if there is one. Any goroutine may call it.
func (c *conn) disconnect(cause error) {
	c.closeOnce.Do(func() {
		if cause != nil {
			c.door.options.Logger.Warn("closed a Kafka connection",
				"client", c.raw.RemoteAddr().String(), "cause", cause)
		}
		c.cancel()
		_ = c.raw.Close()
	})
}

func (c *conn) readAll() error {
	_ = c.raw.SetDeadline(c.since.Add(GreetingTimeout))
	if c.door.options.TLS != nil {
		secured := tls.Server(c.raw, c.door.options.TLS)
		if err := secured.HandshakeContext(c.ctx); err != nil {
			return err
		}
		c.socket, c.serverName = secured, secured.ConnectionState().ServerName
	}
	c.in = bufio.NewReaderSize(c.socket, MaxGreetingSize+4)
	_ = c.admit(access.Credentials{}) // if anonymous clients are refused, it must log in with SASL
	for c.ctx.Err() == nil {
		f, err := c.readFrame()
		if err == nil {
			err = c.dispatch(f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dispatch begins a request, and returns when the next may be read.
func (c *conn) dispatch(f frame) error {
	if c.sasl == saslBare {
		return c.authenticateBare(f)
	}
	r, err := c.decode(f)
	if err != nil {
		c.release(f)
		return err
	}
	c.loggedIn.Store(c.grant != nil)
	if request, ok := r.body.(*kmsg.ProduceRequest); ok {
		finish := c.produce(request)
		c.replies <- func() {
			response := finish()
			c.release(f)
			if response != nil {
				c.answer(r, response, 0)
			}
		}
		return nil
	}
	answered := make(chan struct{})
	known := c.grant != nil
	c.replies <- func() {
		defer close(answered)
		defer c.release(f)
		if f.memory != nil {
			c.answering.start()
		}
		c.client, c.afterAnswer, c.answerSize = r.client, nil, 0
		response := r.api.handle(c, r.body)
		c.answer(r, response, c.answerSize)
		if c.afterAnswer != nil {
			c.afterAnswer()
		}
	}
	// Reading on at once notices a client that has gone, which ends a request that is waiting.
	err = c.awaitFrame(known || r.body.Key() == kmsg.SASLAuthenticate.Int16())
	if err != nil {
		c.cancel()
	}
	<-answered
	return err
}

func (c *conn) answer(r request, response kmsg.Response, size int) {
	response.SetVersion(r.version)
	buffer := c.door.buffers.get(size)
	out := kbin.AppendInt32(append(*buffer, 0, 0, 0, 0), r.correlation)
	// A client must be able to read the header of ApiVersions before it knows the versions.
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		out = append(out, 0)
	}
	*buffer = response.AppendTo(out)
	binary.BigEndian.PutUint32(*buffer, uint32(len(*buffer)-4))
	c.write(*buffer)
	c.door.buffers.put(buffer)
}

func (c *conn) write(framed []byte) {
	c.answering.start()
	defer c.answering.stop()
	_ = c.raw.SetWriteDeadline(time.Now().Add(TransferTimeout))
	if _, err := c.socket.Write(framed); err != nil {
		c.disconnect(nil)
	}
}

// advertised is where the client is to find the broker.
func (c *conn) advertised() (host string, port int32) {
	host, number, _ := net.SplitHostPort(c.raw.LocalAddr().String())
	host = cmp.Or(strings.Trim(c.namespace.Advertise, "[]"), c.serverName, host)
	if h, n, err := net.SplitHostPort(c.namespace.Advertise); err == nil {
		host, number = h, n
	}
	n, _ := strconv.ParseUint(number, 10, 16)
	return host, int32(n)
}
