package amqp

import (
	"sync"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/gateway/amqp/peer"
)

// permit ties a link to one of the connection's grants at a time. When that grant ends it moves to another, such
// as that of a renewed token. If there is none, the link is detached.
type permit struct {
	namespace Namespace
	client    *client
	link      *peer.Link
	at        address
	allowed   grantCheck

	mu      sync.Mutex
	grant   *access.Grant
	unwatch func() // nil unless the permit is being watched
}

func (c *client) permit(l *peer.Link, at address, allowed grantCheck) (*permit, error) {
	first, err := c.findGrant(at, allowed)
	if err != nil {
		return nil, err
	}
	inSameNamespace := func(g *access.Grant) (*access.Grant, error) {
		if g.Namespace() != first.Namespace() {
			return nil, frame.Errorf(frame.Unauthorized, "the token is for another namespace")
		}
		return allowed(g)
	}
	p := &permit{namespace: c.namespace(first), client: c, link: l, at: at, grant: first, allowed: inSameNamespace}
	return p, nil
}

// watch starts to follow the grant, until Close.
func (p *permit) watch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.follow()
}

func (p *permit) follow() {
	p.unwatch = p.grant.Watch(func(error) { go p.review() })
}

func (p *permit) review() {
	if _, err := p.current(); err != nil {
		p.link.Detach(err)
	}
}

// current gives a grant that has not ended.
func (p *permit) current() (*access.Grant, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.grant.Err() == nil {
		return p.grant, nil
	}
	next, err := p.client.findGrant(p.at, p.allowed)
	if err != nil {
		return nil, err
	}
	p.grant = next
	if p.unwatch != nil {
		p.unwatch()
		p.follow()
	}
	return next, nil
}

// Close stops watching.
func (p *permit) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unwatch()
	p.unwatch = nil
}
