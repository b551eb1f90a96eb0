// Package mqttclient connects the mqtt source and sink to an MQTT 5 broker.
package mqttclient

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/tlsclient"
)

const (
	// Timeout bounds connecting and each wait for the broker.
	Timeout = 30 * time.Second
	// keepAlive is in seconds. A broker that has gone silent is noticed within two of them.
	keepAlive = 15
	// MaxInFlight is the most messages that are published or stored, and not acknowledged.
	MaxInFlight = 1024
)

// Broker is where to connect, and as whom.
type Broker struct {
	Address            string
	secure             bool
	username, password string
	tls                tlsclient.Settings
}

// NewBroker checks the settings. A username or password that is given overrides the one in the URL.
func NewBroker(address flow.Secret, username string, password flow.Secret, files tlsclient.Settings, c flow.Checker) Broker {
	u, err := url.Parse(string(address))
	if err != nil || u.Hostname() == "" {
		if address != "" {
			c.Errorf("url", `"url" must look like mqtt://host:1883 or mqtts://host:8883; `+
				`a password with special characters goes in "password"`)
		}
		return Broker{}
	}
	inURL, _ := u.User.Password()
	b := Broker{username: cmp.Or(username, u.User.Username()), password: cmp.Or(string(password), inURL), tls: files}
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
	b.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return b
}

func (b Broker) dial(ctx context.Context) (net.Conn, error) {
	if !b.secure {
		return new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	}
	config, err := b.tls.Config()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", b.Address)
}

// heldSession keeps the client from acknowledging what it receives, so that the source can do so once it
// is stored. The client's own manual mode sends acknowledgements on a timer, and drops them at a stop.
type heldSession struct{ *state.State }

func (heldSession) Ack(*packets.Publish) error { return nil }

// Conn is one connection to the broker.
type Conn struct {
	Client  *paho.Client
	Session *state.State
	Socket  *Socket
	Connack *paho.Connack
	Inbox   *Inbox
	// Alive ends with the connection, and its cause says why.
	Alive context.Context
	end   context.CancelCauseFunc
}

// Connect resumes the session of clientID, which the broker keeps for expiry after the connection ends.
// With an expiry of 0, it starts a new session.
func (b Broker) Connect(ctx context.Context, clientID string, expiry time.Duration) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		Session: state.NewInMemory(), Inbox: newInbox(),
		Socket: &Socket{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), out: bufio.NewWriterSize(conn, 64<<10)},
	}
	c.Alive, c.end = context.WithCancelCause(context.Background())
	c.Socket.awaitRoom = func() bool { return c.Inbox.awaitRoom(c.Alive.Done()) }
	c.Client = paho.NewClient(paho.ClientConfig{
		Conn: c.Socket, Session: heldSession{c.Session}, PacketTimeout: Timeout,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){c.receive},
		OnClientError:     func(err error) { c.end(fmt.Errorf("the connection to %s was lost: %w", b.Address, err)) },
		OnServerDisconnect: func(d *paho.Disconnect) {
			c.end(fmt.Errorf("%s closed the connection: %s", b.Address, d.Packet().Reason()))
		},
	})
	c.Connack, err = c.Client.Connect(ctx, &paho.Connect{
		ClientID: clientID, CleanStart: expiry == 0, KeepAlive: keepAlive,
		Username: b.username, UsernameFlag: b.username != "", Password: []byte(b.password), PasswordFlag: b.password != "",
		Properties: &paho.ConnectProperties{
			SessionExpiryInterval: new(uint32(min(expiry/time.Second, 1<<32-1))),
			ReceiveMaximum:        new(uint16(ReceiveMaximum)), RequestProblemInfo: true,
		},
	})
	switch {
	case err == nil:
		return c, nil
	case c.Connack != nil:
		refusal := packets.Connack{ReasonCode: c.Connack.ReasonCode}

		return nil, fmt.Errorf("%s refuses the connection: %s", b.Address, cmp.Or(refusal.Reason(), err.Error()))
	}
	return nil, fmt.Errorf("%s does not answer as an MQTT 5 broker: %w", b.Address, err)
}

func (c *Conn) receive(r paho.PublishReceived) (bool, error) {
	c.Inbox.put(r.Packet, c.Alive.Done())
	return true, nil
}

// Close disconnects, and ends Alive.
func (c *Conn) Close() {
	c.end(errors.New("closed"))
	_ = c.Client.Disconnect(&paho.Disconnect{}) // it may be gone
	_ = c.Session.Close()
}

// NewClientID makes up an id that every broker must accept: 23 letters and digits.
func NewClientID() string { return ("weir" + rand.Text())[:23] }
