package amqp

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
)

const mechanismPlain = "PLAIN"

// MaxTokens bounds the audiences for which one connection has a live token.
const MaxTokens = 2 * peer.MaxLinks

// client is the state of one connection, and implements peer.Host.
type client struct {
	door    *Door
	socket  net.Conn
	conn    *peer.Conn
	since   time.Time
	webHost string // of the HTTP request, over WebSocket
	host    string // the one that the client means to reach
	replies replies

	mu sync.Mutex
	// grants has one for each audience that a token was put for, and under ""
	// the one from SASL or for being anonymous. They belong to the connection, since
	// some SDKs close their links to $cbs as soon as they have been answered.
	grants map[string]*access.Grant
}

// Authenticate implements peer.Host. The mechanisms other than PLAIN grant nothing.
func (c *client) Authenticate(choice *frame.SASLInit) error {
	c.host = choice.Hostname
	if choice.Mechanism != mechanismPlain {
		return nil
	}
	_, userAndPassword, _ := strings.Cut(choice.Response, "\x00")
	user, password, _ := strings.Cut(userAndPassword, "\x00")
	credentials, err := access.ParseSecret(password)
	if err != nil {
		credentials = access.Credentials{Policy: user, Key: password}
	}
	grant, err := c.admit(credentials)
	if err != nil {
		return err
	}
	return c.keepGrant("", grant)
}

// Open implements peer.Host.
func (c *client) Open(o *frame.Open) {
	c.host = cmp.Or(o.Hostname, c.host)
	if !c.conn.Trusted() {
		if grant, err := c.admit(access.Credentials{}); err == nil {
			_ = c.keepGrant("", grant) // the first grant cannot be over the limit
		}
	}
}

func (c *client) admit(credentials access.Credentials) (*access.Grant, error) {
	credentials.Host = cmp.Or(credentials.Host, c.host, c.webHost)
	if secured, ok := c.socket.(*tls.Conn); ok && credentials.Host == "" {
		credentials.Host = secured.ConnectionState().ServerName
	}
	grant, err := c.door.options.Gate.Admit(credentials)
	if err == nil && c.webHost != "" && grant.LocalOnly() && !access.IsLocalName(c.webHost) {
		return nil, frame.Errorf(frame.Unauthorized,
			`with no "access", the hub answers only to localhost, NAME.localhost and loopback addresses`)
	}
	return grant, err
}

// keepGrant stores a grant, in place of the audience's last one.
func (c *client) keepGrant(audience string, grant *access.Grant) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.grants[audience] == nil && len(c.grants) >= MaxTokens {
		maps.DeleteFunc(c.grants, func(_ string, g *access.Grant) bool { return g.Err() != nil })
		if len(c.grants) >= MaxTokens {
			return frame.Errorf(frame.ResourceLimitExceeded, "a connection may have tokens for %d audiences", MaxTokens)
		}
	}
	c.grants[audience] = grant
	c.conn.Trust()
	return nil
}

// Review implements peer.Host.
func (c *client) Review() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, grant := range c.grants {
		if grant.Err() == nil {
			c.conn.Trust() // one may be valid again, as when a publisher is resumed
			return
		}
	}
	c.conn.Distrust()
}

// grantCheck gives the grant to act under, or says why this one will not do.
type grantCheck func(*access.Grant) (*access.Grant, error)

// audienceOf gives the key under which a token for an address is held.
func audienceOf(a address) string { return "/" + strings.ToLower(a.String()) }

// findGrant gives one of the connection's grants that passes a check. It first tries those that were put for
// the address and for its parents. If none passes, the error is that of the nearest.
func (c *client) findGrant(at address, allowed grantCheck) (grant *access.Grant, refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	passes := func(held *access.Grant) bool {
		if held == nil {
			return false
		}
		var err error
		grant, err = allowed(held)
		refusal = cmp.Or(refusal, err)
		return err == nil
	}
	for n := len(at); n >= 0; n-- {
		if passes(c.grants[audienceOf(at[:n])]) {
			return grant, nil
		}
	}
	if passes(c.grants[""]) || slices.ContainsFunc(slices.Collect(maps.Values(c.grants)), passes) {
		return grant, nil
	}
	if refusal != nil {
		return nil, refusal
	}
	return nil, frame.Errorf(frame.Unauthorized,
		"put a token to $cbs first, or give a policy and its key with SASL PLAIN")
}

func (c *client) namespace(g *access.Grant) Namespace {
	return c.door.options.Namespaces[g.Namespace()]
}

// Sink implements peer.Host.
func (c *client) Sink(l *peer.Link) (peer.Sink, int, error) {
	at := parseAddress(l.Request.Target.Address())
	switch {
	case at.node() != "":
		return &requests{client: c, link: l, at: at}, maxRequestSize, nil
	case at.is(), at.is(access.Partitions), at.is(access.Publishers):
		return c.openSender(l, at)
	}
	return nil, 0, notFound(at.String(), "send to TOPIC, TOPIC/Partitions/N or TOPIC/Publishers/NAME")
}

// Source implements peer.Host.
func (c *client) Source(l *peer.Link) (peer.Source, error) {
	at := parseAddress(l.Request.Source.Address())
	switch {
	case at.node() != "":
		return c.replies.open(l, at.node()), nil
	case at.is(access.Groups, access.Partitions):
		return c.openReader(l, at)
	case at.is():
		return c.openQueueReceiver(l, at)
	}
	return nil, notFound(at.String(), receiveAdvice)
}

const receiveAdvice = "receive from QUEUE or TOPIC/ConsumerGroups/GROUP/Partitions/N"
