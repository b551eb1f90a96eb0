// Package mqtt is the source and the sink for MQTT 5 brokers.
package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/tlsclient"
)

const (
	// patience bounds connecting and each wait for the broker.
	patience = 30 * time.Second
	// keepAlive is in seconds. A broker that has gone silent is noticed within two of them.
	keepAlive = 15
	// window is the most messages that are published or stored, and not acknowledged.
	window = 1024
)

// broker is where to connect, and as whom.
type broker struct {
	address            string
	secure             bool
	username, password string
	tls                tlsclient.Settings
}

func newBroker(address flow.Secret, username string, password flow.Secret, files tlsclient.Settings, c flow.Checker) broker {
	u, err := url.Parse(string(address))
	if err != nil || u.Hostname() == "" {
		if address != "" {
			c.Errorf("url", `"url" must look like mqtt://host:1883 or mqtts://host:8883; a password with special characters goes in "password"`)
		}
		return broker{}
	}
	inURL, _ := u.User.Password()
	b := broker{username: cmp.Or(username, u.User.Username()), password: cmp.Or(string(password), inURL), tls: files}
	port := "1883"
	switch u.Scheme {
	case "mqtt", "tcp":
		if files != (tlsclient.Settings{}) {
			c.Errorf("tls", `"tls" needs a url that starts with mqtts://`)
		}
	case "mqtts", "ssl":
		b.secure, port = true, "8883"
	default:
		c.Errorf("url", "the scheme %q is not mqtt or mqtts", u.Scheme)
	}
	files.Check(c.Errorf)
	b.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return b
}

func (b broker) dial(ctx context.Context) (net.Conn, error) {
	if !b.secure {
		return new(net.Dialer).DialContext(ctx, "tcp", b.address)
	}
	config, err := b.tls.Config()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", b.address)
}

// wire buffers a connection. The client locks it around each packet that it
// writes, which is when the packet is sent, unless more are known to follow.
type wire struct {
	net.Conn
	in        *bufio.Reader
	awaitRoom func() bool

	mu     sync.Mutex
	out    *bufio.Writer
	corked bool
}

func (w *wire) Read(p []byte) (int, error) {
	if !w.awaitRoom() {
		return 0, net.ErrClosed
	}
	return w.in.Read(p)
}

func (w *wire) Write(p []byte) (int, error) { return w.out.Write(p) }

func (w *wire) Lock() {
	w.mu.Lock()
	_ = w.SetWriteDeadline(time.Now().Add(patience)) // if it is closed, the write says so
}

func (w *wire) Unlock() {
	if !w.corked && w.out.Flush() != nil {
		w.Close() // which the client's reader reports
	}
	w.mu.Unlock()
}

// together sends the packets that write writes in as few segments as it can.
func (w *wire) together(write func() error) error {
	cork := func(on bool) {
		w.Lock()
		w.corked = on
		w.Unlock()
	}
	cork(true)
	defer cork(false)
	return write()
}

// heldSession keeps the client from acknowledging what it receives. The
// client's own manual mode sends them on a timer, and drops them at a stop.
type heldSession struct{ *state.State }

func (heldSession) Ack(*packets.Publish) error { return nil }

// link is one connection to the broker.
type link struct {
	client   *paho.Client
	session  *state.State
	wire     *wire
	accepted *paho.Connack
	inbox    *inbox
	// alive ends with the connection, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc
}

// connect takes up the session of clientID, which lasts for expiry after the connection. With none, it starts afresh.
func (b broker) connect(ctx context.Context, clientID string, expiry time.Duration) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{
		session: state.NewInMemory(), inbox: newInbox(),
		wire: &wire{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), out: bufio.NewWriterSize(conn, 64<<10)},
	}
	l.alive, l.end = context.WithCancelCause(context.Background())
	l.wire.awaitRoom = func() bool { return l.inbox.awaitRoom(l.alive.Done()) }
	l.client = paho.NewClient(paho.ClientConfig{
		Conn: l.wire, Session: heldSession{l.session}, PacketTimeout: patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){l.receive},
		OnClientError:     func(err error) { l.end(fmt.Errorf("the connection to %s was lost: %w", b.address, err)) },
		OnServerDisconnect: func(d *paho.Disconnect) {
			l.end(fmt.Errorf("%s closed the connection: %s", b.address, d.Packet().Reason()))
		},
	})
	l.accepted, err = l.client.Connect(ctx, &paho.Connect{
		ClientID: clientID, CleanStart: expiry == 0, KeepAlive: keepAlive,
		Username: b.username, UsernameFlag: b.username != "", Password: []byte(b.password), PasswordFlag: b.password != "",
		Properties: &paho.ConnectProperties{
			SessionExpiryInterval: new(uint32(min(expiry/time.Second, 1<<32-1))), ReceiveMaximum: new(uint16(receiveMaximum)), RequestProblemInfo: true,
		},
	})
	switch {
	case err == nil:
		return l, nil
	case l.accepted != nil:
		return nil, fmt.Errorf("%s refuses the connection: %s", b.address, cmp.Or((&packets.Connack{ReasonCode: l.accepted.ReasonCode}).Reason(), err.Error()))
	}
	return nil, fmt.Errorf("%s does not answer as an MQTT 5 broker: %w", b.address, err)
}

func (l *link) receive(r paho.PublishReceived) (bool, error) {
	l.inbox.put(r.Packet, l.alive.Done())
	return true, nil
}

func (l *link) close() {
	l.end(errors.New("closed"))
	_ = l.client.Disconnect(&paho.Disconnect{}) // it may be gone
	_ = l.session.Close()
}
