// Package rabbitmq reads RabbitMQ's queues and publishes to its exchanges, over AMQP 0-9-1.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/engine/flow"
)

const (
	connectTimeout, closeTimeout = 30 * time.Second, time.Second
	// maxName is the length of the protocol's short strings, such as names and routing keys.
	maxName = 255
	// contentType is the header that stands for the message property.
	contentType = "content-type"
)

// Server is the settings that the source and the sink share.
type Server struct {
	URL flow.Secret `key:"url" required:"true" doc:"As in amqp://user:password@host:5672/vhost, or amqps:// for TLS."`
}

// check takes the values of the settings that are names, by their keys.
func (s Server) check(c flow.Checker, names map[string][]string) {
	// The parser's own errors are not shown: they quote pieces of a password.
	parsed, _ := url.Parse(string(s.URL))
	if _, err := amqp.ParseURI(string(s.URL)); err != nil || parsed.Hostname() == "" {
		c.Errorf("url", `"url" is not like amqp://user:password@host:5672/vhost; in a password, write a space, /, ?, # and %% as %%20, %%2F, %%3F, %%23 and %%25`)
	}
	for key, values := range names {
		for _, name := range values {
			if len(name) > maxName {
				c.Errorf(key, "%q has %d bytes, and RabbitMQ takes %d", key, len(name), maxName)
			}
		}
	}
}

// link is a connection with one channel.
type link struct {
	*amqp.Channel
	connection *amqp.Connection
	socket     net.Conn
	closed     chan *amqp.Error
}

// connect makes a link, and gives it to prepare.
func (s Server) connect(ctx context.Context, prepare func(context.Context, *link) error) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	uri, err := amqp.ParseURI(string(s.URL))
	if err != nil {
		return nil, err
	}
	l := &link{}
	if l.socket, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))); err != nil {
		return nil, err
	}
	err = l.guard(ctx, func() (err error) {
		config := amqp.Config{Properties: amqp.NewConnectionProperties(), Dial: func(_, _ string) (net.Conn, error) { return l.socket, nil }}
		config.Properties.SetClientConnectionName("weir")
		if l.connection, err = amqp.DialConfig(string(s.URL), config); err != nil {
			return fmt.Errorf("connecting to %s: %w", l.socket.RemoteAddr(), err)
		}
		if l.Channel, err = l.connection.Channel(); err != nil {
			return err
		}
		l.closed = l.NotifyClose(make(chan *amqp.Error, 1))
		return prepare(ctx, l)
	})
	if err != nil {
		l.socket.Close()
		return nil, err
	}
	return l, nil
}

// aside does work on a channel of its own, since a refusal closes the channel.
func (l *link) aside(ctx context.Context, work func(*amqp.Channel) error) error {
	return l.guard(ctx, func() error {
		channel, err := l.connection.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return work(channel)
	})
}

// guard cuts the connection if ctx ends during work. The client heeds no context while it waits.
func (l *link) guard(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, func() { l.socket.Close() })
	if err := work(); stop() {
		return err
	}
	return fmt.Errorf("waiting for %s: %w", l.socket.RemoteAddr(), context.Cause(ctx))
}

// explain puts in place of an error the reason why the channel has closed, if it has.
func (l *link) explain(err error) error {
	if err != nil && l.IsClosed() {
		if reason := <-l.closed; reason != nil {
			return fmt.Errorf("%s hung up: %w", l.socket.RemoteAddr(), reason)
		}
	}
	return err
}

func (l *link) close() {
	defer l.socket.Close()
	defer time.AfterFunc(closeTimeout, func() { l.socket.Close() }).Stop()
	_ = l.connection.Close() // a courtesy: what is unacknowledged comes again either way
}

// refusedWith reports whether the server answered with this code, and these words in its reason.
func refusedWith(err error, code int, words string) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == code && strings.Contains(refusal.Reason, words)
}
