// Package rabbitclient connects the rabbitmq source and sink to a server, over AMQP 0-9-1.
package rabbitclient

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/engine/flow"
)

const (
	connectTimeout, closeTimeout = 30 * time.Second, time.Second
	// MaxName is the length of the protocol's short strings, such as names and routing keys.
	MaxName = 255
	// ContentTypeHeader is the header that stands for the message property.
	ContentTypeHeader = "content-type"
)

// Server is the settings that the source and the sink share.
type Server struct {
	URL flow.Secret `key:"url" required:"true" doc:"As in amqp://user:password@host:5672/vhost, or amqps:// for TLS."`
}

// Check reports the mistakes in the URL, and in the settings that are names, which it takes by their keys.
func (s Server) Check(c flow.Checker, names map[string][]string) {
	// The parser's own errors are not shown: they quote pieces of a password.
	parsed, _ := url.Parse(string(s.URL))
	if _, err := amqp.ParseURI(string(s.URL)); err != nil || parsed.Hostname() == "" {
		c.Errorf("url", `"url" is not like amqp://user:password@host:5672/vhost; `+
			`in a password, write a space, /, ?, # and %% as %%20, %%2F, %%3F, %%23 and %%25`)
	}
	for key, values := range names {
		for _, name := range values {
			if len(name) > MaxName {
				c.Errorf(key, "%q has %d bytes, and RabbitMQ takes %d", key, len(name), MaxName)
			}
		}
	}
}

// Conn is a connection with one channel.
type Conn struct {
	Channel    *amqp.Channel
	Connection *amqp.Connection
	socket     net.Conn
	closed     chan *amqp.Error
}

// Connect makes a connection, and gives it to prepare.
func (s Server) Connect(ctx context.Context, prepare func(context.Context, *Conn) error) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	uri, err := amqp.ParseURI(string(s.URL))
	if err != nil {
		return nil, err
	}
	c := &Conn{}
	address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	if c.socket, err = new(net.Dialer).DialContext(ctx, "tcp", address); err != nil {
		return nil, err
	}
	err = c.Guard(ctx, func() (err error) {
		config := amqp.Config{
			Properties: amqp.NewConnectionProperties(), Dial: func(_, _ string) (net.Conn, error) { return c.socket, nil },
		}
		config.Properties.SetClientConnectionName("weir")
		if c.Connection, err = amqp.DialConfig(string(s.URL), config); err != nil {
			return fmt.Errorf("connecting to %s: %w", c.socket.RemoteAddr(), err)
		}
		if c.Channel, err = c.Connection.Channel(); err != nil {
			return err
		}
		c.closed = c.Channel.NotifyClose(make(chan *amqp.Error, 1))
		return prepare(ctx, c)
	})
	if err != nil {
		c.socket.Close()
		return nil, err
	}
	return c, nil
}

// OnNewChannel does work on a channel of its own, since a refusal closes the channel.
func (c *Conn) OnNewChannel(ctx context.Context, work func(*amqp.Channel) error) error {
	return c.Guard(ctx, func() error {
		channel, err := c.Connection.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return work(channel)
	})
}

// Guard cuts the connection if ctx ends during work. The client heeds no context while it waits.
func (c *Conn) Guard(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, func() { c.socket.Close() })
	err := work()
	if inTime := stop(); inTime {
		return err
	}
	return fmt.Errorf("waiting for %s: %w", c.socket.RemoteAddr(), context.Cause(ctx))
}

// Explain replaces an error with the reason why the channel has closed, if it has.
func (c *Conn) Explain(err error) error {
	if err != nil && c.Channel.IsClosed() {
		if reason := <-c.closed; reason != nil {
			return fmt.Errorf("%s hung up: %w", c.socket.RemoteAddr(), reason)
		}
	}
	return err
}

// Close waits at most closeTimeout for the server to agree.
func (c *Conn) Close() {
	defer c.socket.Close()
	defer time.AfterFunc(closeTimeout, func() { c.socket.Close() }).Stop()
	_ = c.Connection.Close() // a courtesy: what is unacknowledged comes again either way
}
