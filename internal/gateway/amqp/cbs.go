package amqp

import (
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/frame"
)

// maxAudience bounds the path that a token is put for, in bytes.
const maxAudience = 1 << 10

// putToken gives the connection a grant. What that covers, and until when, is
// in the signed token alone: the request's audience only files it.
func (c *client) putToken(request *frame.Message) error {
	audience := parseAddress(request.Application.Get("name").Text())
	if len(request.Body) != 1 || len(audience.String()) > maxAudience {
		return frame.Errorf(argumentError, "put-token takes a token as its body, and as its name a path of up to %d bytes", maxAudience)
	}
	grant, err := c.admit(access.Credentials{Token: request.Body[0].Text()})
	if err != nil {
		return err
	}
	// The SDKs expect to hear of a mistyped hub now. Only those with a right to the name are told.
	if len(audience) > 0 && audience[0] != nodeManagement && mayDescribe(grant, audience) == nil {
		n := c.namespace(grant)
		if _, notQueue := n.Queue(audience[0]); notQueue != nil {
			if _, err := n.topic(audience[0]); err != nil {
				return err
			}
		}
	}
	return c.hold(audienceOf(audience), grant)
}

// mayDescribe asks for any right, since senders need a topic's partitions as readers do.
func mayDescribe(g *access.Grant, at address) error {
	if g.Allow(access.Send, at...) == nil {
		return nil
	}
	return g.Allow(access.Listen, at...)
}
