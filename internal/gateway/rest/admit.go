package rest

import (
	"crypto/subtle"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/service/api"
)

// admit asks the gate, for the namespace of that name or, if it is empty, the one that the request points to.
func (c *call) admit(namespace string) (*access.Grant, error) {
	if c.door.Gate == nil {
		return access.Owner(), nil
	}
	if c.fromAnotherOrigin() {
		return nil, api.Errorf(api.Forbidden, "the hub takes no requests from web pages of another origin")
	}
	grant, err := c.askGate(namespace)
	// A page can have its own host name resolve to this machine, and is then of the same origin.
	if err == nil && grant.LocalOnly() && !access.IsLocalName(c.Host) {
		return nil, api.Errorf(api.Forbidden,
			`with no "access", the hub answers only to localhost, NAME.localhost and loopback addresses, and not to %q`,
			c.Host)
	}
	return grant, err
}

// admission is the gate's last answer on a connection, and what it was asked.
type admission struct {
	namespace, host string
	authorization   []byte
	grant           *access.Grant
}

func (a *admission) matches(namespace, host, authorization string) bool {
	return a.namespace == namespace && a.host == host &&
		subtle.ConstantTimeCompare(a.authorization, []byte(authorization)) == 1
}

// askGate spares a client who repeats itself the check of a signature, which
// would be a large part of a small publish. A proxy may mix clients on one
// connection, so secrets are compared in constant time here too.
func (c *call) askGate(namespace string) (*access.Grant, error) {
	conn, authorization := c.connection(), c.Header.Get("Authorization")
	last := conn.admitted.Load()
	if last != nil && last.matches(namespace, c.Host, authorization) && last.grant.Err() == nil {
		return last.grant, nil
	}
	credentials := c.credentials()
	credentials.Namespace, credentials.Host = namespace, c.Host
	grant, err := c.door.Gate.Admit(credentials)
	if err == nil {
		conn.admitted.Store(&admission{namespace, c.Host, []byte(authorization), grant})
	}
	return grant, err
}

func (c *call) namespaceOf(grant *access.Grant) (api.Namespace, error) {
	if c.door.Gate == nil {
		return c.door.Namespace(c.query.Get("namespace"))
	}
	return c.door.Namespace(grant.Namespace())
}

// credentials treats a header that it cannot read as a token, so that the gate says what is wrong with it.
func (c *call) credentials() access.Credentials {
	if policy, key, ok := c.BasicAuth(); ok {
		return access.Credentials{Policy: policy, Key: key}
	}
	header := c.Header.Get("Authorization")
	if secret, ok := strings.CutPrefix(header, "Bearer "); ok {
		if credentials, err := access.ParseSecret(secret); err == nil {
			return credentials
		}
	}
	return access.Credentials{Token: header}
}

// fromAnotherOrigin goes by the headers that browsers set, and pages cannot.
func (c *call) fromAnotherOrigin() bool {
	if site := c.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	header := c.Header.Get("Origin")
	if header == "" {
		return false
	}
	origin, err := url.Parse(header)
	return err != nil || !strings.EqualFold(origin.Host, c.Host)
}

func (c *call) authorize(right access.Right) error {
	topic := c.PathValue("topic")
	switch group, partition := c.PathValue("group"), c.PathValue("partition"); {
	case topic != "" && group != "":
		return c.grant.Allow(right, topic, access.Groups, group)
	case partition != "":
		return c.grant.Allow(right, topic, access.Partitions, partition)
	case topic != "":
		return c.grant.Allow(right, topic)
	}
	refusal := c.grant.Allow(right)
	if name := c.PathValue("queue"); refusal != nil && name != "" {
		queue, err := c.namespace.Queue(c.Context(), name)
		if api.CodeOf(err) == api.Unavailable {
			return err
		}
		if err != nil || c.grant.Allow(right, queue.From) != nil {
			return api.Errorf(api.Forbidden, "the queue %q needs the right %s on the topic that it reads", name, right)
		}
		return nil
	}
	return refusal
}

// withoutHints keeps the names of other topics, which the error for a mistyped
// one suggests, from those who may not read them.
func (c *call) withoutHints(err error) error {
	topic := c.PathValue("topic")
	if api.CodeOf(err) != api.NotFound || topic == "" || c.grant.Allow(access.Listen) == nil {
		return err
	}
	if _, missing := c.namespace.Topic(c.Context(), topic); missing != nil {
		return api.Errorf(api.NotFound, "there is no topic %q", topic)
	}
	return err
}
