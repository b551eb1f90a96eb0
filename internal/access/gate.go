package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Credentials is what a client has said of itself. All fields may be empty.
type Credentials struct {
	// Namespace names the namespace outright. Else the first label of Host does,
	// if that is the name of one. Else the key does.
	Namespace, Host string
	// Token is a Shared Access Signature. Without one, Policy and Key are used.
	Token       string
	Policy, Key string
}

// Gate guards the namespaces that are served at one address. It is safe for concurrent use.
type Gate struct {
	namespaces []*Namespace
	loopback   bool
}

// NewGate makes the gate of an address. Unless that is a loopback one, it admits
// nobody to a namespace that has no policies and is not [Rules.Anonymous].
func NewGate(loopback bool, namespaces ...*Namespace) *Gate { return &Gate{namespaces, loopback} }

// IsLocalName reports whether a host, with or without a port, can only be this machine.
// A [Grant.LocalOnly] must be used under no other name, since a web page can have its own resolve to this machine.
func IsLocalName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.HasSuffix("."+fold(strings.TrimSuffix(name, ".")), ".localhost")
}

// Namespaces lists the names of those behind the gate.
func (g *Gate) Namespaces() (names []string) {
	for _, n := range g.namespaces {
		names = append(names, n.name)
	}
	return names
}

// Admit finds the client's namespace, and checks its credentials there. A
// namespace with no policies admits anyone, and ignores their credentials.
func (g *Gate) Admit(c Credentials) (*Grant, error) {
	var t *token
	var unreadable error
	if c.Token != "" {
		t, unreadable = parseToken(c.Token)
	}
	var issuer *Namespace
	if t != nil {
		issuer = g.ofHost(t.host)
	}
	chosen := g.ofHost(c.Host)
	switch {
	case c.Namespace != "":
		chosen = g.named(c.Namespace)
		if chosen == nil {
			return nil, refuse(ErrNoNamespace, "the namespace %q is not served here", c.Namespace)
		}
	case chosen != nil:
	case len(g.namespaces) == 1:
		chosen = g.namespaces[0]
	case unreadable != nil:
		return nil, unreadable
	case issuer != nil:
		chosen = issuer
	default:
		return g.admitByKey(c, t)
	}
	rules := chosen.rules.Load()
	switch {
	case len(rules.Policies) == 0 && (g.loopback || rules.Anonymous):
		return &Grant{namespace: chosen, anonymous: rules.Anonymous}, nil
	case unreadable != nil:
		return nil, unreadable
	case issuer != nil && issuer != chosen: // two namespaces may have the same key
		return nil, refuse(ErrUnauthenticated, "the token is for another namespace")
	}
	grant := chosen.verify(c, t)
	if grant == nil {
		return nil, unknownKey(c)
	}
	return checked(grant)
}

func (g *Gate) admitByKey(c Credentials, t *token) (*Grant, error) {
	var fitting []*Grant
	for _, n := range g.namespaces {
		if grant := n.verify(c, t); grant != nil {
			fitting = append(fitting, grant)
		}
	}
	const advice = "name one, as the first label of the host name"
	switch {
	case len(fitting) == 1:
		return checked(fitting[0])
	case len(fitting) > 1:
		return nil, refuse(ErrInvalid, "the key fits several namespaces: %s", advice)
	case c.Token == "" && c.Key == "":
		return nil, refuse(ErrUnauthenticated, "several namespaces are served here: give a key, or %s", advice)
	}
	return nil, unknownKey(c)
}

func checked(grant *Grant) (*Grant, error) {
	if err := grant.Err(); err != nil {
		return nil, err
	}
	return grant, nil
}

// unknownKey gives the same message for a wrong policy and a wrong key, so that names cannot be guessed.
func unknownKey(c Credentials) error {
	switch {
	case c.Token != "":
		return refuse(ErrUnauthenticated, "the token is not signed with a key of the policy that it names")
	case c.Key != "":
		return refuse(ErrUnauthenticated, "there is no policy with that name and key")
	}
	return refuse(ErrUnauthenticated, "a token or a key is needed")
}

func (g *Gate) named(name string) *Namespace {
	hasName := func(n *Namespace) bool { return strings.EqualFold(n.name, name) }
	if i := slices.IndexFunc(g.namespaces, hasName); i >= 0 {
		return g.namespaces[i]
	}
	return nil
}

func (g *Gate) ofHost(host string) *Namespace {
	if end := strings.IndexAny(host, ".:"); end >= 0 {
		host = host[:end]
	}
	return g.named(host)
}

// verify gives nil unless t, or else the key in c, is of one of the namespace's policies.
func (n *Namespace) verify(c Credentials, t *token) *Grant {
	name, fits := c.Policy, func(key string) bool { return sameSecret(key, c.Key) }
	if t != nil {
		name, fits = t.policy, t.signedWith
	}
	policy := n.rules.Load().policy(name)
	if policy == nil {
		return nil
	}
	i := slices.IndexFunc(policy.Keys, fits)
	if i < 0 {
		return nil
	}
	grant := &Grant{namespace: n, policy: policy, key: policy.Keys[i]}
	if t != nil {
		grant.scope, grant.expires = t.scope, t.expires
		if isPublisherPath(t.scope) {
			grant.scope, grant.publisher = t.scope[:1], t.scope[2]
		}
	}
	return grant
}

// isPublisherPath reports whether a path is TOPIC/publishers/NAME. It takes the singular too.
func isPublisherPath(path []string) bool {
	return len(path) == 3 && (strings.EqualFold(path[1], Publishers) || strings.EqualFold(path[1], "publisher"))
}

// sameSecret takes a time that tells nothing of either, not even its length.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
